"""All that qgit keeps on disk: the cache, recorded runs, weights files and models from the hub.

A file is replaced whole or not at all. A recorded run is replaced only if the user asks, and a file that
qgit did not write is never removed.
"""

import csv
import gzip
import hashlib
import json
import logging
import os
import shutil
import subprocess
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TextIO

from filelock import FileLock

from qgit_lib.errors import QgitError, watched

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

PACKAGE = Path(__file__).resolve().parent
RUN_FORMAT = 1
RECORD = "run.json"
_ARRIVING = "run.json.new"  # the record, while a run's files move into its folder

type Record = dict[str, Any]
# Each run that was looked for and not found, with the command that makes it.
MISSING_RUNS: dict[str, str] = {}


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
        _move_over(scratch / path.name, path)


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
            _move_over(scratch / name, folder / name)


def _move_over(new: Path, old: Path) -> None:
    """A file that was private stays private."""
    if old.exists():
        shutil.copymode(old, new)
    new.replace(old)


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


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a failure to read or understand a run's file as damage to that file."""
    try:
        yield
    except (OSError, EOFError, ValueError, LookupError, TypeError, zlib.error) as error:
        raise QgitError(
            f"{path} is missing or damaged. Restore it, or move the run's folder away and record it again."
        ) from error


@dataclass(frozen=True)
class Run:
    """A recorded run: a folder with `run.json`, which is `record`, and some tables."""

    folder: Path
    record: Record

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The run in `folder`, or None if none is recorded there."""
        if not (path := folder / RECORD).is_file():
            return None
        with reading(path):
            record = json.loads(path.read_text("utf-8"))
            check_version(path, record["format"], RUN_FORMAT)
        return cls(folder, record)

    @property
    def name(self) -> str:
        return self.folder.name

    def table(self, name: str) -> "pd.DataFrame":
        """One of the run's tables, with every cell as text."""
        import pandas as pd

        with reading(path := self.folder / table_file(name)):
            return pd.read_csv(path, sep="\t", dtype=str, quoting=csv.QUOTE_NONE, keep_default_na=False)

    def add_table(self, name: str, table: "pd.DataFrame") -> None:
        """Add a table to the run, or replace one."""
        write(self.folder / table_file(name), _table_content(table))


def table_file(name: str) -> str:
    """The file that holds a run's table `name`."""
    return f"{name}.tsv.gz"


def _table_content(table: "pd.DataFrame") -> bytes:
    text = table.to_csv(
        sep="\t", index=False, quoting=csv.QUOTE_NONE, float_format="%.4f", lineterminator="\n"
    )
    return gzip.compress(text.encode(), mtime=0)  # with no date, the same table is no change for git


def note_missing(name: str, command: str, missing: bool) -> None:
    """Keep `MISSING_RUNS` up to date after looking for the run `name`."""
    MISSING_RUNS.pop(name, None)
    if missing:
        MISSING_RUNS[name] = command


def find_run(
    runs: Path | str | None, name: str, command: str, is_current: Callable[[Record], bool]
) -> Run | None:
    """The run `name` in the folder `runs`. One that is missing or stale is None, and `command` makes it."""
    run = Run.read(folder := Path(runs or default_runs()) / name)
    with reading(folder / RECORD):
        run = run if run and is_current(run.record) else None
    note_missing(name, command, run is None)
    return run


def default_runs() -> Path:
    """The checkout's `reports/runs`; without a checkout, that of the working directory."""
    return (checkout() or Path.cwd()) / "reports" / "runs"


class AlreadyRecorded(QgitError):
    """The very run that was asked for is in `folder`, so there is nothing to do."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} is already recorded, and is left as it is. To make it again, name another folder with "
            "--out, or add --replace to overwrite it."
        )
        self.folder = folder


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

    def finish(
        self, results: Record, tables: Mapping[str, "pd.DataFrame"], files: Mapping[str, bytes] | None = None
    ) -> Run:
        """Record the run: `results` join its record, and `tables` and any other `files` lie beside that."""
        contents = {table_file(name): _table_content(table) for name, table in tables.items()} | {
            **(files or {})
        }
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
        return Run(self.folder, json.loads(text))

    def _check(self) -> None:
        recorded = Run.read(self.folder)
        if recorded is None:
            foreign = [name for name in self.files if (self.folder / name).exists()]
            if foreign and not (self.folder / _ARRIVING).exists():
                raise QgitError(
                    f"{self.folder / foreign[0]} belongs to no recorded run, and would be lost. Move it, or "
                    "name another folder with --out."
                )
            return
        if self.replace:
            return
        with reading(self.folder / RECORD):
            old, new = self.identity(recorded.record), self.identity(self.record)
        if differences := [name for name in new if old.get(name) != new[name]]:
            raise QgitError(
                f"{self.folder} holds a different run (what differs: {', '.join(differences)}). To keep "
                "both, name another folder with --out. To overwrite it, add --replace."
            )
        raise AlreadyRecorded(self.folder)


def weights_file(arrays: Mapping[str, "np.ndarray"], **header: object) -> bytes:
    """A model as a safetensors file. Each entry of `header` that is not text is stored as JSON."""
    from safetensors.numpy import save

    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in header.items()}
    return save({name: array.copy(order="C") for name, array in arrays.items()}, texts)


@contextmanager
def open_weights(path: Path, kind: str) -> Iterator[tuple[dict[str, str], dict[str, "np.ndarray"]]]:
    """The header and arrays of a `weights_file`. A failure in the block means that it holds no `kind`."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "np") as file:
            yield file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise QgitError(f"{path} is cut off or is not a usable {kind} ({error}).") from error


