"""The QA-It corpus: 900 question-answer pairs with every "it" labelled (Lee et al. §3-4)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from qgit_lib import corpora
from qgit_lib.errors import QgitError

FILE = "qa-it/qa-it-v1.0.tsv"
LABELS = ("nominal", "other", "non-referential", "error")  # the paper's C1 to C4
CODES = {"1": "non-referential", "2": "nominal", "3": "other", "4": "error"}  # the file's own order
GENRES = (  # in the order of Table 1
    "Computers and Internet",
    "Science and Mathematics",
    "Yahoo! Products",
    "Education and Reference",
    "Business and Finance",
    "Entertainment and Music",
    "Society and Culture",
    "Health",
    "Politics and Government",
)
# The paper does not publish its split. This one, by row number modulo 10, gives every count of its Table 4.
SPLIT_OF_FOLD = ("training",) * 7 + ("development",) + ("evaluation",) * 2
SEPARATOR = ">>>>>"


ATTACHED = re.compile(r"[.?!,;:)\]%]+|n't|'(s|m|d|re|ve|ll)", re.IGNORECASE)


@dataclass(frozen=True)
class Document:
    """One question with its answer."""

    row: int  # counted from 0
    genre: str
    size: int  # the file's bucket: 40 stands for "<40"
    words: tuple[str, ...]
    answer_start: int  # len(words) where the file marks no answer
    positions: tuple[int, ...]  # of each "it" among the words
    labels: tuple[str, ...]

    @property
    def fold(self) -> int:
        return self.row % len(SPLIT_OF_FOLD)

    @property
    def split(self) -> str:
        return SPLIT_OF_FOLD[self.fold]


def load(sample: bool = False) -> list[Document]:
    """The corpus. With `sample`, or after `corpora.use_sample`, it is the bundled, model-labelled sample."""
    return read(corpora.SAMPLE / FILE if sample else corpora.locate(FILE))


def read(path: Path) -> list[Document]:
    """A file in the corpus's format. It has no quoting, so a CSV reader would misread it."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise QgitError(f"{path} cannot be read as UTF-8 text: {error}") from error
    documents: list[Document] = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                documents.append(_document(len(documents), line))
            except ValueError as error:
                raise QgitError(f"{path}, line {number}, is not a QA-It row: {error}.") from error
    if not documents:
        raise QgitError(f"{path} has no rows.")
    return documents


def _document(row: int, line: str) -> Document:
    fields = [field.strip() for field in line.strip().split("\t")]
    if len(fields) != 6:
        raise ValueError(f"it has {len(fields)} tab-separated fields, not 6")
    _, genre, size, count, text, codes = fields
    if genre.startswith('"') or (text.startswith('"') and '""' in text and text.endswith('"')):
        raise ValueError("a spreadsheet has quoted its fields, and the format has no quoting")
    known = [name for name in GENRES if name.casefold() == genre.casefold()]
    if not known:
        raise ValueError(f"{genre!r} is not one of the nine genres")
    if not (size.startswith("<") and size[1:].isdecimal()):
        raise ValueError(f"the size {size!r} is not of the form <40")
    question, _, answer = (part.split() for part in text.partition(SEPARATOR))
    tokens = question + answer
    positions = tuple(i for i, token in enumerate(tokens) if token.lower() == "[[it]]")
    labels = tuple(CODES.get(code.strip(), "") for code in codes.split(","))
    if not all(labels):
        raise ValueError(f"the labels {codes!r} are not codes from 1 to 4 with commas between")
    if not count == str(len(positions)) == str(len(labels)):
        raise ValueError(f"its count is {count}, with {len(positions)} marked and {len(labels)} labelled")
    words = tuple(token[2:-2] if i in positions else token for i, token in enumerate(tokens))
    return Document(row, known[0], int(size[1:]), words, len(question), positions, labels)


def joined(document: Document) -> Document:
    """The document with each "it s" as the one token "its", which is how the paper counts tokens."""
    words, positions, answer_start = list(document.words), list(document.positions), document.answer_start
    for i in reversed(document.positions):
        if words[i + 1 : i + 2] in (["s"], ["S"]) and i + 1 != document.answer_start:
            words[i] += words.pop(i + 1)
            positions = [at - 1 if at > i else at for at in positions]
            if i < answer_start:
                answer_start -= 1
    return replace(document, words=tuple(words), positions=tuple(positions), answer_start=answer_start)


def instances(documents: Sequence[Document]) -> pd.DataFrame:
    """One row for each "it", in the corpus's order, with a few words on either side."""
    rows = [
        {
            "document": document.row,
            "fold": document.fold,
            "split": document.split,
            "genre": document.genre,
            "size": document.size,
            "label": label,
            "before": " ".join(document.words[max(i - 8, 0) : i]),
            "word": document.words[i],
            "after": " ".join(document.words[i + 1 : i + 9]),
        }
        for document in documents
        for i, label in zip(document.positions, document.labels, strict=True)
    ]
    splits = list(dict.fromkeys(SPLIT_OF_FOLD))
    orders = {"split": splits, "genre": list(GENRES), "label": list(LABELS)}
    return pd.DataFrame(rows).astype({name: pd.CategoricalDtype(order) for name, order in orders.items()})
