"""The metrics under the bootstrap of `qgit_lib.stats`, which draws whole clusters of rows such as articles.

The draws depend only on the set of cluster labels. So subtracting two results is a paired bootstrap, between
systems and between masks alike. `clusters` and `mask` have one entry for each input row.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qgit_lib import stats
from qgit_lib.questions.scoring.scores import METRICS, Statistics, from_sums


def estimates(statistics: Statistics, clusters: ArrayLike, mask: ArrayLike | None = None) -> pd.Series:
    """The `Estimate` of each metric. A draw with no item in the mask is NaN."""
    if np.size(clusters) != statistics.size:
        raise ValueError(f"There are {np.size(clusters)} cluster labels for {statistics.size} input rows.")
    items = statistics if mask is None else statistics[mask]
    by_row = np.zeros((items.size, items.table.shape[1]))
    by_row[items.rows] = items.table
    return pd.Series(map(stats.Estimate, from_sums(stats.resampled_sums(by_row, clusters)).T), list(METRICS))


def resample(statistics: Statistics, clusters: ArrayLike, mask: ArrayLike | None = None) -> pd.DataFrame:
    """The draws themselves: one row a draw, one column a metric."""
    return pd.DataFrame(
        {name: one.figures[1:] for name, one in estimates(statistics, clusters, mask).items()}
    )


def interval(draws: pd.DataFrame) -> pd.DataFrame:
    """The 95% percentile interval of each column of `draws`: one row a metric, columns `low` and `high`."""
    return stats.summary({name: stats.Estimate(np.r_[np.nan, draws[name]]) for name in draws})[
        ["low", "high"]
    ]


def paired(
    first: Statistics, second: Statistics, clusters: ArrayLike, mask: ArrayLike | None = None
) -> pd.DataFrame:
    """`first` less `second` on the same rows: one row a metric; `difference`, `low`, `high` and `p`."""
    differences = estimates(first, clusters, mask) - estimates(second, clusters, mask)
    return stats.summary(differences, p=True).rename(columns={"value": "difference"})
