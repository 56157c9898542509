"""Where the corpora come from: `QGIT_DATA`, a checksummed download, or the bundled sample."""

import csv
import functools
import hashlib
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from qgit_lib import store
from qgit_lib.errors import QgitError

SAMPLE = Path(__file__).with_name("sample")
_on_sample = False


class MissingCorpus(QgitError):
    """A file is not here and cannot be downloaded. A file that is here but damaged is a plain QgitError."""


@dataclass(frozen=True)
class Source:
    """One official file: its questions (SQuAD) or lines, and the fewest tab-separated fields on a line."""

    records: int
    fields: int
    sha256: str
    url: str


SOURCES = {
    row["name"]: Source(int(row["records"]), int(row["fields"]), row["sha256"], row["url"])
    for row in csv.DictReader(Path(__file__).with_name("corpora.csv").read_text("utf-8").splitlines())
}
OIE2016 = ("oie2016/propbank.train.oie.conll", "oie2016/wiki1.train.oie.conll")
OPTIONAL = OIE2016  # only training AllenNLP's tagger reads them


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
    return Path(named).expanduser() if named else store.cache_folder() / "corpora"


def checksum(path: Path) -> str:
    """The SHA-256 of a file, computed again only if the file has changed."""
    status = path.stat()
    return _checksum(path.resolve(), status.st_size, status.st_mtime_ns)


@functools.cache
def _checksum(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def locate(name: str) -> Path:
    """The checked file `name`, such as "squad/dev-v1.1.json"."""
    path = folder() / name
    if _on_sample:
        return path
    if not path.is_file():
        _download(name, path)
    elif (found := checksum(path)) != SOURCES[name].sha256:
        store.derived("accepted.txt", (name, found), lambda mark: _accept(name, path, mark))
    return path


def missing() -> list[str]:
    """Fetch and check the corpora that the notebooks read, with a message for each that cannot be had."""
    messages = []
    for name in (name for name in SOURCES if name not in OPTIONAL):
        try:
            locate(name)
        except MissingCorpus as error:
            messages.append(str(error))
    return messages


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


def _accept(name: str, path: Path, mark: Path) -> None:
    """Accept a copy that is not the official one if it has the official one's shape and counts."""
    source = SOURCES[name]
    try:
        text = path.read_text("utf-8-sig")
        records = _count_questions(text) if path.suffix == ".json" else _count_lines(text, source.fields)
        if records != source.records:
            raise ValueError(f"it has {records:,} records, not {source.records:,}")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise QgitError(f"{path} is cut off or corrupt: {error}. Replace it with {source.url}") from error
    mark.write_text(name)


def _count_questions(text: str) -> int:
    count = 0
    for paragraph in (p for article in json.loads(text)["data"] for p in article["paragraphs"]):
        for question in paragraph["qas"]:
            answer = question["answers"][0]
            if not paragraph["context"].startswith(answer["text"], answer["answer_start"]):
                raise ValueError(f"the answer to {question['question']!r} is not at its offset")
            count += 1
    return count


def _count_lines(text: str, fields: int) -> int:
    if not text.endswith("\n"):
        raise ValueError("its last line is unfinished")
    lines = [line for line in text.split("\n") if line.strip()]
    if short := next((line for line in lines if line.count("\t") + 1 < fields), None):
        raise ValueError(f"the line {short[:40]!r} has fewer than {fields} fields")
    return len(lines)
