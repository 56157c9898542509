"""Writing questions to a file: a CSV table, or a worksheet with an answer key."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import jinja2

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.own_text.readers.records import Row
from qgit_lib.own_text.results import FAULTS, FIELDS, Question

# A spreadsheet runs a cell that starts so. Where the locale has decimal commas, a semicolon starts a cell.
_FORMULA = re.compile(r"^(?=\s*[=+\-@])|(?<=[;\t\r\n])(?=[=+\-@])")


def check_output(path: Path, replace: bool, source: Path | None = None) -> None:
    """Refuse a file that could not be written, is the input `source`, or exists and is not to be replaced."""
    if source and path.exists() and source.exists() and path.samefile(source):
        raise QgitError(f"{path} is the input, which --output would overwrite. Name another file.")
    if path.suffix.lower() not in (".csv", ".html", ".htm"):
        raise QgitError(f"{path} must end in .csv, for a table, or in .html, for a worksheet.")
    if (path.exists() or path.is_symlink()) and not replace:
        raise QgitError(f"{path} exists. Name another file, or add --replace to overwrite it.")
    disk.check_writable(path.parent)


def write_questions(
    path: Path, rows: Iterable[Row], asked: Sequence[tuple[Row, Question]], replace: bool
) -> None:
    """Write what was `asked`, in the format that the extension names. A worksheet shows all the `rows`."""
    check_output(path, replace)
    disk.write(path, _csv(asked) if path.suffix.lower() == ".csv" else _worksheet(rows, asked))


def _csv(asked: Sequence[tuple[Row, Question]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(["id", *FIELDS])
    for row, question in asked:
        cells = [row.id or "1", *question.record.values()]
        writer.writerow(_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode("utf-8-sig", "replace")  # without the mark, Excel misreads accents


def _worksheet(rows: Iterable[Row], asked: Sequence[tuple[Row, Question]]) -> bytes:
    texts: dict[str, list[Question]] = {row.text: [] for row in rows if row.text.strip()}
    for row, question in asked:
        texts[row.text].append(question)
    template = jinja2.Template(Path(__file__).with_name("worksheet.html").read_text("utf-8"), autoescape=True)
    page = template.render(texts=texts, questions=[q for own in texts.values() for q in own], faults=FAULTS)
    return page.encode("utf-8", "replace")
