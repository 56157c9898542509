"""RoBERTa's recorded labels. The notebooks score these, and so need no encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from qgit_lib import cache, store
from qgit_lib.experiments.recorded import news
from qgit_lib.it import corpus
from qgit_lib.it.corpus import LABELS, Document
from qgit_lib.it.models import MERGED
from qgit_lib.pretrained import roberta, roberta_head

RUN = "it-roberta"
TABLES = ("probabilities", "labels")


def origin(documents: Sequence[Document]) -> str:
    """A run with another origin is stale."""
    annotations = [(document.words, document.positions, document.labels) for document in documents]
    return cache.fingerprint(annotations, roberta.PIPELINE, roberta_head.CANDIDATES)


class RecordedLabels(NamedTuple):
    """The recorded run. The first two tables have `gold`, `predicted` and `correct`, as `measures` wants."""

    fits: pd.DataFrame  # a row an answer, by `fit` and `seed`, with probabilities
    curve: pd.DataFrame  # a row an answer, by `model`, `documents` (in training) and `seed`
    candidates: pd.DataFrame  # a row for each choice of settings, with its `log loss` and `accuracy`


def find(runs: Path | str | None, documents: Sequence[Document]) -> store.Run | None:
    """The run, if the folder `runs` has a current one."""
    return store.find_run(runs, RUN, origin=origin(documents))


def load_labels(runs: Path | str | None, documents: Sequence[Document]) -> RecordedLabels:
    """The run that is recorded in the folder `runs`. If it is missing or stale, its tables are empty."""
    run = find(runs, documents)
    gold = pd.concat([corpus.instances(documents).rename(index=str), news.news_instances().set_index("id")])
    gold = gold[["document", "split", "genre"]].assign(gold=gold.label.astype(str))

    def scored(table: pd.DataFrame) -> pd.DataFrame:
        return table.join(gold, on="id").assign(correct=lambda rows: rows.gold == rows.predicted)

    def columns(labels: pd.DataFrame, kind: str, **keys: type) -> pd.DataFrame:
        wide = labels.set_index("id").filter(regex=f"^{kind} ").astype(int)
        wide.columns = pd.MultiIndex.from_tuples([name.split()[1:] for name in wide], names=list(keys))
        long = wide.melt(value_name="predicted", ignore_index=False).reset_index().astype(keys)
        return scored(long.assign(predicted=np.array(LABELS)[long.predicted]))

    if run is None:
        empty = scored(
            pd.DataFrame(columns=["id", "fit", "seed", "model", "documents", "predicted", *LABELS])
        )
        return RecordedLabels(empty, empty, pd.DataFrame(columns=["log loss", "accuracy"], dtype=float))
    with store.reading(run.folder):
        fits, labels = map(run.table, TABLES)
        fits = fits.astype({"seed": int} | dict.fromkeys(LABELS, float))
        accuracy = 100 * columns(labels, "candidate", candidate=int).groupby("candidate").correct.mean()
        return RecordedLabels(
            scored(fits.assign(predicted=fits[list(LABELS)].idxmax(axis=1))),
            columns(labels, "curve", model=str, documents=int, seed=int),
            pd.DataFrame(run.record["candidates"]).assign(accuracy=accuracy),
        )


def two_classes(answers: pd.DataFrame) -> pd.DataFrame:
    """The task of M3 and M4: errors are dropped, and nominal must be likelier than the other two together."""
    kept = answers[answers.gold != "error"]
    gold = kept.gold.where(kept.gold == "nominal", MERGED)
    predicted = np.where(kept.nominal > kept.other + kept["non-referential"], "nominal", MERGED)
    return kept.assign(gold=gold, predicted=predicted, correct=gold == predicted)
