"""From a model and encoded examples to questions."""

from typing import NamedTuple

import torch
from torch import Tensor

from qgit_lib.progress import progress
from qgit_lib.questions.batching import Batch, Batcher, by_length
from qgit_lib.questions.config import Search
from qgit_lib.questions.encoding import Encoded
from qgit_lib.questions.models.base import Memory, QuestionModel, State
from qgit_lib.questions.search import beam_search
from qgit_lib.questions.vocabulary import END, START, Vocabulary

CPU_BATCH, GPU_BATCH = 128, 1024


class Prediction(NamedTuple):
    words: list[str]
    log_probability: float

    @property
    def text(self) -> str:
        return " ".join(self.words)


def predict(
    model: QuestionModel, data: Encoded, search: Search | None = None, label: str = ""
) -> list[list[Prediction]]:
    """The beam of each example, best first. With a `label`, a progress bar is drawn."""
    device = model.words.pretrained.device
    words = word_table(model.vocabulary, data)
    plan = by_length(data, GPU_BATCH if device.type == "cuda" else CPU_BATCH)
    batches = zip(plan, Batcher(data, device)(plan), strict=True)
    beams: list[list[Prediction]] = [[] for _ in range(len(data))]
    model.eval()
    for rows, batch in progress(batches, label, len(plan), "batch") if label else batches:
        for row, beam in zip(rows, _search(model, batch, search or model.config.search), strict=True):
            beams[row] = [Prediction([words[i] for i in ids], total) for ids, total in beam]
    return beams


def word_table(vocabulary: Vocabulary, data: Encoded) -> list[str]:
    """The word for each id in `data`."""
    return vocabulary.words + data.extra_words


@torch.inference_mode()
def _search(model: QuestionModel, batch: Batch, search: Search) -> list[list[tuple[list[int], float]]]:
    V = model.output_words

    def step(memory: Memory, state: State, column: Tensor) -> tuple[Tensor, State]:
        column = column.view(len(memory["source"]), -1)  # (B, K) if beams share memory, or else (B * K, 1)
        previous = torch.where(column < V, column, memory["source"].gather(1, (column - V).clamp(min=0)))
        mixture, state = model.decode(memory, state, previous.view(-1, 1))
        scores = model.log_distribution(mixture, memory["columns"])
        scores[..., :END] = -torch.inf  # never padding, <unk> or a second start
        return scores.flatten(0, 1), state

    memory, state = model.encode(batch)
    source = memory["source"]
    memory["columns"] = model.columns(source)
    beams = beam_search(step, memory, state, START, END, search, shared=model.beams_share_memory)
    return [
        [([c if c < V else ids[c - V] for c in found.columns], found.log_probability) for found in beam]
        for ids, beam in zip(source.tolist(), beams, strict=True)
    ]
