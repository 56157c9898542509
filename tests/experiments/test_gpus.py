"""Training through papermill. Two CPU workers stand in for two GPUs."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import nbformat
import pytest

from qgit_lib.errors import QgitError
from qgit_lib.experiments import execution, gpus
from qgit_lib.questions import evaluation, runs
from qgit_lib.questions.config import configure
from qgit_lib.report.site import notebooks


def test_each_run_keeps_its_executed_notebook_and_a_failure_stops_no_other(on_sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = [("du", configure("no-relation", "smoke")), ("zhou", configure("s2s", "smoke", 1))]
    with pytest.raises(QgitError, match="^du-absent-smoke-s0 could not be trained"):
        gpus.train_in_notebooks(
            [("du", replace(good[0][1], system="absent")), *good], tmp_path, ["cpu", "cpu"]
        )
    (kept,) = tmp_path.glob("*.ipynb")
    outputs = [output for cell in nbformat.read(kept, 4).cells for output in cell.get("outputs", ())]
    assert kept.name == "du-absent-smoke-s0.unfinished.ipynb" and "Unknown system" in outputs[-1]["evalue"]
    for cell in good:
        run = evaluation.current_run(*cell, tmp_path)
        log = nbformat.writes(nbformat.read(run.folder / runs.LOG, 4))
        assert run.name in log and "dev_perplexity" in log and str(tmp_path) not in log


def test_no_two_runs_share_a_gpu_at_once(on_sample, tmp_path, monkeypatch):
    both, seen = threading.Barrier(2, timeout=60), []

    def execute(path, parameters, folder, log):
        seen.append((parameters["seed"], parameters["device"]))
        both.wait()
        return nbformat.v4.new_notebook()

    monkeypatch.setattr("qgit_lib.experiments.execution.execute", execute)
    cells = [("du", configure("s2s", "smoke", seed)) for seed in range(4)]
    gpus.train_in_notebooks(cells, tmp_path, ["cuda:0", "cuda:1"])
    assert sorted(seed for seed, _ in seen) == [0, 1, 2, 3]
    assert {gpu for _, gpu in seen[:2]} == {gpu for _, gpu in seen[2:]} == {"cuda:0", "cuda:1"}


def test_the_notebook_trains_t5(tmp_path):
    source = notebooks.numbered()[0].with_name("train_run.ipynb")
    execution.execute(source, {"system": "t5", "out": "."}, tmp_path)
    assert runs.load_run(tmp_path / "du-t5-smoke-s0").has("dev")


def test_a_notebook_in_another_thread_can_be_stopped(tmp_path, write_notebook):
    os.mkfifo(began := tmp_path / "began")
    path = write_notebook(
        tmp_path / "endless.ipynb", "", "import time; open('began', 'w').close(); time.sleep(120)"
    )
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(execution.execute, path, {}, tmp_path)
        began.read_text()
        execution.stop_kernels()
        assert isinstance(running.exception(), execution.NotebookFailed)
