"""One of our systems, through the functions that `qgit train` calls."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from qgit_lib import __version__
from qgit_lib.experiments.pack import load_pack
from qgit_lib.questions.batching import Encoded
from qgit_lib.questions.config import Config, Search
from qgit_lib.questions.systems import build
from qgit_lib.questions.training import make_optimiser, train_step
from qgit_lib.questions.vocabulary import END


def prepare(job: dict[str, Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    config, pack = Config.from_dict(job["config"]), load_pack(Path(job["pack"]))
    assert pack.vocabulary
    model = build(config, pack.vocabulary)
    model.get_parameter("W_V.bias").data[END] = -30  # so that every question ends at the limit
    search = Search(config.search.beam, max_words=job["steps"] - 1)  # the last step ends it

    def decode(data: Encoded) -> list[int]:
        return [beam[0].length for beam in model.predict(data, search)]

    every = np.arange(len(pack.dev))
    yield "decoding", decode, [pack.dev.subset(np.isin(every, rows)) for rows in job["decoding_rows"]]

    model = build(config, pack.vocabulary).train()
    optimiser, pairs = make_optimiser(model), model.training_data(pack.train)

    def train(rows: np.ndarray, float32: bool = True) -> float:
        return train_step(model, optimiser, next(pairs.steps([rows])), job["rate"], float32).item()

    yield "training", train, (plan := list(map(np.array, job["training_rows"])))
    if job["bfloat16"]:
        yield "bfloat16", partial(train, float32=False), plan


def describe(job: dict[str, Any]) -> dict[str, Any]:
    """With the operations in each task's matrix products, counted in a pass that is not timed."""
    operations = {}
    # The counter cannot see inside oneDNN's LSTM. Torch's own makes the same products.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        for task, work, batches in prepare(job | {"bfloat16": False}):
            with FlopCounterMode(display=False) as counter:
                for batch in batches:
                    work(batch)
            operations[task] = counter.get_total_flops()
    return {"version": __version__, "operations": operations}
