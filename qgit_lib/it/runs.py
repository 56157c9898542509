"""The encoder model's recorded run, which notebooks score without the encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qgit_lib import cache, store
from qgit_lib.it import corpus, encoder, head, news
from qgit_lib.it.corpus import LABELS, Document
from qgit_lib.it.models import MERGED

NAME = "it-roberta"
COMMAND = "python -m qgit_lib.it.recording"
TABLES = ("probabilities.tsv.gz", "labels.tsv.gz")


def origin(documents: Sequence[Document]) -> str:
    """A run with another origin is stale."""
    annotations = [(document.words, document.positions, document.labels) for document in documents]
    return cache.fingerprint(annotations, encoder.PIPELINE, head.CANDIDATES)


def begin(folder: Path, documents: Sequence[Document], replace: bool = False) -> store.Recording:
    """Claim `folder` for a run on `documents`."""
    record = {"origin": origin(documents), "base": encoder.BASE}
    return store.Recording(folder, record, lambda run: {"corpus or settings": run["origin"]}, TABLES, replace)


def finish(
    recording: store.Recording, results: store.Record, probabilities: pd.DataFrame, labels: pd.DataFrame
) -> None:
    """Record the run that `begin` claimed a folder for."""
    contents = {
        name: store.gzipped(
            table.to_csv(sep="\t", index_label="id", float_format="%.4f", lineterminator="\n")
        )
        for name, table in zip(TABLES, (probabilities, labels), strict=True)
    }
    recording.finish(results, contents)


@dataclass(frozen=True)
class Run:
    """Its tables have a row for each answer, with `gold`, `predicted` and `correct` as `measures` wants."""

    record: dict[str, Any]
    answers: pd.DataFrame  # by `fit` and `seed`, with probabilities
    candidates: pd.DataFrame  # by `candidate`, a place in the record's list
    curve: pd.DataFrame  # by `model`, `documents` (in training) and `seed`


def load(runs: Path, documents: Sequence[Document]) -> Run | None:
    """The run recorded under `runs`, or None if it is missing or stale."""
    if (record := store.read_record(folder := runs / NAME)) is None:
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

    with store.reading(folder):
        if record["origin"] != origin(documents):
            return None
        answers, labels = (pd.read_csv(folder / name, sep="\t", dtype={"id": str}) for name in TABLES)
        return Run(
            record,
            scored(answers.assign(predicted=answers[list(LABELS)].idxmax(axis=1))),
            columns(labels, "candidate", candidate=int),
            columns(labels, "curve", model=str, documents=int, seed=int),
        )


def two_classes(answers: pd.DataFrame) -> pd.DataFrame:
    """The task of M3 and M4: errors are dropped, and nominal must be likelier than the other two together."""
    kept = answers[answers.gold != "error"]
    gold = kept.gold.where(kept.gold == "nominal", MERGED)
    predicted = np.where(kept.nominal > kept.other + kept["non-referential"], "nominal", MERGED)
    return kept.assign(gold=gold, predicted=predicted, correct=gold == predicted)
