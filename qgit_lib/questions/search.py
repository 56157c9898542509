"""Batched beam search (Equation 9) over any step function.

Axes: B inputs that are still being searched, K beams, C columns that a step can choose from.
"""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from qgit_lib.questions.config import Search

type Memory = dict[str, Tensor]  # what a decoder attends to, (B, ...) each
type State = tuple[Tensor, ...]  # what it carries from step to step, (B, ...) each
type NextScores = Callable[[Memory, State, Tensor], tuple[Tensor, State]]
# Whether the input in this row may be given this sequence, which is whole or else only a beginning.
type Allowed[Token] = Callable[[int, list[Token], bool], bool]

BLOCK = 32
OFFERED = 64  # how many of a beam's likeliest columns are put to `allowed`


class Hypothesis(NamedTuple):
    """A finished sequence."""

    rank_score: float  # log_probability / length ** length_penalty, where the length counts the end
    log_probability: float
    columns: list[int]  # without start and end


def beam_search(
    step: NextScores,
    memory: Memory,
    state: State,
    start: int,
    end: int,
    search: Search,
    patient: bool = False,
    shared: bool = False,
    allowed: Allowed[int] | None = None,
) -> list[list[Hypothesis]]:
    """The best `search.beam` sequences for each input, best first. No sequence is empty.

    `step(memory, state, previous)` gives log-probabilities (B * K, C) and the next state. `memory` is
    constant for an input, `state` belongs to a beam, and all their tensors have the batch first.

    An input is done when no open sequence outranks its best finished one; if `patient`, its worst.
    With `shared`, no work is repeated for an input's beams: `memory` keeps one row for each input, and so
    does all else in the first step, where the beams are still alike.
    `allowed` constrains the search. If it allows nothing, the input gets no sequence.
    """
    K, size, device = search.beam, len(state[0]), state[0].device
    if not shared:
        memory = {name: tensor.repeat_interleave(K, 0) for name, tensor in memory.items()}
        state = tuple(tensor.repeat_interleave(K, 0) for tensor in state)
    history = torch.full((size * K, 1), start, device=device)
    totals = torch.full((size, K), -torch.inf, device=device)
    totals[:, 0] = 0
    searching, rival = list(range(size)), -1 if patient else 0
    finished: list[list[Hypothesis]] = [[] for _ in searching]

    for length in range(1, search.max_words + 2):
        alike = shared and length == 1
        scores, state = step(memory, state, history[:: K if alike else 1, -1])
        if alike:
            scores, state = scores.repeat_interleave(K, 0), tuple(t.repeat_interleave(K, 0) for t in state)
        _forbid_repeats(scores, history, search.no_repeat)
        if allowed:
            _constrain(scores, history, [row for row in searching for _ in range(K)], end, K, allowed)
        endings = totals + scores[:, end].view(-1, K)
        scores[:, end] = -torch.inf
        best, columns = _top(scores, min(K, scores.size(1)))
        totals, choice = (totals[..., None] + best.view(len(totals), K, -1)).flatten(1).topk(K)

        # An ending counts if it is among the step's K best candidates, and at the length limit always.
        bar = (
            torch.cat([totals, endings], 1).topk(K).values[:, -1:]
            if length <= search.max_words
            else -torch.inf
        )
        ended = (endings >= bar) & (endings > -torch.inf) & (length > 1)
        norm = length**search.length_penalty
        sequences = history[ended.flatten(), 1:].tolist()
        for (row, _), total, sequence in zip(
            ended.nonzero().tolist(), endings[ended].tolist(), sequences, strict=True
        ):
            found = finished[searching[row]]
            found[:] = sorted([*found, Hypothesis(total / norm, total, sequence)], reverse=True)[:K]

        going = [
            row
            for row, live in enumerate(totals[:, 0].tolist())
            if len(finished[searching[row]]) < K or live / norm > finished[searching[row]][rival].rank_score
        ]
        if not going:
            break
        rows = torch.tensor(going, device=device)
        parents = (rows[:, None] * K + choice[rows] // best.size(1)).flatten()
        words = columns.view(len(totals), -1).gather(1, choice)[rows].view(-1, 1)
        history = torch.cat([history[parents], words], 1)
        state = tuple(tensor.index_select(0, parents) for tensor in state)
        if len(going) < len(searching):
            memory = {name: t.index_select(0, rows if shared else parents) for name, t in memory.items()}
        totals, searching = totals[rows], [searching[row] for row in going]
    return finished


def _top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, which is slow on a CPU, over just the `k` blocks with the highest maxima."""
    blocks, rest = divmod(scores.size(1), BLOCK)
    if blocks <= k:
        return scores.topk(k)
    starts = scores.unfold(1, BLOCK, BLOCK).amax(-1).topk(k).indices * BLOCK
    offsets = torch.arange(BLOCK, device=scores.device)
    last = (blocks * BLOCK + offsets[:rest]).expand(len(scores), -1)
    columns = torch.cat([(starts[..., None] + offsets).flatten(1), last], 1)
    best, chosen = scores.gather(1, columns).topk(k)
    return best, columns.gather(1, chosen)


def _forbid_repeats(scores: Tensor, history: Tensor, n: int) -> None:
    """Rule out each column that would complete an n-gram that `history` already has."""
    if 0 < n <= history.size(1):
        grams = history.unfold(1, n, 1)
        repeats = (grams[..., :-1] == history[:, None, history.size(1) - n + 1 :]).all(-1)
        scores.scatter_add_(1, grams[..., -1], torch.where(repeats, -torch.inf, 0).to(scores.dtype))


def _constrain(
    scores: Tensor, history: Tensor, rows: list[int], end: int, k: int, allowed: Allowed[int]
) -> None:
    """Leave each beam its `k` best columns that are allowed, and its end if that is."""
    kept = torch.zeros(scores.shape, dtype=torch.bool)
    offers = scores.topk(min(OFFERED, scores.size(1))).indices.tolist()
    for beam, (row, sequence, columns) in enumerate(zip(rows, history[:, 1:].tolist(), offers, strict=True)):
        fitting = (column for column in columns if column != end and allowed(row, [*sequence, column], False))
        kept[beam, [*islice(fitting, k), *[end] * allowed(row, sequence, True)]] = True
    scores.masked_fill_(~kept.to(scores.device), -torch.inf)
