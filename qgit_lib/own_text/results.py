"""What the Python API returns. Each result shows in JupyterLab as highlighted text or a table."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from qgit_lib.own_text.highlights import Mark, aside, card, escape, html_table, legend, marked, relation_marks
from qgit_lib.questions.examples import Example
from qgit_lib.relations import Relation

if TYPE_CHECKING:
    from qgit_lib.it.classifier import Occurrence

FIELDS = (
    "sentence",
    "answer",
    "answer_start",
    "relation",
    "question",
    "score",
    "leans_on_it",
    "failed_check",
    "model",
)
# What each failed check says of a question.
FAULTS = {
    "answer": "holds its answer",
    "stutter": "stutters",
    "agreement": "has a plural verb after who or what",
    "negation": "loses or adds a negation",
    "assertion": "states as a fact what the text does not",
    "symbol": "loses or changes a symbol",
    "pronoun": "leans on a pronoun",
    "qa": "does not lead a QA model to its answer",
}
WRITTEN_OUT = "written-out"  # in place of a model's name, for a question in the lesson's own words
BLANK = "_" * 10  # Moodle puts its box for the answer in place of five or more
NO_QUESTION = "The text gave no question."
NO_IT = 'There is no "it" in the text.'
NO_RELATION = "No relation was found in the text."
BY_RULES = "by qgit's rules"
_PARTS = ("subject", "predicate", "argument")


@dataclass(frozen=True)
class Question:
    """`answer` is as the text spells it at `answer_start`.

    `score` is the geometric mean of the probabilities of the question's tokens and of its end.
    It is None if `model` is `WRITTEN_OUT`, which means that no model wrote the question.
    `leans_on_it` marks an "it" that only the text explains. `failed_check` is one of `FAULTS`, or None.
    """

    sentence: str
    answer: str
    answer_start: int
    relation: str
    question: str
    score: float | None = None
    example: Example | None = field(default=None, repr=False)  # what the model read
    words: tuple[str, ...] = field(default=(), repr=False)  # what it wrote
    sentence_start: int = field(default=0, repr=False)
    model: str = WRITTEN_OUT
    leans_on_it: bool = False
    failed_check: str | None = None
    read_relation: bool = field(default=False, repr=False)

    @property
    def remarks(self) -> str:
        """The model and the score, and what is wrong with the question."""
        if self.score is None:
            return "in the text's own words, by no model"
        remarks = [f"by {self.model}", f"score {self.score:.2f}"]
        if self.failed_check and not (self.failed_check == "pronoun" and self.leans_on_it):
            remarks.append(FAULTS[self.failed_check])
        if self.leans_on_it:
            remarks.append('leans on "it"')
        return ", ".join(remarks)

    @property
    def record(self) -> dict[str, object]:
        """The fields that are written to a file."""
        return {name: getattr(self, name) for name in FIELDS} | {"score": self.score and round(self.score, 4)}

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # The score's later digits differ from one processor to another, and notebooks store this text.
        score = None if self.score is None else f"{self.score:.2f}"
        about = f"answer={self.answer!r}, score={score}, model={self.model!r}"
        printer.text(f"Question({self.question!r}, {about})")

    def _repr_html_(self) -> str:
        start = self.answer_start - self.sentence_start
        marks = [Mark(start, start + len(self.answer), "answer")]
        lines = [f"<strong>{escape(self.question)}</strong> " + aside(self.remarks)]
        if self.example and self.read_relation:
            marks = relation_marks(self.sentence, self.example.words, self.example.relation) + marks
            lines.append(aside(self.relation))
        return card(marked(self.sentence, marks), *lines)


class Questions(tuple[Question, ...]):
    """A text's questions, in the order of their answers."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        if self:
            printer.pretty(tuple(self))
        else:
            printer.text(NO_QUESTION)

    def _repr_html_(self) -> str:
        if not self:
            return card(aside(NO_QUESTION))
        parts = _PARTS if any(question.read_relation for question in self) else ()
        return legend(*parts, "answer") + "".join(question._repr_html_() for question in self)


class Occurrences(tuple["Occurrence", ...]):
    """Each "it" of `text`, in order."""

    text: str

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        if self:
            printer.pretty([(it.start, it.label, round(it.probabilities[it.label], 2)) for it in self])
            printer.text(f" by {self[0].model}")
        else:
            printer.text(NO_IT)

    def _repr_html_(self) -> str:
        marks = (Mark(o.start, o.end, o.label, f" {o.label} {o.probabilities[o.label]:.2f}") for o in self)
        return card(marked(self.text, marks), aside(f"by {self[0].model}" if self else NO_IT))


@dataclass(frozen=True)
class Extraction:
    """One relation of a sentence. Square brackets mark a word that the extractor supplied."""

    sentence: str
    subject: str
    predicate: str
    arguments: tuple[str, ...]
    confidence: float
    words: tuple[str, ...] = field(repr=False)
    positions: Relation = field(repr=False)  # in `words`

    def _repr_html_(self) -> str:
        return card(
            marked(self.sentence, relation_marks(self.sentence, self.words, self.positions)),
            aside(f"{self.positions.render(self.words)} confidence {self.confidence:.2f}"),
        )


class Extractions(tuple[Extraction, ...]):
    """A text's relations, by sentence and then most confident first."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        if self:
            printer.pretty(tuple(self))
            printer.text(f" {BY_RULES}")
        else:
            printer.text(NO_RELATION)

    def _repr_html_(self) -> str:
        if not self:
            return card(aside(NO_RELATION))
        return legend(*_PARTS) + "".join(extraction._repr_html_() for extraction in self) + aside(BY_RULES)


@dataclass(frozen=True)
class Scores:
    """BLEU-1 to 4, METEOR and ROUGE-L in percent, under each protocol. `grouped` needs the sources."""

    per_question: dict[str, float]
    grouped: dict[str, float] | None
    signature: str

    def _repr_html_(self) -> str:
        protocols = {"per question": self.per_question, "grouped": self.grouped}
        rows = (
            [name, *(f"{v:.2f}" for v in scores.values())] for name, scores in protocols.items() if scores
        )
        return html_table(["", *self.per_question], rows) + aside(self.signature)
