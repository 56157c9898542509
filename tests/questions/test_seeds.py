import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qgit_lib.questions.evaluation import summarise
from qgit_lib.questions.scoring.bootstrap import DRAWS
from qgit_lib.questions.seeds import luck, mean_of_seeds, repeats


class Scores:
    """An evaluation whose articles do not matter. On the rows `"far"`, every run scores 5 less."""

    def __init__(self, scores):
        self.scores = scores

    def seeds(self, system):
        return list(range(len(self.scores.get(system, [np.nan]))))

    def estimate(self, system, seed, rows=None):
        score = self.scores.get(system, [np.nan])[seed] - 5 * (rows == "far")
        return pd.DataFrame({"B4": score}, range(DRAWS + 1))


def with_luck(evaluation, system, rows=None):
    seeds = len(evaluation.seeds(system))
    return mean_of_seeds(evaluation, system, rows) + luck(evaluation, system, seeds, rows)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("sizes", [(3, 3, 3), (3, 2, 3), (3, 1, 3)])
def test_a_gain_gets_the_pooled_t_interval(seed, sizes):
    random = np.random.default_rng(seed)
    first, second, third = groups = [random.normal(15, 0.2, size) for size in sizes]
    evaluation = Scores({"to-the-point": first, "no-relation": second, "hybrid": third})
    freedom = sum(sizes) - 3
    pooled = sum(((group - group.mean()) ** 2).sum() for group in groups) / freedom
    reach = stats.t.ppf(0.975, freedom) * np.sqrt(pooled * (1 / len(first) + 1 / len(second)))

    gain = summarise(with_luck(evaluation, "to-the-point") - with_luck(evaluation, "no-relation")).loc["B4"]

    assert repeats(evaluation) == freedom
    assert gain.ours == pytest.approx(first.mean() - second.mean())
    assert [gain.ours - gain.low, gain.high - gain.ours] == pytest.approx([reach, reach], rel=0.15)


def test_luck_that_moves_two_subsets_alike_cancels_between_them():
    evaluation = Scores({"hybrid": [15.0, 15.5, 16.5]})
    near, far = (with_luck(evaluation, "hybrid", rows)["B4"] for rows in ["near", "far"])
    assert near.std() > 0.3
    assert np.allclose(near - far, 5)


def test_single_runs_leave_the_estimate_alone_and_a_missing_one_stays_missing():
    evaluation = Scores({"hybrid": [15.0]})
    assert repeats(evaluation) == 0
    assert (with_luck(evaluation, "hybrid")["B4"] == 15).all()
    assert with_luck(evaluation, "no-relation")["B4"].isna().all()
