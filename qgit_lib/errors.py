"""How qgit speaks to its user while it works: errors, warnings and progress bars."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

ON_TERMINAL = (
    "terminal"  # as `QGIT_PROGRESS`: a kernel draws on the terminal that started it, and not in a cell
)


class QgitError(Exception):
    """The call or the file is unusable. The message names the cause and, where there is one, the cure."""


class AlreadyRecorded(QgitError):
    """The very run that was asked for is in `folder`, so there is nothing to do."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} is already recorded, and is left as it is. To make it again, name another folder with "
            "--out, or add --replace to overwrite it."
        )
        self.folder = folder


class QgitWarning(UserWarning):
    """The work went on, but not quite as asked."""


@contextmanager
def as_a_command() -> Iterator[None]:
    """An unusable call or file ends the program with its message, and the status 2."""
    try:
        yield
    except AlreadyRecorded as done:
        print(f"qgit: {done}", file=sys.stderr)
        print(done.folder)
        sys.exit(0)
    except (QgitError, OSError) as error:
        print(f"qgit: {error}", file=sys.stderr)
        sys.exit(2)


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
