"""Padded batches, cut from arrays that live on the device."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qgit_lib.questions.encoding import Encoded


class Tokens(NamedTuple):
    """A batch of sequences. Each field is (batch, position), and `mask` is true on real tokens."""

    word: Tensor
    pos: Tensor
    ner: Tensor
    case: Tensor
    bio: Tensor
    mask: Tensor


class Batch(NamedTuple):
    sentence: Tokens
    relation: Tokens
    answer: Tokens
    question: Tokens  # from <s> to </s>


class Batcher:
    """Cuts batches without waiting for the device: their shapes come from the host's copy of the lengths."""

    def __init__(self, data: Encoded, device: torch.device) -> None:
        self.data, self.device = data, device
        self.tokens = torch.from_numpy(data.tokens).to(device)

    def __call__(self, plan: list[np.ndarray]) -> Iterator[Batch]:
        """One batch for each array of row numbers in `plan`."""
        if not plan:
            return
        spans = torch.from_numpy(self.data.spans[np.concatenate(plan)]).to(self.device)
        for rows, batch_spans in zip(plan, spans.split([len(rows) for rows in plan]), strict=True):
            longest = self.data.spans[rows, :, 1].max(0).tolist()
            yield Batch(*(self._cut(batch_spans[:, i], length) for i, length in enumerate(longest)))

    def _cut(self, spans: Tensor, length: int) -> Tokens:
        positions = torch.arange(length, device=self.device)
        mask = positions < spans[:, 1:]
        word, pos, ner, case, bio = self.tokens[:, (spans[:, :1] + positions) * mask].long()
        return Tokens(word, pos, ner, case, bio, mask)


def by_length(data: Encoded, size: int) -> list[np.ndarray]:
    """Batches of like sentence length, and then like relation length, for scoring and decoding."""
    return _chunks(np.lexsort((data.lengths("relation"), data.lengths("sentence"))), size)


def shuffled(data: Encoded, size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """An epoch's batches, in random order. Each is alike in all its lengths, so that little is padding."""
    random = np.random.default_rng([seed, epoch])
    plan = [random.permutation(len(data))]
    for sequence, batches in (("sentence", 32), ("relation", 4), ("question", 1)):
        ordered = (rows[np.argsort(data.lengths(sequence)[rows], kind="stable")] for rows in plan)
        plan = [chunk for rows in ordered for chunk in _chunks(rows, batches * size)]
    return [plan[i] for i in random.permutation(len(plan))]


def stretches(real: Tensor, least: int = 1) -> list[tuple[slice | Tensor, slice]]:
    """Rows and steps that cover what is `real` (B, T): all rows for a while, and then those that go on.

    There is one stretch alone unless two would skip `least` positions.
    """
    size, length = real.shape
    if real.device.type == "cpu":  # a GPU would lose more by waiting for the counts
        skipped = (size - real.sum(0)) * torch.arange(length, 0, -1)
        if (cut := int(skipped.argmax())) and skipped[cut] >= least:
            return [(slice(None), slice(cut)), (real[:, cut].nonzero()[:, 0], slice(cut, None))]
    return [(slice(None), slice(None))]


def _chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
