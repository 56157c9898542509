"""The file that lets training be killed at any moment, and resumed."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import provenance
from qgit_lib.questions import training
from qgit_lib.questions.batching import TrainingData
from qgit_lib.questions.models import System
from qgit_lib.questions.training import History

CHECKPOINT_FORMAT = 2


def train_resumably(
    model: System, data: Any, dev: Any, device: torch.device, checkpoint: Path, **options: Any
) -> History:
    """`training.train`, from `checkpoint` if that exists."""
    resumed = read_checkpoint(checkpoint, model.training_data(data)) if checkpoint.exists() else None

    def keep(state: dict[str, Any]) -> None:
        write_checkpoint(checkpoint, state | {"peak_memory_mib": peak_memory(checkpoint, device)})

    return training.train(model, data, dev, device, resumed, keep, **options)


def peak_memory(checkpoint: Path, device: torch.device) -> int | None:
    """Of this process and all that worked on the run before it, in MiB."""
    state = torch.load(checkpoint, "cpu", weights_only=True, mmap=True) if checkpoint.exists() else {}
    return max(filter(None, [state.get("peak_memory_mib"), provenance.peak_memory(device)]), default=None)


def write_checkpoint(checkpoint: Path, state: dict[str, Any]) -> None:
    """Write a state that `training.train` keeps."""
    content = io.BytesIO()  # writing to a file, torch would report a full disk as a fault of its own
    torch.save({"format": CHECKPOINT_FORMAT} | state, content)
    disk.write(checkpoint, content.getvalue())


def read_checkpoint(checkpoint: Path, pairs: TrainingData) -> dict[str, Any]:
    """The `model`, `optimiser` and `history` of a run on `pairs`, from a checkpoint of any version."""
    try:
        state: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
        disk.check_version(checkpoint, state["format"], CHECKPOINT_FORMAT)
        if state["format"] == 1 and "history" in state:  # it has the sum of the epoch's losses
            history = state["history"]
            history |= {"epochs": len(history["curve"]), "losses": [history.pop("epoch_loss")]}
        elif state["format"] == 1:  # T5's has the mean loss of each step
            steps = zip(state["losses"], pairs.plan(1), strict=False)
            losses = [mean * int(pairs.targets[rows].sum()) for mean, rows in steps]
            state["history"] = {"step": len(losses), "seconds": state["seconds"], "losses": losses}
        return state | {"history": History(**state["history"])}
    except (RuntimeError, EOFError, OSError, LookupError, ValueError, pickle.UnpicklingError) as error:
        raise QgitError(
            f"The checkpoint {checkpoint} is damaged. Delete it to train from the start."
        ) from error
