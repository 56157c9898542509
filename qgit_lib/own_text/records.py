"""The rows of a user's file: the columns that hold each field, and reading them from JSON and from tables.

A table is CSV, TSV or Excel: a header, perhaps below a title, and then a row a line.
"""

import ast
import csv
import json
import re
import warnings
import zipfile
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from qgit_lib.errors import QgitError, QgitWarning

# Each field, and the columns that may hold it, best first.
COLUMNS = {
    "id": ("id", "qid"),
    "text": ("context", "text", "sentence", "paragraph", "passage"),
    "answer": ("answer", "answer_text", "correct_answer", "answers"),
    "answer_start": ("answer_start",),
    "question": ("question",),
}
FAULT = "?"  # the key under which a record says what is wrong with it; `column_name` gives it to no column

type Record = dict[str, Any]  # a row as the file has it, by `column_name`

CHUNK = 2**16  # characters
# The start of an array whose elements are decoded one at a time: the outermost one, or SQuAD's articles.
_OPENING = re.compile(
    r'\[|\{\s*("version"\s*:\s*"[^"]*"\s*,\s*)?"data"\s*:\s*\[(?=\s*\{\s*"(title|paragraphs)")'
)

HEADER_LINES = 30  # how far down the header may stand
LONGEST_HEADER = 2**16  # characters
MAX_FIELD = 2**24  # characters; far past any text's limit, so that a long text fails as a row like any other
_NO_SEPARATOR = "\x1f"  # in a table of one column, commas are text


class ExcelDate(str):
    """A cell that Excel keeps as a date or time, having forgotten how it was typed."""


class ExcelFormula(str):
    """A formula that a program wrote, and that no spreadsheet has computed yet."""


@dataclass(frozen=True)
class Row:
    """`id` is the file's, or else the row's number from 1. If `error` is set, the row cannot be used."""

    id: str
    text: str = ""
    answer: str | None = None
    answer_start: int | None = None
    question: str | None = None
    error: str | None = None


def column_name(heading: str) -> str:
    """One spelling for `Answer Start`, `answer-start` and `answerStart`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", heading).strip("_").lower()


def fields_among(names: Iterable[str]) -> dict[str, str]:
    """The column that holds each field, of the columns with these names."""
    names = set(names)
    return {field: c for field, columns in COLUMNS.items() for c in reversed(columns) if c in names}


def check_answer_column(record: Record, source: object) -> None:
    """Refuse a record whose answer seems to be in an unknown column, where it would be passed over."""
    if "answer" not in fields_among(record):
        for name, value in record.items():
            if re.search(r"answer(?!able|ed|_start$)|(^|_)ans\d*($|_)", name) and value not in (None, ""):
                raise QgitError(
                    f"{source} has the column {name}, but none named answer. Rename the column that holds "
                    "the answers, or remove this one."
                )


def to_row(record: Record, number: str, required: Collection[str], ignored: Collection[str]) -> Row:
    """The row that `record` stands for. A fault in it becomes the row's `error`."""
    name = number
    try:
        name = _field(record, "id").strip() or number
        if FAULT in record:
            raise ValueError(record[FAULT])
        if "answer" not in ignored:
            record = _with_first_answer(record)
        fields = {field: "" if field in ignored else _field(record, field) for field in COLUMNS}
        for field in required:
            if field not in fields_among(record) or (field in ("id", "text") and not fields[field].strip()):
                raise ValueError(f"The row has no {'context' if field == 'text' else field}.")
        answer, start = fields["answer"], _offset(fields["answer_start"].strip())
    except ValueError as error:
        return Row(name, error=str(error))
    if start is not None:
        start += len(answer) - len(answer.lstrip())
    return Row(name, fields["text"], answer.strip() or None, start, fields["question"].strip() or None)


