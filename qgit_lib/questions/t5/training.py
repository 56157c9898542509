"""Tuning the adapter, by a loop that can be killed at any moment and resumed."""

import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from qgit_lib.errors import QgitError
from qgit_lib.progress import progress
from qgit_lib.questions import devices
from qgit_lib.questions.t5.model import TunedT5
from qgit_lib.questions.t5.pack import Row
from qgit_lib.questions.training import CHECKPOINT_SECONDS, WARM_UP, read_checkpoint, write_checkpoint

POINTS = 20  # on the learning curve
POOL = 30  # batches are cut from this many batches' worth of pairs, sorted by length
PIECE = {"cpu": 16, "cuda": 1_024}  # the most pairs that go through the model at once
IGNORED = -100  # the label that transformers leaves out of the loss

log = logging.getLogger(__name__)


def batches(lengths: Sequence[int], size: int, seed: int) -> list[list[int]]:
    """Every pair once, in random batches of like length."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(lengths)).tolist()
    cut = []
    for first in range(0, len(order), size * POOL):
        pool = sorted(order[first : first + size * POOL], key=lengths.__getitem__)
        cut += [pool[start : start + size] for start in range(0, len(pool), size)]
    return [cut[i] for i in random.permutation(len(cut))]


def add_gradient(model: TunedT5, inputs: Sequence[list[int]], targets: Sequence[list[int]]) -> float:
    """Add the gradient of a batch's mean loss per token to the adapter's, and give that loss.

    The batch goes through in pieces whose questions are of like length, so that little of it is padding.
    """
    device = model.network.device
    rows, size = sorted(range(len(targets)), key=lambda row: len(targets[row])), PIECE[device.type]
    tokens, total = sum(map(len, targets)), 0.0
    for piece in (rows[first : first + size] for first in range(0, len(rows), size)):
        batch = model.batch([inputs[row] for row in piece])
        labels = model.padded([targets[row] for row in piece], IGNORED)
        share = sum(len(targets[row]) for row in piece) / tokens
        with devices.tensor_cores(True):
            with devices.fast_products(device):
                loss = share * model.network(**batch, labels=labels, use_cache=False).loss
            loss.backward()
        total += loss.item()
    return total


def train(model: TunedT5, pairs: Sequence[Row], checkpoint: Path) -> tuple[list[dict[str, float]], float]:
    """One pass over `pairs`, from `checkpoint` if that exists. Gives the learning curve and the seconds.

    No pair is seen twice, so the curve's perplexities are on pairs that were new to the model.
    """
    config = model.config
    inputs = model.inputs([pair.prompt for pair in pairs], config.longest_input)
    targets = model.tokens([pair.question for pair in pairs], config.longest_input)
    plan = batches(list(map(len, inputs)), config.batch_size, config.seed)
    weights = list(model.adapter().values())
    optimiser = torch.optim.AdamW(weights, config.rate, weight_decay=0.0, fused=True)
    losses: list[float] = []
    began = saved = time.monotonic()
    if checkpoint.exists():
        state = read_checkpoint(checkpoint)
        model.set_adapter(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        losses, began = state["losses"], began - state["seconds"]
        log.info("Resuming after step %d", len(losses))

    def save() -> None:
        state = {"model": model.adapter(), "optimiser": optimiser.state_dict(), "losses": losses}
        write_checkpoint(checkpoint, state | {"seconds": time.monotonic() - began})

    for step in progress(range(len(losses), len(plan)), "Tuning", unit="batch"):
        rows = plan[step]
        losses.append(add_gradient(model, [inputs[row] for row in rows], [targets[row] for row in rows]))
        torch.nn.utils.clip_grad_norm_(weights, config.gradient_norm)
        share = min((step + 1) / (WARM_UP * len(plan)), 1 - step / len(plan))
        optimiser.param_groups[0]["lr"] = config.rate * share
        optimiser.step()
        optimiser.zero_grad()
        if not math.isfinite(losses[-1]):
            raise QgitError(f"Training diverged at step {step + 1}: the loss is {losses[-1]}.")
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            save()
            saved = time.monotonic()
    save()
    seen = np.cumsum(list(map(len, plan)))
    curve = [
        {"pairs": int(seen[steps[-1]]), "train_perplexity": round(math.exp(np.take(losses, steps).mean()), 4)}
        for steps in np.array_split(np.arange(len(plan)), min(POINTS, len(plan)))
    ]
    return curve, time.monotonic() - began
