"""A row of a user's file, and the columns that may hold each of its fields."""

import ast
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, TextIO

from qgit_lib.errors import QgitError

type RawRow = dict[str, Any]  # a row as the file has it, by `column_name`

# Each field, and the columns that may hold it, best first.
COLUMNS = {
    "id": ("id", "qid"),
    "text": ("context", "text", "sentence", "paragraph", "passage", "page_content", "content"),
    "answer": ("answer", "answer_text", "correct_answer", "answers"),
    "answer_start": ("answer_start",),
    "question": ("question",),
}
FAULT = "?"  # the key under which a record says what is wrong with it; `column_name` gives it to no column
STRUCTURE = "#"  # likewise, the key of the fields of `Row` that a document's structure gives
CHUNK = 2**16  # characters that are read from a file at once


class ExcelDate(str):
    """A cell that Excel keeps as a date or time, having forgotten how it was typed."""


class ExcelFormula(str):
    """A formula that a program wrote, and that no spreadsheet has computed yet."""


@dataclass(frozen=True)
class Row:
    """`id` is the file's, or else the row's number from 1. If `error` is set, the row cannot be used.

    `terms` are those that the document marks as taught, anywhere in it, and that occur in `text`. Each is
    spelt as `text` has it, so `text.index(term)` finds it. `title` is the document's. The document's
    last row has its `glossary`, as pairs of a term and a definition.
    """

    id: str
    text: str = ""
    answer: str | None = None
    answer_start: int | None = None
    question: str | None = None
    error: str | None = None
    terms: tuple[str, ...] = ()
    heading: int = 0  # its level, from 1, if the row is a heading
    title: str = ""
    glossary: tuple[tuple[str, str], ...] = ()


def column_name(heading: str) -> str:
    """One spelling for `Answer Start`, `answer-start` and `answerStart`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", heading).strip("_").lower()


def column_names(field: str) -> str:
    """For a message: what the column of a `field` may be called."""
    return f"context (or {', '.join(COLUMNS['text'][1:])})" if field == "text" else field


def fields_among(names: Iterable[str]) -> dict[str, str]:
    """The column that holds each field, of the columns with these names."""
    names = set(names)
    return {field: c for field, columns in COLUMNS.items() for c in reversed(columns) if c in names}


def check_answer_column(record: RawRow, source: object) -> None:
    """Refuse a record whose answer seems to be in an unknown column, where it would be passed over."""
    if "answer" not in fields_among(record):
        for name, value in record.items():
            if re.search(r"answer(?!able|ed|_start$)|(^|_)ans\d*($|_)", name) and value not in (None, ""):
                raise QgitError(
                    f"{source} has the column {name}, but none named answer. Rename the column that holds "
                    "the answers, or remove this one."
                )


def to_row(record: RawRow, number: str, required: Collection[str], ignored: Collection[str]) -> Row:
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
                raise ValueError(f"The row has no {column_names(field)}.")
        answer, start = fields["answer"], _offset(fields["answer_start"].strip())
    except ValueError as error:
        return Row(name, error=str(error))
    if start is not None:
        start += len(answer) - len(answer.lstrip())
    question = fields["question"].strip() or None
    return Row(name, fields["text"], answer.strip() or None, start, question, **record.get(STRUCTURE, {}))


def _with_first_answer(record: RawRow) -> RawRow:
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
    answer = _first(answers)
    if isinstance(answer, dict):
        if "text" not in answer:
            raise ValueError(
                f"The first of the answers needs the key text, but has: {', '.join(map(str, answer))}."
            )
        return record | {"answer": answer["text"], "answer_start": answer.get("answer_start")}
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


def _field(record: RawRow, field: str) -> str:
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
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if re.search("[\ud800-\udfff]", str(value)):
        raise ValueError(f"The {field} holds half of a Unicode surrogate pair.")
    return str(value)


def _offset(text: str) -> int | None:
    if text.lower() in ("", "-", "-1", "-1.0", "na", "n/a", "#n/a", "nan", "null", "none"):
        return None
    if grouped := re.fullmatch(r"([1-9]\d{0,2}(?:[,'\s]\d{3}|\.(?!000)\d{3})+)(?:[.,]00?)?", text):
        return int(re.sub(r"\D", "", grouped[1]))  # an offset is whole, so 1.234 can only be 1234
    # 12.000 is refused: it is 12 to some and 12000 to others.
    plain = re.fullmatch(r"\d{1,9}([.,]0{1,2}|\.\d+[eE]\+?0?\d)?", text)
    offset = float(text.replace(",", ".")) if plain else math.nan
    if not offset.is_integer():
        raise ValueError(f"The answer_start {text[:40]!r} is not a whole number of characters, such as 12.")
    return int(offset)


def lines_of(start: str, file: TextIO) -> Iterator[str]:
    """The lines of a file whose `start` has been read."""
    return chain(re.findall(r".*\n|.+", start + file.readline()), file)
