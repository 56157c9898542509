"""From rows to questions.

`ask_rows` decides which answers are asked about, in what batches, and which questions are kept. A `Writer`
takes an answer in its passage to the best question that passes the checks.
"""

import logging
import math
import re
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from qgit_lib.devices import gpus
from qgit_lib.errors import QgitError, QgitWarning, progress
from qgit_lib.own_text import checks, leaning
from qgit_lib.own_text.answers import Place, locate, propose
from qgit_lib.own_text.files import BATCH_ROWS, analysed
from qgit_lib.own_text.passages import OwnPassage, parse_contexts
from qgit_lib.own_text.records import Row
from qgit_lib.own_text.results import Question
from qgit_lib.own_text.typesetting import quoted_as, typeset, with_symbols
from qgit_lib.parsing import straight_quotes
from qgit_lib.questions.config import FlanConfig
from qgit_lib.questions.examples import MAX_SENTENCE, Example, Sentence
from qgit_lib.questions.grounding import words
from qgit_lib.questions.models import Prediction, System
from qgit_lib.questions.models.t5 import TunedT5
from qgit_lib.questions.systems import load_generator
from qgit_lib.relations import Relation
from qgit_lib.relations.openie import align

DEFAULT, PAPERS = "flan-t5", "to-the-point"
# How many sentences before the answer's `flan-t5` and the QA model read: if it has no pronoun, and if it has.
EARLIER = 2, 4
LEAST_SCORE = 0.7  # below it, most of FLAN-T5's questions on the development passages were unusable


type Result = tuple[Row, Question | None]  # None if the row has an `error`
type _Written = tuple[Row, Request | None, Question | None]  # a row ends with one that has no request

BATCH_TOKENS = 10_000  # of the sentences that are decoded together; the search's memory grows with them
BATCH_CHARACTERS = 1_000_000  # of the texts that those sentences keep in memory
FIRST_BATCH, LATER_BATCH = 4, 8  # answers for a T5 on a CPU: the first come soon, and more only take memory
CHARACTERS_AN_ANSWER = 45  # in ordinary prose, for the progress bar
LONG_JOB = 300  # answers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """An answer to ask about, which the user has `given` or else was proposed."""

    context: OwnPassage
    place: Place
    sentence: Sentence
    example: Example
    given: bool

    @property
    def earlier(self) -> str:
        count = EARLIER[any(tag.startswith("PRP") for tag in self.example.pos)]
        return straight_quotes(self.context.earlier(self.context.tokens(*self.place), count))


