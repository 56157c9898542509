"""Parsing users' passages, which may be of any length."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched, chain, islice

from spacy.tokens import Doc

from qgit_lib import parsing
from qgit_lib.own_text import asserted
from qgit_lib.own_text.cutting import pieces
from qgit_lib.own_text.lexicon import Lexicon
from qgit_lib.questions.examples import Passage
from qgit_lib.questions.typesetting import names
from qgit_lib.relations import rules

PIECES_AT_ONCE = 12


class OwnPassage(Passage):
    """A user's passage. Its tokens have straight quotes, whatever its text has."""

    @cached_property
    def names(self) -> dict[str, str]:
        """How the text spells its names."""
        return names(self.doc)

    @cached_property
    def lexicon(self) -> Lexicon:
        """The names and numbers that a question may have."""
        return Lexicon(self.text)


def parse_contexts(texts: Sequence[str], strict: bool = True) -> Iterator[OwnPassage]:
    """Parse texts that are not blank, in linear time and bounded memory.

    If `strict`, their relations keep to what the text states.
    """
    cut_texts = [list(pieces(parsing.straight_quotes(text))) for text in texts]
    docs = chain(*parsing.in_threads(_parse, batched(chain(*cut_texts), PIECES_AT_ONCE)))
    for text, own in zip(texts, cut_texts, strict=True):
        parts = list(islice(docs, len(own)))
        doc = parts[0] if len(parts) == 1 else Doc.from_docs(parts, exclude=["tensor"])  # type: ignore[call-arg]
        yield OwnPassage(text, doc, extractor=asserted.extract if strict else rules.extract)


def _parse(texts: Sequence[str]) -> list[Doc]:
    docs = list(parsing.parse(texts))
    for doc in docs:
        doc.tensor = doc.tensor[:0].copy()  # most of a parse's size, and only the parser reads it
    return docs
