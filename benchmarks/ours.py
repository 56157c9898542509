"""One of our systems, through the functions that `qgit train` calls."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from qgit_lib import __version__
from qgit_lib.experiments.training import allocator, kernels
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.questions.batching import Encoded
from qgit_lib.questions.config import Config, Search
from qgit_lib.questions.systems import build
from qgit_lib.questions.training import make_optimiser, train_step
from qgit_lib.questions.vocabulary import END
from top_rate import top_rate


def prepare(job: dict[str, Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    config, pack = Config.from_dict(job["config"]), load_pack(Path(job["pack"]))
    assert pack.vocabulary
    if job["kernels"]:
        allocator.keep_freed_memory()
    model = build(config, pack.vocabulary)
    model.get_parameter("W_V.bias").data[END] = -30  # so that every question ends at the limit
    search = Search(config.search.beam, max_words=job["steps"] - 1)  # the last step ends it

    def decode(data: Encoded) -> list[int]:
        return [beam[0].length for beam in model.predict(data, search)]

    every = np.arange(len(pack.dev))
    with kernels.decoding(model) if job["kernels"] else nullcontext():
        yield "decoding", decode, [pack.dev.subset(np.isin(every, rows)) for rows in job["decoding_rows"]]

    model = build(config, pack.vocabulary).train()
    optimiser, pairs = make_optimiser(model), model.training_data(pack.train)

    def train(learn: Callable[..., torch.Tensor], rows: np.ndarray) -> float:
        return learn(model, optimiser, next(pairs.steps([rows])), job["rate"]).item()

    plan = list(map(np.array, job["training_rows"]))
    if job["float32"]:
        yield "training", partial(train, partial(train_step, float32=True)), plan
    if job["bfloat16"]:
        yield "bfloat16", partial(train, kernels.train_step if job["kernels"] else train_step), plan


def describe(job: dict[str, Any]) -> dict[str, Any]:
    """With the top rates, and the operations in plain torch's matrix products, counted in a further pass."""
    if job["kernels"]:
        return {}
    precisions = [name for name in ("float32", "bfloat16") if name == "float32" or job[name]]
    rates = {name: top_rate(getattr(torch, name), job["seconds"] / 4) for name in precisions}
    operations = {}
    # The counter cannot see inside oneDNN's LSTM. Torch's own makes the same products.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        for task, work, batches in prepare(job | {"float32": True, "bfloat16": False}):
            with FlopCounterMode(display=False) as counter:
                for batch in batches:
                    work(batch)
            operations[task] = counter.get_total_flops()
    return {"version": __version__, "rates": rates, "operations": operations}
