"""Intervals and paired tests from a bootstrap over whole clusters of rows, such as articles."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qgit_lib.questions.scoring.scores import METRICS, Statistics, metrics

DRAWS = 2000


def resample(
    statistics: Statistics,
    clusters: ArrayLike,
    mask: ArrayLike | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> pd.DataFrame:
    """One row a draw, one column a metric. `clusters` and `mask` have one entry for each *input* row.

    The draws depend only on the set of cluster labels, `draws` and `seed`. So subtracting two results is a
    paired bootstrap, between systems and between masks alike. A draw with no item in the mask is NaN.
    """
    codes, labels = pd.factorize(np.asarray(clusters), sort=True, use_na_sentinel=False)
    if len(codes) != statistics.size:
        raise ValueError(f"There are {len(codes)} cluster labels for {statistics.size} input rows.")
    if mask is not None:
        statistics = statistics[mask]
    sums = np.zeros((len(labels), statistics.table.shape[1]))
    np.add.at(sums, codes[statistics.rows], statistics.table)
    return pd.DataFrame(metrics(weights(len(labels), draws, seed) @ sums), columns=list(METRICS))


@lru_cache(4)
def weights(clusters: int, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """How often each draw takes each cluster. (draws, clusters)"""
    random = np.random.default_rng(seed)
    return np.array(
        [np.bincount(random.integers(clusters, size=clusters), minlength=clusters) for _ in range(draws)]
    )


def interval(draws: pd.DataFrame) -> pd.DataFrame:
    """The 95% percentile interval of each column of `draws`: one row a metric, columns `low` and `high`."""
    return pd.DataFrame({"low": draws.quantile(0.025), "high": draws.quantile(0.975)})


def p_value(differences: pd.DataFrame) -> pd.Series:
    """For each column of resampled differences, the two-sided p-value against no difference."""
    tail = np.minimum((differences <= 0).sum(), (differences >= 0).sum())
    count = differences.count()
    return (2 * (tail + 1) / (count + 1)).clip(upper=1).where(count > 0)


def paired(
    first: Statistics,
    second: Statistics,
    clusters: ArrayLike,
    mask: ArrayLike | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> pd.DataFrame:
    """`first` less `second` on the same rows: one row a metric; `difference`, `low`, `high` and `p`."""
    if mask is not None:
        first, second = first[mask], second[mask]
    differences = resample(first, clusters, None, draws, seed) - resample(second, clusters, None, draws, seed)
    result = interval(differences).assign(p=p_value(differences))
    result.insert(0, "difference", pd.Series(first.scores()) - pd.Series(second.scores()))
    return result
