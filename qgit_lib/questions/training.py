"""The one training loop, for every system."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from qgit_lib import devices
from qgit_lib.errors import QgitError, progress
from qgit_lib.questions.batching import Batcher, Encoded, Step, by_length
from qgit_lib.questions.config import AnyConfig
from qgit_lib.questions.models import System
from qgit_lib.questions.models.to_the_point import negative_log_likelihood

POINTS = 20  # on the learning curve of a run that makes one pass
CHECKPOINT_SECONDS = 60
WARM_UP = 0.03  # the share of AdamW's steps over which its rate rises

log = logging.getLogger(__name__)


@dataclass
class History:
    """How far training has come."""

    step: int = 0
    seconds: float = 0.0
    epochs: int = 0  # that are finished
    losses: list[float] = field(default_factory=list)  # of each step since then, summed over its tokens
    curve: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class Steps(NamedTuple):
    """Functions that can stand in for `train_step` and `perplexity`."""

    train_step: Callable[..., Tensor]
    perplexity: Callable[..., float]


def learning_rate(config: AnyConfig, step: int, steps_per_epoch: int) -> float:
    """SGD's rate is halved in each epoch after the steady ones (§3.3). AdamW's warms up and then decays."""
    if config.optimiser == "sgd":
        return config.rate * 0.5 ** max(0, step // steps_per_epoch + 1 - config.steady_epochs)
    steps = config.epochs * steps_per_epoch
    return config.rate * min((step + 1) / (WARM_UP * steps), 1 - step / steps)


def train(
    model: System,
    data: Any,
    dev: Any,
    device: torch.device,
    resumed: dict[str, Any] | None = None,
    keep: Callable[[dict[str, Any]], None] = lambda _: None,
    after_epoch: Callable[[History], None] = lambda _: None,
    fast: Steps | None = None,
) -> History:
    """Train `model`, and leave it at its epoch of lowest dev perplexity.

    `keep` is given the state of training each minute and each epoch. Such a state can later be `resumed`.
    """
    config = model.to(device).config
    learn, measure = fast or (train_step, perplexity)
    optimiser, pairs = make_optimiser(model), model.training_data(data)
    history = History()
    if resumed:
        model.set_learnt(resumed["model"])
        optimiser.load_state_dict(resumed["optimiser"])
        history = resumed["history"]
        log.info("Resuming after step %d", history.step)
    unread: list[Tensor] = []  # losses stay on the device until a save, so that no step waits for it
    saved = time.monotonic()

    def save() -> None:
        nonlocal saved
        history.seconds += time.monotonic() - saved
        history.losses += [loss.item() for loss in unread]
        total = sum(history.losses)
        if not math.isfinite(total):
            raise QgitError(f"Training diverged in epoch {history.epochs + 1}: the loss is {total}.")
        unread.clear()
        saved = time.monotonic()
        keep({"model": model.learnt(), "optimiser": optimiser.state_dict(), "history": vars(history)})

    with devices.tensor_cores(True), torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        for epoch in range(history.epochs + 1, config.epochs + 1):
            plan = pairs.plan(epoch)
            left = plan[history.step - (epoch - 1) * len(plan) :]
            model.train()
            for step in progress(pairs.steps(left), f"Epoch {epoch} of {config.epochs}", len(left), "batch"):
                # Dropout depends on the seed and the step alone, so a resumed run draws the same masks.
                _seed(device, config.seed * 1_000_003 + history.step)
                rate = learning_rate(config, history.step, len(plan))
                unread.append(learn(model, optimiser, step, rate))
                history.step += 1
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    save()
            save()
            _close_epoch(history, model, [pairs.targets[rows] for rows in plan], lambda: measure(model, dev))
            save()
            after_epoch(history)
    model.set_learnt(history.best_weights)
    return history


def make_optimiser(model: System) -> torch.optim.Optimizer:
    """The optimiser that the model's configuration names, over the weights that it learns."""
    config, weights = model.config, [weight for weight in model.parameters() if weight.requires_grad]
    kind = {"sgd": torch.optim.SGD, "adamw": torch.optim.AdamW}[config.optimiser]
    return kind(weights, config.rate, weight_decay=config.weight_decay, fused=True)


def train_step(
    model: System, optimiser: torch.optim.Optimizer, step: Step, rate: float, float32: bool = False
) -> Tensor:
    """Learn from one batch, and give its summed loss. `float32` forgoes a processor's bfloat16."""
    weights, losses = optimiser.param_groups[0]["params"], []
    bfloat16 = devices.precision(weights[0].device) == "bfloat16" and not float32
    for piece in step.pieces:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            P, penalty = model(piece)
        losses.append(negative_log_likelihood(P))
        ((losses[-1] + penalty.sum()) / step.divisor).backward()
    torch.nn.utils.clip_grad_norm_(weights, model.config.gradient_norm)
    optimiser.param_groups[0]["lr"] = rate
    optimiser.step()
    optimiser.zero_grad()
    return torch.stack(losses).detach().sum()


@torch.no_grad()
def perplexity(model: System, data: Encoded) -> float:
    """Of the reference questions in `data`, for each token."""
    model.eval()
    batches = Batcher(data, next(model.parameters()).device)(by_length(data, model.config.batch_size))
    total = sum(negative_log_likelihood(model(batch)[0]) for batch in batches)
    tokens = (data.lengths("question") - 1).sum()
    return math.exp(min(float(total) / tokens, 100))


def _seed(device: torch.device, seed: int) -> None:
    if device.type == "cuda":
        torch.cuda.manual_seed_all(seed)
    else:
        torch.default_generator.manual_seed(seed)


def _close_epoch(
    history: History, model: System, targets: list[np.ndarray], on_dev: Callable[[], float]
) -> None:
    """Extend the learning curve, and keep the weights if they are the best. `targets` are of each step."""
    history.epochs += 1
    tokens = np.array([step.sum() for step in targets])
    best = True
    if not model.single_pass:
        loss = math.exp(sum(history.losses) / tokens.sum())
        score = on_dev()
        best = all(score < point["dev_perplexity"] for point in history.curve)
        history.curve.append({"epoch": history.epochs, "train_perplexity": loss, "dev_perplexity": score})
        log.info("Epoch %d: perplexity %.2f in training, %.2f on dev", history.epochs, loss, score)
    else:  # in a single pass every pair is new to the model, so training's own perplexity makes the curve
        seen = np.cumsum(list(map(len, targets)))
        for steps in np.array_split(np.arange(len(targets)), min(POINTS, len(targets))):
            score = math.exp(np.take(history.losses, steps).sum() / tokens[steps].sum())
            history.curve.append({"pairs": int(seen[steps[-1]]), "train_perplexity": score})
        log.info("Trained in %d s, to a perplexity of %.2f", history.seconds, score)
    if best:
        history.best_epoch = history.epochs
        history.best_weights = {name: t.detach().to("cpu", copy=True) for name, t in model.learnt().items()}
    history.losses = []
