"""T5's files of version 1 must open for ever.

They were tuned on the tiny random T5 beside them. Never make them again: a new format gets a new folder.
The checkpoint is from step 195 of the adapter's 200.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from qgit_lib.experiments.training import checkpoints
from qgit_lib.experiments.training.checkpoints import train_resumably
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.pretrained.generators import load_model
from qgit_lib.pretrained.t5 import TunedT5
from qgit_lib.pretrained.t5_prompts import Prompt

STORED = Path(__file__).parents[1] / "questions" / "version_1" / "t5"
QUESTIONS = ["When was it?", "Who sang?"]


@pytest.fixture
def pack():
    return load_pack(STORED / "pack.xz")


@pytest.fixture
def model():
    return load_model(STORED / "adapter.safetensors", STORED / "base")


def best(model, pack):
    return [beam[0] for beam in model.predict(pack.test)]


def test_a_version_1_pack_opens(pack):
    assert (pack.split, len(pack.train), len(pack.dev), len(pack.test)) == ("du", 1600, 2, 2)
    assert (pack.dev.ids[0], pack.dev.questions[0]) == ("a", QUESTIONS[0])
    assert pack.dev.prompts[0] == Prompt("Ada left in", "1901", ".", "Ada; left")


def test_a_version_1_adapter_asks_what_it_asked(model, pack):
    found = best(model, pack)
    assert [one.text for one in found] == QUESTIONS
    assert [one.log_probability for one in found] == pytest.approx([-8.178, -6.135], abs=0.01)


def test_a_version_1_checkpoint_resumes(model, pack, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("qgit_lib.devices.precision", lambda device: "float32")
    fresh = TunedT5(model.config)
    checkpoint = Path(shutil.copy(STORED / "checkpoint.pt", tmp_path))
    stored, pairs = torch.load(checkpoint), fresh.training_data(pack.train)
    before = checkpoints.read_checkpoint(checkpoint, pairs)["history"]
    assert (stored["format"], before.step, before.epochs, before.seconds) == (1, 195, 0, stored["seconds"])
    tokens = [pairs.targets[rows].sum() for rows in pairs.plan(1)[:195]]
    assert np.divide(before.losses, tokens) == pytest.approx(stored["losses"])

    with caplog.at_level("INFO", "qgit_lib"):
        history = train_resumably(fresh, pack.train, pack.dev, torch.device("cpu"), checkpoint)
    assert "Resuming after step 195" in caplog.text and history.step == 200
    first_steps = np.exp(np.average(stored["losses"][:10], weights=tokens[:10]))
    assert history.curve[0] == {"pairs": 80, "train_perplexity": pytest.approx(first_steps)}
    assert history.curve[-1]["train_perplexity"] == pytest.approx(1.76, abs=0.05)
    assert checkpoints.read_checkpoint(checkpoint, pairs)["history"].curve == history.curve
    assert [one.text for one in best(fresh, pack)] == QUESTIONS
