import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

from qgit_lib import cache, disk
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import provenance
from qgit_lib.experiments.training import allocator, decodings, kernels, recording
from qgit_lib.pretrained.generators import load_model
from qgit_lib.pretrained.named import weights_of
from qgit_lib.questions import training
from qgit_lib.questions.config import Search
from qgit_lib.questions.search import Prediction

SGD = {"optimiser": "sgd", "rate": 0.5, "epochs": 5}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QGIT_CACHE", str(tmp_path / "cache"))


def test_a_run_holds_what_its_stored_weights_predict(tiny_config, tiny_pack, tmp_path):
    config = tiny_config(epochs=2)
    run = recording.record_run(config, tiny_pack, "cpu", tmp_path / "runs")
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["du-to-the-point-vectors-smoke-s0"]
    assert (run.split, run.config, run.curve["epoch"].tolist()) == ("du", config, [1, 2])
    assert run.record["weights_sha256"] == disk.checksum(weights_of(run))
    again = [beam[0].text for beam in load_model(weights_of(run)).predict(tiny_pack.test)]
    assert run.predictions().to_dict("list") == {"id": list("abcdef"), "question": again}
    assert str(tmp_path) not in json.dumps(run.record)
    assert not list((cache.cache_folder() / "checkpoints").iterdir())


@pytest.mark.parametrize(
    "changes, variants",
    [
        ({}, {"-wrong-relation", "-empty-relation"}),
        ({"seed": 1}, set()),
        ({"system": "no-relation", "preset": "paper"}, {"-length-normalised"}),
        ({"preset": "paper", "seed": 1}, {"-length-normalised"}),
    ],
)
def test_which_runs_are_decoded_in_further_ways(changes, variants, tiny_config, tiny_pack, tmp_path):
    run = recording.record_run(tiny_config(epochs=1, **changes), tiny_pack, "cpu", tmp_path)
    found = {path.name for path in run.folder.glob("*.tsv.gz")}
    assert found == {f"predictions{variant}.tsv.gz" for variant in {"", *variants}}
    assert ("dev_length_normalised" in run.record) == (changes.get("system") == "no-relation")


@pytest.mark.parametrize("fast", sorted({False, torch.backends.mkldnn.is_available()}))
def test_a_full_size_run_holds_what_each_search_gives_alone(
    fast, tiny_config, tiny_pack, tmp_path, monkeypatch
):
    monkeypatch.setattr(kernels, "made_for", lambda *_: fast)
    monkeypatch.setattr(allocator, "keep_freed_memory", lambda: None)  # it would outlast the test
    settings = {"optimiser": "sgd", "weight_decay": 0.0, "rate": 0.5, "epochs": 8, "tuned_words": 1000}
    config = tiny_config(preset="paper-openie", uniform_start=0.6, search=Search(max_words=8), **settings)
    pack = replace(tiny_pack, origin=tiny_pack.origin | config.pack_origin)
    run = recording.record_run(config, pack, "cpu", tmp_path)
    model, normalised = load_model(weights_of(run)), replace(config.search, length_penalty=1.0)
    inputs = {
        "": pack.test,
        "wrong-relation": decodings.wrong_relation(pack.test),
        "empty-relation": decodings.empty_relation(pack.test),
    }
    wanted = {
        f"{name}{suffix}".strip("-"): [beam[0].text for beam in model.predict(data, search)]
        for name, data in inputs.items()
        for suffix, search in (("", None), ("-length-normalised", normalised))
    }
    assert len(set(map(tuple, wanted.values()))) == 6
    assert {name: run.predictions(name)["question"].tolist() for name in wanted} == wanted
    for key, search in ("dev", None), ("dev_length_normalised", normalised):
        beams = model.predict(pack.dev, search)
        assert run.record[key] == decodings.bleu_and_length(beams, model.references(pack.dev))


def test_a_failure_while_recording_keeps_the_old_run_and_the_training(
    tiny_config, tiny_pack, tmp_path, monkeypatch, caplog
):
    def record(**changes):
        return recording.record_run(tiny_config(**changes), tiny_pack, "cpu", tmp_path / "runs", replace=True)

    old = record(epochs=1)
    before = {path: path.read_bytes() for path in old.folder.iterdir()}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("gzip.compress", lambda *_, **__: 1 / 0)
        record(epochs=2)
    assert {path: path.read_bytes() for path in old.folder.iterdir()} == before

    with caplog.at_level("INFO", "qgit_lib"):
        record(epochs=2, rate=0.001)
        assert "Resuming" not in caplog.text  # another recipe does not take up the checkpoint
        assert len(record(epochs=2).curve) == 2
        assert "Resuming after step 2" in caplog.text


