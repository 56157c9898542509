"""How qgit speaks to its user while it works: errors, warnings and progress bars."""

import os
import sys
from collections.abc import Iterable
from functools import partial

ON_TERMINAL = (
    "terminal"  # as `QGIT_PROGRESS`: a kernel draws on the terminal that started it, and not in a cell
)


class QgitError(Exception):
    """The call or the file is unusable. The message names the cause and, where there is one, the cure."""


class QgitWarning(UserWarning):
    """The work went on, but not quite as asked."""


def watched() -> bool:
    """Whether to draw bars: on a terminal or in a notebook. `QGIT_PROGRESS`, as 1 or 0, overrules that."""
    in_notebook = "IPython" in sys.modules and sys.modules["IPython"].get_ipython() is not None
    return os.environ.get("QGIT_PROGRESS", str(int(sys.stderr.isatty() or in_notebook))) in ("1", ON_TERMINAL)


def progress[T](items: Iterable[T], label: str, total: int | None = None, unit: str = "it") -> Iterable[T]:
    """Draw a bar over `items`, if it is `watched`."""
    if not watched():
        return items
    from tqdm import auto, std

    draw = (
        partial(std.tqdm, file=sys.__stderr__)
        if os.environ.get("QGIT_PROGRESS") == ON_TERMINAL
        else auto.tqdm
    )
    return draw(items, desc=label, total=total, unit=unit, leave=False, mininterval=0.5, delay=1)
