import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qgit_lib.questions.evaluation import METRICS, Evaluation
from qgit_lib.stats import DRAWS, Estimate


class Scores(Evaluation):
    """An evaluation whose articles do not matter. On the rows `"far"`, every run scores 5 less."""

    def __init__(self, scores):
        self.scores, self.split, self.preset = scores, "du", "compact"
        self.lender, self.test = self, None

    def seeds(self, system):
        return list(range(len(self.scores.get(system, [np.nan]))))

    def name(self, system, seed=0):
        return system

    def estimate(self, system, seed, variant="", rows=None, grouped=False):
        score = self.scores.get(system, [np.nan])[seed] - 5 * (rows == "far")
        return pd.Series({metric: Estimate(np.full(1 + DRAWS, score)) for metric in METRICS})


def with_noise(evaluation, system, rows=None):
    return evaluation.with_seeds(system, lambda _: rows)["B4"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("sizes", [(3, 3, 3), (3, 2, 3), (3, 1, 3)])
def test_a_gain_gets_the_pooled_t_interval(seed, sizes):
    random = np.random.default_rng(seed)
    first, second, third = groups = [random.normal(15, 0.2, size) for size in sizes]
    evaluation = Scores({"to-the-point": first, "no-relation": second, "hybrid": third})
    freedom = sum(sizes) - 3
    pooled = sum(((group - group.mean()) ** 2).sum() for group in groups) / freedom
    reach = stats.t.ppf(0.975, freedom) * np.sqrt(pooled * (1 / len(first) + 1 / len(second)))

    gain = with_noise(evaluation, "to-the-point") - with_noise(evaluation, "no-relation")

    assert evaluation.repeated
    assert gain.value == pytest.approx(first.mean() - second.mean())
    assert [gain.value - gain.low, gain.high - gain.value] == pytest.approx([reach, reach], rel=0.15)


def test_noise_that_moves_two_subsets_alike_cancels_between_them():
    evaluation = Scores({"hybrid": [15.0, 15.5, 16.5]})
    near, far = (with_noise(evaluation, "hybrid", rows).figures for rows in ["near", "far"])
    assert near.std() > 0.3
    assert np.allclose(near - far, 5)


def test_single_runs_give_no_interval_and_a_missing_one_stays_missing():
    evaluation = Scores({"hybrid": [15.0]})
    assert not evaluation.repeated
    assert format(with_noise(evaluation, "hybrid")) == "15.00"
    assert np.isnan(with_noise(evaluation, "no-relation").figures).all()
