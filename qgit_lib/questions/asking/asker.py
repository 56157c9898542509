"""From rows to questions, by the same examples, encoding and search as a recorded run."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

from qgit_lib.batches import BATCH_ROWS, analysed
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.rows import Row
from qgit_lib.parsing import straight_quotes
from qgit_lib.questions.asking.choosing import find_weights, find_writer
from qgit_lib.questions.asking.contexts import Context, parse_contexts
from qgit_lib.questions.asking.locating import Place, locate
from qgit_lib.questions.asking.proposing import propose
from qgit_lib.questions.asking.question import Question
from qgit_lib.questions.asking.typesetting import quoted_as, typeset
from qgit_lib.questions.decoding import Prediction, predict
from qgit_lib.questions.encoding import encode
from qgit_lib.questions.examples import Example
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.passages import Sentence
from qgit_lib.questions.t5.decoding import Written
from qgit_lib.questions.t5.decoding import predict as predict_t5
from qgit_lib.questions.t5.model import TunedT5
from qgit_lib.questions.t5.prompts import prompt as t5_prompt

type Result = tuple[Row, Question | None]  # None if the row has an `error`
type Leans = Callable[[Sequence[str]], list[bool]]  # as `qgit_lib.leaning.leans`

BATCH_TOKENS = 10_000  # of the sentences that are decoded together; the search's memory grows with them
BATCH_CHARACTERS = 1_000_000  # of the texts that those sentences keep in memory


@dataclass(frozen=True)
class _Prompt:
    context: Context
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
    leans: Leans | None = None,
    stand_alone: bool = False,
) -> Iterator[Result]:
    """Each row's questions, lazily and in order. With no answer, it gets up to `max_answers` a sentence.

    `leans` marks the questions that lean on an "it". With `stand_alone`, they give way to one that does not.
    """
    if max_answers < 1:
        raise QgitError(f"The number of answers to propose must be 1 or more, not {max_answers}.")
    weights = find_weights(model)

    def decoded(batch: list[tuple[Row, _Prompt | None]]) -> Iterator[Result]:
        prompts = [prompt for _, prompt in batch if prompt]
        beams = _beams(prompts, find_writer(weights, base)) if prompts else []
        asked = iter(_marked(beams, leans, stand_alone) if leans else map(next, beams))
        return ((row, next(asked) if prompt else None) for row, prompt in batch)

    waiting: list[tuple[Row, _Prompt | None]] = []
    tokens = characters = 0
    try:
        for row, prompt in _prompts(rows, each_relation, max_answers):
            if not waiting or waiting[-1][0].text != row.text:
                characters += len(row.text)
            waiting.append((row, prompt))
            tokens += len(prompt.example.words) if prompt else 0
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


def _prompts(rows: Iterable[Row], each_relation: bool, most: int) -> Iterator[tuple[Row, _Prompt | None]]:
    for row, context in analysed(rows, parse_contexts):
        if context is None:
            yield row, None
            continue
        try:
            with naming(row):
                given = row.answer is not None
                places = (
                    [locate(row.text, row.answer or "", row.answer_start)]
                    if given
                    else propose(context, most)
                )
                prompts = [_prompt(context, place) for place in places]
            if not prompts:
                raise QgitError("The text has no word to ask about.")
        except QgitError as error:
            yield replace(row, error=str(error)), None
            continue
        for prompt in prompts:
            example = prompt.example
            for relation in (each_relation and example.alternatives) or (example.relation,):
                yield row, replace(prompt, example=replace(example, relation=relation))


def _prompt(context: Context, place: Place) -> _Prompt:
    return _Prompt(context, place, context.sentence(context.tokens(*place)), context.example(*place)[1])


def _beams(prompts: list[_Prompt], writer: QuestionModel | TunedT5) -> list[Iterator[Question]]:
    """Each prompt's questions, best first. One is typeset only if it is read."""
    if isinstance(writer, TunedT5):
        written = predict_t5(
            writer, [t5_prompt(straight_quotes(p.sentence.text), p.example) for p in prompts]
        )
        return [map(partial(_from_t5, p), beam) for p, beam in zip(prompts, written, strict=True)]
    beams = predict(writer, encode([prompt.example for prompt in prompts], writer.vocabulary))
    return [map(partial(_from_words, p), beam) for p, beam in zip(prompts, beams, strict=True)]


def _marked(beams: list[Iterator[Question]], leans: Leans, stand_alone: bool) -> list[Question]:
    asked = list(map(next, beams))
    flags = leans([question.question for question in asked])
    asked = [replace(question, leans_on_it=flag) for question, flag in zip(asked, flags, strict=True)]
    for row in compress(range(len(asked)), flags if stand_alone else ()):
        beam = [asked[row], *beams[row]]
        if place := first_alone([question.question for question in beam], leans):
            asked[row] = replace(beam[place], leans_on_it=False)
    return asked


def first_alone(beam: Sequence[str], leans: Leans) -> int:
    """The place of the best question that does not lean on an "it", or 0 if all do."""
    return next((place for place, flag in enumerate(leans(beam)) if not flag), 0)


def _from_words(prompt: _Prompt, found: Prediction) -> Question:
    text = typeset(found.words, prompt.sentence.span, prompt.context.names)
    return _question(prompt, text, found.words, found.log_probability / (len(found.words) + 1))


def _from_t5(prompt: _Prompt, found: Written) -> Question:
    text = found.text.rstrip(" ?.,;:") + "?"
    return _question(
        prompt, text[0].upper() + text[1:], found.text.split(), found.log_probability / found.length
    )


def _question(prompt: _Prompt, text: str, words: list[str], mean_log_probability: float) -> Question:
    context, sentence, (start, end) = prompt.context, prompt.sentence, prompt.place
    return Question(
        sentence=sentence.text,
        answer=context.text[start:end],
        answer_start=start,
        relation=_relation(prompt),
        question=quoted_as(sentence.text, text),
        score=min(math.exp(mean_log_probability), 1.0),
        example=prompt.example,
        words=tuple(words),
        sentence_start=context.starts[sentence.first],
    )


def _relation(prompt: _Prompt) -> str:
    """The relation as the paper prints it, with the text's own spacing between neighbouring tokens."""
    context, first = prompt.context, prompt.sentence.first
    phrases = []
    for phrase in filter(None, prompt.example.relation.phrases):
        text = ""
        for before, piece in zip((None, *phrase), phrase, strict=False):
            if isinstance(piece, str):
                text += f" [{piece}]"
            else:
                joined = (
                    before == piece - 1 and context.ends[first + piece - 1] == context.starts[first + piece]
                )
                text += (
                    " " * (not joined)
                    + context.text[context.starts[first + piece] : context.ends[first + piece]]
                )
        phrases.append(text.strip())
    return f"({'; '.join(phrases)})"
