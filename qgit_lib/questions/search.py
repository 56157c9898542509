"""Batched beam search (Equation 9) over any step function.

Axes: B inputs that are still being searched, K beams, C columns that a step can choose from.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from qgit_lib.devices import tensor_cores, within_memory
from qgit_lib.errors import progress
from qgit_lib.questions.config import Search

type Memory = dict[str, Tensor]  # what a decoder attends to, (B, ...) each
type State = tuple[Tensor, ...]  # what it carries from step to step, (B, ...) each
type NextScores = Callable[[Memory, State, Tensor], tuple[Tensor, State]]
# Whether the input in this row may be given this sequence, which is whole or else only a beginning.
type Allowed[Token] = Callable[[int, list[Token], bool], bool]
type Spell = Callable[[int, list[int]], list[str]]  # the words that columns stand for, for one input
type Beams = list[list[Prediction]]  # for each input, best first

BLOCK = 32
OFFERED = 64  # how many of a beam's likeliest columns are put to `allowed`


class Hypothesis(NamedTuple):
    """A finished sequence."""

    rank_score: float  # log_probability / length ** length_penalty, where the length counts the end
    log_probability: float
    columns: list[int]  # without start and end


class Prediction(NamedTuple):
    """One question from the beam."""

    words: list[str]
    log_probability: float
    length: int  # in the model's own tokens, with the end

    @property
    def text(self) -> str:
        return " ".join(self.words)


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
        state = _for_each_beam(state, K)
    history = torch.full((size * K, 1), start, device=device)  # (B * K, length)
    totals = torch.full((size, K), -torch.inf, device=device)  # each beam's log probability: (B, K)
    totals[:, 0] = 0  # the beams start alike, so only one counts
    searching = list(range(size))  # the input in each row
    finished: list[list[Hypothesis]] = [[] for _ in searching]

    for length in range(1, search.max_words + 2):
        # Score every column after every beam: (B * K, C).
        if shared and length == 1:
            scores, state = step(memory, state, history[::K, -1])
            scores, state = scores.repeat_interleave(K, 0), _for_each_beam(state, K)
        else:
            scores, state = step(memory, state, history[:, -1])
        _forbid_repeats(scores, history, search.no_repeat)
        if allowed:
            _constrain(scores, history, [row for row in searching for _ in range(K)], end, K, allowed)

        # Set aside each beam's ending, and keep each input's K best ways to go on.
        endings = totals + scores[:, end].view(-1, K)  # (B, K)
        scores[:, end] = -torch.inf
        best, columns = top(scores, min(K, scores.size(1)))  # (B * K, K)
        candidates = totals[..., None] + best.view(len(totals), K, -1)  # (B, K, K)
        totals, choice = candidates.flatten(1).topk(K)  # (B, K)

        # An ending counts if it is among the step's K best candidates, and at the length limit always.
        ended = (endings > -torch.inf) & (length > 1)
        if length <= search.max_words:
            ended &= endings >= torch.cat([totals, endings], 1).topk(K).values[:, -1:]
        norm = length**search.length_penalty
        ended_rows, sequences = ended.nonzero()[:, 0].tolist(), history[ended.flatten(), 1:].tolist()
        for row, total, sequence in zip(ended_rows, endings[ended].tolist(), sequences, strict=True):
            found = finished[searching[row]]
            found[:] = sorted([*found, Hypothesis(total / norm, total, sequence)], reverse=True)[:K]

        # Drop the inputs that are done.
        going = []
        for row, best_open in enumerate(totals[:, 0].tolist()):
            found = finished[searching[row]]
            if len(found) < K or best_open / norm > found[-1 if patient else 0].rank_score:
                going.append(row)
        if not going:
            break

        # Each chosen beam takes over its parent's history and state.
        rows = torch.tensor(going, device=device)
        parents = (rows[:, None] * K + choice[rows] // best.size(1)).flatten()  # (B * K,)
        words = columns.view(len(totals), -1).gather(1, choice)[rows].view(-1, 1)  # (B * K, 1)
        history = torch.cat([history[parents], words], 1)
        state = tuple(tensor.index_select(0, parents) for tensor in state)
        if len(going) < len(searching):
            memory = {name: t.index_select(0, rows if shared else parents) for name, t in memory.items()}
        totals, searching = totals[rows], [searching[row] for row in going]
    return finished


def _for_each_beam(state: State, k: int) -> State:
    return tuple(tensor.repeat_interleave(k, 0) for tensor in state)


def top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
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
        kept[beam, list(islice(fitting, k))] = True
        kept[beam, end] = allowed(row, sequence, True)
    scores.masked_fill_(~kept.to(scores.device), -torch.inf)


def in_columns(allowed: Allowed[str] | None, rows: Sequence[int], spell: Spell) -> Allowed[int] | None:
    """A constraint on the words of any input, as one on the columns of a batch of the inputs `rows`."""
    if allowed is None:
        return None
    return lambda at, columns, whole: allowed(rows[at], spell(at, columns), whole)


def predictions(beams: list[list[Hypothesis]], spell: Spell) -> Beams:
    """What `beam_search` found, in words."""
    return [
        [Prediction(spell(at, one.columns), one.log_probability, len(one.columns) + 1) for one in beam]
        for at, beam in enumerate(beams)
    ]


def in_batches(decode: Callable[[Sequence[int]], Beams], plan: Sequence[list[int]], label: str) -> Beams:
    """The beam of every row, in order. `plan` has the rows of each batch, and `decode` gives their beams."""
    beams: dict[int, list[Prediction]] = {}
    for rows in progress(plan, label, unit="batch") if label else plan:
        with tensor_cores(False):  # by default, a GPU's LSTMs would round to TF32
            beams.update(zip(rows, within_memory(decode, rows), strict=True))
    return [beams[row] for row in range(len(beams))]
