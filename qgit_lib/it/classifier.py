"""Label every "it" in anyone's text."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import batched, islice, tee
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise
from scipy.special import softmax

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.it import encoder, features, sentences
from qgit_lib.it.corpus import LABELS
from qgit_lib.it.head import Head, Recipe

FORMAT = "qgit-it-features"
HEAD_FORMAT = "qgit-it-head"
VERSION = 1
MODELS = {
    name: Path(__file__).parents[1] / "weights" / f"it-{name}.safetensors" for name in ("features", "roberta")
}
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


def save(model: Weights | Head, path: Path) -> None:
    about: dict[str, object]
    if isinstance(model, Head):
        kind, about = HEAD_FORMAT, {"recipe": asdict(model.recipe)}
    else:
        kind, about = FORMAT, {"template": model.template, "features": list(model.columns)}
    metadata = {key: json.dumps(value) for key, value in (about | {"labels": LABELS}).items()}
    metadata |= {"format": kind, "version": str(VERSION)}
    store.write(path, serialise({"weights": np.ascontiguousarray(model.matrix, np.float16)}, metadata))


def load(model: str | Path = "features") -> Weights | Head:
    """One of the shipped MODELS, or the one in a file that `save` wrote."""
    path = MODELS.get(model, Path(model)) if isinstance(model, str) else model
    if not path.is_file():
        raise QgitError(f"There is no model {str(model)!r}. Give {', '.join(MODELS)} or a .safetensors file.")
    return _read(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read(path: Path, modified: int) -> Weights | Head:
    model: Weights | Head
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") not in (FORMAT, HEAD_FORMAT):
                raise ValueError("it holds some other model")
            store.check_version(path, int(metadata["version"]), VERSION)
            matrix = file.get_tensor("weights")
        if metadata["format"] == HEAD_FORMAT:
            model = Head(Recipe(**json.loads(metadata["recipe"])), matrix)
            rows = len(model.recipe.views) * len(model.recipe.bands) * encoder.SHAPE[1] + 1
        else:
            template, names = (json.loads(metadata[key]) for key in ("template", "features"))
            model = Weights(tuple(template), {name: column for column, name in enumerate(names)}, matrix)
            rows = len(names)
            for slot in template:
                features.check_slot(slot)
        if tuple(json.loads(metadata["labels"])) != LABELS or matrix.shape != (rows, len(LABELS)):
            raise ValueError("its weights do not fit its features and labels")
        if not np.isfinite(matrix).all():
            raise ValueError("some of its weights are not numbers")
    except (SafetensorError, OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise QgitError(f'{path} is not a usable classifier of "it": {error}') from error
    return model


def classify(text: str, model: str | Path = "features", base: str | Path | None = None) -> list[Occurrence]:
    """Label each "it" in `text`, in any letter case, also in "it's" or "it.Then". "its" is not labelled.

    `base` is a folder with a copy of roberta-base, for the model "roberta" where the hub is out of reach.
    """
    return next(classify_all([text], model, base))


def classify_all(
    texts: Iterable[str], model: str | Path = "features", base: str | Path | None = None
) -> Iterator[list[Occurrence]]:
    """`classify` each text, lazily and in order.

    An unusable model is refused at the call. A text past the length limit is refused in its turn, after the
    results of all the texts before it.
    """
    if isinstance(texts, str):
        raise QgitError("classify_all takes several texts. For one, call classify.")
    loaded = load(model)
    if isinstance(loaded, Head):
        return _from_states(texts, loaded, encoder.load(base or encoder.BASE))
    if base:
        raise QgitError("A base model goes with the model roberta. The feature model has none.")
    return _from_features(texts, loaded)


def _occurrence(start: int, row: np.ndarray) -> Occurrence:
    return Occurrence(start, start + 2, LABELS[row.argmax()], dict(zip(LABELS, row.tolist(), strict=True)))


def _starts(text: str) -> list[int]:
    from qgit_lib.parsing import check_length

    check_length(text)
    return [match.start() for match in _IT.finditer(text)]


def _from_states(texts: Iterable[str], head: Head, base: encoder.Encoder) -> Iterator[list[Occurrence]]:
    for text in texts:
        starts = _starts(text)
        inputs = (head.recipe.inputs(states[np.newaxis]) for states in base.states(text, starts))
        yield [_occurrence(start, head.probabilities(x)[0]) for start, x in zip(starts, inputs, strict=True)]


def _from_features(texts: Iterable[str], weights: Weights) -> Iterator[list[Occurrence]]:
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
            found += (_occurrence(start, row) for (start, _), row in zip(batch, rows, strict=True))
        yield found


def _prepared(text: str) -> tuple[dict[int, int] | QgitError, list[Sequence[str]]]:
    """The character offset of each "it" by its position among the words, and the words, in passages."""
    from qgit_lib import parsing

    try:
        wanted = set(_starts(text))
    except QgitError as error:
        return error, []
    if not wanted:
        return {}, []
    # Each change keeps the offsets. spaCy's tokeniser takes quadratic time over a long run without a space.
    text = _UNBROKEN.sub(lambda run: _blanked(run[0]), encoder.straightened(text))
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
