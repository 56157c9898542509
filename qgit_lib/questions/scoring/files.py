"""Users' predictions, matched to references by id or, when asked, by line."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from qgit_lib.errors import QgitError
from qgit_lib.rows import open_text, read_rows


def read_predictions(path: Path | str) -> list[tuple[str, str]]:
    """The (id, question) pairs of a row file. An empty question is a prediction, and scores nothing."""
    pairs = []
    rows = read_rows(path, required=("id", "question"), ignored=("text", "answer", "answer_start"))
    for number, row in enumerate(rows, 1):
        if row.error:
            raise QgitError(f"{path}, row {number:,}: {row.error}")
        # Zhou's ids are line numbers, which spreadsheets may save as 12.0.
        pairs.append((re.sub(r"^(\d+)[.,]0+$", r"\1", row.id), row.question or ""))
    return pairs


def match(pairs: Iterable[tuple[str, str]], ids: Sequence[str], name: object) -> list[str]:
    """The questions of `pairs` in the order of `ids`. Each id must have exactly one, or `name` is refused."""
    pairs = list(pairs)
    counts, wanted = Counter(id_ for id_, _ in pairs), set(ids)
    faults = {
        "missing": [id_ for id_ in ids if id_ not in counts],
        "unknown": [id_ for id_ in counts if id_ not in wanted],
        "repeated": [id_ for id_, count in counts.items() if count > 1],
    }
    lines = [
        f"\n  {len(found):,} {fault}: {', '.join(found[:5])}{', ...' * (len(found) > 5)}"
        for fault, found in faults.items()
        if found
    ]
    if lines:
        raise QgitError(f"{name} needs one row for each of the {len(ids):,} test ids.{''.join(lines)}")
    questions = dict(pairs)
    return [questions[id_] for id_ in ids]


def read_aligned(predictions: Path, *others: Path) -> list[list[str]]:
    """The lines of the predictions and of the files aligned with them. Only a prediction may be empty."""
    paths = (predictions, *others)
    files = [_lines(path) for path in paths]
    length = max((n for lines in files for n, line in enumerate(lines, 1) if line), default=0)
    if not any(files[1]):
        raise QgitError(f"{others[0]} has no references.")
    if re.match(r'(?i)"?id"?[\t,;] ?"?question\b|\{\s*"', files[0][0] if files[0] else ""):
        raise QgitError(
            f"{predictions} is a table. --references takes one question a line; ids need --split."
        )
    if min(map(len, files)) >= length:
        rows = [row for row in zip(*files, strict=False) if any(row)]
        if all(all(row[1:]) for row in rows):
            return [list(column) for column in zip(*rows, strict=True)]
    filled = [[line for line in lines if line] for lines in files]
    if len(set(map(len, filled))) > 1:
        counts = "; ".join(f"{path} has {len(lines):,}" for path, lines in zip(paths, filled, strict=True))
        raise QgitError(f"The files' lines do not align. Leaving out empty lines, {counts}.")
    return filled


def _lines(path: Path) -> list[str]:
    with open_text(path) as file:
        return [line.strip() for line in file]
