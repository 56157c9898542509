"""Classifiers and runs of version 1 must open for ever.

The files in version_1/ were trained on the bundled sample. Never make them again: a new format gets a new
folder.
"""

from pathlib import Path

import numpy as np
import pytest

from qgit_lib.experiments.recorded import roberta_run
from qgit_lib.it import classifier, corpus
from qgit_lib.pretrained import roberta_head

STORED = Path(__file__).with_name("version_1")
TEXT = "Is it hard to fix a bike? Mine broke and I miss it."


def probabilities(name):
    return np.array([list(it.probabilities.values()) for it in classifier.classify(TEXT, STORED / name)])


def test_a_feature_classifier_says_what_it_said():
    wanted = [[0.0036, 0.0204, 0.9742, 0.0018], [0.3919, 0.598, 0.0025, 0.0076]]
    np.testing.assert_allclose(probabilities("features.safetensors"), wanted, atol=0.001)


def test_a_roberta_head_says_what_it_said():
    assert classifier.load(STORED / "head.safetensors").settings == roberta_head.HeadSettings(layers="4")
    wanted = [[0.0676, 0.0468, 0.8646, 0.021], [0.7607, 0.2049, 0.0209, 0.0136]]
    np.testing.assert_allclose(probabilities("head.safetensors"), wanted, atol=0.002)


def test_a_roberta_run_opens_whole(monkeypatch):
    monkeypatch.setattr(
        "qgit_lib.pretrained.roberta_head.CANDIDATES", [("layers", ["4", "8"]), ("context", ["next"])]
    )
    run = roberta_run.load_labels(STORED, corpus.load(sample=True)[:30])
    right = {"cross-validated": 60, "held out": 21, "redrawn": 13, "shipped": 13}
    assert run.fits.groupby("fit").correct.sum().to_dict() == right
    assert run.fits.loc[0, list(corpus.LABELS)].tolist() == [0.0738, 0.0276, 0.8772, 0.0215]
    validated = (run.fits.fit == "cross-validated").sum()
    assert (run.candidates.accuracy * validated / 100).tolist() == pytest.approx([60, 59, 60])
    assert run.curve.groupby(["model", "documents"]).correct.sum().tolist() == [44, 48, 53, 60]
    assert run.candidates["log loss"].tolist() == [0.3078, 0.3437, 0.3144]
