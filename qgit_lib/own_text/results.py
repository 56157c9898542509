"""What the Python API returns, and how it shows: in JupyterLab, as CSV, or as a worksheet with an answer key.

Each function that takes text escapes it, so that a user's markup shows as text.
"""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from qgit_lib import parsing, store
from qgit_lib.errors import QgitError
from qgit_lib.own_text.records import Row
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
_PARTS = ("subject", "predicate", "argument")

# Translucent, so that they suit light and dark themes. The hues are Okabe and Ito's.
STYLES = {
    "subject": "background:#56B4E955",
    "predicate": "background:#E69F0066",
    "argument": "background:#009E7344",
    "answer": "font-weight:bold;border-bottom:2px solid #D55E00",
    "nominal": "background:#56B4E955",
    "other": "background:#009E7344",
    "non-referential": "background:#E69F0066",
    "error": "background:#CC79A755",
}


# A spreadsheet runs a cell that starts so. Where the locale has decimal commas, a semicolon starts a cell.
_FORMULA = re.compile(r"^(?=\s*[=+\-@])|(?<=[;\t\r\n])(?=[=+\-@])")


@dataclass(frozen=True)
class Question:
    """`answer` is as the text spells it at `answer_start`.

    `score` is the geometric mean of the probabilities of the question's tokens and of its end.
    `leans_on_it` marks an "it" that only the text explains. `failed_check` is one of `FAULTS`, or None.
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
    model: str
    leans_on_it: bool = False
    failed_check: str | None = None
    read_relation: bool = field(default=True, repr=False)

    @property
    def remarks(self) -> str:
        """The model and the score, and what is wrong with the question."""
        fault = (
            None
            if self.leans_on_it and self.failed_check == "pronoun"
            else FAULTS.get(self.failed_check or "")
        )
        return ", ".join(
            filter(
                None,
                [f"by {self.model}", f"score {self.score:.2f}", fault, 'leans on "it"' * self.leans_on_it],
            )
        )

    @property
    def record(self) -> dict[str, object]:
        """The fields that are written to a file."""
        return {name: getattr(self, name) for name in FIELDS} | {"score": round(self.score, 4)}

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # The score's later digits differ from one processor to another, and notebooks store this text.
        about = f"answer={self.answer!r}, score={self.score:.2f}, model={self.model!r}"
        printer.text(f"Question({self.question!r}, {about})")

    def _repr_html_(self) -> str:
        start = self.answer_start - self.sentence_start
        words = self.example.words
        marks = relation_marks(self.sentence, words, self.example.relation) if self.read_relation else []
        return card(
            marked(self.sentence, [*marks, Mark(start, start + len(self.answer), "answer")]),
            f"<strong>{escape(self.question)}</strong> " + aside(self.remarks),
            *[aside(self.relation)] * self.read_relation,
        )


class Questions(tuple[Question, ...]):
    """A text's questions, in the order of their answers."""

    def _repr_html_(self) -> str:
        parts = _PARTS if any(question.read_relation for question in self) else ()
        return legend(*parts, "answer") + "".join(question._repr_html_() for question in self)


class Occurrences(tuple["Occurrence", ...]):
    """Each "it" of `text`, in order."""

    text: str

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.pretty([(it.start, it.label, round(it.probabilities[it.label], 2)) for it in self])

    def _repr_html_(self) -> str:
        marks = (Mark(o.start, o.end, o.label, f" {o.label} {o.probabilities[o.label]:.2f}") for o in self)
        return card(marked(self.text, marks), *(aside(f"by {it.model}") for it in self[:1]))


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

    def _repr_html_(self) -> str:
        return legend(*_PARTS) + "".join(extraction._repr_html_() for extraction in self)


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
        return _table(["", *self.per_question], rows) + aside(self.signature)


class Mark(NamedTuple):
    """Characters to highlight in one of `STYLES`, and a note to put after them."""

    start: int
    end: int
    kind: str
    note: str = ""


