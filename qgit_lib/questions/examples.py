"""What a model reads and writes: a tagged sentence, its answer and relation, and the question.

Training and asking both get their examples from a `Passage`.
"""

import json
import math
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from qgit_lib import cache, parsing
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.relations import Piece, Relation
from qgit_lib.relations.rules import extract
from qgit_lib.relations.selection import holding, select

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span

# Raised by hand when a change to parsing, extraction or the filter alters the input of 1% of Du's items or
# more. It is part of every run's fingerprint, so raising it makes the recorded runs stale.
PIPELINE_VERSION = 1
# Raised by hand at any smaller change. It renews the cached examples and packs, and leaves the runs current.
EXAMPLES_VERSION = 2

MAX_SENTENCE = 400

type Extractor = Callable[["Span"], list[Relation]]


@dataclass(frozen=True)
class Example:
    """`words`, `pos`, `ner` and `stop` have one entry a token; `answer` and the relations index into them."""

    words: tuple[str, ...]
    pos: tuple[str, ...]
    ner: tuple[str, ...]
    stop: tuple[bool, ...]
    answer: range
    relation: Relation
    alternatives: tuple[Relation, ...] = ()  # every relation that holds the whole answer, best first
    question: tuple[str, ...] = ()

    @property
    def relation_words(self) -> list[str]:
        return [self.words[piece] if isinstance(piece, int) else piece for piece in self.relation.pieces]

    @property
    def passes_filter(self) -> bool:
        """The filter of §3.1: whether the question shares a word with the sentence.

        The paper names no stop list. The empty one comes nearest its Table 3, and flatters scores least.
        """
        shared = {word.lower() for word in self.words} & {word.lower() for word in self.question}
        return any(letter.isalnum() for word in shared for letter in word)

    def overlapping(self, pieces: Iterable[Piece] | None = None) -> list[int]:
        """The positions of the non-stop tokens that occur in the question, among `pieces` or among all."""
        asked = {word.lower() for word in self.question}
        positions = range(len(self.words)) if pieces is None else (p for p in pieces if isinstance(p, int))
        return [i for i in positions if not self.stop[i] and self.words[i].lower() in asked]

    @property
    def distance(self) -> float:
        """Of Tables 1 and 5: the mean distance from the answer to the other overlapping tokens, or NaN."""
        first, last = self.answer[0], self.answer[-1]
        gaps = [max(first - i, i - last) for i in self.overlapping() if i not in self.answer]
        return fmean(gaps) if gaps else math.nan

    def with_relations(self, relations: Sequence[Relation]) -> "Example":
        """This example with another extractor's `relations`, selected as in §2.2."""
        alternatives = tuple(holding(relations, self.answer, self.stop))
        return replace(self, relation=select(relations, self.answer, self.stop), alternatives=alternatives)

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"answer": [self.answer.start, self.answer.stop]}, default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Example":
        values = json.loads(text)
        sequences: dict[str, Any] = {
            name: tuple(values[name]) for name in ("words", "pos", "ner", "stop", "question")
        }
        return cls(
            **sequences,
            answer=range(*values["answer"]),
            relation=_relation(values["relation"]),
            alternatives=tuple(map(_relation, values["alternatives"])),
        )


def _relation(values: dict[str, Any]) -> Relation:
    arguments = tuple(map(tuple, values["arguments"]))
    return Relation(tuple(values["subject"]), tuple(values["predicate"]), arguments, values["confidence"])


@dataclass(frozen=True)
class Sentence:
    """The sentence around an answer (several, if the answer crosses a break), with its relations."""

    first: int  # the position of its first token in the passage
    text: str
    span: "Span"
    relations: list[Relation]

    @cached_property
    def columns(self) -> list[tuple[Any, ...]]:
        """An `Example`'s words, pos, ner and stop."""
        rows = [
            (t.text, t.tag_, t.ent_type_, t.is_stop or not any(map(str.isalnum, t.text))) for t in self.span
        ]
        return list(zip(*rows, strict=True))


