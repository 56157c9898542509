"""Training on GPUs, where each run is one execution of `train_run.ipynb`."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import nbformat

from qgit_lib import corpora, disk
from qgit_lib.errors import QgitError
from qgit_lib.experiments import execution
from qgit_lib.experiments.packing import split_pack
from qgit_lib.questions.config import AnyConfig
from qgit_lib.questions.runs import LOG, run_name

log = logging.getLogger(__name__)


type Cell = tuple[str, AnyConfig]  # a split and a configuration


def train_in_notebooks(cells: list[Cell], folder: Path, gpus: list[str]) -> None:
    """Each GPU takes the next run when it is free. The executed notebook stays in the run's folder."""
    for split, config in cells:
        split_pack(split, config)  # here, or each GPU's notebook would make the same one
    source, failed = execution.notebooks_folder() / "train_run.ipynb", []

    def train(split: str, config: AnyConfig, device: str) -> None:
        name = run_name(split, config)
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
            executed = execution.execute(source, parameters, Path.cwd())
        except execution.NotebookFailed as error:
            log.error("%s failed: %s", name, error)
            failed.append(name)
        else:
            disk.write(folder / name / LOG, nbformat.writes(executed).encode())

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
            execution.stop_kernels()
    if failed:
        raise QgitError(f"{', '.join(failed)} could not be trained. The same command tries them again.")
