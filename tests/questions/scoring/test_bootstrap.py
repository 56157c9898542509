import numpy as np
import pytest

from qgit_lib.questions.scoring.bootstrap import interval, paired, resample
from qgit_lib.questions.scoring.scores import measure

RIGHT, WRONG = "who built the tower ?", "x x x x x"


def system(right):
    """Its B1 and ROUGE-L are the share of rows that are right."""
    return measure([RIGHT if one else WRONG for one in right], [RIGHT] * len(right), meteor=False)


def test_whole_clusters_are_drawn():
    draws = resample(system([True] * 50 + [False] * 50), ["a"] * 50 + ["b"] * 50)
    assert draws["B1"].round().value_counts(normalize=True).to_dict() == pytest.approx(
        {0: 0.25, 50: 0.5, 100: 0.25}, abs=0.04
    )


def test_independent_rows_give_the_binomial_interval():
    bounds = interval(resample(system([True, False] * 200), np.arange(400)))
    assert bounds.loc["ROUGE-L"].tolist() == pytest.approx([50 - 4.9, 50 + 4.9], abs=0.5)
    assert bounds.loc["METEOR"].isna().all()


def test_masks_share_their_draws():
    """Each cluster's halves are alike, so they differ in no draw, however much the clusters do."""
    right = np.repeat(np.random.default_rng(0).random(30) < 0.5, 2)
    clusters, even = np.arange(60) // 2, np.arange(60) % 2 == 0
    first, second = (resample(system(right), clusters, mask)["B1"] for mask in (even, ~even))
    assert first.std() > 5
    assert first.equals(second)


def test_a_small_steady_gain_is_found_because_the_test_is_paired():
    clusters = np.arange(400) // 20
    worse = (clusters % 2 == 0) & (np.arange(400) % 20 > 0)
    result = paired(system(worse | (np.arange(400) % 20 == 0)), system(worse), clusters)
    assert result.loc["B1"].tolist() == pytest.approx([5, 5, 5, 2 / 2001])
    assert result.loc["METEOR"].isna().all()


def test_a_system_does_not_differ_from_itself():
    same = system([True, False, False] * 10)
    assert paired(same, same, np.arange(30) // 4).loc["B4"].tolist() == [0, 0, 0, 1]


def test_equal_systems_are_seldom_called_different():
    chance, clusters = np.random.default_rng(0), np.arange(120) // 3
    pairs = ([system(chance.random(120) < 0.5) for _ in "ab"] for _ in range(100))
    assert 1 <= sum(paired(*pair, clusters).loc["B1", "p"] < 0.05 for pair in pairs) <= 12
