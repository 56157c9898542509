"""Users' predictions, matched to references by id or, when asked, by line."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from qgit_lib.errors import QgitError
from qgit_lib.own_text.files import named_format, open_text, read_rows

_NAME = r""""?(questions?|predictions?|references?|hypothes[ie]s|sentences?|sources?)"?"""
_HEADER = re.compile(rf"(\"?\w*\"?[\t,;|] ?)*{_NAME}([\t,;|] ?\"?\w*\"?)*|\{{\\rtf.*|```\w*", re.IGNORECASE)
_RECORD = re.compile(
    r"""[\[{]\s*["'{] | [\[\]{}],?$ | "[^"]*"\s*:  # JSON
      | .*\t | \|.*\|$ | .*[,;|]"?[A-Za-z]        # cells, with no space after their separator
      | ([-*•] | [\w-]*\d[\w-]*[.):,]?)\s           # a bullet, a number or an id
      | ".*\?",?$                                  # a question in a cell's quotes
    """,
    re.VERBOSE,
)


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


def read_aligned(
    predictions: Path, references: Sequence[Path], sources: Path | None = None
) -> tuple[list[str], list[list[str]], list[str] | None]:
    """The predictions, the references of each and their sources, from files in which line n is item n.

    No line is ever moved. An empty prediction counts, and a line that is empty in every file is no item.
    """
    paths = [predictions, *references, *([sources] if sources else [])]
    files = list(map(_lines, paths))
    length = max((n for lines in files for n, line in enumerate(lines, 1) if line), default=0)
    for path, lines in zip(references, files[1:], strict=False):
        if not any(lines):
            raise QgitError(f"{path} has no references.")
    if min(map(len, files)) < length:
        counts = "; ".join(f"{path} has {len(lines):,}" for path, lines in zip(paths, files, strict=True))
        raise QgitError(f"The files need the same number of lines, empty ones included: {counts}.")
    items = {n: row for n, row in enumerate(zip(*files, strict=False), 1) if any(row)}
    for number, row in items.items():
        lacking = references[0] if not any(row[1 : 1 + len(references)]) else None if row[-1] else sources
        if lacking:
            raise QgitError(
                f"Line {number:,} of {lacking} is empty, but not that of every other file. Line n of each "
                "file must be item n, and only a prediction may be empty."
            )
    rows = items.values()
    wanted = [list(filter(None, row[1 : 1 + len(references)])) for row in rows]
    return [row[0] for row in rows], wanted, [row[-1] for row in rows] if sources else None


def _lines(path: Path) -> list[str]:
    advice = "--references compares plain text, one question a line. For a table of ids, use --split."
    if kind := named_format(path):
        raise QgitError(f"By its name, {path} is {kind}. {advice}")
    with open_text(path) as file:
        lines = [line.strip() for line in file]
    filled = list(filter(None, lines))
    if filled and (
        _HEADER.fullmatch(filled[0]) or 2 * sum(map(bool, map(_RECORD.match, filled))) > len(filled)
    ):
        raise QgitError(f"{path} is a table or a list, whose ids and punctuation would be scored. {advice}")
    return lines
