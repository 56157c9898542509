"""`qgit missing`, and the commands that it prints."""

import json
import shlex
from pathlib import Path

import pytest

from qgit_lib import store
from qgit_lib.questions import evaluation
from qgit_lib.questions.runs import run_name


def test_in_an_empty_folder_the_reports_whole_grid_is_missing(call):
    status, printed, _ = call("missing --sample --preset smoke")
    lines = [shlex.split(line) for line in printed.splitlines()]
    names = [f"{words[4]}-{words[2]}-{words[6]}-s{words[8]}" for words in lines]
    assert status == 0 and names == [run_name(*cell) for cell in evaluation.grid("smoke")]
    assert not list(Path().iterdir())


def test_outside_a_checkout_the_packaged_runs_are_not_missing(call, real_data, monkeypatch):
    monkeypatch.setattr(store, "PACKAGED_RUNS", store.default_runs())
    monkeypatch.setattr(store, "checkout", lambda: None)
    (line,) = call("missing to-the-point --split du --seeds 4")[1].splitlines()
    assert "--seed 3" in line and "--replace" not in line
    assert len(call("missing to-the-point --split du --seeds 4 --out new")[1].splitlines()) == 4


def test_a_line_names_a_device_only_if_the_user_does(call):
    listing = "missing s2s --split du --seeds 1 --sample"
    assert "--device" not in call(listing)[1] and "--device cuda " in call(f"{listing} --device cuda")[1]


def test_a_stale_run_is_listed_and_its_successor_keeps_it(call):
    def train_missing():
        (line,) = call(listing)[1].splitlines()
        return Path(call(line.removeprefix("qgit ").replace(" --notebook", ""))[1].strip())

    listing = "missing no-relation --split du --seeds 1 --sample --preset smoke --set epochs=1"
    folder = train_missing()
    assert call(listing)[:2] == (0, "")
    record = json.loads((folder / "run.json").read_text())
    record["origin"]["pipeline"] = 0
    (folder / "run.json").write_text(json.dumps(record))
    stale = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert train_missing() == folder and call(listing)[:2] == (0, "")
    (kept,) = folder.parent.glob("superseded/*")
    assert {path.name: path.read_bytes() for path in kept.iterdir()} == stale


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--set epochs=2", "Name a SYSTEM"),
        ("--split li", "Unknown split"),
        ("--preset huge", "Unknown preset"),
        ("bert", "Unknown system"),
        ("s2s --set epoch=2", "Unknown setting"),
    ],
)
def test_an_unusable_call_lists_nothing(call, arguments, message):
    status, printed, said = call(f"missing --sample {arguments}")
    assert (status, printed) == (2, "") and message in said
