"""METEOR 1.5 for English. The jar aligns each pair of texts; the score is computed here from its counts.

The 23 counts: hypothesis and reference lengths; their function words; for each matcher (exact, stem, synonym,
paraphrase) the content and then the function words matched in each; chunks; and the words matched in each.
"""

from collections.abc import Sequence

import numpy as np

from qgit_lib.questions.scoring import jar

ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
WIDTH = jar.COUNTS
_LENGTHS, _FUNCTION_WORDS, _MATCHES, _CHUNKS, _MATCHED = (
    slice(2),
    slice(2, 4),
    slice(4, 20),
    20,
    slice(21, 23),
)


def statistics(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """Each hypothesis's counts against its best reference: (items, 23). Raises `jar.Unavailable`."""
    pairs = [(text, one) for text, several in zip(hypotheses, references, strict=True) for one in several]
    counts = jar.align(pairs)
    # A pair that matches whole and in one piece is not fragmented, alone or in a sum.
    whole = (_matches(counts).sum(axis=(-3, -2)) == counts[:, _LENGTHS]).all(axis=1)
    counts[whole & (counts[:, _CHUNKS] == 1), _CHUNKS] = 0
    scores = meteor(counts).round(10)  # so that a tie goes to the first reference on every machine
    ends = np.cumsum([len(several) for several in references]).tolist()
    return counts[[start + scores[start:end].argmax() for start, end in zip([0, *ends], ends, strict=False)]]


def _matches(counts: np.ndarray) -> np.ndarray:
    """(..., matcher, content or function, hypothesis or reference)"""
    return counts[..., _MATCHES].reshape(*counts.shape[:-1], 4, 2, 2)


def meteor(summed: np.ndarray) -> np.ndarray:
    """METEOR in percent from summed `statistics`: (..., 23) -> (...)."""
    summed = np.asarray(summed, dtype=float)
    function = summed[..., _FUNCTION_WORDS]
    lengths = DELTA * (summed[..., _LENGTHS] - function) + (1 - DELTA) * function
    matches = np.einsum("...mks,m,k->...s", _matches(summed), MATCHER_WEIGHTS, [DELTA, 1 - DELTA])
    matched = summed[..., _MATCHED].mean(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = np.moveaxis(matches / lengths, -1, 0)
        mean = 1 / ((1 - ALPHA) / precision + ALPHA / recall)
        penalty = GAMMA * (summed[..., _CHUNKS] / matched) ** BETA
    return np.where(matched == 0, 0.0, 100 * mean * (1 - penalty))
