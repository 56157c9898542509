"""Records from CSV, TSV and Excel files: a header, perhaps below a title, and then a row a line."""

import csv
import re
import warnings
import zipfile
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.rows import COLUMNS, FAULT, ExcelDate, Record, column_name, fields_among

HEADER_LINES = 30  # how far down the header may stand
LONGEST_HEADER = 2**16  # characters
MAX_FIELD = 2**24  # characters; far past any text's limit, so that a long text fails as a row like any other
_NO_SEPARATOR = "\x1f"  # in a table of one column, commas are text


class Header(NamedTuple):
    """The line that names a table's columns, counted from 0."""

    line: int
    cells: Sequence[str]
    separator: str = _NO_SEPARATOR

    @property
    def names(self) -> list[str]:
        return list(map(column_name, self.cells))

    @property
    def fields(self) -> dict[str, str]:
        return fields_among(self.names)


def find_header(head: Sequence[str]) -> Header:
    """Of a file's first lines, the first line and separator that name the most fields."""
    return _best(
        Header(at, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), separator)
        for at, line in enumerate(head)
        for separator in [mark for mark in "\t,;|" if mark in line] or _NO_SEPARATOR
        if line.strip() and len(line) < LONGEST_HEADER
    )


def text_records(lines: Iterator[str], path: Path, required: Collection[str]) -> Iterator[Record]:
    """The records of a CSV or TSV file."""
    head = list(islice(lines, HEADER_LINES))
    if header := _checked(find_header(head), path, required):
        rows = _split(
            chain(head[header.line + 1 :], lines), header, f"{header.separator} " in head[header.line]
        )
        yield from _records(rows, header)


def workbook_records(path: Path, required: Collection[str]) -> Iterator[Record]:
    """The records of each visible sheet of an Excel workbook that has the `required` columns."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are of no use here
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            tables, refusals = [], []
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                try:
                    tables.append(_sheet_records(sheet, f"The sheet {sheet.title} of {path}", required))
                except QgitError as error:
                    refusals.append(error)
            if refusals and not any(tables):
                raise refusals[0]
            for reason in refusals:
                warnings.warn(f"{reason} It is left out.", QgitWarning, stacklevel=1)
            yield from chain.from_iterable(tables)
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise QgitError(f"{path} cannot be read as an Excel workbook: {error}") from error


def _sheet_records(sheet: Any, source: str, required: Collection[str]) -> Iterable[Record]:
    sheet.reset_dimensions()  # some programs record a size that would cut the sheet short
    rows = enumerate((list(map(_shown, row)) for row in sheet.rows), 1)
    head = list(islice(rows, HEADER_LINES))
    header = _best(Header(at, cells) for at, (_, cells) in enumerate(head) if any(cells))
    return (
        _records(chain(head[header.line + 1 :], rows), header) if _checked(header, source, required) else ()
    )


def _shown(cell: Any) -> str:
    """A cell as Excel shows it: "45%" and "$1,200", as a context has them, and not 0.45 and 1200."""
    value = cell.value
    if isinstance(value, date | time | timedelta):
        return ExcelDate(str(value).removesuffix(" 00:00:00"))
    if not isinstance(value, int | float) or isinstance(value, bool):
        return "" if value is None else str(value)
    form = re.sub(r"\[\$-\w+\]|(?<=\[)\$", "", cell.number_format.partition(";")[0])  # less its locale
    sign = "".join(re.findall("[$€£¥]", form))
    decimals = f".{len(found[1])}f" if (found := re.search(r"0\.(0+)", form)) else ".15g"
    number = format(100 * value if "%" in form else value, "," * ("#,#" in form) + decimals)
    return sign + number + "%" * ("%" in form)


def _best(candidates: Iterable[Header]) -> Header:
    return max(candidates, key=lambda header: len(header.fields), default=Header(0, []))


def _checked(header: Header, source: object, required: Collection[str]) -> Header | None:
    """`header` if it names each `required` field once, or None if the table is empty."""
    if not header.cells:
        return None
    if missing := [field for field in required if field not in header.fields]:
        wanted = " and ".join("context (or text)" if field == "text" else field for field in missing)
        raise QgitError(
            f"{source} needs a header row that names {wanted}, but has {', '.join(header.cells)[:80]!r}."
        )
    known = set(chain.from_iterable(COLUMNS.values()))
    if twice := [name for name in header.names if name in known and header.names.count(name) > 1]:
        raise QgitError(f"{source} has two columns named {twice[0]}. Rename or remove one.")
    return header


def _records(rows: Iterable[tuple[int, list[str]]], header: Header) -> Iterator[Record]:
    """`rows` are the cells of each line below the header, with its number."""
    names = header.names
    width = max(i for i, name in enumerate(names, 1) if name)
    for line, cells in rows:
        if not "".join(cells).strip() or [column_name(cell[:40]) for cell in cells[:width]] == names[:width]:
            continue  # an empty row, or the header again where files were joined
        record = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
        if header.separator != _NO_SEPARATOR and "".join(cells[width:]).strip():
            advice = f"Put a cell that holds {header.separator!r} in double quotes."
            record[FAULT] = f"Line {line} has more cells than the header's {width}. {advice}"
        yield record


def _split(lines: Iterator[str], header: Header, spaced: bool) -> Iterator[tuple[int, list[str]]]:
    """Cut lines into cells. A quotation mark that is only text must not swallow the rows below."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    again: deque[str] = deque()
    taken: list[str] = []

    def take() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    number = header.line + 2
    while True:
        taken.clear()
        try:
            cells = next(csv.reader(take(), delimiter=header.separator, skipinitialspace=spaced, strict=True))
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if cells is None or _are_whole_rows(taken, header):
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = taken[0].rstrip("\n").split(header.separator)
        yield number, cells
        number += len(taken)


def _are_whole_rows(lines: list[str], header: Header) -> bool:
    """Whether lines that two quotation marks tie together are rows, and not one cell with line breaks.

    Each must have the header's cells, and start with an id as the first does. Prose has no tabs, so with
    those an id is not needed.
    """
    first_cell = rf"[\w-]*\d[\w-]*{re.escape(header.separator)}"
    if header.separator == "\t" and not re.match(first_cell, lines[0]):
        first_cell = r"[^\t]"
    separators = len(header.cells) - 1
    filled = [line for line in lines if line.strip()]
    return (
        len(filled) > 1
        and separators > 0
        and all(re.match(first_cell, line) and line.count(header.separator) >= separators for line in filled)
    )
