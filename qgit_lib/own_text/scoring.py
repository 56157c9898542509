"""Scoring a user's predictions, which are matched to references by id or, when asked, by line."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib import stats, store
from qgit_lib.disk import end_lines_at_line_feeds, open_text
from qgit_lib.errors import QgitError
from qgit_lib.own_text.readers.files import named_format, read_rows
from qgit_lib.questions import runs, splits, squad
from qgit_lib.questions.evaluation import Evaluation
from qgit_lib.questions.scoring.bootstrap import estimates
from qgit_lib.questions.scoring.scores import References, Statistics, match, measure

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
    predicted, wanted, sentences = [], [], []
    for number, row in enumerate(zip(*files, strict=False), 1):
        if not any(row):
            continue
        own_references = [line for line in row[1 : 1 + len(references)] if line]
        if not own_references or (sources and not row[-1]):
            lacking = sources if own_references else references[0]
            raise QgitError(
                f"Line {number:,} of {lacking} is empty, but not that of every other file. Line n of each "
                "file must be item n, and only a prediction may be empty."
            )
        predicted.append(row[0])
        wanted.append(own_references)
        sentences.append(row[-1])
    return predicted, wanted, sentences if sources else None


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
    """The scores of aligned texts, as `qgit score --json` prints them. `sources` add the grouped protocol."""
    return _summary(_measured(predictions, references, sources))


def score_on_split(
    predictions: str | Path | Mapping[str, str], split: str, against: str | None = None, seeds: bool = True
) -> dict[str, Any]:
    """The scores of a file, or of questions by id, on a split's test set.

    `against` names a recorded run to test them against. With `seeds`, the test allows for training seeds.
    """
    repeats = Evaluation(split, "compact")
    # All that can be refused is refused before the test set is parsed, which is slow the first time.
    questions = {"ours": questions_in_order(predictions, split)}
    if against is not None:
        recorded = runs.load_run(against).predictions()
        pairs = zip(recorded["id"], recorded["question"], strict=True)
        name = f"The run {against}, to be compared on the {split} split,"
        questions["theirs"] = match(pairs, [item.id for item in squad.items(split, "test")], name)
        if seeds and not repeats.lender.repeated:
            raise QgitError(
                f"The test allows for training seeds, but {store.default_runs()} has no system with two on "
                f"{split}. To test over the articles alone, add --no-seeds."
            )
    test = splits.load_split(split, "test").assign(**questions)
    kept = test[test["kept"]]
    ours = _measured(test["ours"], test["question"], test["sentence"])
    result = _summary(ours)
    result["filtered"] = score_aligned(kept["ours"], kept["question"], kept["sentence"])
    result["signature"] += f"|split:{split}"
    del result["filtered"]["signature"]
    if against is not None:
        articles = test["article"]
        result["against"] = {
            "run": against,
            "draws": stats.DRAWS,
            "articles": articles.nunique(),
            "seeds": seeds,
        }
        for protocol, theirs in _measured(test["theirs"], test["question"], test["sentence"]).items():
            differences = estimates(ours[protocol], articles) - estimates(theirs, articles)
            if seeds:  # each side is one seed, and borrows the spread of the repeated runs
                noise = partial(repeats.seed_noise, seeds=1, band=_every_row, grouped=protocol == "grouped")
                differences += (noise("yours") - noise("theirs")).to_numpy()
            comparison = stats.summary(differences, p=True).rename(columns={"value": "difference"})
            result["against"][protocol] = comparison.assign(score=theirs.scores()).to_dict("index")
    return result


def questions_in_order(predictions: str | Path | Mapping[str, str], split: str) -> list[str]:
    """A file's questions, or a dictionary's, in the order of a split's test items."""
    squad.files(split)  # refuses an unknown split
    if isinstance(predictions, Mapping):
        pairs, name = [(str(key), value) for key, value in predictions.items()], "The dictionary"
    else:
        pairs, name = read_predictions(predictions), str(predictions)
    return match(pairs, [item.id for item in squad.items(split, "test")], name)


def _every_row(test: pd.DataFrame) -> pd.Series:
    return pd.Series(True, test.index)


def _measured(
    predictions: Iterable[str], references: Iterable[References], sources: Iterable[str] | None
) -> dict[str, Statistics]:
    measured = {"per_question": measure(predictions, references)}
    if sources is not None:
        measured["grouped"] = measure(predictions, references, sources)
    return measured


def _summary(measured: dict[str, Statistics]) -> dict[str, Any]:
    scores = {
        name: measured[name].scores() if name in measured else None for name in ("per_question", "grouped")
    }
    items = {protocol: len(statistics) for protocol, statistics in measured.items()}
    return scores | {"items": items, "signature": measured["per_question"].signature}
