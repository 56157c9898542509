"""Score predictions. Each item's statistics are computed once, so subsets and resamples are only sums."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache as once
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qgit_lib.cache import derived, fingerprint
from qgit_lib.errors import QgitError, QgitWarning, progress
from qgit_lib.questions.scoring import meteor as meteor_metric
from qgit_lib.questions.scoring.meteor import Unavailable
from qgit_lib.questions.scoring.overlap import BLEU_COUNTS, ROUGE_BETA, bleu, bleu_counts, rouge
from qgit_lib.questions.scoring.tokens import normalise

METRICS = ("B1", "B2", "B3", "B4", "METEOR", "ROUGE-L")
MAX_TOKENS = 400
VERSION = 1  # part of the signature and the cache's keys: raise it when tokens or statistics change

type References = str | Sequence[str]  # of one prediction: one, or several

_ROUGE, _ITEMS, _METEOR = BLEU_COUNTS, BLEU_COUNTS + 1, slice(BLEU_COUNTS + 2, None)  # columns of a table
_normalise = lru_cache(50_000)(normalise)  # every system is scored against the same references


@dataclass(frozen=True, eq=False)
class Statistics:
    """What the metrics need of each item: a question, or a group of questions with one source."""

    table: np.ndarray  # (items, columns): BLEU's counts, ROUGE-L, 1, and METEOR's counts or NaN
    rows: np.ndarray  # for each item, the input row whose prediction counts
    size: int  # the number of input rows
    references: int = 1  # the most that one input row has

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, mask: ArrayLike) -> "Statistics":
        """The items whose row is true in `mask`, which always has one boolean for each *input* row.

        A group keeps all its references. To group a subset anew, `measure` that subset.
        """
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != (self.size,):
            raise ValueError(f"A mask needs one boolean for each of the {self.size} input rows.")
        return replace(self, table=self.table[mask[self.rows]], rows=self.rows[mask[self.rows]])

    def scores(self) -> dict[str, float]:
        """`METRICS` in percent. METEOR is NaN if it was not computed; all are NaN if there is no item."""
        return dict(zip(METRICS, from_sums(self.table.sum(axis=0)).tolist(), strict=True))

    @property
    def signature(self) -> str:
        """All that, beside the texts and the protocol, determines the scores."""
        meteor = "none" if np.isnan(self.table[:, _METEOR]).any() else "1.5-en-norm"
        settings = f"qgit:{VERSION}|case:lower|tok:penn|bleu:coco|meteor:{meteor}|rouge-l:beta{ROUGE_BETA}"
        return f"{settings}|refs:{self.references}" if self.references > 1 else settings


def from_sums(summed: np.ndarray) -> np.ndarray:
    """`METRICS` from sums of rows of `Statistics.table`: (..., columns) -> (..., 6)."""
    items = summed[..., _ITEMS, None]
    meteor = meteor_metric.meteor(summed[..., _METEOR])[..., None]
    values = [bleu(summed[..., :_ROUGE]), meteor, summed[..., _ROUGE, None] / np.maximum(items, 1)]
    return np.where(items > 0, np.concatenate(values, axis=-1), np.nan)


def measure(
    hypotheses: Iterable[str],
    references: Iterable[References],
    sources: Iterable[str] | None = None,
    meteor: bool = True,
) -> Statistics:
    """The statistics of aligned texts, raw or tokenised. They are cached on disk.

    Each prediction has one reference, or a list of them.
    Without `sources` the protocol is *per question*. With them it is *grouped*, as in Du's script: rows with
    one source pool their references, and only the last prediction counts. If METEOR cannot be computed, it is
    NaN and there is a warning.
    """
    predicted, wanted = _texts(hypotheses, "prediction"), _references(references)
    _check_count("predictions", predicted, wanted)
    groups = [[row] for row in range(len(wanted))]
    if sources is not None:
        sentences = _texts(sources, "source")
        _check_count("sources", sentences, wanted)
        by_sentence: dict[str, list[int]] = {}
        for row, sentence in enumerate(sentences):
            by_sentence.setdefault(" ".join(sentence.lower().split()), []).append(row)
        groups = list(by_sentence.values())
    key = fingerprint(VERSION, predicted, wanted, None if sources is None else groups)

    @once
    def items() -> tuple[list[str], list[list[str]]]:
        ours = [_normalised(predicted[group[-1]], "Prediction", group[-1]) for group in groups]
        return ours, [
            [_normalised(text, "Reference", row) for row in group for text in wanted[row]] for group in groups
        ]

    def overlaps() -> np.ndarray:
        pairs = progress(zip(*items(), strict=True), "BLEU and ROUGE-L", len(groups), "question")
        table = [[*bleu_counts(*item), rouge(*item), 1] for item in pairs]
        return np.array(table, float).reshape(len(groups), _ITEMS + 1)

    table = np.load(derived("bleu-rouge.npy", key, lambda path: np.save(path, overlaps())))
    counts = np.full((len(groups), meteor_metric.COUNTS), np.nan)
    if meteor and groups:
        try:
            counts = np.load(
                derived("meteor.npy", key, lambda path: np.save(path, meteor_metric.statistics(*items())))
            )
        except Unavailable as reason:
            warnings.warn(f"METEOR is left out: {reason}", QgitWarning, stacklevel=1)
    last_rows = np.array([group[-1] for group in groups], int)
    return Statistics(np.hstack([table, counts]), last_rows, len(wanted), max(map(len, wanted), default=1))


def _check_count(name: str, texts: list[str], references: list[list[str]]) -> None:
    if len(texts) != len(references):
        wanted = f"{len(references):,} references, or lists of references"
        raise QgitError(f"There are {len(texts):,} {name} for {wanted}.")


def _listed(values: Iterable[Any]) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)  # a Series is slow to iterate


def _texts(values: Iterable[str], name: str) -> list[str]:
    texts = _listed(values)
    for row, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise QgitError(f"The {name} in row {row:,} is {text!r}, which is not text.")
    return texts


def _references(values: Iterable[References]) -> list[list[str]]:
    """Each row's references. Of several, an empty one stands for none."""
    rows = []
    for number, value in enumerate(_listed(values), 1):
        if isinstance(value, str):
            rows.append([value if value.strip() else ""])
            continue
        row = _listed(value) if isinstance(value, list | tuple | np.ndarray) else [value]
        if not row or not all(isinstance(text, str) for text in row):
            raise QgitError(
                f"The reference in row {number:,} is {row!r}, which is not text or a list of texts."
            )
        rows.append(list(filter(str.strip, row)) or [""])
    return rows


