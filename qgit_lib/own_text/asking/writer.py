"""From an answer in its passage to the best question that passes the checks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from qgit_lib.devices import gpus
from qgit_lib.errors import QgitError
from qgit_lib.own_text.answers.proposing import Proposal
from qgit_lib.own_text.asking import checks, leaning
from qgit_lib.own_text.batches import BATCH_ROWS
from qgit_lib.own_text.lexicon import Lexicon
from qgit_lib.own_text.passages import OwnPassage
from qgit_lib.own_text.results import Question
from qgit_lib.parsing import straight_quotes
from qgit_lib.pretrained import reader
from qgit_lib.pretrained.named import load_generator
from qgit_lib.questions.batching import Input
from qgit_lib.questions.examples import Example, Sentence
from qgit_lib.questions.search import Prediction
from qgit_lib.questions.typesetting import quoted_as, typeset, with_symbols

type Beam = Iterator[Question]  # best first; a question is typeset only if it is read

DEFAULT, PAPERS = "flan-t5", "to-the-point"
# How many sentences before the answer's `flan-t5` and the QA model read: if it has no pronoun, and if it has.
EARLIER = 2, 4
SLOW_BATCH = 8  # answers for a T5 on a CPU, where more only take memory
LEAST_SCORE = 0.7  # below it, most of FLAN-T5's questions on the development passages were unusable


@dataclass(frozen=True)
class Options:
    """What the user asked for, as `qgit_lib.ask` describes it."""

    model: str | Path | None = None
    base: str | Path | None = None
    device: str = "auto"
    each_relation: bool = False
    relation: str | None = None
    max_answers: int = 5
    top: int | None = None
    count: int | None = None
    checks: bool = True
    stand_alone: bool = False

    def __post_init__(self) -> None:
        numbers = {
            "answers to propose": self.max_answers,
            "questions to keep": self.top,
            "questions in a quiz": self.count,
        }
        for name, number in numbers.items():
            if number is not None and (type(number) is not int or number < 1):
                raise QgitError(f"The number of {name} must be 1 or more, not {number!r}.")
        if self.relation is not None and self.each_relation:
            raise QgitError("Give a relation of your own or ask for each relation, not both.")
        if self.count and (self.top or self.each_relation):
            raise QgitError(
                "A count is for a quiz on the whole text. It goes with neither top nor each relation."
            )


@dataclass(frozen=True)
class Request:
    """An answer to ask about, which the user has `given` or else was proposed."""

    passage: OwnPassage
    proposal: Proposal
    sentence: Sentence
    example: Example

    @classmethod
    def of(cls, passage: OwnPassage, answer: Proposal) -> "Request":
        """The request for `answer`, in its sentence."""
        sentence = passage.sentence(passage.tokens(answer.start, answer.end))
        _, example = passage.example(answer.start, answer.end)
        return cls(passage, answer, sentence, example)

    @property
    def given(self) -> bool:
        return self.proposal.kind == "given"

    @property
    def answer(self) -> str:
        return self.passage.text[self.proposal.start : self.proposal.end]

    @property
    def earlier(self) -> str:
        """The sentences that are read before the answer's."""
        usual, for_a_pronoun = EARLIER
        count = for_a_pronoun if any(tag.startswith("PRP") for tag in self.example.pos) else usual
        tokens = self.passage.tokens(self.proposal.start, self.proposal.end)
        return straight_quotes(self.passage.earlier(tokens, count))


