"""Training every run that the notebooks read. On GPUs, each run is one execution of `train_run.ipynb`."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import nbformat

from qgit_lib import corpora, devices, store
from qgit_lib.errors import QgitError
from qgit_lib.questions import evaluation, recording, runs, splits
from qgit_lib.questions.config import AnyConfig, configure
from qgit_lib.questions.pack import load_pack, split_pack
from qgit_lib.relations import openie4
from qgit_lib.report import notebooks

type Cell = tuple[str, AnyConfig]  # a split and a configuration

log = logging.getLogger(__name__)


def train_grid(folder: Path, *, preset: str, device: str, retrain: bool) -> None:
    """Record every run of the grid that is missing or stale; with `retrain`, every run. Either resumes."""
    gpus, wanted = devices.gpus(device), evaluation.grid(preset)
    if preset == "compact" and not corpora.on_sample():
        wanted += [cell for experiment in evaluation.EXPERIMENTS for cell in evaluation.grid(experiment)]
    for split, config in wanted:
        # A stale run gives way to its successor. A user's experiment under the same name does not.
        if run := evaluation.recorded_run(split, config, folder):
            other_data = corpora.on_sample() and run.origin["data"] != splits.origin(split)["data"]
            if other_data or runs.substitutes(run.origin):
                raise QgitError(
                    f"{run.folder} holds a run on other data, vectors or relations. Move it first."
                )
    # A file marks when a retraining began, so that one that was stopped skips the runs that it has made.
    began = store.derived("retraining.txt", (str(folder), preset), Path.touch) if retrain else None

    def is_done(cell: Cell) -> bool:
        if (run := evaluation.current_run(*cell, folder)) is None:
            return False
        return began is None or (run.folder / store.RECORD).stat().st_mtime_ns > began.stat().st_mtime_ns

    left = [cell for cell in wanted if not is_done(cell)]
    if not store.Run.read(
        folder / openie4.RUN
    ):  # its tool is optional, and the notebooks name what is missing
        left = [
            (split, config)
            for split, config in left
            if config.experiment != "openie" or preset == config.preset
        ]
    if gpus:
        train_in_notebooks(left, folder, gpus)
    else:
        for split, config in left:
            recording.record_run(config, load_pack(split_pack(split, config)), device, folder, replace=True)
    main = configure(preset=preset)
    if not main.experiment and (run := evaluation.current_run("du", main, folder)) and run.has_weights:
        if not run.has("allennlp"):
            recording.record_tagger_questions(run, device)
        if not run.has("each-relation"):
            recording.record_each_relation(run, device)
    if began:
        began.unlink()


def train_in_notebooks(cells: list[Cell], folder: Path, gpus: list[str]) -> None:
    """Each GPU takes the next run when it is free. The executed notebook stays in the run's folder."""
    for split, config in cells:
        split_pack(split, config)  # here, or each GPU's notebook would make the same one
    source, failed = notebooks.numbered()[0].with_name("train_run.ipynb"), []

    def train(split: str, config: AnyConfig, device: str) -> None:
        name = runs.run_name(split, config)
        parameters = {key: getattr(config, key) for key in ("system", "preset", "seed")}
        parameters |= {
            "split": split,
            "sample": corpora.on_sample(),
            "device": device,
            "out": os.path.relpath(folder),
            "replace": True,
        }
        log.info("Training %s on %s", name, device)
        try:
            executed = notebooks.execute(source, parameters, Path.cwd())
        except notebooks.NotebookFailed as error:
            log.error("%s failed: %s", name, error)
            failed.append(name)
        else:
            store.write(folder / name / runs.LOG, nbformat.writes(executed).encode())

    def take(cell: Cell) -> None:
        device = free.get()
        try:
            train(*cell, device)
        finally:
            free.put(device)

    free: SimpleQueue[str] = SimpleQueue()
    for device in gpus:
        free.put(device)
    with ThreadPoolExecutor(len(gpus)) as pool:
        try:
            list(pool.map(take, cells))
        finally:
            notebooks.stop_kernels()
    if failed:
        raise QgitError(f"{', '.join(failed)} could not be trained. The same command tries them again.")
