"""The two ways of scoring a decoder state against encoder states."""

import torch
from torch import Tensor, nn


def attend(scores: Tensor, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The weights (B, T, S) that `scores` give the real positions, and the context (B, T, H) under them."""
    weights = torch.where(mask[:, None], scores.float(), -torch.inf).softmax(-1)
    return weights, weights @ states


def dot(queries: Tensor, states: Tensor) -> Tensor:
    """`queries @ states.mT`, turned so that a loop's gradients are laid out as `states` is, and add fast."""
    return (states @ queries.mT).mT


class Bilinear(nn.Module):
    """Luong's score, u_t · W h_i."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.W = nn.Linear(width, width, bias=False)

    def forward(self, u: Tensor, states: Tensor) -> Tensor:
        return (u @ self.W.weight) @ states.mT  # (B, T, S)

    def step(self, u: Tensor, states: Tensor) -> Tensor:
        """The same scores, for a decoder that asks once a word."""
        return dot(u @ self.W.weight, states)


class Additive(nn.Module):
    """Bahdanau's score, v · tanh(key_i + W s_t), with each key_i = `keys`(h_i) computed once."""

    def __init__(self, width: int, memory: int) -> None:
        super().__init__()
        self.width = width // 2
        self.keys = nn.Linear(memory, self.width)
        self.W = nn.Linear(width, self.width, bias=False)
        self.v = nn.Linear(self.width, 1, bias=False)

    def forward(self, s: Tensor, keys: Tensor) -> Tensor:
        return self.v((keys[:, None] + self.W(s)[:, :, None]).tanh_()).squeeze(-1)  # (B, T, S)
