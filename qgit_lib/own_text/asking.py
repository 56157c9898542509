"""From rows to questions. `ask_rows` lists the answers, writes in batches, and keeps what is worth it."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from qgit_lib.errors import QgitError, QgitWarning, progress
from qgit_lib.experiments.tools.openie_output import align
from qgit_lib.own_text import defining, quiz
from qgit_lib.own_text.batches import Size, analysed, batches
from qgit_lib.own_text.locating import locate
from qgit_lib.own_text.passages import OwnPassage, parse_contexts
from qgit_lib.own_text.proposing import Proposal, propose
from qgit_lib.own_text.readers.records import Row
from qgit_lib.own_text.results import Question
from qgit_lib.own_text.writer import SLOW_BATCH, Request, Writer
from qgit_lib.parsing import straight_quotes
from qgit_lib.pretrained.grounding import words
from qgit_lib.questions.examples import MAX_SENTENCE, Example
from qgit_lib.relations import Relation

type Result = tuple[Row, Question | None]  # None if the row has an `error`

BATCH_TOKENS = 10_000  # of the sentences that are decoded together; the search's memory grows with them
HELD_CHARACTERS = 1_000_000  # of the texts that those sentences keep in memory
FIRST_BATCH = 4  # answers for a slow model, so that the first questions come soon
CHARACTERS_AN_ANSWER = 45  # in ordinary prose, for the progress bar
LONG_JOB = 300  # answers

log = logging.getLogger(__name__)


class _Step(NamedTuple):
    """One request of a row, with its question once that is written. A row ends with a step of no request."""

    row: Row
    request: Request | None = None
    question: Question | None = None


def ask_rows(
    rows: Iterable[Row],
    model: str | Path | None = None,
    *,
    each_relation: bool = False,
    max_answers: int = 5,
    base: str | Path | None = None,
    stand_alone: bool = False,
    relation: str | None = None,
    top: int | None = None,
    count: int | None = None,
    checks: bool = True,
    device: str = "auto",
) -> Iterator[Result]:
    """Each row's questions, lazily and in order. The options are those of `qgit_lib.ask`."""
    numbers = {"answers to propose": max_answers, "questions to keep": top, "questions in a quiz": count}
    for name, number in numbers.items():
        if number is not None and (type(number) is not int or number < 1):
            raise QgitError(f"The number of {name} must be 1 or more, not {number!r}.")
    if relation is not None and each_relation:
        raise QgitError("Give a relation of your own or ask for each relation, not both.")
    if count and (top or each_relation):
        raise QgitError(
            "A count is for a quiz on the whole text. It goes with neither top nor each relation."
        )
    phrases = None if relation is None else _phrases(relation)
    by_relation = each_relation or relation is not None
    writer = Writer(model, base, device, by_relation, checks, stand_alone)

    fault = None
    if writer.model.faster or count:  # a bar with the time left needs all the rows, and so does a quiz
        rows, fault = _read_ahead(rows)
    steps = _requests(rows, max_answers, each_relation, phrases, strict=checks)
    if count:
        yield from _quiz(list(steps), count, writer)
    else:
        steps = _top_of_each_row(steps, top, writer) if top else _written(steps, writer)
        if writer.model.faster:
            steps = _with_progress(steps, rows, writer.model.faster)
        yield from _kept(steps, each_relation, checks)
    if fault:
        raise fault


def _phrases(relation: str) -> list[str]:
    """The subject, predicate and arguments of a relation that is typed as `ask` prints one."""
    inner = re.sub(r"^\((.*)\)$", r"\1", straight_quotes(relation).strip(), flags=re.DOTALL)
    phrases = [phrase.strip() for phrase in inner.split(";") if phrase.strip()]
    if len(phrases) < 2 or len(relation.split()) > MAX_SENTENCE:
        raise QgitError(f'A relation is "subject; predicate; any arguments", in up to {MAX_SENTENCE} words.')
    return phrases


def _requests(
    rows: Iterable[Row], max_answers: int, each_relation: bool, phrases: list[str] | None, strict: bool
) -> Iterator[_Step]:
    """A step for each answer of each row, and each relation of that answer."""
    for row, passage in analysed(rows, partial(parse_contexts, strict=strict)):
        requests = []
        try:
            if passage:
                passage.terms = row.terms
                with naming(row):
                    requests = [Request.of(passage, one) for one in _answers(row, passage, max_answers)]
        except QgitError as error:
            row = replace(row, error=str(error))
        for request in requests:
            for relation in _relations(request.example, each_relation, phrases):
                example = replace(request.example, relation=relation)
                yield _Step(row, replace(request, example=example))
        yield _Step(row)


def _answers(row: Row, passage: OwnPassage, max_answers: int) -> Iterable[Proposal]:
    if row.answer is not None:
        return [Proposal(*locate(row.text, row.answer, row.answer_start), "given")]
    if row.heading:
        return []
    if not any(map(str.isalnum, row.text)):
        raise QgitError("The text has no word to ask about.")
    return propose(passage, max_answers)


def _relations(example: Example, each_relation: bool, phrases: list[str] | None) -> Sequence[Relation]:
    if phrases:
        near = len("".join(example.words[: example.answer.start]))
        subject, predicate, *arguments = (align(phrase, example.words, near) for phrase in phrases)
        return [Relation(subject, predicate, tuple(arguments), 1.0)]
    if each_relation and example.alternatives:
        return example.alternatives
    return [example.relation]


