"""Scoring a user's predictions, which are matched to references by id or, when asked, by line."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from qgit_lib.disk import end_lines_at_line_feeds, open_text
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.locating import places_of
from qgit_lib.own_text.readers.files import named_format, read_records, read_rows
from qgit_lib.own_text.readers.records import to_row
from qgit_lib.own_text.results import Scores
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
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|\x00")  # a terminal's colours and NUL padding, which are no words
MOST_COPIED = 0.8  # if a larger share of a file's questions are the references, no system wrote them


def read_predictions(
    path: Path | str, references: Mapping[str, Sequence[str]] | None = None
) -> list[tuple[str, str]]:
    """The (id, question) pairs of a row file. An empty question is a prediction, and scores nothing.

    A file that has the `references` of those ids as its questions, and other columns too, is refused.
    """
    pairs = []
    columns: dict[str, object] = {}
    required, ignored = ("id", "question"), ("text", "answer", "answer_start")
    for number, record in enumerate(read_records(Path(path), required), 1):
        columns |= record
        row = to_row(record, str(number), required, ignored)
        if row.error:
            raise QgitError(f"{path}, row {number:,}: {row.error}")
        pairs.append((_plain_id(row.id), row.question or ""))
    if not pairs:
        raise QgitError(f"{path} has no rows.")
    known = references or {}
    copied = sum(_letters(question) in map(_letters, known.get(key, ())) for key, question in pairs)
    if len(columns) > len(required) and copied > MOST_COPIED * len(pairs):
        raise QgitError(
            f"In {path}, the column question holds the references. Remove it, and name the column with your "
            f"system's questions question. The columns are: {', '.join(columns)}."
        )
    return pairs


def _plain_id(name: str) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", name)  # spreadsheets may save a row's number as 12.0


def _letters(text: str) -> str:
    return re.sub(r"-[lr][rsc]b-|\W", "", text.lower())  # the same for a text and for its tokens


def holds_rows(path: Path) -> bool:
    """Whether a file is a table or JSON, and not one question a line. A pipe, read only once, has lines."""
    return bool(named_format(path)) or (path.is_file() and _are_records(_read_lines(path)))


def read_by_id(predictions: Sequence[Path], references: Sequence[Path]) -> pd.DataFrame:
    """A test set from row files, as `read_aligned` gives it, but with `context` and with ids as its index.

    Rows of the `references` that share an id are one item. One with no question is left out. So is one whose
    answer is not in its context, unless every system has a question for it.
    """
    questions: dict[str, list[str]] = {}
    contexts: dict[str, str] = {}
    unusable = {}
    for path in references:
        for row in read_rows(path, ("question",)):
            key, context = _plain_id(row.id), " ".join(row.text.split())
            if not row.question:
                unusable[key] = f"{path}, row {key}: {row.error or 'It has no question.'}"
            elif contexts.setdefault(key, context) != context:
                raise QgitError(f"{path} gives the id {key} to a second context. Give each item its own id.")
            else:
                questions.setdefault(key, []).append(row.question)
                if context and row.answer and not places_of(row.text, row.answer):
                    unusable[key] = f"{path}, row {key}: Its answer is not in its context."
    # `ask` writes the same row for each of an item's references.
    written = {path: dict.fromkeys(read_predictions(path, questions)) for path in predictions}
    complete = set(questions).intersection(*({key for key, _ in pairs} for pairs in written.values()))
    left_out = {key: why for key, why in unusable.items() if key not in complete}
    questions = {key: own for key, own in questions.items() if key not in left_out}
    if left_out:
        message = f"{len(left_out):,} of the test items cannot be scored, such as {min(left_out.values())}"
        if not questions:
            raise QgitError(message)
        warnings.warn(message, QgitWarning, stacklevel=2)
    test = pd.DataFrame({"question": pd.Series(questions), "context": pd.Series(contexts)}, list(questions))
    for path, pairs in written.items():
        test[path] = match((pair for pair in pairs if pair[0] not in left_out), list(test.index), path)
    return test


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
    advice = "Give every file as plain text, one question a line, or every file as a table with ids."
    if kind := named_format(path):
        raise QgitError(f"By its name, {path} is {kind}. {advice}")
    lines = _read_lines(path)
    if _are_records(lines):
        raise QgitError(f"{path} is a table or a list, whose ids and punctuation would be scored. {advice}")
    return lines


def _read_lines(path: Path) -> list[str]:
    with open_text(path) as file:
        end_lines_at_line_feeds(file)
        return [_UNSEEN.sub("", line).strip().replace("\r", " ") for line in file]


def _are_records(lines: list[str]) -> bool:
    filled = list(filter(None, lines))
    records = [line for line in filled if _RECORD.match(line)]
    return bool(filled and (_HEADER.fullmatch(filled[0]) or 2 * len(records) > len(filled)))


def score_aligned(
    predictions: Sequence[str], references: Sequence[References], sources: Iterable[str] | None = None
) -> Scores:
    """The scores of aligned texts under each protocol. `sources` add the grouped one."""
    alone = measure(predictions, references)
    grouped = None if sources is None else measure(predictions, references, sources).scores()
    return Scores(alone.scores(), grouped, alone.signature)


def score_on_split(predictions: str | Path | Mapping[str, str], split: str) -> Scores:
    """The scores of a file, or of questions by id, on the whole of a split's test set."""
    questions = questions_in_order(predictions, split)  # first, as parsing the test set is slow
    test = splits.load_split(split, "test")
    found = score_aligned(questions, test["question"], test["sentence"])
    return replace(found, signature=f"{found.signature}|split:{split}")


def questions_in_order(predictions: str | Path | Mapping[str, str], split: str) -> list[str]:
    """A file's questions, or a dictionary's, in the order of a split's test items."""
    references = {item.id: [item.question] for item in squad.items(split, "test")}
    if isinstance(predictions, Mapping):
        pairs, name = [(str(key), value) for key, value in predictions.items()], "The dictionary"
    else:
        pairs, name = read_predictions(predictions, references), str(predictions)
    return match(pairs, list(references), name)
