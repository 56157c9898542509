"""Users' row files: plain text, CSV, TSV, JSON Lines and SQuAD JSON, each of which may be gzipped.

Rows are read one at a time. A fault in one row is that row's `error`; a fault in the file is a QgitError.
"""

import csv
import gzip
import io
import json
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from qgit_lib.errors import QgitError

# Each field, and the columns that may hold it, best first.
COLUMNS = {
    "id": ("id", "qid"),
    "text": ("context", "text", "sentence"),
    "answer": ("answer", "answer_text"),
    "answer_start": ("answer_start",),
    "question": ("question",),
}
HEADER_LINES = 30  # how far down the header may stand
MAX_FIELD = 2**24  # characters; far past any text's limit, so that a long text fails as a row like any other
_CHUNK = 2**16
_NO_SEPARATOR = "\x1f"  # in a table of one column, commas are text
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)  # Markdown's, around rows copied from a page
_FAULT = "?"  # the key under which a record says what is wrong with it; `_name` gives it to no column
_UNANSWERABLE = "!"  # likewise no column's

type Record = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """`id` is the file's, or else the row's number from 1. If `error` is set, the row cannot be used."""

    id: str
    text: str = ""
    answer: str | None = None
    answer_start: int | None = None
    question: str | None = None
    error: str | None = None


def read_rows(
    path: Path | str, required: Sequence[str] = ("text",), ignored: Sequence[str] = ()
) -> Iterator[Row]:
    """The rows of a file whose header must name the `required` fields of `Row`.

    A row with no `text` or `id` is an error if that is required; an empty `answer` or `question` is None.
    The `ignored` fields are left empty, so a fault in one of them fails no row.
    In plain text a row is a line, or the lines that a sentence is wrapped over.
    """
    number = 0
    with open_text(path) as file:
        for number, record in enumerate(_records(file, Path(path), required), 1):
            yield _row(record, str(number), required, ignored)
    if not number:
        raise QgitError(f"{path} has no rows.")


@contextmanager
def open_text(path: Path | str) -> Iterator[TextIO]:
    """Open a user's UTF-8 file, which may be gzipped. A failure to read it is a QgitError."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise QgitError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, CSV UTF-8).") from error
    except (OSError, EOFError, zlib.error) as error:
        raise QgitError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _records(file: TextIO, path: Path, required: Sequence[str]) -> Iterator[Record]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    start = file.read(_CHUNK)
    if _FENCE.match(start.lstrip()):
        file = io.StringIO(_FENCE.sub("", start + file.read()))
        start = file.read(_CHUNK)
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', start):
        return chain.from_iterable(map(_flatten, _json_values(start, file, path)))
    lines = _lines(start, file)
    head = list(islice(lines, HEADER_LINES))
    at, separator, columns = _header(head)
    if len(columns) < 2 and suffix not in (".csv", ".tsv") and tuple(required) == ("text",):
        return _plain(chain(head, lines))
    if not start.strip():
        return iter(())
    if missing := [field for field in required if field not in columns]:
        wanted = " and ".join(" or ".join(COLUMNS[field]) for field in missing)
        found = head[at].strip() if columns else start.strip().partition("\n")[0]
        raise QgitError(f"{path} needs a header row that names {wanted}, but has {found[:80]!r}.")
    names = [_name(cell) for cell in _split(head[at], separator)]
    if twice := [names[i] for i in columns.values() if names.count(names[i]) > 1]:
        raise QgitError(f"{path} has two columns named {twice[0]}. Rename or remove one.")
    return _table(chain(head[at + 1 :], lines), at + 1, separator, names, f"{separator} " in head[at])


def _lines(start: str, file: TextIO) -> Iterator[str]:
    """The lines of a file of which `start` has been read."""
    return chain(re.findall(r".*\n|.+", start + file.readline()), file)


def _name(column: str) -> str:
    """One spelling for `Answer Start`, `answer-start` and `answerStart`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", column).strip("_").lower()


def _columns(names: Sequence[str]) -> dict[str, int]:
    """Where each field stands among `names`."""
    return {field: names.index(c) for field, columns in COLUMNS.items() for c in columns[::-1] if c in names}


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _header(head: list[str]) -> tuple[int, str, dict[str, int]]:
    """The first line and separator that name the most fields, and those fields."""
    candidates = [
        (at, separator, _columns([_name(cell) for cell in _split(line, separator)]))
        for at, line in enumerate(head)
        for separator in [mark for mark in "\t,;|" if mark in line] or _NO_SEPARATOR
        if len(line) < _CHUNK
    ]
    return max(candidates, key=lambda candidate: len(candidate[2]), default=(0, _NO_SEPARATOR, {}))


