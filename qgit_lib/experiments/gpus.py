"""Training on GPUs or a cluster, where each run is one execution of `train_run.ipynb`."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import nbformat

from qgit_lib import corpora, disk
from qgit_lib.errors import QgitError
from qgit_lib.experiments import execution
from qgit_lib.experiments.training.preparing import split_pack
from qgit_lib.questions.config import AnyConfig
from qgit_lib.questions.runs import LOG, run_name

log = logging.getLogger(__name__)


type Cell = tuple[str, AnyConfig]  # a split and a configuration


def train_in_notebook(cell: Cell, folder: Path, **parameters: object) -> Path:
    """Record a run under `folder`, and give its own. `parameters` are further ones of the notebook.

    The executed notebook goes into the run's folder. If the run fails or is killed, it lies beside that.
    """
    split, config = cell
    name = run_name(split, config)
    usual = {"system": config.system, "preset": config.plain_preset, "seed": config.seed, "split": split}
    usual |= {"sample": corpora.on_sample(), "out": os.path.relpath(folder)}
    source, unfinished = execution.notebooks_folder() / "train_run.ipynb", folder / f"{name}.unfinished.ipynb"
    folder.mkdir(parents=True, exist_ok=True)
    log.info("Training %s on %s", name, parameters["device"])
    try:
        executed = execution.execute(source, usual | parameters, Path.cwd(), unfinished)
    except execution.NotebookFailed as error:
        raise QgitError(f"{name} failed, and its notebook is kept as {unfinished}: {error}") from error
    disk.write(folder / name / LOG, nbformat.writes(executed).encode())
    unfinished.unlink(missing_ok=True)
    return folder / name


def train_in_notebooks(cells: list[Cell], folder: Path, gpus: list[str]) -> None:
    """Each GPU takes the next run when it is free. One that fails stops no other."""
    for split, config in cells:
        split_pack(split, config)  # here, or each GPU's notebook would make the same one
    failed = []

    def take(cell: Cell) -> None:
        device = free.get()
        try:
            train_in_notebook(cell, folder, device=device, replace=True)
        except QgitError as error:
            log.error("%s", error)
            failed.append(run_name(*cell))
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
