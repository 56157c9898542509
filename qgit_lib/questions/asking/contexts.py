"""Parsing a user's texts, of any length up to the limit."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import batched, chain, islice

import torch
from spacy.tokens import Doc

from qgit_lib import parsing
from qgit_lib.questions.asking.typesetting import names
from qgit_lib.questions.passages import Passage

# The parser takes about 4 KB a character, so a longer text goes through it in pieces.
# SQuAD's paragraphs are all shorter, and so are parsed just as they were for training.
PIECE = 5_000
PIECES_AT_ONCE = 12
# The best places to cut, first to last: a blank line, a sentence's end, a line's end, any space.
_CUTS = [
    re.compile(cut) for cut in (r"\n\s*\n", r"""[a-z\d)]{3}[.?!]["”’]?\s+(?=["“]?[A-Z])""", r"\n", r"\s")
]
_UNBROKEN = re.compile(r"(?<!\S)\S{101,}")


class Context(Passage):
    """A user's passage. Its tokens have straight quotes, whatever its text has."""

    def __init__(self, text: str, doc: Doc) -> None:
        super().__init__(parsing.straight_quotes(text), doc)
        self.text = text

    @cached_property
    def names(self) -> dict[str, str]:
        """How the text spells its names."""
        return names(self.doc)


def parse_contexts(texts: Sequence[str]) -> Iterator[Context]:
    """Parse texts that are not blank, in linear time and bounded memory."""
    pieces = [list(_pieces(parsing.straight_quotes(text))) for text in texts]
    docs = _parsed([piece for own in pieces for piece in own])
    for text, own in zip(texts, pieces, strict=True):
        parts = list(islice(docs, len(own)))
        yield Context(text, parts[0] if len(parts) == 1 else Doc.from_docs(parts, exclude=["tensor"]))  # type: ignore[call-arg]


def _parsed(pieces: list[str]) -> Iterator[Doc]:
    parsing.pipeline()  # here, or each thread would load one
    # Half of parsing is matrix products, which free the interpreter's lock. A third thread would only wait.
    with ThreadPoolExecutor(min(2, torch.get_num_threads())) as pool:
        return chain.from_iterable(list(pool.map(_parse, batched(pieces, PIECES_AT_ONCE))))


def _parse(pieces: Sequence[str]) -> list[Doc]:
    docs = list(parsing.parse(pieces))
    for doc in docs:
        doc.tensor = doc.tensor[:0].copy()  # most of a parse's size, and only the parser reads it
    return docs


def _pieces(text: str) -> Iterator[str]:
    # The tokeniser takes quadratic time over a long run without a space. Added spaces move no offset,
    # since a passage looks its tokens up in the original text.
    text = _UNBROKEN.sub(lambda run: " ".join(re.findall(".{1,100}", run[0])), text)
    start = 0
    while start < len(text):
        end = start + PIECE
        if end < len(text):
            found = ([m.end() for m in cut.finditer(text, start + PIECE // 2, end)] for cut in _CUTS)
            end = next(filter(None, found))[-1]
        if text[start:end].strip():
            yield text[start:end]
        start = end
