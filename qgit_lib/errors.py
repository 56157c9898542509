"""How qgit speaks to its user while it works: errors, warnings and progress bars."""

import os
import sys
from collections.abc import Iterable

from tqdm import tqdm


class QgitError(Exception):
    """The call or the file is unusable. The message names the cause and, where there is one, the cure."""


class QgitWarning(UserWarning):
    """The work went on, but not quite as asked."""


def progress[T](items: Iterable[T], label: str, total: int | None = None, unit: str = "it") -> Iterable[T]:
    """Draw a bar over `items` on a terminal, or wherever `QGIT_PROGRESS=1` asks for one."""
    shown = os.environ.get("QGIT_PROGRESS", "1" if sys.stderr.isatty() else "0") == "1"
    return tqdm(items, desc=label, total=total, unit=unit, leave=False, disable=not shown, mininterval=0.5)