def _with_first_answer(record: Record) -> Record:
    """Take the first of `answers`, as SQuAD or Hugging Face's `datasets` has them, with its offset."""
    answers = record.get("answers")
    if record.get("answer") not in (None, ""):
        return record
    if isinstance(answers, str) and answers.lstrip().startswith(("{", "[")):  # written into a table's cell
        answers = _literal(answers)
    if isinstance(answers, dict):  # an object of lists
        answers = [{key: _first(field) for key, field in answers.items()}] if answers.get("text") else []
    if record.get("is_impossible") in (True, "true", "True", "TRUE") or answers == []:
        raise ValueError("The question is marked as unanswerable.")
    if isinstance(answer := _first(answers), dict):
        if "text" not in answer:
            raise ValueError(
                f"The first of the answers needs the key text, but has: {', '.join(map(str, answer))}."
            )
        return record | {"answer": answer.get("text"), "answer_start": answer.get("answer_start")}
    return record if answer in (None, "") else record | {"answer": answer}


class _Unwrapped(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:  # NumPy prints a list as array([...], dtype=...)
        return node.args[0]


def _literal(cell: str) -> Any:
    try:
        return ast.literal_eval(_Unwrapped().visit(ast.parse(cell.strip(), mode="eval")))
    except (ValueError, SyntaxError, TypeError, IndexError, RecursionError, MemoryError) as error:
        raise ValueError(f"The column answers holds {cell[:40]!r}, which is no list of answers.") from error


def _first(value: Any) -> Any:
    return next(iter(value), None) if isinstance(value, list) else value


def _field(record: Record, field: str) -> str:
    # An empty context must not give way to, say, the number in a column named paragraph.
    empty = (None,) if field == "text" else (None, "")
    value = next((record[column] for column in COLUMNS[field] if record.get(column) not in empty), "")
    if isinstance(value, ExcelDate) and field == "answer":
        raise ValueError(
            f"Excel has turned the answer into a date or time, {value}. Format its column as text."
        )
    if isinstance(value, ExcelFormula):
        raise ValueError(
            f"The {field} is a formula with no stored value. Open the file in Excel, and save it."
        )
    if isinstance(value, list | dict):
        shown = json.dumps(value, default=str)[:40]
        raise ValueError(f"The {field} should be text or a number, not {shown}.")
    if isinstance(value, float):  # pandas writes whole numbers so, and a gap as NaN
        return "" if value != value else str(value).removesuffix(".0")
    if re.search("[\ud800-\udfff]", text := str(value)):
        raise ValueError(f"The {field} holds half of a Unicode surrogate pair.")
    return text


def _offset(text: str) -> int | None:
    if text.lower() in ("", "-", "-1", "-1.0", "na", "n/a", "#n/a", "nan", "null", "none"):
        return None
    if grouped := re.fullmatch(r"([1-9]\d{0,2}(?:[,'\s]\d{3}|\.(?!000)\d{3})+)(?:[.,]00?)?", text):
        return int(re.sub(r"\D", "", grouped[1]))  # an offset is whole, so 1.234 can only be 1234
    # 12.000 is refused: it is 12 to some and 12000 to others.
    plain = re.fullmatch(r"\d{1,9}([.,]0{1,2}|\.\d+[eE]\+?0?\d)?", text)
    if not plain or not (offset := float(text.replace(",", "."))).is_integer():
        raise ValueError(f"The answer_start {text[:40]!r} is not a whole number of characters, such as 12.")
    return int(offset)


def json_records(start: str, file: TextIO, path: Path, named_lines: bool) -> Iterator[Record]:
    """The records of a file whose `start` has been read. `named_lines` is true for a .jsonl file."""
    first = start.lstrip().partition("\n")[0].strip()
    by_line = first != "{" if named_lines else first.startswith("{") and FAULT not in _line(first, 1)
    if by_line and not _OPENING.match(first):  # so that a bad line fails alone
        values = (_line(line, number) for number, line in enumerate(lines_of(start, file), 1) if line.strip())
        return chain.from_iterable(map(_flatten, values))
    return chain.from_iterable(map(_flatten, _values(start, file, path)))


def lines_of(start: str, file: TextIO) -> Iterator[str]:
    """The lines of a file whose `start` has been read."""
    return chain(re.findall(r".*\n|.+", start + file.readline()), file)


def _line(line: str, number: int) -> Any:
    try:
        return json.loads(line.strip().removesuffix(","), strict=False)
    except (ValueError, RecursionError) as error:
        return {FAULT: f"Line {number} is not valid JSON: {getattr(error, 'msg', error)}."}


def _values(text: str, file: TextIO, path: Path) -> Iterator[Any]:
    """Every value up to the file's end, decoded so that only one row or article is in memory."""
    decoder = json.JSONDecoder(strict=False)
    resume: str | None = None  # inside an array: what stands in for it when the text after it is decoded
    while True:
        text = text.lstrip(", \t\n")
        if resume is None and (opening := _OPENING.match(text)):
            resume, text = "" if opening[0] == "[" else '{"data": []', text[opening.end() :]
        elif resume is not None and text.startswith("]"):
            text, resume = resume + text[1:], None
        else:
            try:
                value, end = decoder.raw_decode(text)
            except (ValueError, RecursionError) as error:
                if more := file.read(max(len(text), CHUNK)):
                    text += more
                    continue
                if not text and resume is None:
                    return
                near = text[max(getattr(error, "pos", 0) - 40, 0) :][:60]
                raise QgitError(f"{path} is cut off or is not valid JSON, near {near!r}.") from error
            yield value
            text = text[end:]


def _flatten(value: Any, context: Any = None) -> Iterator[Record]:
    """The records in a flat object, in an object's `data`, or in SQuAD's articles and paragraphs."""
    if isinstance(value, list) and value and all(isinstance(part, dict) for part in value):
        value = {"data": value}
    if not isinstance(value, dict):
        yield {FAULT: f"Expected a JSON object, not {json.dumps(value)[:40]}."}
        return
    record = {key if key == FAULT else column_name(key): field for key, field in value.items()}
    if context is not None:
        record.setdefault("context", context)
    text = fields_among(record).get("text")
    # A row that has its text may keep anything else under `data` or `paragraphs`.
    for key in ("qas",) if text else ("paragraphs", "qas", "data"):
        if isinstance(inner := record.get(key), list):
            for part in inner:
                yield from _flatten(part, record[text] if text else None)
            if inner or not text:
                return
    yield record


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
            formulas = openpyxl.load_workbook(path, read_only=True)
        with closing(book), closing(formulas):
            tables, refusals = [], []
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                try:
                    source = f"The sheet {sheet.title} of {path}"
                    tables.append(_sheet_records(sheet, formulas[sheet.title], source, required))
                except QgitError as error:
                    refusals.append(error)
            if refusals and not any(tables):
                raise refusals[0]
            for reason in refusals:
                warnings.warn(f"{reason} It is left out.", QgitWarning, stacklevel=1)
            yield from chain.from_iterable(tables)
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise QgitError(f"{path} cannot be read as an Excel workbook: {error}") from error


def _sheet_records(sheet: Any, formulas: Any, source: str, required: Collection[str]) -> Iterable[Record]:
    sheet.reset_dimensions()  # some programs record a size that would cut the sheet short
    formulas.reset_dimensions()
    rows = enumerate((list(map(_shown, *twins)) for twins in zip(sheet.rows, formulas.rows, strict=True)), 1)
    head = list(islice(rows, HEADER_LINES))
    header = _best(Header(at, cells) for at, (_, cells) in enumerate(head) if any(cells))
    return (
        _records(chain(head[header.line + 1 :], rows), header) if _checked(header, source, required) else ()
    )


def _shown(cell: Any, as_typed: Any) -> str:
    """A cell as Excel shows it: "45%" and "$1,200", as a context has them, and not 0.45 and 1200."""
    value = cell.value
    if as_typed.data_type == "f" and value is None and cell.data_type != "str":  # "str" marks an empty result
        return ExcelFormula("=")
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
