"""Recording the runs that the notebooks read: those that are missing or stale, or all of them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from qgit_lib import cache, corpora, devices, store
from qgit_lib.errors import QgitError
from qgit_lib.experiments.gpus import Cell, train_in_notebooks
from qgit_lib.experiments.recorded import catalogue, openie, tagger_run
from qgit_lib.experiments.tools import record_tagger, recorders
from qgit_lib.experiments.training import decodings, recording
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.experiments.training.preparing import split_pack
from qgit_lib.it import parsers
from qgit_lib.pretrained.named import has_weights
from qgit_lib.questions import evaluation, splits
from qgit_lib.questions.config import configure
from qgit_lib.questions.runs import substitutes

log = logging.getLogger(__name__)


def record_grid(folder: Path, *, preset: str, device: str, retrain: bool) -> None:
    """Record a preset's runs. On the real corpora, the main preset brings the experiments and tools."""
    devices.find_device(device)  # refuses now, and not after an hour of other tools
    with_experiments = _has_experiments(preset)
    if with_experiments:
        record_tools([*parsers.RECORDED, "it-seeds", "it-classifier", "openie", "sentences"], folder, device)
    cells = report_cells(preset)
    # A file marks when a retraining began, so that one that was stopped skips the runs that it has made.
    began = cache.derived("retraining.txt", (str(folder), preset), Path.touch) if retrain else None
    _train([cell for cell in cells if not is_done(cell, folder, began)], folder, device)
    _add_variants(folder, preset, device)
    if began:
        began.unlink()
    if with_experiments:
        record_tools(["qa"], folder, device)


def report_cells(preset: str) -> list[Cell]:
    """The runs of the recurrent systems that a preset's report reads."""
    cells = evaluation.grid(preset)
    if _has_experiments(preset):
        cells += [cell for experiment in evaluation.EXPERIMENTS for cell in evaluation.grid(experiment)]
    usable = [cell for cell in cells if cell[1].experiment != "openie" or openie.find()]
    if len(usable) < len(cells):
        log.warning(
            "The runs on Open IE 4's relations are left out. They need: %s", catalogue.COMMANDS["openie"]
        )
    return usable


def _has_experiments(preset: str) -> bool:
    return preset == "compact" and not corpora.on_sample()


def record_tools(tools: Sequence[str], folder: Path, device: str) -> None:
    """Record each tool whose run is missing or stale. One that is not installed is named and passed over."""
    for tool in tools:
        if catalogue.missing(folder, tool):
            try:
                recorders.record(tool, folder, True, device)
            except QgitError as error:
                log.warning("%s", error)


def is_done(cell: Cell, folder: Path, began: Path | None = None) -> bool:
    """Whether a run is recorded and not stale. A user's experiment under the same name is refused."""
    run = evaluation.recorded_run(*cell, folder)
    if run is None:
        return False
    origin = splits.origin(run.split)
    other_data = corpora.on_sample() and run.origin["data"] != origin["data"]
    if other_data or substitutes(run.origin):
        raise QgitError(f"{run.folder} holds a run on other data, vectors or relations. Move it first.")
    recent = began is None or (run.folder / store.RECORD).stat().st_mtime_ns > began.stat().st_mtime_ns
    return recent and run.config == cell[1] and run.has_inputs(origin)


def _train(cells: list[Cell], folder: Path, device: str) -> None:
    gpus = devices.gpus(device)
    if gpus:
        train_in_notebooks(cells, folder, gpus)
        return
    for split, config in cells:
        recording.record_run(config, load_pack(split_pack(split, config)), device, folder, replace=True)


def _add_variants(folder: Path, preset: str, device: str) -> None:
    """Decode the main run with AllenNLP's relations and with each relation, if it lacks those."""
    config = configure(preset=preset)
    run = evaluation.current_run("du", config, folder)
    if run and has_weights(run) and not config.experiment:
        if not run.has(tagger_run.VARIANT):
            record_tagger.record_questions(run, device)
        if not run.has("each-relation"):
            decodings.record_each_relation(run, device)
