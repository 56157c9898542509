"""Analysing rows in batches, so that a text which several rows share is parsed once."""

import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import sub

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.readers import english
from qgit_lib.own_text.readers.records import Row
from qgit_lib.parsing import check_length

type Size = tuple[int, ...]  # by several measures, such as rows and characters

BATCH_ROWS = 256
BATCH_CHARACTERS = 200_000
REMEMBERED_CHARACTERS = 2_000_000  # about 2,500 of SQuAD's paragraphs


def batches[T](
    items: Iterable[T], size: Callable[[T, list[T]], Size], limit: Size, first_limit: Size | None = None
) -> Iterator[list[T]]:
    """`items` in batches, each of which ends once it reaches the `limit` by any measure.

    `size(item, batch)` is what an item adds to the batch so far.
    """
    batch: list[T] = []
    room = first_limit or limit
    try:
        for item in items:
            room = tuple(map(sub, room, size(item, batch)))
            batch.append(item)
            if min(room) <= 0:
                yield batch
                batch, room = [], limit
    except QgitError:  # the rows above a fault in the file still get their results
        yield batch
        raise
    yield batch


def analysed[T](
    rows: Iterable[Row], analyse: Callable[[list[str]], Iterable[T]]
) -> Iterator[tuple[Row, T | None]]:
    """Each row in order, with what `analyse` makes of its text, or with None if the row has an `error`."""
    remembered: OrderedDict[str, T] = OrderedDict()
    size = 0
    limit = BATCH_ROWS, BATCH_CHARACTERS
    for batch in batches(map(_checked, rows), lambda row, _: (1, len(row.text)), limit):
        texts = dict.fromkeys(row.text for row in batch if not row.error)
        if new := [text for text in texts if text not in remembered]:
            remembered.update(zip(new, analyse(new), strict=True))
            size += sum(map(_weight, new))
        for text in texts:
            remembered.move_to_end(text)
        yield from ((row, None if row.error else remembered[row.text]) for row in batch)
        while size > REMEMBERED_CHARACTERS:
            size -= _weight(remembered.popitem(last=False)[0])


@contextmanager
def naming(row: Row) -> Iterator[None]:
    """Say which row each warning is about, and say it once."""
    with warnings.catch_warnings(record=True, action="always", category=QgitWarning) as caught:
        yield
    for message, category in dict.fromkeys((str(found.message), found.category) for found in caught):
        warnings.warn(f"Row {row.id}: {message}" if row.id else message, category, stacklevel=3)


def why_unusable(text: str) -> str | None:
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
    error = row.error or why_unusable(row.text)
    return replace(row, text="", error=error) if error else row
