"""Estimates that allow for the seed of training, as well as for the choice of test articles."""

import zlib

import numpy as np
import pandas as pd

from qgit_lib.questions.evaluation import Evaluation
from qgit_lib.questions.grid import REPEATED
from qgit_lib.questions.scoring.bootstrap import DRAWS


def mean_of_seeds(evaluation: Evaluation, system: str, rows: pd.Series | None = None) -> pd.DataFrame:
    """The mean of the estimates of the system's recorded seeds. Its draws vary only the articles."""
    estimates = [evaluation.estimate(system, seed, rows=rows) for seed in evaluation.seeds(system)]
    return pd.concat(estimates).groupby(level=0).mean()


def repeats(evaluation: Evaluation) -> int:
    """How many runs repeat a system with a further seed: the degrees of freedom of the spread over seeds."""
    return sum(len(evaluation.seeds(system)) - 1 for system in REPEATED)


def luck(evaluation: Evaluation, system: str, seeds: int, rows: pd.Series | None = None) -> pd.DataFrame:
    """The error that seeds leave in a mean over that many runs of `system`, to be added to its estimate.

    It is Student's t, scaled by the spread that the repeated systems of `evaluation` show together, and zero
    if none is repeated. Each draw is a random mixture of those runs' deviations from their system's mean, and
    depends on `system` alone. So two systems err independently, while one system's metrics and subsets of
    `rows` err together just as far as the recorded seeds do.
    """
    scores = pd.DataFrame(
        {
            (name, seed): evaluation.estimate(name, seed, rows=rows).iloc[0]
            for name in REPEATED
            for seed in evaluation.seeds(name)
        }
    ).T
    deviations = (scores - scores.groupby(level=0).transform("mean")).fillna(0)
    mixtures = np.zeros((DRAWS + 1, len(deviations)))  # the first row is the test set as it stands
    if freedom := repeats(evaluation):
        spread = np.random.default_rng(0).chisquare(freedom, (DRAWS, 1))  # shared, as the spread is pooled
        normal = np.random.default_rng(zlib.crc32(system.encode())).normal(size=mixtures[1:].shape)
        mixtures[1:] = normal / np.sqrt(spread * seeds)
    return pd.DataFrame(mixtures @ deviations.to_numpy(), columns=deviations.columns)
