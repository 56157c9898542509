"""Label every "it" in anyone's text."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import batched, islice, pairwise, tee
from pathlib import Path

import numpy as np
from scipy.special import softmax

from qgit_lib import disk, parsing, weights_files
from qgit_lib.errors import QgitError
from qgit_lib.it import features, parsers
from qgit_lib.it.corpus import LABELS
from qgit_lib.own_text.cutting import UNBROKEN, pieces
from qgit_lib.pretrained import roberta
from qgit_lib.pretrained.roberta_head import Head, HeadSettings

FORMAT = "qgit-it-features"
HEAD_FORMAT = "qgit-it-head"
VERSION = 1
MODELS = {
    name: Path(__file__).parents[1] / "weights" / f"it-{name}.safetensors" for name in ("features", "roberta")
}

PASSAGE = 2_500  # characters parsed together; the corpus's longest document is well under it
SHOUT_REACH = 200  # characters on either side of "IT"; if they are all capitals, it may be the pronoun
# A letter, a digit, a combining accent or a soft hyphen on either side makes "it" part of another word.
_JOINED = r"[^\W_]|[\u0300-\u036f\u00ad]"
_IT = re.compile(rf"(?<!{_JOINED})([Ii][Tt])(?!{_JOINED})")


@dataclass(frozen=True)
class Occurrence:
    """One "it", which is `text[start:end]`. Its label is the likeliest of the four, by `model`."""

    start: int
    end: int
    label: str
    probabilities: dict[str, float]
    model: str


@dataclass(frozen=True, eq=False)
class Weights:
    """A linear model whose scores, through a softmax, are the probabilities of LABELS."""

    template: tuple[str, ...]
    columns: dict[str, int]
    matrix: np.ndarray  # (features, labels)

    def probabilities(self, sites: Iterable[features.Site]) -> np.ndarray:
        """Each label's probability at each site: (sites, labels)."""
        x = features.matrix([features.extract(site, self.template) for site in sites], self.columns)
        return softmax(x @ self.matrix.astype(float), axis=1)


def save(model: Weights | Head, path: Path) -> None:
    """Write a classifier as a file that `load` reads."""
    about: dict[str, object]
    if isinstance(model, Head):
        about = {"format": HEAD_FORMAT, "recipe": asdict(model.settings)}
    else:
        about = {"format": FORMAT, "template": model.template, "features": list(model.columns)}
    arrays = {"weights": model.matrix.astype(np.float16)}
    disk.write(path, weights_files.weights_file(arrays, **about, labels=LABELS, version=VERSION))


