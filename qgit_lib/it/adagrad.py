"""AdaGrad with L1 regularised dual averaging, in mini-batches of documents (Lee et al. §6.3).

Axes: S seeds, F features, K classes, N instances. A batch has only a dozen instances, so numpy's cost for a
call outweighs the arithmetic; all the seeds therefore take each step together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from qgit_lib.errors import QgitError

Loss = Literal["hinge", "logistic"]
EPSILON = 1e-5  # keeps the rate finite for a weight whose gradients have all cancelled


@dataclass(frozen=True)
class Learner:
    """The first three settings are the paper's. It does not give the others."""

    rate: float = 0.1  # η
    batch: int = 5  # k, in documents
    penalty: float = 0.001  # λ
    epochs: int = 10
    loss: Loss = "hinge"
    cutoff: int = 0  # each epoch passes over a feature's first occurrences, this many of them

    def __post_init__(self) -> None:
        if self.loss not in get_args(Loss):
            raise QgitError(f"Unknown loss {self.loss!r}. The losses are: {', '.join(get_args(Loss))}.")
        if self.cutoff < 0:
            raise QgitError("The cutoff counts occurrences, so it cannot be negative.")


def dual_averaging(g: np.ndarray, G: np.ndarray, t: int, rate: float, penalty: float) -> np.ndarray:
    """Lee et al.'s update rule (§6.3): w = η / √G · sign(g) · max(0, |g| − λt).

    After `t` batches, `g` is the sum of each weight's negative gradients, and `G` is the sum of their
    squares. `rate` is η, and `penalty` is λ. A weight stays zero until its gradients outweigh the penalty.
    """
    return np.sign(g) * np.maximum(np.abs(g) - penalty * t, 0) * rate / (EPSILON + np.sqrt(G))


def train(
    x: csr_array,
    y: np.ndarray,
    documents: np.ndarray,
    classes: int,
    learner: Learner,
    seeds: Sequence[int],
    counted: np.ndarray | bool = True,
) -> Iterator[np.ndarray]:
    """Yield the weights (S, F, K) after each epoch. A seed sets only the order of the documents.

    `counted` (F) marks the features that the cutoff applies to.
    """
    shape = (len(seeds), x.shape[1], classes)
    weights, sums, squares, gradient = np.zeros((4, np.prod(shape)))
    generators = [np.random.default_rng(seed) for seed in seeds]
    cutoffs = np.full(x.shape[1], learner.cutoff) * counted
    step = 0
    for _ in range(learner.epochs):
        for gold, owner, rows, values in _batches(x, y, documents, learner.batch, cutoffs, generators):
            step += 1
            # One entry for each feature of each instance: `owner` is the instance, `rows` the row of weights.
            terms = (weights[c::classes][rows] * values for c in range(classes))
            scores = np.array([np.bincount(owner, term, len(gold)) for term in terms]).T  # (N, K)
            cells, amounts = _descent(scores, gold, owner, rows, values, learner.loss)
            np.add.at(gradient, cells, amounts)
            # A cell that is listed twice gets the same value twice, so repeats need no sorting out.
            summed = gradient[cells]
            gradient[cells] = 0
            sums[cells] += summed
            squares[cells] += summed**2
            # As in the authors' code, a weight shrinks only when a batch touches it.
            weights[cells] = dual_averaging(sums[cells], squares[cells], step, learner.rate, learner.penalty)
        yield weights.copy().reshape(shape)


def _descent(
    scores: np.ndarray, gold: np.ndarray, owner: np.ndarray, rows: np.ndarray, values: np.ndarray, loss: str
) -> tuple[np.ndarray, np.ndarray]:
    """The loss's negative gradient, as cells of the flat weights and the amounts to add to them."""
    classes = scores.shape[1]
    truth = np.eye(classes)[gold]
    if loss == "logistic":
        amounts = (truth - softmax(scores, axis=1))[owner] * values[:, None]
        return (rows[:, None] * classes + np.arange(classes)).ravel(), amounts.ravel()
    predicted = (scores - truth).argmax(axis=1)  # the gold class must win by a margin of 1
    wrong = np.flatnonzero((predicted != gold)[owner])
    first, owner, values = rows[wrong] * classes, owner[wrong], values[wrong]
    cells = np.concatenate([first + gold[owner], first + predicted[owner]])
    return cells, np.concatenate([values, -values])


def _batches(
    x: csr_array,
    y: np.ndarray,
    documents: np.ndarray,
    size: int,
    cutoffs: np.ndarray,
    generators: list[np.random.Generator],
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """One epoch. Each item joins every seed's next batch, with each seed's features in rows of their own."""
    names, document = np.unique(documents, return_inverse=True)
    place = np.concatenate([g.permutation(len(names))[document] for g in generators])  # (S × N)
    batch = place // size
    order = np.argsort(batch, kind="stable")
    seed, instance = np.divmod(order, len(y))
    ordered = x[instance]
    owner = np.repeat(np.arange(len(order)), np.diff(ordered.indptr))
    rows = ordered.indices + (seed * x.shape[1])[owner]
    turn = place[order] * len(y) + instance  # when its seed reads each instance
    kept = _past_cutoff(rows, turn[owner], np.tile(cutoffs, len(generators)))
    owner, rows, values = owner[kept], rows[kept], ordered.data[kept]
    starts = np.searchsorted(batch[order], np.arange(batch.max() + 2))
    for (start, end), (first, last) in zip(
        pairwise(starts), pairwise(owner.searchsorted(starts)), strict=True
    ):
        yield y[instance[start:end]], owner[first:last] - start, rows[first:last], values[first:last]


def _past_cutoff(rows: np.ndarray, turns: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """Which entries are kept, when each row loses as many of its earliest as its cutoff says."""
    kept = np.ones(len(rows), bool)
    for lost in range(cutoffs.max()):
        entries = np.flatnonzero(kept & (cutoffs > lost)[rows])
        earliest = np.full(len(cutoffs), turns.max(initial=0))
        np.minimum.at(earliest, rows[entries], turns[entries])
        kept[entries] = turns[entries] > earliest[rows[entries]]
    return kept
