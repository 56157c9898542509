"""From rows to questions. `ask_rows` lists the answers, writes in batches, and keeps what is worth it."""

import logging
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from qgit_lib.errors import QgitError, QgitWarning, progress
from qgit_lib.experiments.recorded.openie_output import align
from qgit_lib.own_text.answers.proposing import Proposal, propose
from qgit_lib.own_text.asking.writer import PAPERS, SLOW_BATCH, Options, Request, Writer
from qgit_lib.own_text.batches import Size, analysed, batches, naming
from qgit_lib.own_text.locating import locate
from qgit_lib.own_text.passages import OwnPassage, parse_contexts
from qgit_lib.own_text.quiz import blanks, glossary
from qgit_lib.own_text.quiz.choosing import Asked, distinct, spread
from qgit_lib.own_text.readers.records import Row
from qgit_lib.own_text.results import Question
from qgit_lib.parsing import straight_quotes
from qgit_lib.pretrained.grounding import words
from qgit_lib.questions.examples import MAX_SENTENCE, Example
from qgit_lib.relations import Relation

type Parsed = tuple[Row, OwnPassage | None]  # None if the row has an `error`
type Result = tuple[Row, Question | None]  # None if the row has an `error`

BATCH_TOKENS = 10_000  # of the sentences that are decoded together; the search's memory grows with them
HELD_CHARACTERS = 1_000_000  # of the texts that those sentences keep in memory
FIRST_BATCH = 4  # answers for a slow model, so that the first questions come soon
LONG_JOB = 300  # answers
BAR = 5_000  # the most answers that are listed ahead of a slow model, so that a bar can show the time left

log = logging.getLogger(__name__)


class _Step(NamedTuple):
    """One request of a row, with its question once that is written. A row ends with a step of no request."""

    row: Row
    request: Request | None = None
    question: Question | None = None


def ask_rows(rows: Iterable[Row], model: str | Path | None = None, **given: Any) -> Iterator[Result]:
    """Each row's questions, lazily and in order. The `given` options are those of `qgit_lib.ask`."""
    options = Options(model, **given)
    phrases = None if options.relation is None else _phrases(options.relation)
    lesson = analysed(rows, partial(parse_contexts, strict=options.checks))
    if options.count:
        yield from _quiz(list(lesson), options.count, phrases, partial(Writer, options))
        return
    writer = Writer(options)
    steps = _requests(lesson, options.max_answers, options.each_relation, phrases)
    steps = _with_progress(steps) if writer.is_pretrained else steps
    steps = _top_of_each_row(steps, options.top, writer) if options.top else _written(steps, writer)
    yield from _kept(steps, options.each_relation, options.checks)


def _phrases(relation: str) -> list[str]:
    """The subject, predicate and arguments of a relation that is typed as `ask` prints one."""
    inner = re.sub(r"^\((.*)\)$", r"\1", straight_quotes(relation).strip(), flags=re.DOTALL)
    phrases = [phrase.strip() for phrase in inner.split(";") if phrase.strip()]
    if len(phrases) < 2 or len(relation.split()) > MAX_SENTENCE:
        raise QgitError(f'A relation is "subject; predicate; any arguments", in up to {MAX_SENTENCE} words.')
    return phrases


def _requests(
    lesson: Iterable[Parsed], max_answers: int, each_relation: bool, phrases: list[str] | None
) -> Iterator[_Step]:
    """A step for each answer of each row, and each relation of that answer."""
    for row, passage in lesson:
        requests = []
        try:
            if passage:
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
    return propose(passage, max_answers, row.terms)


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
    """`top` questions on each row. A given answer has several steps only if it has several relations."""
    own: list[_Step] = []
    for step in steps:
        if step.request:
            own.append(step)
            continue
        if step.row.answer is not None:
            yield from _written(own[:top], writer)
        else:
            marked = [one for one in own if one.request and one.request.proposal.kind == "marked"]
            others = [one for one in own if one.request and one.request.proposal.kind != "marked"]
            drafts = _drafts([*spread(marked, top), *spread(others, top)], top, writer)
            chosen = [asked for _, asked in islice(distinct(drafts) if writer.checked else drafts, top)]
            yield from own[:1]  # with no question, to show that the row was tried
            for asked in sorted(chosen, key=lambda asked: asked.answer_start):
                yield own[0]._replace(question=asked)
        yield step
        own = []


def _drafts(steps: Sequence[_Step], wanted: int, writer: Writer) -> Iterator[Asked]:
    """The questions that pass the checks. They are written a few at a time, and only if they are read."""
    for batch in batched(steps, wanted):
        yield from ((row, q) for row, _, q in _written(batch, writer) if q and not q.failed_check)


def _quiz(
    lesson: list[Parsed], count: int, phrases: list[str] | None, load: Callable[[], Writer]
) -> Iterator[Result]:
    """The rows that failed, and then one quiz on all the others. Only a given answer needs a model."""
    steps = list(_requests((one for one in lesson if one[0].error or one[0].answer), 1, False, phrases))
    yield from ((step.row, None) for step in steps if step.row.error)
    given = [step for step in steps if step.request]
    texts = {row if row.heading else row.text: (row, passage) for row, passage in lesson if passage}
    offered = chain(
        _drafts(spread(given, count), count, load()) if given else (),
        glossary.questions([entry for row, _ in lesson for entry in row.glossary], count),
        blanks.questions(texts.values(), count),
    )
    chosen = list(progress(islice(distinct(offered), count), "Writing", total=count, unit="question"))
    place = {row: at for at, (row, _) in enumerate(lesson)}
    in_prose = [one for one in chosen if one[0] in place]
    yield from sorted(in_prose, key=lambda one: (place[one[0]], one[1].answer_start))
    yield from (one for one in chosen if one[0] not in place)  # the glossary's
    if len(chosen) < count:
        message = f"The text gave only {len(chosen)} of the {count} questions that were asked for."
        warnings.warn(f"{message} Terms in bold or a glossary give more.", QgitWarning, stacklevel=2)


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


def _with_progress(steps: Iterable[_Step]) -> Iterator[_Step]:
    """`steps` under a bar, or under one after another if they are too many to hold."""

    def size(step: _Step, _: list[_Step]) -> Size:
        return (1, 0) if step.request else (0, len(step.row.text))

    for batch in batches(steps, size, limit=(BAR, HELD_CHARACTERS)):
        if (answers := sum(step.request is not None for step in batch)) > LONG_JOB:
            log.warning("There are %d answers to ask about. For speed, use the model %s.", answers, PAPERS)
        yield from progress(batch, "Writing", unit="step")
