"""A quiz in a file: a table to correct and read back, a worksheet, Moodle's GIFT, or cards for Anki."""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.own_text.readers.files import DOCUMENTS, named_format, read_records
from qgit_lib.own_text.readers.records import Record, Row, to_row
from qgit_lib.own_text.results import FAULTS, FIELDS, WRITTEN_OUT

LONGEST_TYPED = 5  # words of a definition that a student could be expected to type as the lesson has it
# A spreadsheet runs a cell that starts so. Where the locale has decimal commas, a semicolon starts a cell.
_FORMULA = re.compile(r"^(?='*\s*[=+\-@])|(?<=[;\t\r\n])(?='*[=+\-@])")
_GUARD = re.compile(r"^'(?='*\s*[=+\-@])|(?<=[;\t\r\n])'(?='*[=+\-@])")
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_EXCEL_DATE = re.compile(rf"\d\d?-{_MONTH}(-\d\d)?|{_MONTH}-\d\d")


@dataclass(frozen=True)
class Handout:
    """Each question's row and its `FIELDS`. A worksheet prints the rows of the `lesson`, if it has any."""

    title: str
    asked: Sequence[tuple[Row, Record]]
    lesson: Sequence[Row] = ()


def check_output(path: Path, replace: bool, source: Path | None = None) -> None:
    """Refuse a file that could not be written, is the input `source`, or exists and is not to be replaced."""
    if source and path.exists() and source.exists() and path.samefile(source):
        raise QgitError(f"{path} is the input, which --output would overwrite. Name another file.")
    if path.suffix.lower() not in WRITERS:
        raise QgitError(
            f"{path} must end in .csv for a table, .html for a worksheet, .gift for Moodle or .tsv for Anki."
        )
    if (path.exists() or path.is_symlink()) and not replace:
        raise QgitError(f"{path} exists. Name another file, or add --replace to overwrite it.")
    disk.check_writable(path.parent)


def write_questions(path: Path, handout: Handout, replace: bool) -> None:
    """Write the format that the extension names."""
    check_output(path, replace)
    disk.write(path, WRITERS[path.suffix.lower()](handout).encode("utf-8", "replace"))


def title_of(rows: Sequence[Row], file: Path | None) -> str:
    """The document's own title, or else one from its file's name."""
    stated = next((row.title for row in rows if row.title), "")
    name = re.sub(r"[-_\s]+", " ", Path(file.name.removesuffix(".gz")).stem) if file else "Questions"
    return stated or name[:1].upper() + name[1:]


def read_questions(path: Path) -> list[tuple[Row, Record]]:
    """The questions in a table that `ask` wrote and someone edited. A row's text is its sentence."""
    if named_format(path) in DOCUMENTS.values():
        raise QgitError(f"{path} is {named_format(path)}. Give the .csv that qgit ask --output wrote.")
    asked = []
    records = (record for record in read_records(path, ("question", "answer")) if not record.get("error"))
    for number, record in enumerate(records, 1):
        guarded = {name: cell for name, cell in record.items() if isinstance(cell, str) and "'" in cell}
        record |= {name: _GUARD.sub("", cell) for name, cell in guarded.items()}
        row = to_row(record, str(number), ("question", "answer"), ignored=("answer_start",))
        fault = row.error
        if not fault and not (row.question and row.answer):
            fault = f"It has no {'answer' if row.question else 'question'}. Fill it in, or delete the row."
        elif row.answer and _EXCEL_DATE.fullmatch(row.answer) and row.answer not in row.text:
            fault = f"A spreadsheet has made its answer a date, {row.answer}. Type it again, as text."
        if fault:
            raise QgitError(f"Question {number} of {path} cannot be used. {fault}")
        fields = {name: record.get(name) for name in FIELDS}
        asked.append((row, fields | {"question": row.question, "answer": row.answer}))
    if not asked:
        raise QgitError(f"{path} has no questions.")
    return asked


def placed(asked: Iterable[tuple[Row, Record]], lesson: Sequence[Row]) -> list[tuple[Row, Record]]:
    """Each question with the row of `lesson` that holds its sentence, if one does."""
    texts = [(row, _one_line(row.text)) for row in lesson if not row.heading]
    found = []
    for own, record in asked:
        sentence = _one_line(own.text)
        holders = [row for row, text in texts if sentence and sentence in text]
        found.append((min(holders, key=lambda row: row.id != own.id, default=own), record))
    return found


def _table(handout: Handout) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(["id", *FIELDS])
    for row, record in handout.asked:
        cells = [row.id or "1", *record.values()]
        writer.writerow(_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in cells)
    return "\ufeff" + text.getvalue()  # without the mark, Excel misreads accents


def _worksheet(handout: Handout) -> str:
    """Each text stands once, above its questions. A question with no text comes last."""
    parts: list[tuple[Row | None, list[Record]]] = []
    below: dict[str, list[Record]] = {}
    for row in handout.lesson:
        if row.heading:
            parts.append((row, []))
        elif row.text.strip() and row.text not in below:
            parts.append((row, below.setdefault(row.text, [])))
    rest: list[Record] = []
    for row, record in handout.asked:
        below.get(row.text, rest).append(record)
    parts.append((None, rest))
    questions = [record for _, own in parts for record in own]
    template = jinja2.Template(Path(__file__).with_name("worksheet.html").read_text("utf-8"), autoescape=True)
    return template.render(title=handout.title, parts=parts, questions=questions, faults=FAULTS)


def _gift(handout: Handout) -> str:
    """Short-answer questions. Moodle marks them by their spelling, so the key also counts without "the".

    A definition cannot be marked so. Its question is an essay, with the key in a comment above it.
    """

    def escaped(text: str) -> str:
        return re.sub(r"[\\~=#{}:]", r"\\\g<0>", _one_line(text))

    def key(answer: str) -> str:
        # Moodle takes "*" for any text, and "->" for a pair to match. Only the first has an escape.
        answer = escaped(answer.replace("*", r"\*").replace("->", "-*>"))
        if answer.startswith("["):  # which would name a format
            answer = f"[plain]{answer}"
        return f"=%100%{answer}" if answer.startswith("%") else f"={answer}"

    questions = []
    for number, (_, record) in enumerate(handout.asked, 1):
        answers = dict.fromkeys([record["answer"], re.sub(r"^[Tt]he\s+", "", record["answer"])])
        name, keys = escaped(f"{handout.title} {number}"), " ".join(map(key, answers))
        comment = ""
        if record["model"] == WRITTEN_OUT and len(record["answer"].split()) > LONGEST_TYPED:
            comment, keys = f"// Key: {escaped(record['answer'])}\n", ""
        questions.append(f"{comment}::{name}::[plain]{escaped(record['question'])} {{{keys}}}\n")
    return "\n".join(questions)


def _anki(handout: Handout) -> str:
    """A card's front and back, as HTML."""

    def field(text: str) -> str:
        # These would start a comment, a spreadsheet's formula, a sound or LaTeX.
        special = r"^[#=+\-@]|\[(?=sound:|anki:|latex|\$)"
        return re.sub(special, lambda mark: f"&#{ord(mark[0])};", html.escape(_one_line(text), quote=False))

    text = io.StringIO()
    cards = ([field(record["question"]), field(record["answer"])] for _, record in handout.asked)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(cards)
    return "#separator:tab\n#html:true\n" + text.getvalue()


def _one_line(text: str) -> str:
    return " ".join(text.split())


WRITERS = {".csv": _table, ".html": _worksheet, ".htm": _worksheet, ".gift": _gift, ".tsv": _anki}
