"""The one training loop, for every system. It can be killed at any moment and resumed."""

import io
import logging
import math
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qgit_lib import store
from qgit_lib.errors import QgitError, progress
from qgit_lib.questions.batching import Batcher, Encoded, by_length
from qgit_lib.questions.config import AnyConfig, Config
from qgit_lib.questions.models import Step, System, TrainingData, kernels
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.models.to_the_point import negative_log_likelihood

CHECKPOINT_FORMAT = 2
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


def learning_rate(config: AnyConfig, step: int, steps_per_epoch: int) -> float:
    """SGD's rate is halved in each epoch after the steady ones (§3.3). AdamW's warms up and then decays."""
    if isinstance(config, Config) and config.optimiser == "sgd":
        return config.rate * 0.5 ** max(0, step // steps_per_epoch + 1 - config.steady_epochs)
    steps = config.epochs * steps_per_epoch
    return config.rate * min((step + 1) / (WARM_UP * steps), 1 - step / steps)


def train(
    model: System,
    data: Any,
    dev: Any,
    device: torch.device,
    checkpoint: Path,
    after_epoch: Callable[[History], None] = lambda _: None,
) -> History:
    """Train `model`, from `checkpoint` if that exists, and leave it at its epoch of lowest dev perplexity."""
    config = model.to(device).config
    optimiser, pairs = make_optimiser(model), model.training_data(data)
    history = _resume(checkpoint, model, optimiser, pairs) if checkpoint.exists() else History()
    unread: list[Tensor] = []  # losses stay on the device until a save, so that no step waits for it
    saved = time.monotonic()

    def save() -> None:
        nonlocal saved
        history.seconds += time.monotonic() - saved
        history.losses += [loss.item() for loss in unread]
        if not math.isfinite(total := sum(history.losses)):
            raise QgitError(f"Training diverged in epoch {history.epochs + 1}: the loss is {total}.")
        unread.clear()
        saved = time.monotonic()
        state = {"model": model.learnt(), "optimiser": optimiser.state_dict(), "history": vars(history)}
        _write_checkpoint(checkpoint, state)

    with tensor_cores(True), torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        for epoch in range(history.epochs + 1, config.epochs + 1):
            plan = pairs.plan(epoch)
            left = plan[history.step - (epoch - 1) * len(plan) :]
            model.train()
            for step in progress(pairs.steps(left), f"Epoch {epoch} of {config.epochs}", len(left), "batch"):
                # Dropout depends on the seed and the step alone, so a resumed run draws the same masks.
                _seed(device, config.seed * 1_000_003 + history.step)
                unread.append(
                    train_step(model, optimiser, step, learning_rate(config, history.step, len(plan)))
                )
                history.step += 1
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    save()
            save()
            _close_epoch(history, model, [pairs.targets[rows] for rows in plan], dev)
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
    for piece in step.pieces:
        with nullcontext(False) if float32 else fast_products(model) as by_kernels:
            P, penalty = model(piece)
        losses.append(negative_log_likelihood(P))
        ((losses[-1] + penalty.sum()) / step.divisor).backward()
    if by_kernels:
        kernels.sgd_step(weights, rate, model.config.gradient_norm)
    else:
        torch.nn.utils.clip_grad_norm_(weights, model.config.gradient_norm)
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
    optimiser.zero_grad()
    return torch.stack(losses).detach().sum()


@torch.no_grad()
def perplexity(model: QuestionModel, data: Encoded) -> float:
    """Of the reference questions in `data`, for each token."""
    model.eval()
    batches = Batcher(data, model.device)(by_length(data, model.config.batch_size))
    with fast_products(model) if kernels.made_for(model.config) else nullcontext():
        total = sum(negative_log_likelihood(model(batch)[0]) for batch in batches)
    return math.exp(min(float(total) / (data.lengths("question") - 1).sum(), 100))


def _seed(device: torch.device, seed: int) -> None:
    (torch.cuda.manual_seed_all if device.type == "cuda" else torch.default_generator.manual_seed)(seed)


def _close_epoch(history: History, model: System, targets: list[np.ndarray], dev: Any) -> None:
    """Extend the learning curve, and keep the weights if they are the best. `targets` are of each step."""
    history.epochs, tokens = history.epochs + 1, np.array([step.sum() for step in targets])
    loss, best = math.exp(sum(history.losses) / tokens.sum()), True
    if isinstance(model, QuestionModel):
        score = perplexity(model, dev)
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


def _write_checkpoint(checkpoint: Path, state: dict[str, Any]) -> None:
    content = io.BytesIO()  # writing to a file, torch would report a full disk as a fault of its own
    torch.save({"format": CHECKPOINT_FORMAT} | state, content)
    store.write(checkpoint, content.getvalue())


def read_checkpoint(checkpoint: Path, pairs: TrainingData) -> dict[str, Any]:
    """The `model`, `optimiser` and `history` of a run on `pairs`, from a checkpoint of any version."""
    try:
        state: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
        store.check_version(checkpoint, state["format"], CHECKPOINT_FORMAT)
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


def _resume(
    checkpoint: Path, model: System, optimiser: torch.optim.Optimizer, pairs: TrainingData
) -> History:
    state = read_checkpoint(checkpoint, pairs)
    model.set_learnt(state["model"])
    optimiser.load_state_dict(state["optimiser"])
    log.info("Resuming after step %d", state["history"].step)
    return state["history"]


def precision(device: torch.device) -> str:
    """The fastest matrix products that `device` has in hardware. Weights are float32 in every case."""
    if device.type == "cuda":
        return "tf32"
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"


@contextmanager
def fast_products(model: System) -> Iterator[bool]:
    """Run forward passes in the `precision` of the model's device. Yields whether they use the kernels."""
    bfloat16 = precision(next(model.parameters()).device) == "bfloat16"
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        if bfloat16 and isinstance(model, QuestionModel) and kernels.made_for(model.config):
            with kernels.applied(model):
                yield True
        else:
            yield False


@contextmanager
def tensor_cores(allowed: bool) -> Iterator[None]:
    """Allow or forbid TF32 on a GPU, in both passes."""
    before = torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = before
