"""How qgit speaks to its user while it works: errors, warnings and progress bars."""

import os
import sys
from collections.abc import Iterable


class QgitError(Exception):
    """The call or the file is unusable. The message names the cause and, where there is one, the cure."""


class QgitWarning(UserWarning):
    """The work went on, but not quite as asked."""


def watched() -> bool:
    """Whether to draw bars: on a terminal or in a notebook. `QGIT_PROGRESS`, as 1 or 0, overrules that."""
    in_notebook = "IPython" in sys.modules and sys.modules["IPython"].get_ipython() is not None
    return os.environ.get("QGIT_PROGRESS", str(int(sys.stderr.isatty() or in_notebook))) == "1"


def progress[T](items: Iterable[T], label: str, total: int | None = None, unit: str = "it") -> Iterable[T]:
    """Draw a bar over `items`, if it is `watched`."""
    if not watched():
        return items
    from tqdm.auto import tqdm

    return tqdm(items, desc=label, total=total, unit=unit, leave=False, mininterval=0.5, delay=1)