class Writer:
    """The model that the options name, or else the default one."""

    def __init__(self, options: Options) -> None:
        by_relation, device = options.each_relation or options.relation is not None, options.device
        default = PAPERS if by_relation else DEFAULT
        name = default if options.model is None else options.model
        self.name, self.device, self.checked, self.stand_alone = (
            str(name),
            device,
            options.checks,
            options.stand_alone,
        )
        self.model = load_generator(name, options.base, device)
        self.is_pretrained = "transformers" in self.model.libraries  # and so is slow, and gets the QA check
        self.least_score = LEAST_SCORE if self.model.config.system == DEFAULT else 0
        self.batch = SLOW_BATCH if self.is_pretrained and not gpus(device) else BATCH_ROWS
        if by_relation and not self.model.reads_relation:
            raise QgitError(f"{name} reads no relation. Name no model, or one that does: {PAPERS} or t5.")
        if self.checked and self.is_pretrained:
            reader.load_reader(device)  # so that a failure to download it comes before any work

    def write(self, requests: Sequence[Request]) -> list[Question | None]:
        """For each request, the best question in the beam that passes.

        If none does, a given answer gets the best with the check that it failed, and a proposed one None.
        """
        beams = self._beams(requests) if requests else []
        if self.checked:
            judged = [self._judged(one, beam) for one, beam in zip(requests, beams, strict=True)]
            chosen = self._first_passing(requests, judged)
        else:
            chosen = [self._unchecked(list(beam)) for beam in beams]
        flags = leaning.leans([found.question if found else "" for found in chosen])
        return [found and replace(found, leans_on_it=flag) for found, flag in zip(chosen, flags, strict=True)]

    def _unchecked(self, beam: list[Question]) -> Question | None:
        if self.stand_alone:
            return beam[leaning.first_alone([found.question for found in beam])]
        return beam[0]

    def _first_passing(self, requests: Sequence[Request], beams: Sequence[Beam]) -> list[Question | None]:
        """Each round takes the next question of each open beam, so that the QA model reads them together."""
        chosen: list[Question | None] = [None] * len(requests)
        open_beams = dict(enumerate(beams))
        while open_beams:
            heads = {row: next(beam, None) for row, beam in open_beams.items()}
            offered = {row: found for row, found in heads.items() if found}
            if self.is_pretrained:
                offered |= self._failing_qa(requests, offered)
            for row, found in offered.items():
                stands_in = requests[row].given and chosen[row] is None
                if not found.failed_check or stands_in:
                    chosen[row] = found
            open_beams = {row: open_beams[row] for row, found in offered.items() if found.failed_check}
        return chosen

    def _judged(self, request: Request, beam: Beam) -> Beam:
        """`beam` with each question's fault. For a proposed answer, the model must also be sure."""
        sentence, answer = request.sentence.span, request.example.answer
        for found in beam:
            if request.given or (found.score or 0) >= self.least_score:
                fault = checks.fault(found.question, sentence[answer.start : answer.stop], sentence)
                yield replace(found, failed_check=fault)

    def _failing_qa(self, requests: Sequence[Request], offered: dict[int, Question]) -> dict[int, Question]:
        """The questions with no other fault from which the QA model does not recover the answer."""
        sound = {row: found for row, found in offered.items() if not found.failed_check}
        if not sound:
            return {}
        questions = [straight_quotes(found.question) for found in sound.values()]
        texts = [f"{requests[row].earlier} {straight_quotes(found.sentence)}" for row, found in sound.items()]
        replies = reader.replies(questions, texts, self.device)
        return {
            row: replace(found, failed_check="qa")
            for (row, found), reply in zip(sound.items(), replies, strict=True)
            if reader.overlap(reply, straight_quotes(found.answer)) < reader.LEAST_F1
        }

    def _beams(self, requests: Sequence[Request]) -> list[Beam]:
        beams = self._search(requests, whole_names=False)
        for row, beam in enumerate(beams):
            if not beam:  # all were cut off inside a name
                (beams[row],) = self._search([requests[row]], whole_names=True)
        return [map(partial(self._question, one), beam) for one, beam in zip(requests, beams, strict=True)]

    def _search(self, requests: Sequence[Request], whole_names: bool) -> list[list[Prediction]]:
        data = self.model.read(
            [Input(one.example, straight_quotes(one.sentence.text), one.earlier) for one in requests]
        )
        allows = Lexicon.allows_pieces if self.model.cased else Lexicon.allows_words

        def allowed(row: int, words: list[str], whole: bool) -> bool:
            return allows(requests[row].passage.lexicon, words, whole or whole_names)

        return self.model.predict(
            data, search=self.model.config.search, allowed=allowed if self.checked else None
        )

    def _question(self, request: Request, found: Prediction) -> Question:
        passage, sentence, example = request.passage, request.sentence, request.example
        if self.model.cased:
            text = found.text.rstrip(" ?.,;:") + "?"
            text = text[0].upper() + text[1:]
        else:
            text = typeset(found.words, sentence.span, passage.names)
        if self.checked:
            text = with_symbols(sentence.text, text)
            opening = sentence.span[0]
            if opening.is_title and opening.pos_ in ("NOUN", "ADJ") and not opening.ent_type_:
                text = text.replace(f" {opening.text} ", f" {opening.lower_} ")  # T5 copies its capital
        return Question(
            sentence=sentence.text,
            answer=request.answer,
            answer_start=request.proposal.start,
            relation=example.relation.render(example.words, sentence.text),
            question=quoted_as(sentence.text, text),
            score=min(math.exp(found.log_probability / found.length), 1.0),
            example=example,
            words=tuple(found.words),
            sentence_start=passage.starts[sentence.first],
            model=self.name,
            read_relation=self.model.reads_relation,
        )
