"""Reading back a quiz that `ask` wrote as a table, and that someone has corrected in a spreadsheet."""

import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.readers.files import DOCUMENTS, named_format, read_records
from qgit_lib.own_text.readers.records import RawRow, Row, fields_among, to_row
from qgit_lib.own_text.results import FIELDS
from qgit_lib.own_text.spreadsheets import unguarded

_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_EXCEL_DATE = re.compile(rf"\d\d?-{_MONTH}(-\d\d)?|{_MONTH}-\d\d")
_NUMBER = re.compile(r"[-+($€£]*\d[-\d.,:/ ]*([Ee][-+]?\d+|[AP]M|[%€)])?")  # or a date or time, in figures


def read_questions(path: Path) -> list[tuple[Row, RawRow]]:
    """Each question's row, whose text is its sentence, and its `FIELDS`. An error names every faulty row."""
    if named_format(path) in DOCUMENTS.values():
        raise QgitError(f"{path} is {named_format(path)}. Give the .csv that qgit ask --output wrote.")
    asked, faults, ignored = [], [], set()
    records = (record for record in read_records(path, ("question", "answer")) if not record.get("error"))
    for number, record in enumerate(records, 1):
        record |= {
            name: unguarded(cell) for name, cell in record.items() if isinstance(cell, str) and "'" in cell
        }
        row = to_row(record, str(number), ("question", "answer"), ignored=("answer_start",))
        if fault := row.error or _fault(row):
            faults.append(f"Question {number} of {path} cannot be used. {fault}")
        read = {*FIELDS, *fields_among(record).values()}
        ignored |= {name for name, cell in record.items() if name not in read and cell not in (None, "")}
        fields = {name: record.get(name) for name in FIELDS}
        asked.append((row, fields | {"question": row.question, "answer": row.answer}))
    if faults or not asked:
        raise QgitError("\n".join(faults) or f"{path} has no questions.")
    if ignored:
        message = f"These columns of {path} are not exported: {', '.join(sorted(ignored))}."
        warnings.warn(message, QgitWarning, stacklevel=2)
    return asked


def _fault(row: Row) -> str | None:
    if not (row.question and row.answer):
        return f"It has no {'answer' if row.question else 'question'}. Fill it in, or delete the row."
    sentence = re.sub("[–−]", "-", row.text)
    if re.search(rf"(?<!\d)(?<!\d[.,]){re.escape(row.answer)}(?![.,]?\d)", sentence):
        return None
    if _EXCEL_DATE.fullmatch(row.answer):
        return f"A spreadsheet has made its answer a date, {row.answer}. Type it again, as text."
    if _NUMBER.fullmatch(row.answer) and sentence.strip():
        return (
            f"Its answer {row.answer} is not in its sentence, so a spreadsheet may have changed it. "
            "Type it again as text or, if it is right, empty the sentence."
        )
    return None


def placed(asked: Iterable[tuple[Row, RawRow]], lesson: Sequence[Row]) -> list[tuple[Row, RawRow]]:
    """Each question with the row of `lesson` that holds its sentence, if one does."""
    texts = [(row, " ".join(row.text.split())) for row in lesson if not row.heading]
    found = []
    for own, record in asked:
        sentence = " ".join(own.text.split())
        holders = [row for row, text in texts if sentence and sentence in text]
        found.append((min(holders, key=lambda row: row.id != own.id, default=own), record))
    return found
