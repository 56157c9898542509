"""Stored files: those of version 1 must open for ever, and damaged or newer ones get a clear error.

The files in version_1/ were made from the corpus in conftest.py. Never make them again: a new format gets
a new folder. The checkpoint is from epoch 27 of the run's 30.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.experiments.training import checkpoints, pack
from qgit_lib.experiments.training.checkpoints import train_resumably
from qgit_lib.pretrained import generators
from qgit_lib.questions import model_files, runs, training
from qgit_lib.questions.batching import Batcher
from qgit_lib.questions.systems import build

STORED = Path(__file__).with_name("version_1")
CPU = torch.device("cpu")
QUESTIONS = [
    "who built the mill in leeds ?",
    "what did ada sell ?",
    "when did the mayor leave ?",
    "where did quill meet bo ?",
    "what fell ?",
    "what does zorn zorn ?",
]
PERPLEXITY = 1.18199


def resume(checkpoint):
    data = pack.load_pack(STORED / "pack.npz")
    model = build(runs.load_run(STORED / "run").config, data.vocabulary)
    return train_resumably(model, data.train, data.dev, CPU, checkpoint)


READERS = {
    "pack.npz": pack.load_pack,
    "checkpoint.pt": resume,
    "run/model.safetensors": generators.load_model,
    "run/run.json": lambda path: runs.load_run(path.parent),
    "run/predictions.tsv.gz": lambda path: runs.load_run(path.parent).predictions(),
}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED, tmp_path / "copy")


def test_a_version_1_pack_opens():
    data = pack.load_pack(STORED / "pack.npz")
    assert (data.split, len(data.train), len(data.dev), data.test.ids) == ("du", 6, 6, list("abcdef"))
    words = data.vocabulary.words + data.dev.extra_words
    batch = next(Batcher(data.dev, CPU)([[2]]))
    assert [" ".join(words[i] for i in tokens.word[0]) for tokens in batch] == [
        "bo , mayor , left in 1901",
        "bo is mayor in 1901",
        "1901",
        "<s> when did the mayor leave ? </s>",
    ]
    assert [data.vocabulary.ner[i] for i in batch.relation.ner[0]] == ["PERSON", "", "", "", "DATE"]


def test_a_version_1_run_opens():
    run = runs.load_run(STORED / "run")
    assert (run.split, run.config.system, run.config.preset) == ("du", "to-the-point", "smoke")
    assert run.curve["dev_perplexity"].iloc[-1] == pytest.approx(PERPLEXITY, rel=0.01)
    assert run.predictions()["question"].tolist() == QUESTIONS


def test_version_1_weights_ask_what_they_asked():
    model, data = generators.load_model(STORED / "run/model.safetensors"), pack.load_pack(STORED / "pack.npz")
    assert [beam[0].text for beam in model.predict(data.test)] == QUESTIONS
    assert training.perplexity(model, data.dev) == pytest.approx(PERPLEXITY, rel=1e-4)


def test_a_version_1_checkpoint_resumes(copy, monkeypatch, caplog):
    monkeypatch.setattr("qgit_lib.devices.precision", lambda _: "float32")
    stored = torch.load(copy / "checkpoint.pt")
    with caplog.at_level("INFO", "qgit_lib"):
        history = resume(copy / "checkpoint.pt")
    assert "Resuming after step 81" in caplog.text
    assert (stored["format"], history.step, history.epochs) == (1, 90, 30)
    assert history.curve[:27] == stored["history"]["curve"]
    assert history.curve[-1]["dev_perplexity"] == pytest.approx(PERPLEXITY, rel=0.01)
    assert resume(copy / "checkpoint.pt").curve == history.curve


def test_a_version_1_checkpoint_keeps_the_loss_of_an_unfinished_epoch(copy):
    stored = torch.load(path := copy / "checkpoint.pt")
    stored["history"] |= {"step": 82, "epoch_loss": 2.5}
    torch.save(stored, path)
    pairs = generators.load_model(STORED / "run/model.safetensors").training_data(
        pack.load_pack(STORED / "pack.npz").train
    )
    history = checkpoints.read_checkpoint(path, pairs)["history"]
    assert (history.step, history.epochs, sum(history.losses)) == (82, 27, 2.5)


DAMAGE = {
    "empty": lambda _: b"",
    "cut off": lambda content: content[: len(content) // 2],
    "without its end": lambda content: content[:-5],
    "without its start": lambda content: content[5:],
    "blanked inside": lambda content: content[:40] + bytes(len(content) - 60) + content[-20:],
    "text": lambda _: b"hello\n",
    "other JSON": lambda _: b"[1]",
    "only a version": lambda _: b'{"format": 1}',
    "a pack": lambda _: (STORED / "pack.npz").read_bytes(),
    "a checkpoint": lambda _: (STORED / "checkpoint.pt").read_bytes(),
}


@pytest.mark.parametrize(
    "name, damage",
    [(n, d) for n in READERS for d in DAMAGE if d != f"a {Path(n).stem}"],
)
def test_a_damaged_file_is_named(name, damage, copy):
    path = copy / name
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with pytest.raises(QgitError, match="damaged|cut off") as caught:
        READERS[name](path)
    assert str(path) in str(caught.value)


@pytest.mark.parametrize("name", ["checkpoint.pt", "run/model.safetensors"])
def test_another_programs_file_of_the_same_kind_is_refused(name, copy):
    tensors = load_file(STORED / "run/model.safetensors")
    (torch.save if name.endswith(".pt") else save_file)(tensors, copy / name)
    with pytest.raises(QgitError, match="damaged|not a usable question model"):
        READERS[name](copy / name)


@pytest.mark.parametrize("name", list(READERS)[:4])
def test_a_newer_format_asks_for_an_upgrade(name, copy, monkeypatch):
    path = copy / name
    with monkeypatch.context() as patch:
        if name == "checkpoint.pt":
            torch.save({"format": checkpoints.CHECKPOINT_FORMAT + 1}, path)
        elif name == "run/run.json":
            path.write_text(json.dumps({"format": store.RUN_FORMAT + 1}))
        elif name == "pack.npz":
            patch.setattr(pack, "FORMAT", pack.FORMAT + 1)
            pack.load_pack(path).save(path)
        else:
            patch.setattr(model_files, "FORMAT", model_files.FORMAT + 1)
            model = generators.load_model(STORED / name)
            path.write_bytes(generators.model_file(model, model.round_to_stored()))
    with pytest.raises(QgitError, match=r"has format version \d+.*Upgrade qgit"):
        READERS[name](path)
