"""How qgit writes files and records runs, without losing anything that the user has.

A file is replaced whole or not at all. A run never replaces a different run unless the user asks, and a file
that qgit did not write is never removed.
"""

import gzip
import json
import shutil
import subprocess
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from qgit_lib.errors import QgitError

PACKAGE = Path(__file__).resolve().parent
RUN_FORMAT = 1
RECORD = "run.json"
_ARRIVING = "run.json.new"  # the record, while a run's files move into its folder

type Record = dict[str, Any]


def checkout() -> Path | None:
    """The project's root, unless the package was installed away from it."""
    return PACKAGE.parent if (PACKAGE.parent / "pyproject.toml").is_file() else None


def commit() -> str | None:
    """The commit of the running library, with "-dirty" if it has been edited. None if that is unknown."""
    with suppress(OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError, KeyError):
        if (root := checkout()) is None:  # pip notes the commit of what it installs from a git URL
            source = json.loads(metadata.distribution("qgit").read_text("direct_url.json") or "{}")
            return source["vcs_info"]["commit_id"]
        git = ["git", f"--git-dir={root / '.git'}", f"--work-tree={root}", "--no-optional-locks"]
        head, edits = (
            subprocess.check_output([*git, *asked], stderr=subprocess.DEVNULL, text=True).strip()
            for asked in (["rev-parse", "HEAD"], ["status", "--porcelain", "--", str(PACKAGE)])
        )
        return head + "-dirty" * bool(edits)
    return None


def check_version(path: Path, found: object, newest: int) -> None:
    """Every stored file names the version of its format. Refuse one that this release does not know."""
    if found not in range(1, newest + 1):
        raise QgitError(
            f"{path} has format version {found}, and this qgit reads up to {newest}. Upgrade qgit."
        )


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    with _scratch_folder(path.parent, path) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


def write(path: Path, content: bytes) -> None:
    """Write a whole file, or leave the old one as it is."""
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write files that must agree with one another. If the disk fills, all the old ones stay."""
    with _scratch_folder(folder, folder) as scratch:
        for name, content in contents.items():
            (scratch / name).write_bytes(content)
        for name in contents:
            (scratch / name).replace(folder / name)


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written or made, before the work that would go into it."""
    with _scratch_folder(next(p for p in (folder, *folder.absolute().parents) if p.exists()), folder):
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
def _scratch_folder(parent: Path, target: Path) -> Iterator[Path]:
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
            (scratch := Path(own, "unfinished")).mkdir()
            yield scratch
    except OSError as error:
        raise QgitError(f"{target} cannot be written: {error.strerror or error}.") from error


def gzipped(text: str) -> bytes:
    """A run's table. It has no date in it, so the same text makes no change for git."""
    return gzip.compress(text.encode(), mtime=0)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a failure to read or understand a run's file as damage to that file."""
    try:
        yield
    except (OSError, EOFError, ValueError, LookupError, TypeError, zlib.error) as error:
        raise QgitError(
            f"{path} is missing or damaged. Restore it, or move the run's folder away and record it again."
        ) from error


def read_record(folder: Path) -> Record | None:
    """The `run.json` of the run in `folder`, or None if none is recorded there."""
    if not (path := folder / RECORD).is_file():
        return None
    with reading(path):
        record = json.loads(path.read_text("utf-8"))
        check_version(path, record["format"], RUN_FORMAT)
    return record


class Recording:
    """A run that is about to be made. Begin one before the slow work, so that a refusal comes first.

    `record` is what is known of the run so far. `identity` picks from a record, by name, all that makes it
    that run and no other. `files` names every file that qgit may keep in such a run's folder.
    """

    def __init__(
        self,
        folder: Path,
        record: Record,
        identity: Callable[[Record], Mapping[str, object]],
        files: Collection[str],
        replace: bool = False,
    ) -> None:
        self.folder, self.identity, self.files, self.replace = folder, identity, files, replace
        self.record = json.loads(json.dumps({"format": RUN_FORMAT, **record, "commit": commit()}))
        self._check()
        check_writable(folder.parent)
        check_writable(folder)

    def finish(self, results: Record, contents: Mapping[str, bytes]) -> Record:
        """Record the run with its `results`, and the `contents` of its files. Gives the whole record."""
        text = json.dumps(self.record | results, indent=1) + "\n"
        with _scratch_folder(self.folder.parent, self.folder) as scratch:
            for name, content in {**contents, _ARRIVING: text.encode()}.items():
                (scratch / name).write_bytes(content)
            self._check()  # another process may have recorded a run here in the meantime
            self.folder.mkdir(exist_ok=True)
            # The old record goes first and the new one comes last, so that half a run counts as none.
            shutil.move(scratch / _ARRIVING, self.folder / _ARRIVING)
            for name in (RECORD, *self.files):
                (self.folder / name).unlink(missing_ok=True)
            for name in contents:
                shutil.move(scratch / name, self.folder / name)
            (self.folder / _ARRIVING).replace(self.folder / RECORD)
        return json.loads(text)

    def _check(self) -> None:
        recorded = read_record(self.folder)
        if recorded is None:
            foreign = [name for name in self.files if (self.folder / name).exists()]
            if foreign and not (self.folder / _ARRIVING).exists():
                raise QgitError(
                    f"{self.folder / foreign[0]} belongs to no recorded run, and would be lost. Move it, or "
                    "name another folder with --out."
                )
            return
        with reading(self.folder / RECORD):
            old, new = self.identity(recorded), self.identity(self.record)
        if not self.replace and (differences := [name for name in new if old.get(name) != new[name]]):
            raise QgitError(
                f"{self.folder} holds a different run (what differs: {', '.join(differences)}). To keep "
                "both, name another folder with --out. To overwrite it, add --replace."
            )