@dataclass(frozen=True)
class Writer:
    """A model, under the `name` that its questions carry, and what is demanded of them."""

    name: str
    model: System
    device: str
    checked: bool
    stand_alone: bool

    @classmethod
    def load(
        cls,
        name: str | Path | None,
        base: str | Path | None,
        device: str,
        *,
        by_relation: bool,
        checked: bool,
        stand_alone: bool,
    ) -> "Writer":
        """The model `name`, or else the default. With `by_relation`, it must read a relation."""
        if name is None:
            name = PAPERS if by_relation else DEFAULT
        model = load_generator(name, base, device)
        if by_relation and isinstance(model.config, FlanConfig):
            raise QgitError(f"{name} reads no relation. Name no model, or one that does: {PAPERS} or t5.")
        if checked and isinstance(model, TunedT5):
            checks.load_reader(device)  # so that a failure to download it comes before any work
        return cls(str(name), model, device, checked, stand_alone)

    @property
    def pretrained(self) -> bool:
        return isinstance(self.model, TunedT5)

    @property
    def is_flan(self) -> bool:
        return isinstance(self.model.config, FlanConfig)

    def write(self, requests: Sequence[Request]) -> list[Question | None]:
        """For each request, the best question in the beam that passes.

        If none does, a given answer gets the best with the check that it failed, and a proposed one None.
        """
        beams = self._beams(requests) if requests else []
        if not self.checked:
            chosen = [self._unchecked(list(beam)) for beam in beams]
        else:
            judged = [self._judged(one, beam) for one, beam in zip(requests, beams, strict=True)]
            chosen = _first_passing(requests, judged, self.device if self.pretrained else None)
        flags = leaning.leans([found.question if found else "" for found in chosen])
        return [found and replace(found, leans_on_it=flag) for found, flag in zip(chosen, flags, strict=True)]

    def _judged(self, request: Request, beam: Iterator[Question]) -> Iterator[Question]:
        """`beam` with each question's fault. For a proposed answer, FLAN-T5 must also be sure."""
        sentence, answer = request.sentence.span, request.example.answer
        least = LEAST_SCORE if self.is_flan and not request.given else 0
        for found in (found for found in beam if found.score >= least):
            fault = checks.fault(found.question, sentence[answer.start : answer.stop], sentence)
            yield replace(found, failed_check=fault)

    def _unchecked(self, beam: list[Question]) -> Question | None:
        return beam[leaning.first_alone([found.question for found in beam]) if self.stand_alone else 0]

    def _beams(self, requests: Sequence[Request]) -> list[Iterator[Question]]:
        """Each request's questions, best first. One is typeset only if it is read."""
        beams = self._search(requests, False)
        for row in (row for row, beam in enumerate(beams) if not beam):  # all were cut off inside a name
            (beams[row],) = self._search([requests[row]], True)
        return [map(partial(self._question, one), beam) for one, beam in zip(requests, beams, strict=True)]

    def _search(self, requests: Sequence[Request], whole_names: bool) -> list[list[Prediction]]:
        sentences = [straight_quotes(request.sentence.text) for request in requests]
        earlier = [request.earlier for request in requests] if self.pretrained else []
        data = self.model.read([request.example for request in requests], sentences, earlier)
        allows = checks.Lexicon.allows_pieces if self.pretrained else checks.Lexicon.allows_words

        def allowed(row: int, words: list[str], whole: bool) -> bool:
            return allows(requests[row].context.lexicon, words, whole or whole_names)

        return self.model.predict(data, allowed=allowed if self.checked else None)

    def _question(self, request: Request, found: Prediction) -> Question:
        context, sentence, example = request.context, request.sentence, request.example
        if self.pretrained:
            text = found.text.rstrip(" ?.,;:") + "?"
            text = text[0].upper() + text[1:]
        else:
            text = typeset(found.words, sentence.span, context.names)
        if self.checked:
            text = with_symbols(sentence.text, text)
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
            model=self.name,
            read_relation=not self.is_flan,
        )


def _first_passing(
    requests: Sequence[Request], beams: Sequence[Iterator[Question]], qa_device: str | None
) -> list[Question | None]:
    """Each round takes the next question of each open beam, so that the QA model reads them together.

    Without a `qa_device` there is no QA check.
    """
    chosen: dict[int, Question] = {}
    failed: dict[int, Question] = {}
    rows = list(range(len(beams)))
    while offered := {row: found for row in rows if (found := next(beams[row], None))}:
        if qa_device and (sound := [row for row, found in offered.items() if not found.failed_check]):
            texts = [f"{requests[row].earlier} {straight_quotes(offered[row].sentence)}" for row in sound]
            replies = checks.replies(
                [straight_quotes(offered[row].question) for row in sound], texts, qa_device
            )
            for row, reply in zip(sound, replies, strict=True):
                if checks.overlap(reply, straight_quotes(offered[row].answer)) < checks.LEAST_F1:
                    offered[row] = replace(offered[row], failed_check="qa")
        for row, found in offered.items():
            (failed if found.failed_check else chosen).setdefault(row, found)
        rows = [row for row in offered if row not in chosen]
    return [chosen.get(row) or (failed.get(row) if one.given else None) for row, one in enumerate(requests)]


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
            writer.pretrained and not gpus(device),
        ):
            asked = iter(writer.write([request for _, request in batch if request]))
            yield from ((row, request, next(asked) if request else None) for row, request in batch)

    results = _with_progress(written, rows, writer.name) if writer.pretrained else written(rows)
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
    written: Callable[[Iterable[Row]], Iterator[_Written]], rows: Iterable[Row], name: str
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
        faster = PAPERS if name == "t5" else f"t5 or, faster still, {PAPERS}"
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
