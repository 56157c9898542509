"""The encoder model's recorded run, which notebooks score without the encoder."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qgit_lib import cache
from qgit_lib.errors import QgitError
from qgit_lib.formats import check_version
from qgit_lib.it import corpus, encoder, head, news
from qgit_lib.it.corpus import LABELS, Document
from qgit_lib.it.models import MERGED
from qgit_lib.recorded_tables import write_tables

FORMAT = 1
NAME = "it-roberta"
COMMAND = "python -m qgit_lib.it.recording"
TABLES = ("probabilities.tsv.gz", "labels.tsv.gz")


def origin(documents: Sequence[Document]) -> str:
    """A run with another origin is stale."""
    annotations = [(document.words, document.positions, document.labels) for document in documents]
    return cache.fingerprint(annotations, encoder.PIPELINE, head.CANDIDATES)


def save(folder: Path, record: dict[str, Any], probabilities: pd.DataFrame, labels: pd.DataFrame) -> None:
    texts = {
        name: table.to_csv(sep="\t", index_label="id", float_format="%.4f", lineterminator="\n")
        for name, table in zip(TABLES, (probabilities, labels), strict=True)
    }
    write_tables(folder, {"format": FORMAT} | record, texts)


@dataclass(frozen=True)
class Run:
    """Its tables have a row for each answer, with `gold`, `predicted` and `correct` as `measures` wants."""

    record: dict[str, Any]
    answers: pd.DataFrame  # by `fit` and `seed`, with probabilities
    candidates: pd.DataFrame  # by `candidate`, a place in the record's list
    curve: pd.DataFrame  # by `model`, `documents` (in training) and `seed`


def load(runs: Path, documents: Sequence[Document]) -> Run | None:
    """The run recorded under `runs`, or None if it is missing or stale."""
    path = runs / NAME / "run.json"
    if not path.is_file():
        return None
    gold = pd.concat([corpus.instances(documents).rename(index=str), news.instances().set_index("id")])
    gold = gold[["document", "split", "genre"]].assign(gold=gold.label.astype(str))

    def scored(table: pd.DataFrame) -> pd.DataFrame:
        return table.join(gold, on="id").assign(correct=lambda rows: rows.gold == rows.predicted)

    def columns(labels: pd.DataFrame, kind: str, **keys: type) -> pd.DataFrame:
        wide = labels.set_index("id").filter(regex=f"^{kind} ")
        wide.columns = pd.MultiIndex.from_tuples([name.split()[1:] for name in wide], names=list(keys))
        long = wide.melt(value_name="predicted", ignore_index=False).reset_index().astype(keys)
        return scored(long.assign(predicted=np.array(LABELS)[long.predicted]))

    try:
        record = json.loads(path.read_text("utf-8"))
        check_version(path, record["format"], FORMAT)
        if record["origin"] != origin(documents):
            return None
        answers, labels = (pd.read_csv(path.with_name(name), sep="\t", dtype={"id": str}) for name in TABLES)
        return Run(
            record,
            scored(answers.assign(predicted=answers[list(LABELS)].idxmax(axis=1))),
            columns(labels, "candidate", candidate=int),
            columns(labels, "curve", model=str, documents=int, seed=int),
        )
    except (OSError, EOFError, ValueError, LookupError, TypeError, zlib.error) as error:
        raise QgitError(f"{path.parent} is damaged. Restore it, or make it again with: {COMMAND}") from error


def two_classes(answers: pd.DataFrame) -> pd.DataFrame:
    """The task of M3 and M4: errors are dropped, and nominal must be likelier than the other two together."""
    kept = answers[answers.gold != "error"]
    gold = kept.gold.where(kept.gold == "nominal", MERGED)
    predicted = np.where(kept.nominal > kept.other + kept["non-referential"], "nominal", MERGED)
    return kept.assign(gold=gold, predicted=predicted, correct=gold == predicted)
