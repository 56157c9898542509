import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association
from sklearn.metrics import f1_score

from qgit_lib.it import measures


def predictions(seed=0, documents=300, right=0.7):
    generator = np.random.default_rng(seed)
    gold = generator.choice(list("abc"), documents)
    predicted = np.where(generator.random(documents) < right, gold, "a")
    columns = {"gold": gold, "predicted": predicted, "correct": gold == predicted}
    return pd.DataFrame({"document": range(documents), **columns})


def test_scores_equal_scikit_learn_and_the_interval_the_normal_one():
    frame = predictions()
    for label in "abc":
        expected = 100 * f1_score(frame.gold == label, frame.predicted == label)
        assert measures.f1(frame, label)["ours"] == pytest.approx(expected)
    p = frame.correct.mean()
    half = 196 * np.sqrt(p * (1 - p) / len(frame))
    expected = {"ours": 100 * p, "low": 100 * p - half, "high": 100 * p + half}
    assert measures.accuracy(frame) == pytest.approx(expected, abs=0.5)
    assert measures.f1(frame, "absent") == {"ours": 0, "low": 0, "high": 0}


def test_repeating_a_documents_instances_adds_no_certainty():
    frame = predictions()
    assert measures.accuracy(pd.concat([frame] * 9)) == pytest.approx(measures.accuracy(frame))


def test_the_gain_is_paired():
    old = predictions()
    assert measures.gain(old, old.iloc[::-1]) == {"ours": 0, "low": 0, "high": 0, "p": 1}
    new = old.assign(correct=old.correct | old.index.isin(old.index[~old.correct][:9]))
    found = measures.gain(new, old)
    assert found["ours"] == pytest.approx(3) and found["low"] > 0 and found["p"] < 0.01
    assert measures.accuracy(new)["low"] < measures.accuracy(old)["ours"]  # unpaired, it would be lost


def test_cramers_v_equals_scipy():
    tables = np.random.default_rng(0).integers(1, 30, (5, 4, 3))
    assert measures.cramers_v(tables) == pytest.approx([association(table) for table in tables])


def test_association_finds_a_real_one_and_is_not_fooled_by_long_documents():
    frame = predictions(documents=90)
    counts = 20 * pd.crosstab(frame.document, frame.gold)  # a χ² test of instances would see an effect
    real, none = (measures.association(counts, groups) for groups in (frame.predicted, frame.document % 3))
    assert real["p"] < 0.001 and real["low"] > 0
    assert none["p"] > 0.05 and none["low"] < 0 < none["high"]
