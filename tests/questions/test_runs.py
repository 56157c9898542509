"""Recorded runs, their staleness, and the grid of them."""

import json
from collections import Counter
from dataclasses import asdict, replace

import pandas as pd
import pytest

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.experiments.grid import record_grid, record_tools
from qgit_lib.experiments.recorded import catalogue
from qgit_lib.experiments.recorded.run_writer import add_table
from qgit_lib.experiments.training import recording
from qgit_lib.pretrained.named import SHIPPED, SHIPPED_RUN, has_weights, weights_of
from qgit_lib.questions import evaluation, runs, splits
from qgit_lib.questions.config import PRESETS, Config, Search, configure
from qgit_lib.questions.systems import SYSTEMS

ORIGIN = {"data": "abc", "pipeline": 1, "unofficial_files": []}


def write_run(folder, config, origin=ORIGIN, split="du"):
    folder = folder / runs.run_name(split, config)
    folder.mkdir(parents=True, exist_ok=True)
    record = {"format": 1, "split": split, "config": asdict(config), "origin": origin, "curve": []}
    (folder / "run.json").write_text(json.dumps(record))
    return runs.load_run(folder)


@pytest.mark.parametrize("config", PRESETS.values(), ids=PRESETS)
def test_a_configuration_survives_json(config):
    assert Config.from_dict(json.loads(json.dumps(asdict(config)))) == config


def test_predictions_stay_text(tmp_path):
    run = write_run(tmp_path, configure())
    table = pd.DataFrame(
        {"id": ["007", "1e3", "3", "4"], "question": ['" what', "nan", "a \\ , ' 北 ?", "null"]}
    )
    add_table(run, "predictions-allennlp", table)
    assert run.predictions("allennlp").to_dict("list") == table.to_dict("list")
    with pytest.raises(QgitError, match="no variant 'Dev'. It has: allennlp"):
        run.predictions("Dev")
    with pytest.raises(QgitError, match="predictions.tsv.gz is missing"):
        run.predictions()


def test_a_run_is_found_by_name_and_a_wrong_name_lists_the_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "default_runs", lambda: tmp_path)
    run = write_run(tmp_path, configure("s2s", seed=2))
    assert runs.load_run("du-s2s-compact-s2") == run
    with pytest.raises(QgitError, match="There is no run du-s2s.*has: du-s2s-compact-s2"):
        runs.load_run("du-s2s")


def test_a_run_without_weights_says_how_to_make_them(tmp_path):
    assert weights_of(runs.load_run(SHIPPED_RUN)).read_bytes() == SHIPPED[SHIPPED_RUN].read_bytes()
    assert not has_weights(write_run(tmp_path, configure()))  # it has only the shipped run's name
    with pytest.raises(QgitError, match="qgit train s2s --split du --preset compact --seed 2"):
        weights_of(write_run(tmp_path, configure("s2s", seed=2)))


@pytest.mark.parametrize(
    "recipe, origin, current",
    [
        ({}, {}, True),
        ({}, {"unofficial_files": ["squad/train-v1.1.json"]}, True),
        ({}, {"data": "other"}, False),
        ({}, {"pipeline": 2}, False),
        ({"epochs": 99}, {}, False),
        ({"search": Search(beam=9)}, {}, False),
        ({"preset": "withdrawn"}, {}, False),
    ],
)
def test_a_run_goes_stale_with_its_data_pipeline_or_recipe(recipe, origin, current, tmp_path):
    assert write_run(tmp_path, replace(configure(), **recipe)).is_current(ORIGIN | origin) == current


@pytest.mark.parametrize(
    "origin, name",
    [
        ({"vectors": "mine.txt 123"}, "du-s2s-vectors-compact-s0"),
        ({"relations": "x"}, "du-s2s-openie-compact-s0"),
    ],
)
def test_a_run_on_the_users_vectors_or_relations_never_passes_for_the_standard_one(origin, name, tmp_path):
    assert runs.run_name("du", configure("s2s"), ORIGIN | origin) == name
    assert not write_run(tmp_path, configure("s2s"), ORIGIN | origin).is_current(ORIGIN)


def test_the_grid_has_table_4_the_ablations_and_the_seeds():
    cells = [(split, config.system, config.seed) for split, config in evaluation.grid("compact")]
    assert len(set(cells)) == len(cells)
    du = Counter(system for split, system, _ in cells if split == "du")
    assert du.keys() == {*evaluation.TABLE_4.values(), *evaluation.ABLATIONS} <= SYSTEMS.keys()
    assert {system: n for system, n in du.items() if n > 1} == dict.fromkeys(
        ["to-the-point", "no-relation", "hybrid", "mp-gsa", "no-gate", "no-relation-copy"], 3
    )
    zhou = {system for split, system, _ in cells if split == "zhou"}
    assert zhou == {*evaluation.TABLE_4.values(), "no-relation"} - {"s2s"}
    assert cells[0] == ("du", "to-the-point", 0)


def test_all_systems_get_one_recipe():
    assert {replace(config, system="", seed=0) for _, config in evaluation.grid("compact")} == {configure("")}


def test_only_missing_and_stale_runs_are_trained(tmp_path, monkeypatch, on_sample):
    trained, stop_at = [], []

    def record(config, pack, device, folder, replace):
        if config.system in stop_at:
            raise KeyboardInterrupt(stop_at.pop())
        trained.append(config.system)
        return write_run(folder, config, pack.origin, pack.split)

    def train(retrain=False):
        trained.clear()
        record_grid(tmp_path, preset="smoke", device="cpu", retrain=retrain)
        return trained

    configs = [configure(system, "smoke") for system in ("s2s", "hybrid", "ass2s")]
    monkeypatch.setattr(recording, "record_run", record)
    monkeypatch.setattr(evaluation, "grid", lambda _: [("du", config) for config in configs])
    write_run(tmp_path, configs[0], splits.origin("du"))
    write_run(tmp_path, configs[1], splits.origin("du") | {"pipeline": 0})
    assert [evaluation.current_run("du", c, tmp_path) is not None for c in configs] == [
        True,
        False,
        False,
    ]
    assert train() == ["hybrid", "ass2s"]
    assert train() == []
    stop_at.append("hybrid")
    with pytest.raises(KeyboardInterrupt):
        train(retrain=True)
    assert trained == ["s2s"] and train(retrain=True) == ["hybrid", "ass2s"]
    assert train(retrain=True) == ["s2s", "hybrid", "ass2s"]
    for other in ({"data": "the real corpus"}, {"vectors": "mine.txt 123"}):
        write_run(tmp_path, configs[2], splits.origin("du") | other)
        with pytest.raises(QgitError, match="du-ass2s-smoke-s0 holds a run on other data"):
            train(retrain=True)
        assert trained == []


def test_only_missing_tools_are_recorded_and_one_that_is_not_installed_is_named(
    real_data, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("QGIT_JAVA", str(tmp_path))
    record_tools(["nlp4j"], store.default_runs(), "cpu")
    assert not caplog.text and catalogue.missing(None, "nlp4j") == {}
    record_tools(["nlp4j"], tmp_path, "cpu")
    assert (
        "make java" in caplog.text and "qgit record nlp4j" in catalogue.missing(tmp_path, "nlp4j")["it-nlp4j"]
    )
