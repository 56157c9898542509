"""T5's files of version 1 must open for ever.

They were tuned on the tiny random T5 beside them. Never make them again: a new format gets a new folder.
The checkpoint is from step 195 of the adapter's 200.
"""

import shutil
from pathlib import Path

import pytest

from qgit_lib.questions import devices
from qgit_lib.questions.t5 import training
from qgit_lib.questions.t5.decoding import predict
from qgit_lib.questions.t5.model import TunedT5, load_adapter
from qgit_lib.questions.t5.pack import Row, load_pack
from qgit_lib.questions.t5.prompts import Prompt

STORED = Path(__file__).parents[1] / "version_1" / "t5"
QUESTIONS = ["When was it?", "Who sang?"]


@pytest.fixture
def pack():
    return load_pack(STORED / "pack.xz")


@pytest.fixture
def model():
    return load_adapter(STORED / "adapter.safetensors", STORED / "base")


def best(model, pack):
    return [beam[0] for beam in predict(model, [row.prompt for row in pack.test])]


def test_a_version_1_pack_opens(pack):
    assert (pack.split, len(pack.train), len(pack.dev), len(pack.test)) == ("du", 1600, 2, 2)
    assert pack.dev[0] == Row("a", Prompt("Ada left in", "1901", ".", "Ada; left"), QUESTIONS[0])


def test_a_version_1_adapter_asks_what_it_asked(model, pack):
    found = best(model, pack)
    assert [one.text for one in found] == QUESTIONS
    assert [one.log_probability for one in found] == pytest.approx([-8.178, -6.135], abs=0.01)


def test_a_version_1_checkpoint_resumes(model, pack, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "precision", lambda device: "float32")
    fresh = TunedT5(model.config)
    checkpoint = Path(shutil.copy(STORED / "checkpoint.pt", tmp_path))
    before = training.read_checkpoint(checkpoint)["losses"]
    curve, _ = training.train(fresh, pack.train, checkpoint)
    assert len(before) == 195 and training.read_checkpoint(checkpoint)["losses"][:195] == before
    assert curve[-1]["train_perplexity"] == pytest.approx(1.76, abs=0.05)
    assert [one.text for one in best(fresh, pack)] == QUESTIONS