def escape(text: str) -> str:
    """`text` as HTML."""
    # MathJax would read "$5 or $6" as TeX. It does not match a delimiter across elements.
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def marked(text: str, marks: Iterable[Mark]) -> str:
    """`text` with its marks, which may overlap."""
    kinds: list[tuple[str, ...]] = [()] * len(text)
    notes = {}
    for start, end, kind, note in marks:
        kinds[max(start, 0) : end] = [(*found, kind) for found in kinds[max(start, 0) : end]]
        notes[end] = note
    parts, at = [], 0
    for found, group in groupby(kinds):
        start, at = at, at + sum(1 for _ in group)
        part = escape(text[start:at])
        if found:
            style = ";".join(STYLES[kind] for kind in found)
            part = f'<span title="{", ".join(found)}" style="{style}">{part}</span>'
        parts.append(part + (f"<sub>{aside(notes[at])}</sub>" if notes.get(at) else ""))
    return "".join(parts)


def relation_marks(sentence: str, words: Sequence[str], relation: Relation) -> list[Mark]:
    """Where the subject, predicate and arguments stand in the sentence whose tokens are `words`."""
    if not relation.predicate:  # no relation was found, and the whole sentence is used
        return []
    starts = parsing.offsets(sentence, words)
    kinds = ("subject", "predicate", *["argument"] * len(relation.arguments))
    return [
        Mark(starts[at], starts[at + 1] if at + 1 in phrase else starts[at] + len(words[at]), kind)
        for phrase, kind in zip(relation.phrases, kinds, strict=True)
        for at in phrase
        if isinstance(at, int)
    ]


def legend(*kinds: str) -> str:
    """A key to the marks of these kinds."""
    return "<div>" + " ".join(marked(kind, [Mark(0, len(kind), kind)]) for kind in kinds) + "</div>"


def aside(text: str) -> str:
    """`text` in smaller and paler type."""
    return f'<span style="opacity:.7;font-size:90%">{escape(text)}</span>'


def card(*lines: str) -> str:
    """A block of lines that are already HTML."""
    style = "margin:.6em 0;padding-left:.7em;border-left:3px solid #8885;line-height:1.6"
    return f'<div style="{style}">' + "".join(f"<div>{line}</div>" for line in lines) + "</div>"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def check_output(path: Path, replace: bool) -> None:
    """Refuse a file that `write_questions` could not write, or that exists and is not to be replaced."""
    if path.suffix.lower() not in (".csv", ".html", ".htm"):
        raise QgitError(f"{path} must end in .csv, for a table, or in .html, for a worksheet.")
    if (path.exists() or path.is_symlink()) and not replace:
        raise QgitError(f"{path} exists. Name another file, or add --replace to overwrite it.")
    store.check_writable(path.parent)


def write_questions(
    path: Path, rows: Sequence[Row], asked: Sequence[tuple[Row, Question]], replace: bool
) -> None:
    """Write what was `asked`, in the format that the extension names. A worksheet shows all the `rows`."""
    check_output(path, replace)
    store.write(path, _csv(asked) if path.suffix.lower() == ".csv" else _worksheet(rows, asked))


def _csv(asked: Sequence[tuple[Row, Question]]) -> bytes:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(["id", *FIELDS])
    for row, question in asked:
        cells = [row.id or "1", *question.record.values()]
        writer.writerow(_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode("utf-8-sig", "replace")  # without the mark, Excel misreads accents


def _worksheet(rows: Sequence[Row], asked: Sequence[tuple[Row, Question]]) -> bytes:
    texts: dict[str, list[Question]] = {row.text: [] for row in rows if row.text.strip()}
    for row, question in asked:
        texts[row.text].append(question)
    template = jinja2.Template(Path(__file__).with_name("worksheet.html").read_text("utf-8"), autoescape=True)
    page = template.render(texts=texts, questions=[q for own in texts.values() for q in own], faults=FAULTS)
    return page.encode("utf-8", "replace")
