"""Label every "it" in anyone's text."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched, islice, tee
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy.special import softmax

from qgit_lib import cache
from qgit_lib.errors import QgitError
from qgit_lib.it import features, sentences
from qgit_lib.it.corpus import LABELS

FORMAT = "qgit-it-features"
VERSION = 1
SHIPPED = Path(__file__).parents[1] / "weights" / "it-features.safetensors"
LONGEST = 400  # tokens parsed together; the corpus's longest document is well under it

# A letter, a digit, a combining accent or a soft hyphen on either side makes "it" part of another word.
_JOINED = r"[^\W_]|[\u0300-\u036f\u00ad]"
_IT = re.compile(rf"(?<!{_JOINED})([Ii][Tt])(?!{_JOINED})")
_UNBROKEN = re.compile(r"(?<!\S)\S{100,}")


@dataclass(frozen=True)
class Occurrence:
    """One "it", which is `text[start:end]`. Its label is the likeliest of the four."""

    start: int
    end: int
    label: str
    probabilities: dict[str, float]


@dataclass(frozen=True, eq=False)
class Weights:
    """A linear model whose scores, through a softmax, are the probabilities of LABELS."""

    template: tuple[str, ...]
    columns: dict[str, int]
    matrix: np.ndarray  # (features, labels)

    def probabilities(self, sites: Iterable[features.Site]) -> np.ndarray:
        x = features.matrix([features.extract(site, self.template) for site in sites], self.columns)
        return softmax(x @ self.matrix.astype(float), axis=1)

    def save(self, path: Path) -> None:
        lists = {"labels": LABELS, "template": self.template, "features": list(self.columns)}
        metadata = {"format": FORMAT, "version": str(VERSION)} | {k: json.dumps(v) for k, v in lists.items()}
        with cache.atomic(path) as scratch:
            scratch.write_bytes(save({"weights": np.ascontiguousarray(self.matrix, np.float16)}, metadata))


def load(model: str | Path = "features") -> Weights:
    """The shipped model, or the one in a file that `qgit_lib.it.calibration` wrote."""
    path = SHIPPED if model == "features" else Path(model)
    if not path.is_file():
        raise QgitError(f"There is no model {str(model)!r}. Give 'features' or a .safetensors file.")
    return _read(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read(path: Path, modified: int) -> Weights:
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise ValueError("it holds some other model")
            if int(metadata["version"]) > VERSION:
                found = metadata["version"]
                raise QgitError(
                    f"{path} has format version {found}, and this qgit reads {VERSION}. Upgrade it."
                )
            matrix = file.get_tensor("weights")
        labels, template, names = (json.loads(metadata[key]) for key in ("labels", "template", "features"))
        if tuple(labels) != LABELS or matrix.shape != (len(names), len(LABELS)):
            raise ValueError("its weights do not fit its features and labels")
        if not np.isfinite(matrix).all():
            raise ValueError("some of its weights are not numbers")
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise QgitError(f'{path} is not a usable classifier of "it": {error}') from error
    return Weights(tuple(template), {name: column for column, name in enumerate(names)}, matrix)


def classify(text: str, model: str | Path = "features") -> list[Occurrence]:
    """Label each "it" in `text`, in any letter case, also in "it's" or "it.Then". "its" is not labelled."""
    return next(classify_all([text], model))


def classify_all(texts: Iterable[str], model: str | Path = "features") -> Iterator[list[Occurrence]]:
    """`classify` each text, lazily and in order, parsing several at once.

    An unusable model is refused at the call. A text past the length limit is refused in its turn, after the
    results of all the texts before it.
    """
    if isinstance(texts, str):
        raise QgitError("classify_all takes several texts. For one, call classify.")
    return _classified(texts, load(model))


def _classified(texts: Iterable[str], weights: Weights) -> Iterator[list[Occurrence]]:
    ahead, behind = tee(map(_prepared, texts))
    # Even a text with nothing to parse sends a passage, or the parser would read ahead without limit.
    parses = sentences.parse((words for _, passages in ahead for words in passages or [[]]), "tokens")
    for starts, passages in behind:
        parsed = [sentence for parse in islice(parses, len(passages) or 1) for sentence in parse]
        if isinstance(starts, QgitError):
            raise starts
        found: list[Occurrence] = []
        for batch in batched(zip(starts.values(), features.sites(parsed, starts), strict=True), 1000):
            rows = weights.probabilities(site for _, site in batch)
            for (start, _), row in zip(batch, rows, strict=True):
                probabilities = dict(zip(LABELS, row.tolist(), strict=True))
                found.append(Occurrence(start, start + 2, LABELS[row.argmax()], probabilities))
        yield found


def _prepared(text: str) -> tuple[dict[int, int] | QgitError, list[Sequence[str]]]:
    """The character offset of each "it" by its position among the words, and the words, in passages."""
    from qgit_lib import parsing

    if len(text) > (limit := parsing.MAX_CHARACTERS):
        return QgitError(f"The text has {len(text):,} characters; the limit is {limit:,}."), []
    wanted = {match.start() for match in _IT.finditer(text)}
    if not wanted:
        return {}, []
    # Each change keeps the length, and so the offsets. The corpus has straight quotes only, spaCy cannot
    # store a lone surrogate, and its tokeniser takes quadratic time over a long run without a space.
    text = re.sub("[\ud800-\udfff]", "\ufffd", text).translate(str.maketrans("’‘`´“”", "''''\"\""))
    text = _UNBROKEN.sub(lambda run: _blanked(run[0]), text)
    doc = parsing.tokenise(text)
    paragraphs: list[list[str]] = []
    starts, position = {}, 0
    for token, offset in zip(doc, parsing.offsets(text, doc), strict=True):
        if token.is_sent_start:
            paragraphs.append([])
        # The tokeniser leaves some inside a token, as in "it?Yes" or "do-it-yourself".
        cuts = [c for at in range(len(token)) if offset + at in wanted for c in (at, at + 2)]
        for start, end in zip([0, *cuts], [*cuts, len(token)], strict=True):
            if start < end:
                if offset + start in wanted:
                    starts[position] = offset + start
                paragraphs[-1].append(token.text[start:end])
                position += 1
    return starts, [passage for words in paragraphs for passage in _passages(words)]


def _blanked(run: str) -> str:
    return "".join(piece if i % 2 else " " * len(piece) for i, piece in enumerate(_IT.split(run)))


def _passages(words: list[str]) -> list[Sequence[str]]:
    """Cut a long paragraph between sentences, so that the parser's memory stays bounded."""
    passages: list[list[str]] = [[]]
    for sentence in sentences.split_at_stops(words):
        for piece in batched(sentence, LONGEST):
            if len(passages[-1]) + len(piece) > LONGEST:
                passages.append([])
            passages[-1] += piece
    return [*passages]
