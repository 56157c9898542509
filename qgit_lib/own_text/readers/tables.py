"""The records of a table, such as CSV: a header, perhaps below a title, and then a row a line."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from qgit_lib.errors import QgitError
from qgit_lib.own_text.readers.records import COLUMNS, FAULT, RawRow, column_name, column_names, fields_among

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
        """The cells, each as its `column_name`."""
        return list(map(column_name, self.cells))

    @property
    def fields(self) -> dict[str, str]:
        """The column that holds each field of a row."""
        return fields_among(self.names)


def find_header(head: Sequence[str]) -> Header:
    """Of a file's first lines, the first line and separator that name the most fields."""
    return best_header(
        Header(at, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), separator)
        for at, line in enumerate(head)
        for separator in [mark for mark in "\t,;|" if mark in line] or _NO_SEPARATOR
        if line.strip() and len(line) < LONGEST_HEADER
    )


def text_records(lines: Iterator[str], path: Path, required: Collection[str]) -> Iterator[RawRow]:
    """The records of a CSV or TSV file."""
    head = list(islice(lines, HEADER_LINES))
    if header := checked_header(find_header(head), path, required):
        spaced = f"{header.separator} " in head[header.line]
        rows = _split(chain(head[header.line + 1 :], lines), header, spaced)
        yield from records_below(rows, header)


def best_header(candidates: Iterable[Header]) -> Header:
    """The first that names the most fields."""
    return max(candidates, key=lambda header: len(header.fields), default=Header(0, []))


def checked_header(header: Header, source: object, required: Collection[str]) -> Header | None:
    """`header` if it names each `required` field once, or None if the table is empty."""
    if not header.cells:
        return None
    if missing := [field for field in required if field not in header.fields]:
        wanted = " and ".join(map(column_names, missing))
        raise QgitError(
            f"{source} needs a header row that names {wanted}, but has {', '.join(header.cells)[:80]!r}."
        )
    known = set(chain.from_iterable(COLUMNS.values()))
    if twice := [name for name in header.names if name in known and header.names.count(name) > 1]:
        raise QgitError(f"{source} has two columns named {twice[0]}. Rename or remove one.")
    return header


def records_below(rows: Iterable[tuple[int, list[str]]], header: Header) -> Iterator[RawRow]:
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
        while line := (again.popleft() if again else next(lines, "")):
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
