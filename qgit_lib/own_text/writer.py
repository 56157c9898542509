"""From an answer in its passage to the best question that passes the checks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from qgit_lib.errors import QgitError
from qgit_lib.own_text import checks, leaning
from qgit_lib.own_text.locating import Place
from qgit_lib.own_text.passages import OwnPassage
from qgit_lib.own_text.results import Question
from qgit_lib.own_text.typesetting import quoted_as, typeset, with_symbols
from qgit_lib.parsing import straight_quotes
from qgit_lib.pretrained import reader
from qgit_lib.pretrained.named import load_generator
from qgit_lib.questions.batching import Input
from qgit_lib.questions.examples import Example, Sentence
from qgit_lib.questions.models import System
from qgit_lib.questions.search import Prediction

DEFAULT, PAPERS = "flan-t5", "to-the-point"
# How many sentences before the answer's `flan-t5` and the QA model read: if it has no pronoun, and if it has.
EARLIER = 2, 4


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
        if by_relation and not model.reads_relation:
            raise QgitError(f"{name} reads no relation. Name no model, or one that does: {PAPERS} or t5.")
        if checked and model.qa_checked:
            reader.load_reader(device)  # so that a failure to download it comes before any work
        return cls(str(name), model, device, checked, stand_alone)

    def write(self, requests: Sequence[Request]) -> list[Question | None]:
        """For each request, the best question in the beam that passes.

        If none does, a given answer gets the best with the check that it failed, and a proposed one None.
        """
        beams = self._beams(requests) if requests else []
        if not self.checked:
            chosen = [self._unchecked(list(beam)) for beam in beams]
        else:
            judged = [self._judged(one, beam) for one, beam in zip(requests, beams, strict=True)]
            chosen = _first_passing(requests, judged, self.device if self.model.qa_checked else None)
        flags = leaning.leans([found.question if found else "" for found in chosen])
        return [found and replace(found, leans_on_it=flag) for found, flag in zip(chosen, flags, strict=True)]

    def _judged(self, request: Request, beam: Iterator[Question]) -> Iterator[Question]:
        """`beam` with each question's fault. For a proposed answer, the model must also be sure."""
        sentence, answer = request.sentence.span, request.example.answer
        least = 0 if request.given else self.model.least_score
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
        data = self.model.read(
            [Input(one.example, straight_quotes(one.sentence.text), one.earlier) for one in requests]
        )
        allows = checks.Lexicon.allows_pieces if self.model.cased else checks.Lexicon.allows_words

        def allowed(row: int, words: list[str], whole: bool) -> bool:
            return allows(requests[row].context.lexicon, words, whole or whole_names)

        return self.model.predict(data, allowed=allowed if self.checked else None)

    def _question(self, request: Request, found: Prediction) -> Question:
        context, sentence, example = request.context, request.sentence, request.example
        if self.model.cased:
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
            read_relation=self.model.reads_relation,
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
            replies = reader.replies(
                [straight_quotes(offered[row].question) for row in sound], texts, qa_device
            )
            for row, reply in zip(sound, replies, strict=True):
                if reader.overlap(reply, straight_quotes(offered[row].answer)) < reader.LEAST_F1:
                    offered[row] = replace(offered[row], failed_check="qa")
        for row, found in offered.items():
            (failed if found.failed_check else chosen).setdefault(row, found)
        rows = [row for row in offered if row not in chosen]
    return [chosen.get(row) or (failed.get(row) if one.given else None) for row, one in enumerate(requests)]
