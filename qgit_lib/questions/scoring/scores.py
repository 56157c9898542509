"""Score predictions. Each item's statistics are computed once, so subsets and resamples are only sums.

BLEU and ROUGE-L are as the COCO caption scorer defines them, on lower-cased Penn Treebank tokens with
punctuation kept. BLEU is over the corpus, with the closest reference length and no smoothing. A corpus's
ROUGE-L is the mean of its items'.
"""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache as once
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qgit_lib import store
from qgit_lib.errors import QgitError, QgitWarning, progress
from qgit_lib.questions.scoring import meteor as meteor_metric
from qgit_lib.questions.scoring.meteor import Unavailable

_TYPOGRAPHY = str.maketrans(
    {"“": " `` ", "„": " `` ", "”": "'' ", "‘": " ` ", "’": "'", "–": "-- ", "—": "-- ", "…": "... "}
    | dict.fromkeys("\ufeff\u00ad\u200b\u200e\u200f")  # invisible marks
)
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|rev|gen|gov|sen|col|lt|capt|sgt|st|mt|ft|jr|sr|inc|corp|co|ltd|bros|ave|vs|etc"
    "|jan|feb|aug|sept|oct|nov|dec|ph\\.d"
)
_NUMBERED = "no|nos|op|fig|vol|ca"  # abbreviations only before a number
_CLITIC = r"(?:n't|'(?:s|re|ve|ll|d|m))(?!\w)"
_PUNCTUATION = re.compile(r"[?!,]|\.(?!\.)")
_LETTER = r"[\w\u0300-\u036f]"
_TOKEN = re.compile(
    rf"""
      (?<!\S) (?: ''\? | !\w+ | \.?-[lr][rsc]b-\w* ) (?!\S)  # as Du's tokeniser left them
    | -[lr][rsc]b- | `` | '' | --+ | \.\.\.+ | (?<!\S)\.\? | [?!]+
    | {_CLITIC} | '(?:\d0s|em)(?!\w)
    | (?: {_ABBREVIATIONS} | [a-z](?:\.[a-z])* ) \.(?![\w.]|-\w)
    | (?: {_NUMBERED} ) \.(?=\s*\d)
    | us\$ | °[cf]\b | can(?=not\b)
    | (?P<word> (?:(?<!\S)(?:[.-]|,(?=\d)))? {_LETTER}
        (?: (?!{_CLITIC}) (?: {_LETTER} | (?:\.?-|[/&'.])(?={_LETTER}) | (?<=\d)[,:](?=\d) ) )*
        (?: \.(?=\s+(?-i:[^\sA-Z"])) )?                    # a full stop that ends no sentence
      )
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)

ORDERS = 4
BLEU_COUNTS = 2 + 2 * ORDERS

ROUGE_BETA = 1.2


METRICS = ("B1", "B2", "B3", "B4", "METEOR", "ROUGE-L")
MAX_TOKENS = 400
VERSION = 1  # part of the signature and the cache's keys: raise it when tokens or statistics change

type References = str | Sequence[str]  # of one prediction: one, or several

_ROUGE, _ITEMS, _METEOR = BLEU_COUNTS, BLEU_COUNTS + 1, slice(BLEU_COUNTS + 2, None)


def normalise(text: str) -> str:
    """Raw, cased or spaCy-tokenised text as Du's references spell it. Normal text comes back unchanged."""
    while (again := _tokenise(text)) != text:  # splitting one token can change how its neighbour reads
        text = again
    return text


_normalise = lru_cache(50_000)(normalise)  # every system is scored against the same references


def _tokenise(text: str) -> str:
    text = unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY))
    text = re.sub(rf"(?i)(?<!\S)({_NUMBERED}) \. (?=\d)", r"\1. ", text)  # spaCy splits "No. 5"
    tokens: list[str] = []
    for match in _TOKEN.finditer(text):
        token = match.group().lower()
        if token in ('"', "'"):
            token = _quote(text, match.start(), tokens)
        tokens.append(_BRACKETS.get(token, token))
    return " ".join(tokens)


def _quote(text: str, at: int, tokens: list[str]) -> str:
    """The straight quote at `text[at]` as an opening or closing one: by its spacing, or else by pairing."""
    opening, closing = ("``", "''") if text[at] == '"' else ("`", "'")
    free_left = at == 0 or text[at - 1].isspace() or text[at - 1] in "([{"
    if not free_left or _PUNCTUATION.match(text, at + 1):
        return closing
    if text[at + 1 : at + 2].strip():
        return opening
    if next((token for token in reversed(tokens) if token in (opening, closing)), None) == opening:
        return closing
    if text[at] == '"':
        return opening
    possessive = bool(tokens) and tokens[-1].endswith("s") and tokens[-1] not in ("is", "was", "does", "as")
    return opening if not possessive and text.find(" ' ", at) > 0 else closing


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
        several = f"|refs:{self.references}" * (self.references > 1)
        return (
            f"qgit:{VERSION}|case:lower|tok:penn|bleu:coco|meteor:{meteor}|rouge-l:beta{ROUGE_BETA}{several}"
        )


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
    keys = (
        range(len(wanted))
        if sources is None
        else [" ".join(text.lower().split()) for text in _texts(sources, "source")]
    )
    for name, count in (("predictions", len(predicted)), ("sources", len(keys))):
        if count != len(wanted):
            raise QgitError(
                f"There are {count:,} {name} for {len(wanted):,} references, or lists of references."
            )
    by_key: dict[object, list[int]] = {}
    for row, source in enumerate(keys):
        by_key.setdefault(source, []).append(row)
    groups = list(by_key.values())
    key = store.fingerprint(VERSION, predicted, wanted, None if sources is None else groups)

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

    table = np.load(store.derived("bleu-rouge.npy", key, lambda path: np.save(path, overlaps())))
    counts = np.full((len(groups), meteor_metric.COUNTS), np.nan)
    if meteor and groups:
        try:
            counts = np.load(
                store.derived(
                    "meteor.npy", key, lambda path: np.save(path, meteor_metric.statistics(*items()))
                )
            )
        except Unavailable as reason:
            warnings.warn(f"METEOR is left out: {reason}", QgitWarning, stacklevel=1)
    return Statistics(
        np.hstack([table, counts]),
        np.array([group[-1] for group in groups], int),
        len(wanted),
        max(map(len, wanted), default=1),
    )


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
    rows = [
        _listed(value) if isinstance(value, list | tuple | np.ndarray) else [value]
        for value in _listed(values)
    ]
    for number, row in enumerate(rows, 1):
        if not row or not all(isinstance(text, str) for text in row):
            raise QgitError(
                f"The reference in row {number:,} is {row!r}, which is not text or a list of texts."
            )
    return [list(filter(str.strip, row)) or [""] for row in rows]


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
    lines = [
        f"\n  {len(found):,} {fault}: {', '.join(found[:5])}{', ...' * (len(found) > 5)}"
        for fault, found in faults.items()
        if found
    ]
    if lines:
        raise QgitError(f"{name} needs one row for each of the {len(ids):,} test ids.{''.join(lines)}")
    questions = dict(pairs)
    return [questions[id_] for id_ in ids]
