"""Scores with intervals, and tests of association. The unit of chance is the document, never the instance.

The instances of one document often share a referent, and so a label.
"""

from functools import cache

import numpy as np
import pandas as pd

DRAWS = 2000


@cache
def _draws(documents: int) -> np.ndarray:
    """How often each draw takes each document. Row 0 takes each once."""
    taken = np.random.default_rng(0).integers(documents, size=(DRAWS, documents))
    return np.array([np.ones(documents), *(np.bincount(row, minlength=documents) for row in taken)])


def resampled(counts: pd.DataFrame) -> pd.DataFrame:
    """The column totals of `counts`, which has a row for each document.

    Row 0 has the real totals and each further row those of one bootstrap draw, so arithmetic on the columns
    gives any statistic with its distribution.
    """
    return pd.DataFrame(_draws(len(counts)) @ counts.to_numpy(float), columns=counts.columns)


def estimate(values: pd.Series) -> dict[str, float]:
    """A statistic of `resampled` totals, with its 95% percentile interval."""
    low, high = values.iloc[1:].quantile([0.025, 0.975])
    return {"ours": float(values.iloc[0]), "low": float(low), "high": float(high)}


def accuracies(*predictions: pd.DataFrame) -> pd.DataFrame:
    """Accuracy in percent, over all seeds: a column for each table of predictions, under the same draws."""
    counts = [frame.groupby("document").correct.agg(["sum", "size"]) for frame in predictions]
    totals = resampled(pd.concat(counts, axis=1, keys=range(len(counts))).fillna(0).sort_index())
    return 100 * totals.xs("sum", axis=1, level=1) / totals.xs("size", axis=1, level=1)


def accuracy(predictions: pd.DataFrame) -> dict[str, float]:
    return estimate(accuracies(predictions)[0])


def f1(predictions: pd.DataFrame, label: str) -> dict[str, float]:
    """One class's F1 in percent, from the counts of all seeds. It is 0 where the class never occurs."""
    gold, predicted = predictions.gold == label, predictions.predicted == label
    counts = pd.DataFrame({"both": gold & predicted, "gold": gold, "predicted": predicted})
    totals = resampled(counts.groupby(predictions.document.to_numpy()).sum())
    return estimate((200 * totals.both / (totals.gold + totals.predicted)).fillna(0))


def gain(new: pd.DataFrame, old: pd.DataFrame) -> dict[str, float]:
    """A paired bootstrap of the points of accuracy by which `new` beats `old`, with a two-sided p."""
    both = accuracies(new, old)
    difference = both[0] - both[1]
    tail = min((difference.iloc[1:] <= 0).sum(), (difference.iloc[1:] >= 0).sum())
    return estimate(difference) | {"p": min(1.0, 2 * float(tail + 1) / (DRAWS + 1))}


def cramers_v(tables: np.ndarray) -> np.ndarray:
    """Cramér's V of the contingency tables on the last two axes, from 0 (no association) to 1."""
    rows, columns = tables.sum(-1, keepdims=True), tables.sum(-2, keepdims=True)
    total = rows.sum(-2, keepdims=True)
    expected = rows * columns / total
    chi_squared = ((tables - expected) ** 2 / np.where(expected > 0, expected, 1)).sum((-2, -1))
    return np.sqrt(chi_squared / total[..., 0, 0] / (min(tables.shape[-2:]) - 1))


def association(counts: pd.DataFrame, groups: pd.Series) -> dict[str, float]:
    """Test whether the labels depend on the group, by dealing whole documents to the groups at random.

    `counts` has a row for each document and a column for each label. "ours" is the excess of the real V over
    a deal's: its mean, with the range that holds for 95% of the deals as "low" and "high".
    """
    members = pd.get_dummies(groups.loc[counts.index].astype(object)).to_numpy(float).T  # (groups, documents)
    generator, values = np.random.default_rng(0), counts.to_numpy(float)
    observed = float(cramers_v(members @ values))
    dealt = cramers_v(np.array([members @ values[generator.permutation(len(values))] for _ in range(DRAWS)]))
    p = float((dealt >= observed - 1e-12).sum() + 1) / (DRAWS + 1)
    excess = estimate(observed - pd.Series([dealt.mean(), *dealt]))
    return {"V": observed, **excess, "p": p}
