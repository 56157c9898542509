"""Scores with intervals, and tests of association. The unit of chance is the document, never the instance.

The instances of one document often share a referent, and so a label.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from qgit_lib import stats
from qgit_lib.stats import Estimate


class Gain(Estimate):
    """A difference in accuracy, which prints with its p-value."""

    def __repr__(self) -> str:
        return f"{self:z.2f}, p = {self.p:.3f}"


def accuracies(*predictions: pd.DataFrame) -> list[Estimate]:
    """The accuracy of each table of predictions, in percent and over all seeds, under the same draws."""
    counts = [frame.groupby("document").correct.agg(["sum", "size"]) for frame in predictions]
    totals = stats.totals(pd.concat(counts, axis=1, keys=range(len(counts))).fillna(0).sort_index())
    return [100 * totals[i, "sum"] / totals[i, "size"] for i in range(len(counts))]


def accuracy(predictions: pd.DataFrame) -> Estimate:
    """In percent, over all seeds."""
    return accuracies(predictions)[0]


def f1(predictions: pd.DataFrame, label: str) -> Estimate:
    """One class's F1 in percent, from the counts of all seeds. It is 0 where the class never occurs."""
    gold, predicted = predictions.gold == label, predictions.predicted == label
    counts = pd.DataFrame({"both": gold & predicted, "gold": gold, "predicted": predicted})
    totals = stats.totals(counts, predictions.document)
    return Estimate(np.nan_to_num((200 * totals.both / (totals.gold + totals.predicted)).figures))


def gain(new: pd.DataFrame, old: pd.DataFrame) -> Gain:
    """The points of accuracy by which `new` beats `old`, under a paired bootstrap."""
    first, second = accuracies(new, old)
    return Gain((first - second).figures)


def over_seeds(predictions: pd.DataFrame, measure: Callable[[pd.DataFrame], Estimate] = accuracy) -> Estimate:
    """A score on these very instances, with an interval that allows for the seed of training alone."""
    return measure(predictions).value + _seed_noise(_by_seed(predictions, measure))


def with_seeds(new: pd.DataFrame, old: pd.DataFrame) -> Estimate:
    """The `gain`, with an interval that allows for seeds as well as for documents."""
    return gain(new, old) + _seed_noise(_by_seed(new, accuracy) - _by_seed(old, accuracy))


def _by_seed(predictions: pd.DataFrame, measure: Callable[[pd.DataFrame], Estimate]) -> pd.Series:
    if measure is accuracy:  # the same figures, without a bootstrap for each seed
        return 100 * predictions.groupby("seed").correct.mean()
    return pd.Series({seed: measure(part).value for seed, part in predictions.groupby("seed")}, dtype=float)


def _seed_noise(scores: pd.Series) -> Estimate:
    repeated = pd.concat({"model": scores.to_frame("score")})
    return stats.seed_noise(repeated, "model", len(scores))["score"]


def cramers_v(tables: np.ndarray) -> np.ndarray:
    """Cramér's V of the contingency tables on the last two axes, from 0 (no association) to 1."""
    rows, columns = tables.sum(-1, keepdims=True), tables.sum(-2, keepdims=True)
    total = rows.sum(-2, keepdims=True)
    expected = rows * columns / total
    chi_squared = ((tables - expected) ** 2 / np.where(expected > 0, expected, 1)).sum((-2, -1))
    return np.sqrt(chi_squared / total[..., 0, 0] / (min(tables.shape[-2:]) - 1))


class Association(NamedTuple):
    """How far the labels depend on a grouping of the documents."""

    v: Estimate  # Cramér's V, under a bootstrap that is corrected for its bias
    excess: Estimate  # of V over its mean in the random deals
    p: float  # the share of deals whose V is as large


def association(counts: pd.DataFrame, groups: pd.Series) -> Association:
    """Test whether the labels depend on the group, by dealing whole documents to the groups at random.

    `counts` has a row for each document and a column for each label.
    """
    members = pd.get_dummies(groups.loc[counts.index].astype(object)).to_numpy(float).T  # (groups, documents)
    generator, values = np.random.default_rng(0), counts.to_numpy(float)
    found = cramers_v(np.stack([stats.resampled_sums(row[:, None] * values) for row in members], 1))
    # Resampling adds to V, so take that off.
    v = Estimate(np.r_[found[0], found[1:] - found[1:].mean() + found[0]])
    deals = (generator.permutation(len(values)) for _ in range(stats.DRAWS))
    dealt = cramers_v(np.array([members @ values[order] for order in deals]))
    p = float((dealt >= v.value - 1e-12).sum() + 1) / (stats.DRAWS + 1)
    return Association(v, v - dealt.mean(), p)
