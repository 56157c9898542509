"""Progress bars, on standard error and never in a notebook's stored output."""

import os
import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress[T](items: Iterable[T], label: str, total: int | None = None, unit: str = "it") -> Iterable[T]:
    """Draw a bar over `items` on a terminal, or wherever `QGIT_PROGRESS=1` asks for one."""
    shown = os.environ.get("QGIT_PROGRESS", "1" if sys.stderr.isatty() else "0") == "1"
    return tqdm(items, desc=label, total=total, unit=unit, leave=False, disable=not shown, mininterval=0.5)
