"""Two ways to test Lee et al.'s models beyond those of `it.models`. Both see the evaluation set."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from qgit_lib.errors import progress
from qgit_lib.it import corpus
from qgit_lib.it.corpus import Document
from qgit_lib.it.models import HELD_OUT, TRAINING, Experiment, Model, cached


def at_best_epoch(model: Model, documents: Sequence[Document], seeds: int) -> pd.DataFrame:
    """As `held_out`, but each seed predicts each set at the epoch that scores best on that very set.

    The authors' trainer reports this. It flatters a model, so it is no fair score.
    """

    def run(experiment: Experiment) -> pd.DataFrame:
        epochs = enumerate(experiment.epochs(TRAINING, range(seeds)))
        found = pd.concat(experiment.predict(weights, HELD_OUT).assign(epoch=i) for i, weights in epochs)
        scores = found.groupby(["seed", "split", "epoch"]).correct.mean().reset_index()
        best = scores.loc[scores.groupby(["seed", "split"]).correct.idxmax(), ["seed", "split", "epoch"]]
        return found.merge(best).drop(columns="epoch")

    return cached(run, model, documents, seeds)


def repeatedly_cross_validated(model: Model, documents: Sequence[Document], repeats: int) -> pd.DataFrame:
    """Ten-fold cross-validation over the whole corpus, with the documents dealt anew for each `seed`.

    It uses the evaluation set, so it measures a difference that was fixed beforehand and must choose nothing.
    """

    def run(experiment: Experiment) -> pd.DataFrame:
        every, parts = range(len(corpus.SPLIT_OF_FOLD)), []
        for repeat in progress(range(repeats), "Cross-validating", unit="repeat"):
            rows = np.random.default_rng(repeat).permutation([document.row for document in documents])
            for held in np.array_split(rows, len(every)):
                found = experiment.predict(experiment.fit(every, 1, held.tolist()), every)
                parts.append(found[found.document.isin(held)].assign(seed=repeat))
        return pd.concat(parts)

    return cached(run, model, documents, repeats)
