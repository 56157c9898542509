"""Equation 8, minimised by a loop that can be killed at any moment and resumed."""

import io
import logging
import math
import pickle
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.progress import progress
from qgit_lib.questions.batching import Batch, Batcher, by_length, shuffled
from qgit_lib.questions.config import Config
from qgit_lib.questions.devices import fast_products, tensor_cores
from qgit_lib.questions.encoding import Encoded
from qgit_lib.questions.models import kernels
from qgit_lib.questions.models.base import QuestionModel

CHECKPOINT_FORMAT = 1
CHECKPOINT_SECONDS = 60
WARM_UP = 0.03  # the share of AdamW's steps over which its rate rises

log = logging.getLogger(__name__)


@dataclass
class History:
    """How far training has come."""

    step: int = 0
    seconds: float = 0.0
    epoch_loss: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def learning_rate(config: Config, step: int, steps_per_epoch: int) -> float:
    if config.optimiser == "sgd":
        return config.rate * 0.5 ** max(0, step // steps_per_epoch + 1 - config.steady_epochs)
    steps = config.epochs * steps_per_epoch
    return config.rate * min((step + 1) / (WARM_UP * steps), 1 - step / steps)


@torch.no_grad()
def perplexity(model: QuestionModel, batcher: Batcher) -> float:
    model.eval()
    batches = batcher(by_length(batcher.data, model.config.batch_size))
    with fast_products(batcher.device) if kernels.made_for(model.config) else nullcontext():
        total = sum(model(batch)[0].sum() for batch in batches)
    return math.exp(min(float(total) / _targets(batcher.data), 100))


def train(
    model: QuestionModel,
    data: Encoded,
    dev: Encoded,
    device: torch.device,
    checkpoint: Path,
    after_epoch: Callable[[History], None] = lambda _: None,
) -> History:
    """Train `model`, from `checkpoint` if that exists, and leave it at its epoch of lowest dev perplexity."""
    config = model.to(device).config
    optimiser = make_optimiser(model)
    history = _resume(checkpoint, model, optimiser) if checkpoint.exists() else History()
    batcher, dev_batcher = Batcher(data, device), Batcher(dev, device)
    steps = math.ceil(len(data) / config.batch_size)
    epoch_loss = torch.tensor(history.epoch_loss, device=device)  # there, so that no step waits for it
    saved = time.monotonic()

    def save() -> None:
        nonlocal saved
        history.seconds += time.monotonic() - saved
        history.epoch_loss, saved = epoch_loss.item(), time.monotonic()
        state = {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "history": vars(history)}
        write_checkpoint(checkpoint, state)

    with tensor_cores(True), torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        for epoch in range(len(history.curve) + 1, config.epochs + 1):
            plan = shuffled(data, config.batch_size, config.seed, epoch)[history.step - (epoch - 1) * steps :]
            model.train()
            for batch in progress(batcher(plan), f"Epoch {epoch} of {config.epochs}", len(plan), "batch"):
                # Dropout depends on the seed and the step alone, so a resumed run draws the same masks.
                _seed(device, config.seed * 1_000_003 + history.step)
                epoch_loss += train_step(model, optimiser, batch, learning_rate(config, history.step, steps))
                history.step += 1
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    save()
            _close_epoch(history, model, epoch_loss.item() / _targets(data), perplexity(model, dev_batcher))
            epoch_loss.zero_()
            save()
            after_epoch(history)
    model.load_state_dict(history.best_weights)
    return history


def _targets(data: Encoded) -> int:
    return int((data.lengths("question") - 1).sum())


def _seed(device: torch.device, seed: int) -> None:
    (torch.cuda.manual_seed_all if device.type == "cuda" else torch.default_generator.manual_seed)(seed)


def make_optimiser(model: QuestionModel) -> torch.optim.Optimizer:
    config = model.config
    kind = {"sgd": torch.optim.SGD, "adamw": torch.optim.AdamW}[config.optimiser]
    return kind(model.parameters(), config.rate, weight_decay=config.weight_decay, fused=True)


def train_step(
    model: QuestionModel, optimiser: torch.optim.Optimizer, batch: Batch, rate: float, float32: bool = False
) -> Tensor:
    """Learn from one batch, and give its summed loss. `float32` forgoes a processor's bfloat16."""
    with nullcontext() if float32 else fast_products(batch.sentence.word.device):
        losses, penalties = model(batch)
        by_kernels = kernels.in_use(model.config)
    loss = losses.sum()
    # Summed over tokens and averaged over the batch, as SGD at rate 1 presumes.
    ((loss + penalties.sum()) / len(losses)).backward()
    parameters = optimiser.param_groups[0]["params"]
    if by_kernels:
        kernels.descend(parameters, rate, model.config.gradient_norm)
    else:
        torch.nn.utils.clip_grad_norm_(parameters, model.config.gradient_norm)
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
    optimiser.zero_grad()
    return loss.detach()


def _close_epoch(history: History, model: QuestionModel, loss: float, dev_perplexity: float) -> None:
    epoch = len(history.curve) + 1
    if not math.isfinite(loss):
        raise QgitError(f"Training diverged in epoch {epoch}: the loss is {loss}.")
    if all(dev_perplexity < point["dev_perplexity"] for point in history.curve):
        history.best_epoch = epoch
        history.best_weights = {
            name: tensor.to("cpu", copy=True) for name, tensor in model.state_dict().items()
        }
    history.curve.append(
        {"epoch": epoch, "train_perplexity": math.exp(loss), "dev_perplexity": dev_perplexity}
    )
    log.info("Epoch %d: perplexity %.2f in training, %.2f on dev", epoch, math.exp(loss), dev_perplexity)


def write_checkpoint(checkpoint: Path, state: dict[str, Any]) -> None:
    content = io.BytesIO()  # writing to a file, torch would report a full disk as a fault of its own
    torch.save({"format": CHECKPOINT_FORMAT} | state, content)
    store.write(checkpoint, content.getvalue())


def read_checkpoint(checkpoint: Path) -> dict[str, Any]:
    try:
        state: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
        store.check_version(checkpoint, state["format"], CHECKPOINT_FORMAT)
    except (RuntimeError, EOFError, OSError, LookupError, ValueError, pickle.UnpicklingError) as error:
        raise QgitError(
            f"The checkpoint {checkpoint} is damaged. Delete it to train from the start."
        ) from error
    return state


def _resume(checkpoint: Path, model: QuestionModel, optimiser: torch.optim.Optimizer) -> History:
    state = read_checkpoint(checkpoint)
    model.load_state_dict(state["model"])
    optimiser.load_state_dict(state["optimiser"])
    log.info("Resuming after step %d", state["history"]["step"])
    return History(**state["history"])