class Passage:
    """A text, parsed once, that any number of answers can be looked up in.

    `breaks` has the first token of each sentence, if `doc` does not. `extractor` finds the relations.
    """

    def __init__(
        self, text: str, doc: "Doc", breaks: Sequence[int] = (), extractor: Extractor = extract
    ) -> None:
        self.text, self.doc, self.extractor = text, doc, extractor
        self.starts = parsing.offsets(text, doc)
        self.ends = [start + len(token) for start, token in zip(self.starts, doc, strict=True)]
        self.breaks = [*(breaks or (sentence.start for sentence in doc.sents)), len(doc)]
        self._sentences: dict[tuple[int, int], Sentence] = {}

    def tokens(self, start: int, end: int) -> range:
        """The tokens that the characters from `start` to `end` touch."""
        found = range(bisect_right(self.ends, start), bisect_left(self.starts, end))
        if not found:
            raise QgitError("The answer is empty.")
        if len(found) > MAX_SENTENCE:
            raise QgitError(f"The answer has {len(found):,} tokens; the limit is {MAX_SENTENCE}.")
        return found

    def window(self, answer: range) -> tuple[range, int]:
        """The tokens of the sentence that holds `answer`, up to `MAX_SENTENCE`, and its whole length."""
        start = self.breaks[bisect_right(self.breaks, answer.start) - 1]
        end = self.breaks[bisect_left(self.breaks, answer.stop)]
        first = max(start, min(answer.start - (MAX_SENTENCE - len(answer)) // 2, end - MAX_SENTENCE))
        return range(first, min(first + MAX_SENTENCE, end)), end - start

    def sentence(self, answer: range) -> Sentence:
        """The sentence that holds the tokens `answer`."""
        tokens, length = self.window(answer)
        first, end = tokens.start, tokens.stop
        cut = length > MAX_SENTENCE
        if cut:
            message = f"A sentence of {length:,} tokens was cut to the {MAX_SENTENCE} around the answer."
            warnings.warn(message, QgitWarning, stacklevel=2)
        if (first, end) not in self._sentences:
            span = self.doc[first:end]
            if cut:  # the old parse points outside the window
                span = next(parsing.parse_tokens([[token.text for token in span]]))[:]
            text = self.text[self.starts[first] : self.ends[end - 1]]
            self._sentences[first, end] = Sentence(first, text, span, self.extractor(span))
        return self._sentences[first, end]

    def earlier(self, answer: range, count: int) -> str:
        """The text of the `count` sentences before that of the tokens `answer`, or of all there are."""
        own = bisect_right(self.breaks, answer.start) - 1
        first = max(self.breaks[max(own - count, 0)], self.breaks[own] - MAX_SENTENCE)
        return self.text[self.starts[first] : self.starts[self.breaks[own]]].strip()

    def example(self, start: int, end: int, question: str = "") -> tuple[str, Example]:
        """The sentence around the answer from character `start` to `end`, as text and as an example."""
        tokens = self.tokens(start, end)
        sentence = self.sentence(tokens)
        answer = range(tokens.start - sentence.first, tokens.stop - sentence.first)
        words, pos, ner, stop = sentence.columns
        example = Example(
            words=words,
            pos=pos,
            ner=ner,
            stop=stop,
            answer=answer,
            relation=select(sentence.relations, answer, stop),
            alternatives=tuple(holding(sentence.relations, answer, stop)),
        )
        if question:
            example = replace(example, question=parsing.words(question))
        return sentence.text, example


def cached_parses(texts: Sequence[str]) -> list["Doc"]:
    """Parse an article's paragraphs once for all the splits that have it."""
    from spacy.tokens import DocBin

    def write(path: Path) -> None:
        attributes = ["ORTH", "NORM", "TAG", "POS", "MORPH", "LEMMA", "HEAD", "DEP", "ENT_IOB", "ENT_TYPE"]
        DocBin(attributes, docs=parsing.parse(texts)).to_disk(path)

    nlp = parsing.pipeline()
    path = cache.derived("parses.spacy", (PIPELINE_VERSION, nlp.meta["version"], texts), write)
    return list(DocBin().from_disk(path).get_docs(nlp.vocab))
