"""Reading a user's file as rows. The file's extension says how to read it.

Rows are read one at a time. A fault in one row is that row's `error`; a fault in the file is a QgitError.
"""

import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from qgit_lib.disk import open_text
from qgit_lib.errors import QgitError
from qgit_lib.own_text.readers import prose, tables, workbooks
from qgit_lib.own_text.readers.json_files import json_records
from qgit_lib.own_text.readers.records import CHUNK, RawRow, Row, check_answer_column, lines_of, to_row

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "a table"),
    **dict.fromkeys([".xlsx", ".xlsm"], "an Excel workbook"),
    **dict.fromkeys([".jsonl", ".ndjson"], "JSON Lines"),
    ".json": "JSON",
}
DOCUMENTS = {
    **dict.fromkeys([".md", ".markdown", ".rmd", ".qmd"], "Markdown"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "HTML"),
    ".docx": "Word",
    ".odt": "OpenDocument",
    ".rtf": "RTF",
    ".epub": "EPUB",
    ".tex": "LaTeX",
    ".ipynb": "a notebook",
    ".pdf": "PDF",
}
UNREAD_FORMATS = {
    **dict.fromkeys([".doc", ".pages"], "a word processor's document, but not a .docx"),
    **dict.fromkeys([".xls", ".xlsb", ".ods", ".numbers"], "a spreadsheet, but not an .xlsx"),
    **dict.fromkeys([".srt", ".vtt", ".sbv", ".ass", ".ssa"], "subtitles"),
    **dict.fromkeys([".yaml", ".yml"], "YAML"),
    **dict.fromkeys([".ppt", ".pptx", ".odp"], "a presentation"),
    ".xml": "XML",
    ".parquet": "Parquet",
    ".rst": "reStructuredText",
    ".zip": "a ZIP archive",
}
# What a file is whatever its name, such as the rich text that an editor saved as .txt.
_SIGNATURES = {
    "RTF": r"\{\\rtf",
    "PDF": "%PDF-",
    "HTML": r"(?i)(<\?xml[^>]*>\s*)?<(!doctype )?html",
    "XML": r"<\?xml",
    "subtitles": r"WEBVTT|(\d+\s+)?[\d:]{4,8}[.,]\d{3}(,| *--> *)[\d:]{4,8}[.,]\d{3}",
}
_FENCED = re.compile(r"\s*```\w*[ \t]*\n(.*)\n[ \t]*```\s*", re.DOTALL)  # rows copied with Markdown's fence


def read_rows(
    path: Path | str,
    required: Collection[str] = ("text",),
    ignored: Collection[str] = (),
    whole: bool = False,
) -> Iterator[Row]:
    """The rows of a file that must have the `required` fields of `Row`.

    A row with no `text` or `id` is an error if that is required; an empty `answer` or `question` is None.
    The `ignored` fields are left empty, so a fault in one of them fails no row. Of a document, only the
    prose that teaches is read, unless the `whole` text is wanted.
    """
    number = 0
    for number, record in enumerate(read_records(Path(path), required, whole), 1):
        if "answer" not in ignored:
            check_answer_column(record, path)
        yield to_row(record, str(number), required, ignored)
    if not number:
        raise QgitError(f"{path} has no rows.")


def named_format(path: Path | str) -> str | None:
    """The format that a file's extension names, or None for plain text and unknown extensions."""
    return (FORMATS | DOCUMENTS | UNREAD_FORMATS).get(
        Path(Path(path).name.lower().removesuffix(".gz")).suffix
    )


def read_records(path: Path, required: Collection[str], whole: bool = False) -> Iterator[RawRow]:
    """The rows of a file with all their columns, before they are checked."""
    kind = _readable(named_format(path), path)
    if kind == "an Excel workbook":
        yield from workbooks.workbook_records(path, required)
        return
    if kind and kind in DOCUMENTS.values():
        yield from _document_records(path, kind, whole)
        return
    with open_text(path) as file:
        start = file.read(CHUNK)
        if start.lstrip().startswith("```"):
            start += file.read()
            fenced = _FENCED.fullmatch(start)
            file = io.StringIO(fenced[1] if fenced else start)
            start = file.read(CHUNK)
        kind = kind or _readable(_format_within(start, path, required), path)
        if kind in ("JSON", "JSON Lines"):
            yield from json_records(start, file, path, kind == "JSON Lines")
        elif kind == "a table":
            yield from tables.text_records(lines_of(start, file), path, required)
        elif kind:
            yield from _document_records(path, kind, whole)
        else:
            yield from ({"context": text} for text in prose.paragraphs(lines_of(start, file)))


def _document_records(path: Path, kind: str, whole: bool) -> list[RawRow]:
    from qgit_lib.own_text.readers.documents import document_records  # its libraries are slow to load

    return document_records(path, kind, whole)


def _readable(kind: str | None, path: Path) -> str | None:
    if kind in UNREAD_FORMATS.values():
        raise QgitError(f"{path} is {kind}, which qgit does not read. Save it as plain text, .docx or CSV.")
    return kind


def _format_within(start: str, path: Path, required: Collection[str]) -> str | None:
    """The format of a file whose name does not tell, such as the table that Excel saves as .txt."""
    text = start.lstrip()
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, text):
            return kind
    if re.match(r'(\[\s*)?\{\s*"', text):
        return "JSON"
    if set(required) != {"text"}:
        return "a table"  # prose has no answers, questions or ids
    head = start.split("\n", tables.HEADER_LINES)[: tables.HEADER_LINES]
    header = tables.find_header(head)
    cells = [cell for cell in header.cells if cell.strip()]
    names_only = all(len(cell.split()) <= 3 and not re.search(r"[.?!]$", cell) for cell in cells)
    enough = len(header.fields) > 1 or (header.separator == "\t" and len(cells) > 1)
    if not ("text" in header.fields and enough and names_only):
        return None
    typed = header.separator != "\t" and f"{header.separator} " in head[header.line]
    if typed or any(re.search(r"[a-z]{2}[.?!](\s|$)|\d[.?!]\s*$", line) for line in head[: header.line]):
        raise QgitError(
            f"{path} could be prose or a table, since line {header.line + 1} looks like a header. Name it "
            ".csv to read the rows below that line, or .md to read it all as prose."
        )
    return "a table"
