"""Scoring a user's predictions, which are matched to references by id or, when asked, by line."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib.disk import end_lines_at_line_feeds, open_text
from qgit_lib.errors import QgitError
from qgit_lib.own_text.readers.files import named_format, read_records
from qgit_lib.own_text.readers.records import to_row
from qgit_lib.questions import splits, squad
from qgit_lib.questions.scoring.scores import References, match, measure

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
_PREDICTIONS = re.compile(r"(pred(iction|icted)?|generated|hyp(othes[ie]s)?|output)(_question|_text)?s?")
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|\x00")  # a terminal's colours and NUL padding, which are no words


def read_predictions(path: Path | str) -> list[tuple[str, str]]:
    """The (id, question) pairs of a row file. An empty question is a prediction, and scores nothing."""
    pairs = []
    required, ignored = ("id", "question"), ("text", "answer", "answer_start")
    for number, record in enumerate(read_records(Path(path), required), 1):
        for column in filter(_PREDICTIONS.fullmatch, record):
            raise QgitError(
                f"{path} has the column {column}, so its column question may hold the references. "
                "Keep one of the two, with your system's questions, and name it question."
            )
        row = to_row(record, str(number), required, ignored)
        if row.error:
            raise QgitError(f"{path}, row {number:,}: {row.error}")
        # Zhou's ids are line numbers, which spreadsheets may save as 12.0.
        pairs.append((re.sub(r"^(\d+)[.,]0+$", r"\1", row.id), row.question or ""))
    if not pairs:
        raise QgitError(f"{path} has no rows.")
    return pairs


def read_aligned(
    predictions: Sequence[Path], references: Sequence[Path], sources: Path | None = None
) -> pd.DataFrame:
    """A test set from files in which line n is item n.

    `question` has each item's references, and `sentence` its source. Each file of `predictions` is a column
    under its path. No line is ever moved. An empty prediction counts, and a line that is empty in every file
    is no item.
    """
    paths = [*predictions, *references, *([sources] if sources else [])]
    files = {path: _lines(path) for path in paths}
    length = max((n for lines in files.values() for n, line in enumerate(lines, 1) if line), default=0)
    for path in references:
        if not any(files[path]):
            raise QgitError(f"{path} has no references.")
    if min(map(len, files.values())) < length:
        counts = "; ".join(f"{path} has {len(lines):,}" for path, lines in files.items())
        raise QgitError(f"The files need the same number of lines, empty ones included: {counts}.")
    items = []
    for number, row in enumerate(zip(*files.values(), strict=False), 1):
        if not any(row):
            continue
        line = dict(zip(files, row, strict=True))
        own_references = [line[path] for path in references if line[path]]
        if not own_references or (sources and not line[sources]):
            lacking = sources if own_references else references[0]
            raise QgitError(
                f"Line {number:,} of {lacking} is empty, but not that of every other file. Line n of each "
                "file must be item n, and only a prediction may be empty."
            )
        item: dict[object, object] = {path: line[path] for path in predictions}
        item["question"] = own_references
        if sources:
            item["sentence"] = line[sources]
        items.append(item)
    return pd.DataFrame(items)


def _lines(path: Path) -> list[str]:
    advice = "--references compares plain text, one question a line. For a table of ids, use --split."
    if kind := named_format(path):
        raise QgitError(f"By its name, {path} is {kind}. {advice}")
    with open_text(path) as file:
        end_lines_at_line_feeds(file)
        lines = [_UNSEEN.sub("", line).strip().replace("\r", " ") for line in file]
    filled = list(filter(None, lines))
    records = [line for line in filled if _RECORD.match(line)]
    if filled and (_HEADER.fullmatch(filled[0]) or 2 * len(records) > len(filled)):
        raise QgitError(f"{path} is a table or a list, whose ids and punctuation would be scored. {advice}")
    return lines


def score_aligned(
    predictions: Sequence[str], references: Sequence[References], sources: Iterable[str] | None = None
) -> dict[str, Any]:
    """The scores of aligned texts under each protocol. `sources` add the grouped one."""
    alone = measure(predictions, references)
    grouped = None if sources is None else measure(predictions, references, sources).scores()
    return {"per_question": alone.scores(), "grouped": grouped, "signature": alone.signature}


def score_on_split(predictions: str | Path | Mapping[str, str], split: str) -> dict[str, Any]:
    """The scores of a file, or of questions by id, on the whole of a split's test set."""
    questions = questions_in_order(predictions, split)  # first, as parsing the test set is slow
    test = splits.load_split(split, "test")
    found = score_aligned(questions, test["question"], test["sentence"])
    return found | {"signature": f"{found['signature']}|split:{split}"}


def questions_in_order(predictions: str | Path | Mapping[str, str], split: str) -> list[str]:
    """A file's questions, or a dictionary's, in the order of a split's test items."""
    squad.files(split)  # refuses an unknown split
    if isinstance(predictions, Mapping):
        pairs, name = [(str(key), value) for key, value in predictions.items()], "The dictionary"
    else:
        pairs, name = read_predictions(predictions), str(predictions)
    return match(pairs, [item.id for item in squad.items(split, "test")], name)
