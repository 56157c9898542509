import numpy as np
import pandas as pd
import pytest
import scipy.stats
from scipy.stats.contingency import association
from sklearn.metrics import f1_score

from qgit_lib.it import measures


def predictions(seed=0, documents=300, right=0.7):
    generator = np.random.default_rng(seed)
    gold = generator.choice(list("abc"), documents)
    predicted = np.where(generator.random(documents) < right, gold, "a")
    columns = {"gold": gold, "predicted": predicted, "correct": gold == predicted}
    return pd.DataFrame({"document": range(documents), **columns})


def figures(estimate):
    return estimate.value, estimate.low, estimate.high


def test_scores_equal_scikit_learn_and_the_interval_the_normal_one():
    frame = predictions()
    for label in "abc":
        expected = 100 * f1_score(frame.gold == label, frame.predicted == label)
        assert measures.f1(frame, label).value == pytest.approx(expected)
    p = frame.correct.mean()
    half = 196 * np.sqrt(p * (1 - p) / len(frame))
    expected = (100 * p, 100 * p - half, 100 * p + half)
    assert figures(measures.accuracy(frame)) == pytest.approx(expected, abs=0.5)
    assert figures(measures.f1(frame, "absent")) == (0, 0, 0)


def test_repeating_a_documents_instances_adds_no_certainty():
    frame = predictions()
    repeated = measures.accuracy(pd.concat([frame] * 9))
    assert figures(repeated) == pytest.approx(figures(measures.accuracy(frame)))


def test_the_gain_is_paired():
    old = predictions()
    same = measures.gain(old, old.iloc[::-1])
    assert figures(same) == (0, 0, 0) and same.p == 1
    new = old.assign(correct=old.correct | old.index.isin(old.index[~old.correct][:9]))
    found = measures.gain(new, old)
    assert found.value == pytest.approx(3) and found.low > 0 and found.p < 0.01
    assert measures.accuracy(new).low < measures.accuracy(old).value  # unpaired, it would be lost


def test_cramers_v_equals_scipy():
    tables = np.random.default_rng(0).integers(1, 30, (5, 4, 3))
    assert measures.cramers_v(tables) == pytest.approx([association(table) for table in tables])


def test_association_finds_a_real_one_and_is_not_fooled_by_long_documents():
    frame = predictions(documents=90)
    counts = 20 * pd.crosstab(frame.document, frame.gold)  # a χ² test of instances would see an effect
    real, none = (measures.association(counts, groups) for groups in (frame.predicted, frame.document % 3))
    assert real.p < 0.001 and real.excess.low > 0
    assert none.p > 0.05 and none.excess.low < 0 < none.excess.high


def test_a_level_has_the_t_interval_of_its_seeds_and_a_gain_allows_for_them_too():
    def predictions(right):
        rows = [(seed, i, i < count) for seed, count in enumerate(right) for i in range(100)]
        return pd.DataFrame(rows, columns=["seed", "document", "correct"])

    level = measures.over_seeds(predictions([68, 70, 72, 70, 70]))
    half = scipy.stats.t.ppf(0.975, 4) * np.std([68, 70, 72, 70, 70], ddof=1) / 5**0.5
    assert (level.value, level.low, level.high) == pytest.approx((70, 70 - half, 70 + half), abs=0.15)
    old, steady, noisy = (predictions(right) for right in ([50] * 3, [60] * 3, [51, 60, 69]))
    assert measures.with_seeds(steady, old).low == measures.gain(steady, old).low > 0
    assert measures.with_seeds(noisy, old).low < 0 < measures.gain(noisy, old).low


def test_one_seed_gives_a_score_and_no_interval():
    one = pd.DataFrame({"document": range(10), "seed": 0, "correct": [True] * 7 + [False] * 3})
    for found in (measures.over_seeds(one), measures.with_seeds(one, one) + 70):
        assert found.value == 70 and np.isnan([found.low, found.high]).all()
