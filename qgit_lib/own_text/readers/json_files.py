"""The records of JSON and JSON Lines, SQuAD's layout among them. JSON Lines are read one at a time."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from qgit_lib.errors import QgitError
from qgit_lib.own_text.readers.records import FAULT, RawRow, column_name, fields_among, lines_of

_VALUE = re.compile(r"[^\s,]")


def json_records(start: str, file: TextIO, path: Path, named_lines: bool) -> Iterator[RawRow]:
    """The records of a file whose `start` has been read. `named_lines` is true for a .jsonl file."""
    first = start.lstrip().partition("\n")[0].strip()
    by_line = first != "{" if named_lines else first.startswith("{") and FAULT not in _line(first, 1)
    values: Iterator[Any]
    if by_line and not first.startswith("["):  # so that a bad line fails alone
        values = (_line(line, number) for number, line in enumerate(lines_of(start, file), 1) if line.strip())
    else:
        values = _values(start + file.read(), path)
    return chain.from_iterable(map(_flatten, values))


def _line(line: str, number: int) -> Any:
    try:
        return json.loads(line.strip().removesuffix(","), strict=False)
    except (ValueError, RecursionError) as error:
        return {FAULT: f"Line {number} is not valid JSON: {getattr(error, 'msg', error)}."}


def _values(text: str, path: Path) -> Iterator[Any]:
    """Every value in `text`, which may hold several, one after another."""
    decoder, end = json.JSONDecoder(strict=False), 0
    while found := _VALUE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            near = text[max(getattr(error, "pos", 0) - 40, found.start()) :][:60]
            raise QgitError(f"{path} is cut off or is not valid JSON, near {near!r}.") from error
        yield from value if isinstance(value, list) else [value]


def _flatten(value: Any, context: Any = None) -> Iterator[RawRow]:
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
        inner = record.get(key)
        if isinstance(inner, list):
            for part in inner:
                yield from _flatten(part, record[text] if text else None)
            if inner or not text:
                return
    yield record
