"""BLEU and ROUGE-L, as the COCO caption scorer defines them.

BLEU is over the corpus, with the closest reference length and no smoothing. A corpus's ROUGE-L is the mean of
its items'.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

ORDERS = 4
BLEU_COUNTS = 2 + 2 * ORDERS

ROUGE_BETA = 1.2


def _ngrams(tokens: Sequence[str]) -> Counter[tuple[str, ...]]:
    orders = range(1, ORDERS + 1)
    return Counter(gram for n in orders for gram in zip(*(tokens[i:] for i in range(n)), strict=False))


def bleu_counts(hypothesis: str, references: Sequence[str]) -> list[int]:
    """Hypothesis length, closest reference length, then matched and proposed n-grams for n of 1 to 4.

    The texts are taken as they stand: pass them through `normalise` first.
    """
    tokens = hypothesis.split()
    wanted = [reference.split() for reference in references]
    allowed = _ngrams(wanted[0])
    for reference in wanted[1:]:
        allowed |= _ngrams(reference)
    matched = [0] * ORDERS
    for gram, count in (_ngrams(tokens) & allowed).items():
        matched[len(gram) - 1] += count
    closest = min(map(len, wanted), key=lambda length: (abs(length - len(tokens)), length))
    return [len(tokens), closest, *matched, *(max(len(tokens) - n, 0) for n in range(ORDERS))]


def bleu(summed: np.ndarray) -> np.ndarray:
    """BLEU-1 to 4 in percent from summed `bleu_counts`: (..., 10) -> (..., 4)."""
    summed = np.asarray(summed, dtype=float)
    tiny, small = 1e-15, 1e-9  # COCO's guards against empty counts
    precision = (summed[..., 2 : 2 + ORDERS] + tiny) / (summed[..., 2 + ORDERS :] + small)
    ratio = (summed[..., :1] + tiny) / (summed[..., 1:2] + small)
    brevity = np.exp(np.minimum(1 - 1 / ratio, 0))
    return 100 * brevity * np.cumprod(precision, axis=-1) ** (1 / np.arange(1, ORDERS + 1))


def _common_length(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest common subsequence, with a row of the usual table held in one integer."""
    places: dict[str, int] = {}
    for i, token in enumerate(first):
        places[token] = places.get(token, 0) | 1 << i
    row = full = (1 << len(first)) - 1  # a zero bit marks each place where the row steps up
    for token in second:
        matches = row & places.get(token, 0)
        row = ((row + matches) | (row - matches)) & full
    return len(first) - row.bit_count()


def rouge(hypothesis: str, references: Sequence[str]) -> float:
    """ROUGE-L in percent. The best precision and the best recall may come from different references."""
    tokens = hypothesis.split()
    precision = recall = 0.0
    for reference in map(str.split, references):
        if common := _common_length(tokens, reference):
            precision = max(precision, common / len(tokens))
            recall = max(recall, common / len(reference))
    return (
        100 * (1 + ROUGE_BETA**2) * precision * recall / (recall + ROUGE_BETA**2 * precision)
        if recall
        else 0.0
    )
