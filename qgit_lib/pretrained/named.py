"""Finding a trained question generator by the name that a user gives: shipped, a run or a file."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from qgit_lib import disk, store
from qgit_lib.devices import find_device
from qgit_lib.errors import QgitError
from qgit_lib.pretrained.generators import load_model
from qgit_lib.pretrained.sources import Source, split_source
from qgit_lib.questions import runs
from qgit_lib.questions.config import OWN_PRESETS, AnyConfig, is_own
from qgit_lib.questions.models import System
from qgit_lib.questions.runs import QuestionRun

SHIPPED_RUN = "du-to-the-point-compact-s0"
SHIPPED = {path.stem: path for path in store.PACKAGE.glob("weights/du-*.safetensors")}  # by their run's name
SHORT_NAMES = {"to-the-point": SHIPPED_RUN, "t5": "du-t5-compact-s0", "flan-t5": "du-flan-t5-compact-s0"}


def is_standard(config: AnyConfig) -> bool:
    """Whether a run has one of qgit's own systems, and none of a user's settings."""
    return not is_own(config.system) and config.preset == config.plain_preset


def has_weights(run: QuestionRun) -> bool:
    """Of the committed runs only the shipped models' have; a run made here always does."""
    shipped = run.name in SHIPPED and disk.checksum(SHIPPED[run.name]) == run.record.get("weights_sha256")
    return shipped or (run.folder / runs.WEIGHTS).exists()


def weights_of(run: QuestionRun) -> Path:
    """The file of a run's model."""
    if not has_weights(run):
        if not is_standard(run.config):
            raise QgitError(f"The run {run.name} has no weights here. Train it again, with --replace.")
        how = runs.command(run.split, run.config)
        raise QgitError(f"The run {run.name} has no weights here. Make them with: {how} --out runs")
    own = run.folder / runs.WEIGHTS
    return own if own.exists() else SHIPPED[run.name]


def weights_or_shipped(run: QuestionRun | None) -> Path:
    """The file of a run's model or, failing that, of Li et al.'s model as it ships."""
    return weights_of(run) if run and has_weights(run) else SHIPPED[SHIPPED_RUN]


def find_weights(name: str | Path | None = None) -> Path:
    """A shipped model's file, or that of a run's name, a run's folder or a weights file."""
    own = None if name is None else _own_weights(Path(name).expanduser())
    if own:
        return own
    run = SHIPPED_RUN if name is None else SHORT_NAMES.get(str(name), str(name))
    if run == SHIPPED_RUN and run not in SHIPPED:
        raise QgitError(f"The shipped model {run} is missing. Install qgit again.")
    if path := SHIPPED.get(run) or _own_weights(Path(run)):
        return path
    if name in OWN_PRESETS:
        raise QgitError(f"There is no tuned T5 here. Tune one with: qgit train {name} --split du")
    folders = runs.OWN_RUNS, store.default_runs()
    found = {file.parent.name for folder in folders for file in folder.glob(f"*/{runs.WEIGHTS}")}
    raise QgitError(
        f"There is no model {str(name)!r}. Give a run's folder, a .safetensors file, "
        f"or one of: {', '.join(sorted(found | set(SHIPPED)))}."
    )


def _own_weights(path: Path) -> Path | None:
    if path.is_file():
        return path
    run = runs.named_run(path, own_first=True)  # the report's run of that name may have no weights
    return weights_of(run) if run else None


def load_generator(
    name: str | Path | None = None, base: str | Path | None = None, device: str = "cpu"
) -> Any:
    """The model that `find_weights` names. It is loaded once, and shared: do not train it.

    A user's own model is named after the file of its class, as in my_gate.py:RUN.
    """
    source, model = split_source(SHIPPED_RUN if name is None else name)
    if source and not model:
        raise QgitError(f"Name a trained run after the file, as in {source.path}:RUN.")
    path = find_weights(model)
    return _loaded(path.resolve(), path.stat().st_mtime_ns, base, source, find_device(device))


@lru_cache(maxsize=2)
def _loaded(
    path: Path, modified: int, base: str | Path | None, source: Source | None, device: torch.device
) -> System:
    return load_model(path, base, source).to(device)
