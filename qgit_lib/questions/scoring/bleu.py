"""Corpus BLEU-1 to 4 as the COCO caption scorer defines it: closest reference length, no smoothing."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

ORDERS = 4
WIDTH = 2 + 2 * ORDERS


def _ngrams(tokens: Sequence[str]) -> Counter[tuple[str, ...]]:
    orders = range(1, ORDERS + 1)
    return Counter(gram for n in orders for gram in zip(*(tokens[i:] for i in range(n)), strict=False))


def statistics(hypothesis: str, references: Sequence[str]) -> list[int]:
    """Hypothesis length, closest reference length, then matched and proposed n-grams for n of 1 to 4.

    The texts are taken as they stand: pass them through `tokens.normalise` first.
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
    """BLEU-1 to 4 in percent from summed `statistics`: (..., 10) -> (..., 4)."""
    summed = np.asarray(summed, dtype=float)
    tiny, small = 1e-15, 1e-9  # COCO's guards against empty counts
    precision = (summed[..., 2 : 2 + ORDERS] + tiny) / (summed[..., 2 + ORDERS :] + small)
    ratio = (summed[..., :1] + tiny) / (summed[..., 1:2] + small)
    brevity = np.exp(np.minimum(1 - 1 / ratio, 0))
    return 100 * brevity * np.cumprod(precision, axis=-1) ** (1 / np.arange(1, ORDERS + 1))