def test_perfect_questions_score_100_on_dev(tiny_model, tiny_examples, tiny_data):
    questions = ([word.lower() for word in example.question] for example in tiny_examples)
    beams = [[Prediction(words, 0.0, len(words) + 1)] for words in questions]

    def scores(data):
        return decodings.bleu_and_length(beams, tiny_model().references(data))

    assert scores(tiny_data) == {"B1": 100, "B2": 100, "B3": 100, "B4": 100, "length_ratio": 1}
    assert scores(replace(tiny_data, spans=tiny_data.spans[::-1]))["B4"] < 50


def test_long_sentences_are_left_out_of_training_alone(tiny_config, tiny_pack, tmp_path):
    run = recording.record_run(tiny_config(epochs=1, longest_sentence=7), tiny_pack, "cpu", tmp_path)
    assert run.record["pairs"] == {"train": 4, "dev": 6, "test": 6}
    with pytest.raises(QgitError, match="training pairs that are not too long"):
        recording.record_run(tiny_config(longest_sentence=1), tiny_pack, "cpu", tmp_path)


@pytest.fixture
def stop_paper_run(tiny_config, tiny_pack, tmp_path, monkeypatch):
    """Train under the name `paper`, and stop in the first step after some epochs. An epoch is one step."""

    def stop(steps, **changes):
        step, left = training.train_step, iter(range(steps, -1, -1))
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(training, "train_step", lambda *args: step(*args) if next(left) else 1 / 0)
            recording.record_run(
                tiny_config(preset="paper", **SGD | changes),
                tiny_pack,
                "cpu",
                tmp_path / "runs",
                replace=True,
            )

    return stop


def test_the_curve_stands_beside_the_runs_until_the_run_is_recorded(
    stop_paper_run, tiny_config, tiny_pack, tmp_path
):
    stop_paper_run(1)
    stop_paper_run(2)
    path = tmp_path / "runs" / "du-to-the-point-vectors-paper-s0.curve.csv"
    so_far = pd.read_csv(path)
    run = recording.record_run(tiny_config(preset="paper", **SGD), tiny_pack, "cpu", path.parent)
    pd.testing.assert_frame_equal(so_far, run.curve.head(3))
    assert not path.exists()


def test_a_partial_run_is_the_shorter_run_and_lets_training_go_on(
    stop_paper_run, tiny_config, tiny_pack, tmp_path, caplog
):
    def record(**changes):
        return recording.record_run(tiny_config(**SGD | changes), tiny_pack, "cpu", tmp_path / "runs")

    stop_paper_run(3)
    partial, shorter = record(preset="paper-partial"), record(epochs=3)
    assert partial.name == "du-to-the-point-vectors-paper-partial-s0" and partial.has("length-normalised")
    for key in ("curve", "best_epoch", "dev"):
        assert partial.record[key] == shorter.record[key]
    torch.testing.assert_close(*(load_model(weights_of(run)).state_dict() for run in (partial, shorter)))
    with caplog.at_level("INFO", "qgit_lib"):
        assert len(record(preset="paper").curve) == 5
    assert "Resuming after step 3" in caplog.text
    stop_paper_run(1)
    with pytest.raises(QgitError, match="what differs: epochs so far"):
        record(preset="paper-partial")


def test_a_partial_run_needs_a_finished_epoch(stop_paper_run, tiny_config, tiny_pack, tmp_path):
    stop_paper_run(0)
    with pytest.raises(QgitError, match="Train with the preset paper first"):
        recording.record_run(tiny_config(preset="paper-partial", **SGD), tiny_pack, "cpu", tmp_path / "runs")
    assert not list(tmp_path.glob("runs/*"))


def test_a_run_is_stopped_only_after_twelve_epochs_and_can_still_go_on(
    stop_paper_run, tiny_config, tiny_pack, tmp_path, monkeypatch, caplog
):
    config, runs = tiny_config(preset="paper", **SGD | {"epochs": 15}), tmp_path / "runs"
    with monkeypatch.context() as patch:
        patch.setattr(provenance, "peak_memory", lambda _: 99_999)
        stop_paper_run(11, epochs=15)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(QgitError, match="after epoch 12, and this one has finished 11"):
        recording.record_run(config, tiny_pack, "cpu", runs, stop=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before

    stop_paper_run(1, epochs=15)
    stopped = recording.record_run(config, tiny_pack, "cpu", runs, stop=True)
    assert [path.name for path in runs.iterdir()] == ["du-to-the-point-vectors-paper-s0"]
    assert (stopped.config, len(stopped.curve), stopped.record["peak_memory_mib"]) == (config, 12, 99_999)
    shorter = recording.record_run(replace(config, epochs=12), tiny_pack, "cpu", tmp_path / "shorter")
    for key in ("curve", "best_epoch", "dev", "dev_length_normalised"):
        assert stopped.record[key] == shorter.record[key]
    torch.testing.assert_close(*(load_model(weights_of(run)).state_dict() for run in (stopped, shorter)))

    with caplog.at_level("INFO", "qgit_lib"):
        assert len(recording.record_run(config, tiny_pack, "cpu", runs, replace=True).curve) == 15
    assert "Resuming after step 12" in caplog.text