def _normalised(text: str, name: str, row: int) -> str:
    if len(text.split()) > MAX_TOKENS or _normalise(text).count(" ") >= MAX_TOKENS:
        raise QgitError(f"{name} {row + 1:,} ({text[:40]!r}...) is past the limit of {MAX_TOKENS} tokens.")
    return _normalise(text)


def match(pairs: Iterable[tuple[str, str]], ids: Sequence[str], name: object) -> list[str]:
    """The questions of `pairs` in the order of `ids`. Each id must have exactly one, or `name` is refused."""
    pairs = list(pairs)
    counts, wanted = Counter(id_ for id_, _ in pairs), set(ids)
    faults = {
        "missing": [id_ for id_ in ids if id_ not in counts],
        "unknown": [id_ for id_ in counts if id_ not in wanted],
        "repeated": [id_ for id_, count in counts.items() if count > 1],
    }
    lines = []
    for fault, found in faults.items():
        if found:
            shown = [*found[:5], "..."] if len(found) > 5 else found
            lines.append(f"\n  {len(found):,} {fault}: {', '.join(shown)}")
    if lines:
        raise QgitError(f"{name} needs one row for each of the {len(ids):,} test ids.{''.join(lines)}")
    questions = dict(pairs)
    return [questions[id_] for id_ in ids]
