"""From a parsed text and an answer in it to an example. Training and asking both come this way."""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spacy.tokens import Doc, DocBin, Span

from qgit_lib import cache, parsing
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.progress import progress
from qgit_lib.questions.examples import PIPELINE_VERSION, Example
from qgit_lib.relations.relation import Relation
from qgit_lib.relations.rules import extract
from qgit_lib.relations.selection import holding, select

MAX_SENTENCE = 400


@dataclass(frozen=True)
class Sentence:
    """The sentence around an answer (several, if the answer crosses a break), with its relations."""

    first: int  # the position of its first token in the passage
    text: str
    span: Span
    relations: list[Relation]


class Passage:
    """A text, parsed once, that any number of answers can be looked up in."""

    def __init__(self, text: str, doc: Doc) -> None:
        self.text, self.doc = text, doc
        self.starts = parsing.offsets(text, doc)
        self.ends = [start + len(token) for start, token in zip(self.starts, doc, strict=True)]
        self.breaks = [sentence.start for sentence in doc.sents] + [len(doc)]
        self._sentences: dict[tuple[int, int], Sentence] = {}

    def tokens(self, start: int, end: int) -> range:
        """The tokens that the characters from `start` to `end` touch."""
        found = range(bisect_right(self.ends, start), bisect_left(self.starts, end))
        if not found:
            raise QgitError("The answer is empty.")
        if len(found) > MAX_SENTENCE:
            raise QgitError(f"The answer has {len(found):,} tokens; the limit is {MAX_SENTENCE}.")
        return found

    def sentence(self, answer: range) -> Sentence:
        first = self.breaks[bisect_right(self.breaks, answer.start) - 1]
        end = self.breaks[bisect_left(self.breaks, answer.stop)]
        cut = end - first > MAX_SENTENCE
        if cut:
            message = f"A sentence of {end - first:,} tokens was cut to the {MAX_SENTENCE} around the answer."
            warnings.warn(message, QgitWarning, stacklevel=2)
            first = max(first, min(answer.start - (MAX_SENTENCE - len(answer)) // 2, end - MAX_SENTENCE))
            end = first + MAX_SENTENCE
        if (first, end) not in self._sentences:
            span = self.doc[first:end]
            if cut:  # the old parse points outside the window
                span = next(parsing.parse_tokens([[token.text for token in span]]))[:]
            text = self.text[self.starts[first] : self.ends[end - 1]]
            self._sentences[first, end] = Sentence(first, text, span, extract(span))
        return self._sentences[first, end]

    def example(self, start: int, end: int, question: str = "") -> tuple[str, Example]:
        """The sentence around the answer from character `start` to `end`, as text and as an example."""
        tokens = self.tokens(start, end)
        sentence = self.sentence(tokens)
        answer = range(tokens.start - sentence.first, tokens.stop - sentence.first)
        stop = tuple(token.is_stop or not any(map(str.isalnum, token.text)) for token in sentence.span)
        example = Example(
            words=tuple(token.text for token in sentence.span),
            pos=tuple(token.tag_ for token in sentence.span),
            ner=tuple(token.ent_type_ for token in sentence.span),
            stop=stop,
            answer=answer,
            relation=select(sentence.relations, answer, stop),
            alternatives=tuple(holding(sentence.relations, answer, stop)),
        )
        if question:
            example = replace(example, question=tuple(token.text for token in parsing.tokenise(question)))
        return sentence.text, example


def cached_parses(texts: Sequence[str], label: str) -> list[Doc]:
    """Parse a corpus once for all its splits."""

    def write(path: Path) -> None:
        parses = DocBin(
            attrs=["ORTH", "NORM", "TAG", "POS", "MORPH", "LEMMA", "HEAD", "DEP", "ENT_IOB", "ENT_TYPE"]
        )
        for doc in progress(parsing.parse(texts), f"Parsing {label}", len(texts), "paragraph"):
            parses.add(doc)
        parses.to_disk(path)

    nlp = parsing.pipeline()
    path = cache.derived("parses.spacy", (PIPELINE_VERSION, nlp.meta["version"], texts), write)
    return list(DocBin().from_disk(path).get_docs(nlp.vocab))