def load(model: str | Path = "features") -> Weights | Head:
    """One of the shipped MODELS, or the one in a file that `save` wrote."""
    path = MODELS.get(model, Path(model)) if isinstance(model, str) else model
    if not path.is_file():
        raise QgitError(f"There is no model {str(model)!r}. Give {', '.join(MODELS)} or a .safetensors file.")
    return _read(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read(path: Path, modified: int) -> Weights | Head:
    model: Weights | Head
    with weights_files.open_weights(path, 'classifier of "it"') as (metadata, arrays):
        if metadata.get("format") not in (FORMAT, HEAD_FORMAT):
            raise ValueError("it holds some other model")
        disk.check_version(path, int(metadata["version"]), VERSION)
        matrix = arrays["weights"]
        if metadata["format"] == HEAD_FORMAT:
            model = Head(HeadSettings(**json.loads(metadata["recipe"])), matrix)
            rows = len(model.settings.views) * len(model.settings.bands) * roberta.SHAPE[1] + 1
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
    return model


def classify(
    text: str, model: str | Path | None = None, base: str | Path | None = None, device: str = "auto"
) -> list[Occurrence]:
    """Label each "it" in `text`, in any letter case, also in "it's" or "it.Then". "its" is not labelled.

    The default `model` is "roberta", and `base` is a folder with a copy of roberta-base. The feature model
    has no use for a `device`.
    """
    return next(classify_all([text], model, base, device))


def classify_all(
    texts: Iterable[str],
    model: str | Path | None = None,
    base: str | Path | None = None,
    device: str = "auto",
) -> Iterator[list[Occurrence]]:
    """`classify` each text, lazily and in order.

    An unusable model is refused at the call. A text past the length limit is refused in its turn, after the
    results of all the texts before it.
    """
    if isinstance(texts, str):
        raise QgitError("classify_all takes several texts. For one, call classify.")
    if model is None:
        model = "roberta"
    loaded = load(model)
    if isinstance(loaded, Head):
        return _from_states(texts, loaded, roberta.load_roberta(base or roberta.BASE, device), str(model))
    if base:
        raise QgitError("A base model goes with the model roberta. The feature model has none.")
    return _from_features(texts, loaded, str(model))


def _occurrence(text: str, start: int, row: np.ndarray, model: str) -> Occurrence:
    near = text[max(start - SHOUT_REACH, 0) : start + SHOUT_REACH]
    if text.startswith("IT", start) and not near.isupper():  # the corpus has too few acronyms to learn from
        row = np.eye(len(LABELS))[LABELS.index("error")]
    probabilities = dict(zip(LABELS, row.tolist(), strict=True))
    return Occurrence(start, start + 2, LABELS[row.argmax()], probabilities, model)


def _starts(text: str) -> list[int]:
    parsing.check_length(text)
    return [match.start() for match in _IT.finditer(text)]


def _from_states(
    texts: Iterable[str], head: Head, base: roberta.Roberta, model: str
) -> Iterator[list[Occurrence]]:
    for text in texts:
        starts = _starts(text)
        inputs = (head.settings.inputs(states[np.newaxis]) for states in base.states(text, starts))
        yield [
            _occurrence(text, start, head.probabilities(x)[0], model)
            for start, x in zip(starts, inputs, strict=True)
        ]


def _from_features(texts: Iterable[str], weights: Weights, model: str) -> Iterator[list[Occurrence]]:
    ahead, behind = tee((text, *_prepared(text)) for text in texts)
    # Even a text with nothing to parse sends a passage, or the parser would read ahead without limit.
    parses = parsers.parse(words for *_, passages in ahead for words in passages or [[]])
    for text, starts, passages in behind:
        parsed = [sentence for parse in islice(parses, len(passages) or 1) for sentence in parse]
        parsing.check_length(text)
        found: list[Occurrence] = []
        for batch in batched(zip(starts.values(), features.sites(parsed, starts), strict=True), 1000):
            rows = weights.probabilities(site for _, site in batch)
            for (start, _), row in zip(batch, rows, strict=True):
                found.append(_occurrence(text, start, row, model))
        yield found


def _prepared(text: str) -> tuple[dict[int, int], list[Sequence[str]]]:
    """The character offset of each "it" by its position among the words, and the words, in passages."""
    try:
        wanted = set(_starts(text))
    except QgitError:  # the parser reads ahead, so the text is refused later, in its turn
        return {}, []
    if not wanted:
        return {}, []
    # Each change keeps the offsets. A long run without a space is no word, so only its "it"s are parsed.
    text = UNBROKEN.sub(lambda run: _blanked(run[0]), roberta.straightened(text))
    cut_text = (piece for paragraph in re.split(r"\n\s*\n", text) for piece in pieces(paragraph, PASSAGE))
    passages: list[Sequence[str]] = []
    starts, position, offset = {}, 0, 0
    for piece in cut_text:
        words: list[str] = []
        for token in parsing.tokenise(piece):
            offset = text.index(token.text, offset)
            # The tokeniser leaves some inside a token, as in "it?Yes" or "do-it-yourself".
            cuts = [c for at in range(len(token)) if offset + at in wanted for c in (at, at + 2)]
            for start, end in pairwise(sorted({0, *cuts, len(token)})):
                if offset + start in wanted:
                    starts[position + len(words)] = offset + start
                words.append(token.text[start:end])
            offset += len(token)
        passages.append(words)
        position += len(words)
    return starts, passages


def _blanked(run: str) -> str:
    return "".join(piece if i % 2 else " " * len(piece) for i, piece in enumerate(_IT.split(run)))
