"""A finished question."""

from dataclasses import dataclass, field
from typing import Any

from qgit_lib import display
from qgit_lib.questions.examples import Example


@dataclass(frozen=True)
class Question:
    """`answer` is as the text spells it at `answer_start`.

    `score` is the geometric mean of the probabilities of the question's tokens and of its end.
    `leans_on_it` marks an "it" that only the text explains, and is None if that was not checked.
    """

    sentence: str
    answer: str
    answer_start: int
    relation: str
    question: str
    score: float
    example: Example = field(repr=False)  # what the model read
    words: tuple[str, ...] = field(repr=False)  # what it wrote
    sentence_start: int = field(repr=False)
    leans_on_it: bool | None = None

    @property
    def remarks(self) -> str:
        return f"score {self.score:.2f}" + ', leans on "it"' * bool(self.leans_on_it)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # The score's later digits differ from one processor to another, and notebooks store this text.
        printer.text(f"Question({self.question!r}, answer={self.answer!r}, score={self.score:.2f})")

    def _repr_html_(self) -> str:
        start = self.answer_start - self.sentence_start
        words = self.example.words
        marks = display.relation_marks(self.sentence, words, self.example.relation)
        return display.card(
            display.marked(self.sentence, [*marks, display.Mark(start, start + len(self.answer), "answer")]),
            display.strong(self.question) + display.aside(self.remarks),
            display.aside(self.relation),
        )