def cache_folder() -> Path:
    """The folder that `QGIT_CACHE` names, or else the user's cache folder."""
    if named := os.environ.get("QGIT_CACHE"):
        return Path(named).expanduser()
    import platformdirs  # a training host may lack it, and sets QGIT_CACHE instead

    return platformdirs.user_cache_path("qgit")


def fingerprint(*values: object) -> str:
    """A short digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def derived(name: str, key: object, write: Callable[[Path], object]) -> Path:
    """The cached file `name` for `key`, which holds all that determines it. `write` makes it if need be."""
    stem, _, suffix = name.partition(".")
    path = cache_folder() / "derived" / f"{stem}-{fingerprint(key)}.{suffix}"
    if not path.exists():
        with atomic(path) as scratch:
            write(scratch)
    return path


class HubError(QgitError):
    """A pretrained model is not on this machine, and cannot be downloaded."""


class Pin(NamedTuple):
    """The revision of a hub model that we use."""

    revision: str
    checksum: str  # as `weights_checksum` gives it
    megabytes: int
    alternative: str = "to-the-point"  # the model to use in its place, which needs no download


PINNED = {
    "distilbert/distilbert-base-cased-distilled-squad": Pin(
        "564e9b582944a57a3e586bbb98fd6f0a4118db7f",
        "fdd27d262a1bd74633c82f1bd9d630f5c46dd9ac5a38cedf734fde03363fc06b",
        260,
    ),
    "google-t5/t5-small": Pin(
        "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
        "2c4b501261417019930d1e8b6818ff97c5b2fd36191093a02a12983921fa34e8",
        240,
    ),
    "google/flan-t5-base": Pin(
        "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
        "a54a6797cf2045cbf951ae786df555dec77af5b0b2c3caa46367c8e5ae431fc4",
        990,
    ),
    "FacebookAI/roberta-base": Pin(
        "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
        "9e94a8e3df3e6e15e39a116e0c4c92700a9811009020c7a31c2c49a7d6f974de",
        500,
        "features",
    ),
}


def pretrained(kind: Any, name: str | Path, **options: Any) -> Any:
    """`kind.from_pretrained(name)`, as in `pretrained(AutoTokenizer, "FacebookAI/roberta-base")`.

    A model that was downloaded once is loaded without asking the hub, so it works offline and never changes.
    """
    from huggingface_hub.utils import enable_progress_bars
    from safetensors import SafetensorError
    from transformers import utils

    utils.logging.set_verbosity_error()  # it lists every unused weight of a checkpoint
    utils.logging.disable_progress_bar()
    failures = (OSError, ValueError, RuntimeError, SafetensorError)

    def load(source: str | Path, **more: Any) -> Any:
        loaded = kind.from_pretrained(source, **options, **more)
        # With its files missing, a tokeniser is built all the same, from the special tokens alone.
        if hasattr(loaded, "get_vocab") and len(loaded) < len(loaded.all_special_ids) + 10:
            raise OSError("the tokeniser's files are missing")
        return loaded

    folder = Path(name).expanduser()
    if folder.is_dir():
        try:
            return load(folder)
        except failures as error:
            raise QgitError(f"{folder} does not hold a usable model: {_first_line(error)}") from error
    if isinstance(name, Path) or folder.is_absolute() or str(name).startswith("."):
        raise QgitError(f"There is no folder {folder}.")
    revision = PINNED[name].revision if name in PINNED else "main"
    with suppress(*failures):
        return load(name, revision=revision, local_files_only=True)
    _announce(name)
    if watched():
        enable_progress_bars()
    try:
        return load(name, revision=revision)
    except Exception as error:  # the hub's library passes on its HTTP client's errors, and changes clients
        raise HubError(_why_not_downloaded(name, error)) from error


def _why_not_downloaded(name: str, error: BaseException) -> str:
    """transformers blames the connection for most failures, so this gives the first cause."""
    while error.__cause__:
        error = error.__cause__
    message = f"{name} is not on this machine, and could not be downloaded: {_first_line(error)}."
    if name not in PINNED:
        return message
    return f"{message} The smaller model {PINNED[name].alternative} needs no download: name it with --model."


@cache
def _announce(name: str) -> None:
    size = f" ({PINNED[name].megabytes} MB)" if name in PINNED else ""
    logging.getLogger(__name__).warning("Downloading %s%s from the model hub. This is done once.", name, size)


def weights_checksum(network: Any) -> str:
    """Of a network's frozen float32 weights, so that it is the same however they were stored."""
    digest = hashlib.sha256()
    for _, weight in sorted(network.named_parameters()):
        if not weight.requires_grad:
            digest.update(weight.cpu().contiguous().numpy().data)
    return digest.hexdigest()


def check_copy(network: Any, source: str | Path, original: str, wanted: str | None = None) -> None:
    """Refuse the frozen `network` from `source` unless it has the weights of `original`.

    Another model of the same shape would run, and give nonsense. `wanted` is the original's checksum, which
    a pinned model does not need.
    """
    wanted = wanted or (PINNED[original].checksum if original in PINNED else None)
    if wanted and weights_checksum(network) != wanted:
        raise QgitError(
            f"{source} does not have the weights that this model was trained on. Give --base an unchanged "
            f"copy of {original}."
        )


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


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
