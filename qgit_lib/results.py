"""What the Python API returns. Each shows itself in JupyterLab."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from qgit_lib import display
from qgit_lib.questions.asking.question import Question
from qgit_lib.relations.relation import Relation

if TYPE_CHECKING:
    from qgit_lib.it.classifier import Occurrence

_PARTS = ("subject", "predicate", "argument")


class Questions(tuple[Question, ...]):
    """A text's questions, in the order of their answers."""

    def _repr_html_(self) -> str:
        return display.legend(*_PARTS, "answer") + "".join(question._repr_html_() for question in self)


class Occurrences(tuple["Occurrence", ...]):
    """Each "it" of `text`, in order."""

    text: str

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.pretty([(it.start, it.label, round(it.probabilities[it.label], 2)) for it in self])

    def _repr_html_(self) -> str:
        marks = (
            display.Mark(o.start, o.end, o.label, f" {o.label} {o.probabilities[o.label]:.2f}") for o in self
        )
        return display.card(display.marked(self.text, marks))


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
        return display.card(
            display.marked(self.sentence, display.relation_marks(self.sentence, self.words, self.positions)),
            display.aside(f"{self.positions.render(self.words)} confidence {self.confidence:.2f}"),
        )


class Extractions(tuple[Extraction, ...]):
    """A text's relations, by sentence and then most confident first."""

    def _repr_html_(self) -> str:
        return display.legend(*_PARTS) + "".join(extraction._repr_html_() for extraction in self)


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
        return display.table(["", *self.per_question], rows) + display.aside(self.signature)
