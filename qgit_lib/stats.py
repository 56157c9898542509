"""The one bootstrap. A figure with its uncertainty is an `Estimate`, and arithmetic on those is paired.

The bootstrap draws whole clusters, such as articles or documents, because the items of one are not
independent. Its draws depend only on the number of clusters, so all estimates on one test set share them.
"""

import math
import operator
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

DRAWS = 2000


def _arithmetic(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[..., "Estimate"]:
    def method(self: "Estimate", other: object) -> "Estimate":
        if not isinstance(other, Estimate | Real):
            return NotImplemented  # a Series of estimates applies the operation to each
        theirs = other.figures if isinstance(other, Estimate) else other
        with np.errstate(divide="ignore", invalid="ignore"):
            return Estimate(operation(theirs, self.figures) if reflected else operation(self.figures, theirs))

    return method


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A `value` with its 95% interval, `low` to `high`. Add, subtract, multiply or divide them as numbers."""

    figures: np.ndarray  # the value on the data as they are, and then its value in each draw

    @property
    def value(self) -> float:
        return float(self.figures[0])

    @property
    def draws(self) -> np.ndarray:
        """The value in each draw that has one. A draw may lack the few items that a figure is about."""
        return self.figures[1:][~np.isnan(self.figures[1:])]

    @property
    def low(self) -> float:
        return float(np.quantile(self.draws, 0.025)) if len(self.draws) else math.nan

    @property
    def high(self) -> float:
        return float(np.quantile(self.draws, 0.975)) if len(self.draws) else math.nan

    @property
    def p(self) -> float:
        """The two-sided p-value against a true value of zero."""
        tail = min((self.draws <= 0).sum(), (self.draws >= 0).sum())
        return min(1.0, 2 * float(tail + 1) / (len(self.draws) + 1)) if len(self.draws) else math.nan

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, reflected=True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, reflected=True)

    def __format__(self, form: str) -> str:
        value, low, high = (format(figure, form or "z.2f") for figure in (self.value, self.low, self.high))
        if math.isnan(self.value):
            return "not run"
        return value if math.isnan(self.low) else f"{value} ({low} to {high})"

    def __repr__(self) -> str:
        return format(self)


NOT_RUN = Estimate(np.array([math.nan]))  # the figure of a missing run, and of all that is computed from it


@lru_cache(8)
def weights(clusters: int, draws: int = DRAWS) -> np.ndarray:
    """How often each cluster is taken: once in row 0, then as each draw takes it. (1 + draws, clusters)"""
    taken = np.random.default_rng(0).integers(clusters, size=(draws, clusters))
    return np.array([np.ones(clusters), *(np.bincount(row, minlength=clusters) for row in taken)])


def resampled_sums(values: ArrayLike, clusters: ArrayLike | None = None) -> np.ndarray:
    """The column sums of `values` (rows, columns), as they are and in each draw. (1 + DRAWS, columns)

    `clusters` has the label of each row. Without it, each row is a cluster.
    """
    table = np.asarray(values, float)
    if clusters is not None:
        codes, labels = pd.factorize(np.asarray(clusters), sort=True, use_na_sentinel=False)
        rows, table = table, np.zeros((len(labels), table.shape[1]))
        np.add.at(table, codes, rows)
    return weights(len(table)) @ table if len(table) else np.full((1, table.shape[1]), math.nan)


def totals(values: pd.DataFrame, clusters: ArrayLike | None = None) -> pd.Series:
    """The estimate of each column's sum. Divide two of them for a share."""
    return pd.Series(map(Estimate, resampled_sums(values, clusters).T), values.columns, dtype=object)


def means(values: pd.DataFrame, clusters: ArrayLike) -> pd.Series:
    """The estimate of each column's mean."""
    (count,) = totals(pd.DataFrame({"rows": np.ones(len(values))}), clusters)
    return totals(values, clusters) / count


def percent(marked: pd.Series, among: pd.Series, clusters: ArrayLike) -> Estimate:
    """Of the rows where `among` is true, the percentage where `marked` is true as well."""
    part, whole = totals(pd.DataFrame({"part": marked & among, "whole": among}), clusters)
    return 100 * part / whole


def largest(estimates: Iterable[Estimate]) -> Estimate:
    """The largest of some estimates, chosen anew in each draw."""
    return Estimate(np.fmax.reduce(np.broadcast_arrays(*(estimate.figures for estimate in estimates))))


def summary(estimates: Any, p: bool = False) -> pd.DataFrame:
    """A dictionary or Series of estimates as a table of `value`, `low`, `high` and, if asked for, `p`."""
    rows = {name: (one.value, one.low, one.high, one.p) for name, one in estimates.items()}
    table = pd.DataFrame(list(rows.values()), pd.Index(rows), ["value", "low", "high", "p"])
    return table if p else table.drop(columns="p")


def seed_noise(scores: pd.DataFrame, system: str, seeds: int) -> pd.Series:
    """The error that training seeds leave in a mean over `seeds` runs of `system`, to add to its estimates.

    `scores` has a column a metric, and a row for each (system, seed) of the systems that were repeated. The
    error is Student's t, scaled by their pooled spread, and has no interval if none has a second seed. Each
    draw is a random mixture of those runs' deviations from their system's mean, and depends on `system`
    alone. So two systems err independently, while one system's metrics and subsets err together.
    """
    by_system = scores.groupby(level=0)
    deviations = (scores - by_system.transform("mean")).fillna(0).to_numpy()
    freedom = len(scores) - by_system.ngroups
    errors = np.full((DRAWS, len(scores.columns)), math.nan)
    if freedom:
        spread = np.random.default_rng(0).chisquare(freedom, (DRAWS, 1))  # shared, as the spread is pooled
        normal = np.random.default_rng(zlib.crc32(system.encode())).normal(size=(DRAWS, len(scores)))
        errors = normal / np.sqrt(spread * seeds) @ deviations
    return pd.Series([Estimate(np.r_[0, draws]) for draws in errors.T], scores.columns, dtype=object)
