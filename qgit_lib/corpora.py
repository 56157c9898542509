"""Where the corpora come from: `QGIT_DATA`, a checksummed download, or the bundled sample."""

import csv
import hashlib
import json
import os
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from qgit_lib import cache
from qgit_lib.disk import checksum
from qgit_lib.errors import QgitError, QgitWarning

SAMPLE = Path(__file__).with_name("sample")
_on_sample = False


class MissingCorpus(QgitError):
    """A file is not here and cannot be downloaded. One that is here but changed is a plain QgitError."""


@dataclass(frozen=True)
class Download:
    """One official file."""

    sha256: str
    url: str
    # Another content that counts as this file: its own once tidied, or that of SQuAD's rebuilt training file.
    other_sha256: str = ""


SOURCES = {
    row.pop("name"): Download(**row)
    for row in csv.DictReader(Path(__file__).with_name("corpora.csv").read_text("utf-8").splitlines())
}
OIE2016 = ("oie2016/propbank.train.oie.conll", "oie2016/wiki1.train.oie.conll")
REPORTED = ("carb", "du", "qa-it", "squad", "zhou")  # the corpora that the notebooks read, by their folders


def use_sample(wanted: bool = True) -> None:
    """From now on read the bundled sample, which reproduces nothing, in place of the real corpora."""
    global _on_sample
    _on_sample = wanted


def on_sample() -> bool:
    """Whether `use_sample` is in force."""
    return _on_sample


def folder() -> Path:
    """The sample's folder, or the one that `QGIT_DATA` names, or else the one that downloads go to."""
    named = SAMPLE if _on_sample else os.environ.get("QGIT_DATA")
    return Path(named).expanduser() if named else cache.cache_folder() / "corpora"


def locate(name: str) -> Path:
    """The checked file `name`, such as "squad/dev-v1.1.json"."""
    path = folder() / name
    if _on_sample:
        return path
    if not path.is_file():
        _download(name, path)
    elif not _is_known(name):
        if os.environ.get("QGIT_ALLOW_CHANGED") != "1":
            raise QgitError(
                f"{path} is changed, cut off or corrupt: it matches no known copy. Replace it with "
                f"{SOURCES[name].url} or, to use it as it is, set QGIT_ALLOW_CHANGED=1."
            )
        warnings.warn(f"{name} is changed, so results on it are not the papers'.", QgitWarning, stacklevel=1)
    return path


def files(wanted: Collection[str]) -> list[str]:
    """The files of the `wanted` corpora, which are named by their folders."""
    return [name for name in SOURCES if name.partition("/")[0] in wanted]


def missing(wanted: Collection[str] = REPORTED) -> list[str]:
    """Fetch and check the `wanted` corpora, with a message for each file that cannot be had."""
    messages = []
    for name in files(wanted):
        try:
            locate(name)
        except MissingCorpus as error:
            messages.append(str(error))
    return messages


def changed(wanted: Collection[str] = REPORTED) -> list[str]:
    """The files of the `wanted` corpora that are here, and match no known copy."""
    if _on_sample:
        return []
    return [name for name in files(wanted) if (folder() / name).is_file() and not _is_known(name)]


def _download(name: str, path: Path) -> None:
    source = SOURCES[name]
    advice = f"Save {source.url} as {path}"
    if os.environ.get("QGIT_OFFLINE") == "1":
        raise MissingCorpus(f"{name} is missing, and QGIT_OFFLINE=1 forbids downloads. {advice}")
    import pooch

    try:
        pooch.retrieve(source.url, source.sha256, path.name, path.parent, progressbar=sys.stderr.isatty())
    except OSError as error:
        raise MissingCorpus(f"{name} could not be downloaded ({type(error).__name__}). {advice}") from error
    except ValueError as error:
        raise MissingCorpus(f"{name} was downloaded with the wrong checksum and dropped. {advice}") from error


def _is_known(name: str) -> bool:
    path, source = folder() / name, SOURCES[name]
    if checksum(path) == source.sha256:
        return True
    tidied = cache.derived(
        "content.txt", checksum(path), lambda note: note.write_text(_tidied_checksum(path))
    )
    return tidied.read_text() in (source.sha256, source.other_sha256)


def _tidied_checksum(path: Path) -> str:
    """The SHA-256 of a file without what saving it again may change, such as its line ends."""
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix == ".json":
            text = json.dumps(json.loads(text))
        else:
            lines = [line.rstrip() for line in text.strip().split("\n")]
            # In CoNLL's format, an empty line ends a sentence.
            text = "".join(f"{line}\n" for line in lines if line or path.suffix == ".conll")
    except ValueError as error:
        raise QgitError(f"{path} is cut off or corrupt: {error}. Delete it, to download it again.") from error
    return hashlib.sha256(text.encode()).hexdigest()
