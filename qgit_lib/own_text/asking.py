"""From rows to questions, by the same examples, encoding and search as a recorded run."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import batched, chain, compress, islice
from pathlib import Path

import torch
from spacy.tokens import Doc

from qgit_lib import parsing
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text import leaning
from qgit_lib.own_text.answers import Place, locate, propose
from qgit_lib.own_text.files import BATCH_ROWS, analysed
from qgit_lib.own_text.records import Row
from qgit_lib.own_text.results import Question
from qgit_lib.own_text.typesetting import names, quoted_as, typeset
from qgit_lib.parsing import straight_quotes
from qgit_lib.questions.examples import Example, Passage, Sentence
from qgit_lib.questions.models import Prediction, System
from qgit_lib.questions.models.t5 import TunedT5
from qgit_lib.questions.systems import find_weights, load_generator

PIECES_AT_ONCE = 12

type Result = tuple[Row, Question | None]  # None if the row has an `error`

BATCH_TOKENS = 10_000  # of the sentences that are decoded together; the search's memory grows with them
BATCH_CHARACTERS = 1_000_000  # of the texts that those sentences keep in memory


class OwnPassage(Passage):
    """A user's passage. Its tokens have straight quotes, whatever its text has."""

    @cached_property
    def names(self) -> dict[str, str]:
        """How the text spells its names."""
        return names(self.doc)


def parse_contexts(texts: Sequence[str]) -> Iterator[OwnPassage]:
    """Parse texts that are not blank, in linear time and bounded memory."""
    pieces = [list(parsing.pieces(parsing.straight_quotes(text))) for text in texts]
    docs = _parsed([piece for own in pieces for piece in own])
    for text, own in zip(texts, pieces, strict=True):
        parts = list(islice(docs, len(own)))
        yield OwnPassage(text, parts[0] if len(parts) == 1 else Doc.from_docs(parts, exclude=["tensor"]))  # type: ignore[call-arg]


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


@dataclass(frozen=True)
class _Request:
    context: OwnPassage
    place: Place
    sentence: Sentence
    example: Example


def ask_rows(
    rows: Iterable[Row],
    model: str | Path | None = None,
    each_relation: bool = False,
    max_answers: int = 5,
    *,
    base: str | Path | None = None,
    stand_alone: bool = False,
) -> Iterator[Result]:
    """Each row's questions, lazily and in order. With no answer, it gets up to `max_answers` a sentence.

    With `stand_alone`, a question that leans on an "it" gives way to the best in its beam that does not.
    """
    if max_answers < 1:
        raise QgitError(f"The number of answers to propose must be 1 or more, not {max_answers}.")
    weights = find_weights(model)

    def decoded(batch: list[tuple[Row, _Request | None]]) -> Iterator[Result]:
        requests = [request for _, request in batch if request]
        beams = _beams(requests, load_generator(weights, base)) if requests else []
        asked = iter(_marked(beams, stand_alone))
        return ((row, next(asked) if request else None) for row, request in batch)

    waiting: list[tuple[Row, _Request | None]] = []
    tokens = characters = 0
    try:
        for row, request in _requests(rows, each_relation, max_answers):
            if not waiting or waiting[-1][0].text != row.text:
                characters += len(row.text)
            waiting.append((row, request))
            tokens += len(request.example.words) if request else 0
            if len(waiting) == BATCH_ROWS or tokens > BATCH_TOKENS or characters > BATCH_CHARACTERS:
                batch, waiting, tokens, characters = waiting, [], 0, 0
                yield from decoded(batch)
    except QgitError:  # the rows above a fault in the file still get their questions
        yield from decoded(waiting)
        raise
    yield from decoded(waiting)


@contextmanager
def naming(row: Row) -> Iterator[None]:
    """Say which row each warning is about, and say it once."""
    with warnings.catch_warnings(record=True, action="always", category=QgitWarning) as caught:
        yield
    for message, category in dict.fromkeys((str(found.message), found.category) for found in caught):
        warnings.warn(f"Row {row.id}: {message}" if row.id else message, category, stacklevel=3)


def _requests(rows: Iterable[Row], each_relation: bool, most: int) -> Iterator[tuple[Row, _Request | None]]:
    for row, context in analysed(rows, parse_contexts):
        if context is None:
            yield row, None
            continue
        try:
            with naming(row):
                given = [] if row.answer is None else [locate(row.text, row.answer, row.answer_start)]
                requests = [_request(context, place) for place in given or propose(context, most)]
            if not requests:
                raise QgitError("The text has no word to ask about.")
        except QgitError as error:
            yield replace(row, error=str(error)), None
            continue
        for request in requests:
            example = request.example
            for relation in (each_relation and example.alternatives) or (example.relation,):
                yield row, replace(request, example=replace(example, relation=relation))


def _request(context: OwnPassage, place: Place) -> _Request:
    return _Request(context, place, context.sentence(context.tokens(*place)), context.example(*place)[1])


def _beams(requests: list[_Request], model: System) -> list[Iterator[Question]]:
    """Each request's questions, best first. One is typeset only if it is read."""
    sentences = [straight_quotes(request.sentence.text) for request in requests]
    beams = model.predict(model.read([request.example for request in requests], sentences))
    cased = isinstance(model, TunedT5)
    return [map(partial(_question, one, cased), beam) for one, beam in zip(requests, beams, strict=True)]


def _marked(beams: list[Iterator[Question]], stand_alone: bool) -> list[Question]:
    asked = list(map(next, beams))
    flags = leaning.leans([question.question for question in asked])
    asked = [replace(question, leans_on_it=flag) for question, flag in zip(asked, flags, strict=True)]
    for row in compress(range(len(asked)), flags if stand_alone else ()):
        beam = [asked[row], *beams[row]]
        if place := leaning.first_alone([question.question for question in beam]):
            asked[row] = replace(beam[place], leans_on_it=False)
    return asked


def _question(request: _Request, cased: bool, found: Prediction) -> Question:
    context, sentence, example = request.context, request.sentence, request.example
    if cased:
        text = found.text.rstrip(" ?.,;:") + "?"
        text = text[0].upper() + text[1:]
    else:
        text = typeset(found.words, sentence.span, context.names)
    return Question(
        sentence=sentence.text,
        answer=context.text[slice(*request.place)],
        answer_start=request.place[0],
        relation=example.relation.render(example.words, sentence.text),
        question=quoted_as(sentence.text, text),
        score=min(math.exp(found.log_probability / found.length), 1.0),
        example=example,
        words=tuple(found.words),
        sentence_start=context.starts[sentence.first],
    )
