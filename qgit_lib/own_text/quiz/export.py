"""A quiz in a file: a table to correct, a worksheet, Moodle's GIFT, or cards for Anki."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.own_text.readers.records import RawRow, Row
from qgit_lib.own_text.results import BLANK, FAULTS, FIELDS, WRITTEN_OUT
from qgit_lib.own_text.spreadsheets import guarded

LONGEST_TYPED = 5  # words of a definition that a student could be expected to type as the lesson has it
_KEYBOARD = str.maketrans("‘’“”‐‑–—−×₀₁₂₃₄₅₆₇₈₉", "''\"\"-----x0123456789")


@dataclass(frozen=True)
class Handout:
    """Each question's row and its `FIELDS`. A worksheet prints the rows of the `lesson`, if it has any."""

    title: str
    asked: Sequence[tuple[Row, RawRow]]
    lesson: Sequence[Row] = ()


def check_output(path: Path, replace: bool, source: Path | None = None) -> None:
    """Refuse a file that could not be written, is the input `source`, or exists and is not to be replaced."""
    if source and path.exists() and source.exists() and path.samefile(source):
        raise QgitError(f"{path} is the input, which --output would overwrite. Name another file.")
    if path.suffix.lower() not in WRITERS:
        raise QgitError(
            f"{path} must end in .csv for a table, .html for a worksheet, .gift or .txt for Moodle, or "
            ".tsv for Anki."
        )
    if (path.exists() or path.is_symlink()) and not replace:
        raise QgitError(f"{path} exists. Name another file, or add --replace to overwrite it.")
    disk.check_writable(path.parent)


def write_questions(path: Path, handout: Handout, replace: bool) -> None:
    """Write the format that the extension names."""
    check_output(path, replace)
    disk.write(path, WRITERS[path.suffix.lower()](handout).encode("utf-8", "replace"), replace)


def title_of(rows: Sequence[Row], file: Path | None) -> str:
    """The document's own title, or else one from its file's name."""
    stated = next((row.title for row in rows if row.title), "")
    name = re.sub(r"[-_\s]+", " ", Path(file.name.removesuffix(".gz")).stem) if file else "Questions"
    return stated or name[:1].upper() + name[1:]


def _table(handout: Handout) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(["id", *FIELDS])
    for row, record in handout.asked:
        cells = [row.id or "1", *record.values()]
        writer.writerow(guarded(cell) if isinstance(cell, str) else cell for cell in cells)
    return "\ufeff" + text.getvalue()  # without the mark, Excel misreads accents


def _worksheet(handout: Handout) -> str:
    """Each text stands once, above its questions. A question with no text comes last.

    So does a blank, which would otherwise stand right under the sentence that fills it.
    """
    parts: list[tuple[Row | None, list[RawRow]]] = []
    below: dict[str, list[RawRow]] = {}
    for row in handout.lesson:
        if row.heading:
            parts.append((row, []))
        elif row.text.strip() and row.text not in below:
            parts.append((row, below.setdefault(row.text, [])))
    rest: list[RawRow] = []
    for row, record in handout.asked:
        (rest if BLANK in record["question"] else below.get(row.text, rest)).append(record)
    parts.append((None, rest))
    questions = [record for _, own in parts for record in own]
    template = jinja2.Template(Path(__file__).with_name("worksheet.html").read_text("utf-8"), autoescape=True)
    return template.render(title=handout.title, parts=parts, questions=questions, faults=FAULTS, blank=BLANK)


def _gift(handout: Handout) -> str:
    """Short-answer questions. Moodle marks those by their spelling, so a definition is an essay instead."""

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
        question, answer = record["question"], _one_line(record["answer"])
        keys = " ".join(map(key, _as_typed(answer)))
        if record["model"] == WRITTEN_OUT and BLANK not in question and len(answer.split()) > LONGEST_TYPED:
            keys = f"####[plain]{escaped(answer)}"  # the feedback, which is shown once it has been answered
        name = escaped(f"{handout.title} {number}")
        questions.append(f"::{name}::[plain]{escaped(question)} {{{keys}}}\n")
    return "\n".join(questions)


def _as_typed(key: str) -> list[str]:
    """`key`, and the same without its article, its commas between thousands, or what a keyboard lacks."""
    forms = [key, re.sub(r"(?i)^(an?|the) ", "", key)]
    forms += [re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", form) for form in forms]
    unaccented = {ord(sign): unicodedata.normalize("NFD", sign)[0] for sign in key if "À" <= sign <= "ž"}
    forms += [form.translate(_KEYBOARD) for form in forms]
    return list(dict.fromkeys(forms + [form.translate(unaccented) for form in forms]))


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


WRITERS = {
    ".csv": _table,
    ".html": _worksheet,
    ".htm": _worksheet,
    ".gift": _gift,
    ".txt": _gift,
    ".tsv": _anki,
}
