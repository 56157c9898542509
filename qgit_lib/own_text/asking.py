"""From rows to questions: which answers are asked about, in what batches, and which questions are kept."""

import logging
import re
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from qgit_lib.devices import gpus
from qgit_lib.errors import QgitError, QgitWarning, progress
from qgit_lib.experiments.tools.openie_output import align
from qgit_lib.own_text.batches import BATCH_ROWS, analysed
from qgit_lib.own_text.locating import Place, locate
from qgit_lib.own_text.passages import OwnPassage, parse_contexts
from qgit_lib.own_text.proposing import propose
from qgit_lib.own_text.readers.records import Row
from qgit_lib.own_text.results import Question
from qgit_lib.own_text.writer import Request, Writer
from qgit_lib.parsing import straight_quotes
from qgit_lib.pretrained.grounding import words
from qgit_lib.questions.examples import MAX_SENTENCE, Example
from qgit_lib.relations import Relation

type Result = tuple[Row, Question | None]  # None if the row has an `error`
type _Written = tuple[Row, Request | None, Question | None]  # a row ends with one that has no request

BATCH_TOKENS = 10_000  # of the sentences that are decoded together; the search's memory grows with them
BATCH_CHARACTERS = 1_000_000  # of the texts that those sentences keep in memory
FIRST_BATCH, LATER_BATCH = 4, 8  # answers for a T5 on a CPU: the first come soon, and more only take memory
CHARACTERS_AN_ANSWER = 45  # in ordinary prose, for the progress bar
LONG_JOB = 300  # answers

log = logging.getLogger(__name__)


def ask_rows(
    rows: Iterable[Row],
    model: str | Path | None = None,
    each_relation: bool = False,
    max_answers: int = 5,
    *,
    base: str | Path | None = None,
    stand_alone: bool = False,
    relation: str | None = None,
    top: int | None = None,
    checks: bool = True,
    device: str = "auto",
) -> Iterator[Result]:
    """Each row's questions, lazily and in order. The options are those of `qgit_lib.ask`."""
    for name, number in {"answers to propose": max_answers, "questions to keep": top}.items():
        if number is not None and (type(number) is not int or number < 1):
            raise QgitError(f"The number of {name} must be 1 or more, not {number!r}.")
    if relation is not None and each_relation:
        raise QgitError("Give a relation of your own or ask for each relation, not both.")
    phrases = None if relation is None else _phrases(relation)
    writer = Writer.load(
        model,
        base,
        device,
        by_relation=each_relation or bool(phrases),
        checked=checks,
        stand_alone=stand_alone,
    )

    def written(rows: Iterable[Row]) -> Iterator[_Written]:
        for batch in _batches(
            _requests(rows, each_relation, max_answers, phrases, checks),
            bool(writer.model.faster) and not gpus(device),
        ):
            asked = iter(writer.write([request for _, request in batch if request]))
            yield from ((row, request, next(asked) if request else None) for row, request in batch)

    results = _with_progress(written, rows, writer.model.faster) if writer.model.faster else written(rows)
    seen: set[tuple[str, ...]] = set()
    waiting: list[Question] = []
    tried = False
    for row, request, found in results:
        if request is None:  # the row is at its end
            if top:
                yield from ((row, question) for question in spread(waiting, top, len(row.text)))
            if row.error or (row.answer is not None and not seen):
                yield replace(row, error=row.error or "No question keeps to the text's names."), None
            elif not seen and (tried or not row.id):  # a file's headings pass in silence
                with naming(row):
                    warnings.warn("Nothing in the text got a usable question.", QgitWarning, stacklevel=2)
            seen, waiting = set(), []
        elif found:
            key = (*words(found.question), found.relation * each_relation)
            if request.given or not checks or key not in seen:
                seen.add(key)
                if top:
                    waiting.append(found)
                else:
                    yield row, found
        tried = request is not None


def spread(questions: list[Question], count: int, length: int) -> list[Question]:
    """`count` questions in order: the best in each of as many equal parts of a text of `length` characters.

    Where a part has none, the best of the rest stands in, from the sentences that are least asked about.
    """
    parts: set[int] = set()
    sentences: Counter[int] = Counter()
    ranked = sorted(questions, key=lambda found: (bool(found.failed_check), -found.score))
    turns = {}
    for found in ranked:
        part = found.sentence_start * count // length
        if part not in parts:
            parts.add(part)
            sentences[found.sentence_start] += 1
            turns[id(found)] = 0
    for found in (found for found in ranked if id(found) not in turns):
        sentences[found.sentence_start] += 1
        turns[id(found)] = sentences[found.sentence_start]
    chosen = set(map(id, sorted(ranked, key=lambda found: turns[id(found)])[:count]))
    return [found for found in questions if id(found) in chosen]


