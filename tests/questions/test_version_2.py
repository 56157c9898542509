"""Checkpoints and T5 packs of version 2 must open for ever.

Release 0.2.0 wrote the files in version_2/. Never make them again: a new format gets a new folder.
The checkpoints continue from the packs in version_1/, and the T5 pack is of the bundled sample.
"""

import shutil
from pathlib import Path

import pytest
import torch

from qgit_lib.experiments.training.checkpoints import train_resumably
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.pretrained.generators import load_model
from qgit_lib.pretrained.t5 import TunedT5
from qgit_lib.questions import runs
from qgit_lib.questions.systems import build

STORED, VERSION_1 = Path(__file__).with_name("version_2"), Path(__file__).with_name("version_1")


@pytest.fixture
def resume(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("qgit_lib.devices.precision", lambda device: "float32")

    def train(model, pack, name):
        checkpoint = Path(shutil.copy(STORED / name, tmp_path))
        assert torch.load(checkpoint)["format"] == 2
        with caplog.at_level("INFO", "qgit_lib"):
            return train_resumably(model, pack.train, pack.dev, torch.device("cpu"), checkpoint)

    return train


def test_a_checkpoint_resumes_within_its_epoch(resume, caplog):
    pack = load_pack(VERSION_1 / "pack.npz")
    model = build(runs.load_run(VERSION_1 / "run").config, pack.vocabulary)
    history = resume(model, pack, "checkpoint.pt")
    assert "Resuming after step 82" in caplog.text and (history.step, history.epochs) == (90, 30)
    assert history.curve[27]["train_perplexity"] == pytest.approx(1.18885, rel=1e-3)
    assert history.curve[29]["dev_perplexity"] == pytest.approx(1.18198, rel=1e-3)


def test_a_t5_checkpoint_resumes(resume, caplog):
    config = load_model(VERSION_1 / "t5/adapter.safetensors", VERSION_1 / "t5/base").config
    history = resume(TunedT5(config), load_pack(VERSION_1 / "t5/pack.xz"), "t5-checkpoint.pt")
    assert "Resuming after step 195" in caplog.text and history.step == 200
    assert history.curve[0] == {"pairs": 80, "train_perplexity": pytest.approx(37.6088, rel=1e-4)}
    assert history.curve[-1]["train_perplexity"] == pytest.approx(1.767, abs=0.02)


def test_a_t5_pack_opens_with_its_earlier_sentences():
    pack = load_pack(STORED / "t5-pack.xz")
    assert (pack.split, pack.origin["system"], len(pack.dev), len(pack.test)) == ("du", "flan-t5", 8, 8)
    prompt = pack.train.prompts[0]
    assert prompt[:4] == ("Its designer was", "Edith Marlow", ".", "Its designer; was; Edith Marlow")
    assert prompt.earlier.startswith("The Harrowgate Light, a granite tower")
    assert pack.train.questions[0] == "Who was the designer of the tower?"
