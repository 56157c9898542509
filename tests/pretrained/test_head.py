from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qgit_lib.it.corpus import LABELS
from qgit_lib.pretrained import roberta_head
from qgit_lib.pretrained.roberta import VIEWS


def noise(count, labels=4):
    generator = np.random.default_rng(0)
    states = generator.normal(size=(count, len(VIEWS), 12, 3)) * [0.1, 1, 5] + [0, -3, 20]
    label = pd.Categorical.from_codes(generator.integers(labels, size=count), LABELS)
    return states, pd.DataFrame({"fold": np.arange(count) % 2, "label": label})


@pytest.mark.parametrize("present", [(0, 1, 2, 3), (0, 2, 3), (1, 2)])
def test_the_stored_matrix_gives_what_scikit_learn_gives(present):
    states, table = noise(200, len(present))
    labels = np.array(present)[table.label.cat.codes]
    settings = roberta_head.HeadSettings("2-3 12", "next", weight=1, penalty=5)
    inputs = settings.inputs(states)
    np.testing.assert_allclose(inputs[:, :3], (states[:, 0, 1] + states[:, 0, 2]) / 2, atol=1e-5)
    np.testing.assert_allclose(inputs[:, -3:], states[:, VIEWS.index("next"), 11], atol=1e-5)
    oracle = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(inputs, labels)
    found = roberta_head.fit(settings, inputs, labels).probabilities(inputs)
    np.testing.assert_allclose(found[:, present], oracle.predict_proba(inputs), atol=0.002)
    assert not roberta_head.fit(replace(settings, weight=0), inputs, labels).matrix[6:-1].any()


def test_a_fold_s_own_labels_never_reach_its_predictions():
    states, table = noise(60)
    changed = table.assign(label=table.label.where(table.fold == 1, table.label[::-1].to_numpy()))
    before, after = (
        roberta_head.cross_validated(roberta_head.HeadSettings(), states, rows) for rows in (table, changed)
    )
    assert (before[::2] == after[::2]).all() and (before[1::2] != after[1::2]).any()


def test_the_search_finds_a_planted_signal():
    states, table = noise(400)
    states[:, 0, 3, 1] += 4 * (table.label.cat.codes % 2)
    states[:, VIEWS.index("window"), 3, 1] += 4 * (table.label.cat.codes // 2)
    settings, _, _ = min(roberta_head.search(states, table), key=lambda entry: entry[1])
    assert settings.layers == "4" and "window" in settings.context
