"""Reading and writing files. A file is replaced whole or not at all, and a failure is a QgitError."""

import functools
import gzip
import hashlib
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from filelock import FileLock

from qgit_lib.errors import QgitError


def check_version(path: Path, found: object, newest: int) -> None:
    """Every stored file names the version of its format. Refuse one that this release does not know."""
    if found not in range(1, newest + 1):
        raise QgitError(
            f"{path} has format version {found}, and this qgit reads up to {newest}. Upgrade qgit."
        )


@contextmanager
def atomic(path: Path, replace: bool = True) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block finishes. Without `replace`, that must be new."""
    with scratch_folder(path.parent, path) as scratch:
        yield scratch / path.name
        if not replace:
            path.touch(exist_ok=False)  # of two writers, only one can claim the name
        _move_over(scratch / path.name, path)


def write(path: Path, content: bytes, replace: bool = True) -> None:
    """Write a whole file, or leave the old one as it is."""
    with atomic(path, replace) as scratch:
        scratch.write_bytes(content)


def write_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write files that must agree with one another. If the disk fills, all the old ones stay."""
    with scratch_folder(folder, folder) as scratch:
        for name, content in contents.items():
            (scratch / name).write_bytes(content)
        for name in contents:
            _move_over(scratch / name, folder / name)


def _move_over(new: Path, old: Path) -> None:
    """A file that was private stays private."""
    if old.exists():
        shutil.copymode(old, new)
    new.replace(old)


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written or made, before the work that would go into it."""
    with scratch_folder(next(p for p in (folder, *folder.absolute().parents) if p.exists()), folder):
        pass


def check_output(path: Path, read: Callable[[Path], object]) -> None:
    """Refuse to write over a file unless it is of the kind that will be written, which `read` accepts."""
    if path.exists():
        try:
            read(path)
        except QgitError as error:
            raise QgitError(
                f"{path} exists, and is not the kind of file that this command writes. Move it, or name "
                "another."
            ) from error
    check_writable(path.parent)


@contextmanager
def scratch_folder(parent: Path, target: Path) -> Iterator[Path]:
    """A hidden folder in `parent`, in which to prepare `target`.

    A killed process cannot remove its own. But the system frees its lock, so the next writer there does.
    """
    for abandoned in parent.glob(".qgit-*/unfinished"):
        with suppress(OSError), FileLock(abandoned.with_name("lock"), timeout=0):
            shutil.rmtree(abandoned.parent)
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(prefix=".qgit-", dir=parent, ignore_cleanup_errors=True) as own,
            FileLock(Path(own, "lock")),
        ):
            scratch = Path(own, "unfinished")
            scratch.mkdir()
            yield scratch
    except OSError as error:
        raise QgitError(f"{target} cannot be written: {error.strerror or error}.") from error


@contextmanager
def open_text(path: Path | str) -> Iterator[TextIO]:
    """Open a user's UTF-8 file, which may be gzipped. A failure to read it is a QgitError."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise QgitError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, CSV UTF-8).") from error
    except (OSError, EOFError, zlib.error) as error:
        raise QgitError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def end_lines_at_line_feeds(file: Any) -> None:
    """Before an open text file is read: a lone carriage return ends no line, unless the file has no other."""
    if b"\n" in file.buffer.peek(1):
        file.reconfigure(newline="\n")


def checksum(path: Path) -> str:
    """The SHA-256 of a file, computed again only if the file has changed."""
    status = path.stat()
    return _checksum(path.resolve(), status.st_size, status.st_mtime_ns)


@functools.cache
def _checksum(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