@contextmanager
def naming(row: Row) -> Iterator[None]:
    """Say which row each warning is about, and say it once."""
    with warnings.catch_warnings(record=True, action="always", category=QgitWarning) as caught:
        yield
    for message, category in dict.fromkeys((str(found.message), found.category) for found in caught):
        warnings.warn(f"Row {row.id}: {message}" if row.id else message, category, stacklevel=3)


def _requests(
    rows: Iterable[Row], each_relation: bool, most: int, phrases: list[str] | None, strict: bool
) -> Iterator[tuple[Row, Request | None]]:
    """Each row with each of its requests, and then with None."""

    def relations(example: Example) -> Sequence[Relation]:
        if phrases:
            near = len("".join(example.words[: example.answer.start]))
            subject, predicate, *arguments = (align(phrase, example.words, near) for phrase in phrases)
            return [Relation(subject, predicate, tuple(arguments), 1.0)]
        return (each_relation and example.alternatives) or [example.relation]

    for row, context in analysed(rows, partial(parse_contexts, strict=strict)):
        try:
            with naming(row):
                requests = (
                    [_request(row, context, place) for place in _places(row, context, most)]
                    if context
                    else []
                )
        except QgitError as error:
            row, requests = replace(row, error=str(error)), []
        for request in requests:
            for relation in relations(request.example):
                yield row, replace(request, example=replace(request.example, relation=relation))
        yield row, None


def _request(row: Row, context: OwnPassage, place: Place) -> Request:
    sentence = context.sentence(context.tokens(*place))
    return Request(context, place, sentence, context.example(*place)[1], row.answer is not None)


def _places(row: Row, context: OwnPassage, most: int) -> list[Place]:
    if row.answer is not None:
        return [locate(row.text, row.answer, row.answer_start)]
    if not any(map(str.isalnum, row.text)):
        raise QgitError("The text has no word to ask about.")
    return [(found.start, found.end) for found in propose(context, most)]


def _phrases(relation: str) -> list[str]:
    """The subject, predicate and arguments of a relation that is typed as `ask` prints one."""
    inner = re.sub(r"^\((.*)\)$", r"\1", straight_quotes(relation).strip(), flags=re.DOTALL)
    phrases = [phrase.strip() for phrase in inner.split(";") if phrase.strip()]
    if len(phrases) < 2 or len(relation.split()) > MAX_SENTENCE:
        raise QgitError(f'A relation is "subject; predicate; any arguments", in up to {MAX_SENTENCE} words.')
    return phrases


def _batches(
    requests: Iterable[tuple[Row, Request | None]], slow: bool
) -> Iterator[list[tuple[Row, Request | None]]]:
    batch: list[tuple[Row, Request | None]] = []
    room = FIRST_BATCH if slow else BATCH_ROWS
    answers = tokens = characters = 0
    try:
        for row, request in requests:
            if not batch or batch[-1][0].text != row.text:
                characters += len(row.text)
            batch.append((row, request))
            answers += bool(request or row.error)
            tokens += len(request.example.words) if request else 0
            if answers >= room or tokens > BATCH_TOKENS or characters > BATCH_CHARACTERS:
                full, batch, answers, tokens, characters = batch, [], 0, 0, 0
                room = LATER_BATCH if slow else room
                yield full
    except QgitError:  # the rows above a fault in the file still get their questions
        yield batch
        raise
    yield batch


def _with_progress(
    written: Callable[[Iterable[Row]], Iterator[_Written]], rows: Iterable[Row], faster: str
) -> Iterator[_Written]:
    """`written(rows)` under a bar with the time left. For that the rows are read first, which is quick."""

    def size(row: Row, upto: int) -> int:
        return CHARACTERS_AN_ANSWER if row.answer is not None else upto

    read: list[Row] = []
    fault = None
    try:
        read.extend(rows)
    except QgitError as error:
        fault = error
    total = sum(size(row, len(row.text)) for row in read) // CHARACTERS_AN_ANSWER
    if total > LONG_JOB:
        log.warning("There are about %d answers to ask about. For speed, use the model %s.", total, faster)
    bar, shown, above = iter(progress(range(total), "Writing", unit="answer")), 0, 0
    for row, request, found in written(read):
        above += 0 if request else size(row, len(row.text))
        done = (above + (size(row, request.place[1]) if request else 0)) // CHARACTERS_AN_ANSWER
        shown += len(list(islice(bar, max(done - shown, 0))))
        yield row, request, found
    deque(bar, maxlen=0)
    if fault:
        raise fault
