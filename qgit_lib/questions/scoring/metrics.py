"""BLEU and ROUGE-L as the COCO caption scorer defines them, and the tokens that they are computed on.

Those are lower-cased Penn Treebank tokens, with punctuation kept. BLEU is over the corpus, with the closest
reference length and no smoothing. A corpus's ROUGE-L is the mean of its items'.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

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


def normalise(text: str) -> str:
    """Raw, cased or spaCy-tokenised text as Du's references spell it. Normal text comes back unchanged."""
    while (again := _tokenise(text)) != text:  # splitting one token can change how its neighbour reads
        text = again
    return text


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