def _table(
    lines: Iterator[str], read: int, separator: str, names: list[str], spaced: bool
) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    width = max(i for i, name in enumerate(names, 1) if name)
    again: deque[str] = deque()
    taken: list[str] = []

    def take() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        taken.clear()
        try:
            cells = next(csv.reader(take(), delimiter=separator, skipinitialspace=spaced, strict=True))
        except StopIteration:
            return
        except csv.Error:
            # Its quotation marks are text, not quoting, and must not swallow the rows below.
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = taken[0].rstrip("\n").split(separator)
        line, read = read + 1, read + len(taken)
        if not "".join(cells).strip() or [_name(cell[:40]) for cell in cells] == names:
            continue  # an empty row, or the header again where files were joined
        record = dict(zip(names, cells, strict=False))
        if "".join(cells[width:]).strip():
            advice = f"Put a cell that holds {separator!r} in double quotes."
            record[_FAULT] = f"Line {line} has more cells than the header's {width}. {advice}"
        yield record


def _plain(lines: Iterable[str]) -> Iterator[Record]:
    pieces: list[str] = []
    for line in chain(map(str.strip, lines), [""]):
        if line:
            pieces.append(line)
        wrapped = 50 <= len(line) <= 120 and not re.search(r"""[.?!…]["'”’)\]\s]*$""", line)
        if pieces and not wrapped:
            yield {"text": " ".join(pieces)}
            pieces = []


def _json_values(start: str, file: TextIO, path: Path) -> Iterator[Any]:
    """The lines of JSON Lines, or the elements of an array that is the document or its `data`."""
    if array := re.match(r'\s*(?:\{(?:(?!\}\n\{).)*?(?<!\\)"data"\s*:\s*)?\[(?=\s*[{\]])', start, re.DOTALL):
        return _json_elements(start[array.end() :], file, path)
    # Objects that are laid out over several lines, or a .json file that is not JSON at all.
    if re.match(r"\s*\{[ \t]*\n", start) or (path.suffix == ".json" and not start.lstrip().startswith("{")):
        return _json_elements(start, file, path, closed=False)
    return (_json_line(line, number) for number, line in enumerate(_lines(start, file), 1) if line.strip())


def _json_line(line: str, number: int) -> Any:
    try:
        return json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        return {_FAULT: f"Line {number} is not valid JSON: {getattr(error, 'msg', error)}."}


def _json_elements(text: str, file: TextIO, path: Path, closed: bool = True) -> Iterator[Any]:
    """Decode one value at a time, so that only one of SQuAD's articles is in memory."""
    decoder = json.JSONDecoder(strict=False)
    while not (text := text.lstrip(", \t\n")).startswith("]"):
        try:
            value, end = decoder.raw_decode(text)
        except (ValueError, RecursionError) as error:
            if more := file.read(max(len(text), _CHUNK)):
                text += more
                continue
            if not (text or closed):
                return
            near = text[max(getattr(error, "pos", 0) - 40, 0) :][:60]
            raise QgitError(f"{path} is cut off or is not valid JSON, near {near!r}.") from error
        yield value
        text = text[end:]


def _flatten(value: Any, context: Any = None) -> Iterator[Record]:
    """The rows in a flat object, or in one of SQuAD's articles, paragraphs or questions."""
    if not isinstance(value, dict):
        yield {_FAULT: f"Expected a JSON object, not {json.dumps(value)[:40]}."}
        return
    record = {key if key == _FAULT else _name(key): field for key, field in value.items()}
    if context is not None:
        record.setdefault("context", context)
    if isinstance(inner := record.get("paragraphs") or record.get("qas"), list):
        for part in inner:
            yield from _flatten(part, record.get("context"))
        return
    answers = record.get("answers")
    if isinstance(answers, dict):  # as Hugging Face's datasets has it: an object of lists
        answers = [{key: _first(field) for key, field in answers.items()}] if answers.get("text") else []
    if record.get("is_impossible") in (True, "true", "True") or answers == []:
        record[_UNANSWERABLE] = True
    elif isinstance(answer := _first(answers), dict):
        record |= {"answer": answer.get("text"), "answer_start": answer.get("answer_start")}
    elif answer is not None:
        record["answer"] = answer
    yield record


def _first(value: Any) -> Any:
    return next(iter(value), None) if isinstance(value, list) else value


def _row(record: Record, number: str, required: Sequence[str], ignored: Sequence[str]) -> Row:
    name = number
    try:
        name = _field(record, "id").strip() or number
        if _FAULT in record:
            return Row(name, error=record[_FAULT])
        if _UNANSWERABLE in record and "answer" not in ignored:
            return Row(name, error="The question is marked as unanswerable.")
        fields = {field: "" if field in ignored else _field(record, field) for field in COLUMNS}
        for field in required:
            absent = not any(column in record for column in COLUMNS[field])
            if absent or (field in ("id", "text") and not fields[field].strip()):
                raise ValueError(f"The row has no {' or '.join(COLUMNS[field])}.")
        answer, start = fields["answer"], _offset(fields["answer_start"].strip())
    except ValueError as error:
        return Row(name, error=str(error))
    if start is not None:
        start += len(answer) - len(answer.lstrip())
    return Row(name, fields["text"], answer.strip() or None, start, fields["question"].strip() or None)


def _field(record: dict[str, Any], field: str) -> str:
    value = next((record[column] for column in COLUMNS[field] if record.get(column) not in (None, "")), "")
    if isinstance(value, list | dict):
        raise ValueError(f"The {field} should be text or a number, not {json.dumps(value)[:40]}.")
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