def _written(steps: Iterable[_Step], writer: Writer) -> Iterator[_Step]:
    """`steps` with their questions, which are written a batch at a time."""

    def size(step: _Step, batch: list[_Step]) -> Size:
        answers = 1 if step.request or step.row.error else 0
        tokens = len(step.request.example.words) if step.request else 0
        text_is_held = batch and batch[-1].row.text == step.row.text
        return answers, tokens, 0 if text_is_held else len(step.row.text)

    first = FIRST_BATCH if writer.batch == SLOW_BATCH else writer.batch
    memory = BATCH_TOKENS, HELD_CHARACTERS
    for batch in batches(steps, size, limit=(writer.batch, *memory), first_limit=(first, *memory)):
        questions = iter(writer.write([step.request for step in batch if step.request]))
        for row, request, _ in batch:
            yield _Step(row, request, next(questions) if request else None)


def _top_of_each_row(steps: Iterable[_Step], top: int, writer: Writer) -> Iterator[_Step]:
    """`steps` with a quiz on each row. A given answer has several steps only if it has several relations."""
    own: list[_Step] = []
    for step in steps:
        if step.request:
            own.append(step)
            continue
        if step.row.answer is not None:
            yield from _written(own[:top], writer)
        else:
            chosen = dict(quiz.choose([one.request for one in own if one.request], top, writer, alone=False))
            yield from (one._replace(question=chosen.get(at)) for at, one in enumerate(own))
        yield step
        own = []


def _quiz(steps: list[_Step], count: int, writer: Writer) -> Iterator[Result]:
    """The rows that failed, and then one quiz on all the others."""
    yield from ((step.row, None) for step in steps if step.row.error)
    asked = list(_with_definitions(steps))
    choosing = quiz.choose([request for _, request in asked], count, writer, alone=True)
    chosen = dict(progress(choosing, "Writing", total=count, unit="question"))
    yield from ((asked[at][0], chosen[at]) for at in sorted(chosen))
    if len(chosen) < count:
        message = f"The text gave only {len(chosen)} of the {count} questions that were asked for."
        warnings.warn(message, QgitWarning, stacklevel=2)


def _with_definitions(steps: list[_Step]) -> Iterator[tuple[Row, Request]]:
    """Each request with its row, and the written-out questions on the prose's and the glossary's terms."""
    for row, request, _ in steps:
        if request:
            yield from ((row, one) for one in (*defining.of_prose(request), request))
        elif row.glossary and row.answer is None:
            entries = [Row("glossary", f"{term}: {meaning}") for term, meaning in row.glossary]
            passages = parse_contexts([entry.text for entry in entries])
            for (term, _), entry, passage in zip(row.glossary, entries, passages, strict=True):
                yield from ((entry, one) for one in defining.of_entry(passage, term))


def _kept(steps: Iterable[_Step], each_relation: bool, checks: bool) -> Iterator[Result]:
    """The questions less their repeats. A row with none fails, or gets a warning."""
    seen: set[tuple[str, ...]] = set()
    tried = False
    for row, request, question in steps:
        if request is None:  # the row is at its end
            if row.error or (row.answer is not None and not seen):
                yield replace(row, error=row.error or "No question keeps to the text's names."), None
            elif not seen and (tried or not row.id):  # a file's headings pass in silence
                with naming(row):
                    warnings.warn("Nothing in the text got a usable question.", QgitWarning, stacklevel=2)
            seen = set()
        elif question:
            key = (*words(question.question), question.relation if each_relation else "")
            if request.given or not checks or key not in seen:
                seen.add(key)
                yield row, question
        tried = request is not None


def _read_ahead(rows: Iterable[Row]) -> tuple[list[Row], QgitError | None]:
    """The rows above any fault in their file, and that fault."""
    read: list[Row] = []
    try:
        read.extend(rows)
    except QgitError as fault:
        return read, fault
    return read, None


def _with_progress(steps: Iterable[_Step], rows: Iterable[Row], faster_model: str) -> Iterator[_Step]:
    """`steps` under a bar. The number of answers is estimated from the characters of the `rows`."""

    def characters(row: Row, end: int) -> int:
        return end if row.answer is None else CHARACTERS_AN_ANSWER

    total = sum(characters(row, len(row.text)) for row in rows) // CHARACTERS_AN_ANSWER
    if total > LONG_JOB:
        log.warning(
            "There are about %d answers to ask about. For speed, use the model %s.", total, faster_model
        )
    bar = iter(progress(range(total), "Writing", unit="answer"))
    shown = in_rows_above = 0
    for step in steps:
        if step.request:
            done = in_rows_above + characters(step.row, step.request.proposal.end)
        else:
            in_rows_above += characters(step.row, len(step.row.text))
            done = in_rows_above
        while shown < done // CHARACTERS_AN_ANSWER:
            next(bar, None)
            shown += 1
        yield step
    next(bar, None)  # a bar closes when it runs out


@contextmanager
def naming(row: Row) -> Iterator[None]:
    """Say which row each warning is about, and say it once."""
    with warnings.catch_warnings(record=True, action="always", category=QgitWarning) as caught:
        yield
    for message, category in dict.fromkeys((str(found.message), found.category) for found in caught):
        warnings.warn(f"Row {row.id}: {message}" if row.id else message, category, stacklevel=3)
