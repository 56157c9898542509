"""Analysing rows in batches, so that a text which several rows share is parsed once."""

import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from qgit_lib.errors import QgitError
from qgit_lib.own_text import english
from qgit_lib.own_text.readers.records import Row
from qgit_lib.parsing import check_length

BATCH_ROWS = 256
BATCH_CHARACTERS = 200_000
REMEMBERED_CHARACTERS = 2_000_000  # about 2,500 of SQuAD's paragraphs


def analysed[T](
    rows: Iterable[Row], analyse: Callable[[list[str]], Iterable[T]]
) -> Iterator[tuple[Row, T | None]]:
    """Each row in order, with what `analyse` makes of its text, or with None if the row has an `error`."""
    remembered: OrderedDict[str, T] = OrderedDict()
    size = 0
    for batch in _batches(map(_checked, rows)):
        texts = dict.fromkeys(row.text for row in batch if not row.error)
        if new := [text for text in texts if text not in remembered]:
            remembered.update(zip(new, analyse(new), strict=True))
            size += sum(map(_weight, new))
        for text in texts:
            remembered.move_to_end(text)
        yield from ((row, None if row.error else remembered[row.text]) for row in batch)
        while size > REMEMBERED_CHARACTERS:
            size -= _weight(remembered.popitem(last=False)[0])


def fault(text: str) -> str | None:
    """Why `text` cannot be analysed, if it cannot."""
    try:
        check_length(text)
    except QgitError as error:
        return str(error)
    if not text.strip():
        return "The text is empty."
    if re.search("[\ud800-\udfff]", text):
        return "The text is not valid UTF-8."
    return english.NOT_ENGLISH if english.is_foreign(text) else None


def _weight(text: str) -> int:
    return len(text) + 100  # even the shortest text's analysis takes room


def _checked(row: Row) -> Row:
    return replace(row, text="", error=error) if (error := row.error or fault(row.text)) else row


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    try:
        for row in rows:
            batch.append(row)
            size += len(row.text)
            if len(batch) == BATCH_ROWS or size >= BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
    except QgitError:  # the rows above a fault in the file still get their results
        yield batch
        raise
    yield batch
