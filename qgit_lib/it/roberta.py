"""RoBERTa for "it": the frozen encoder's states around each one, and a logistic regression on those.

The regression is the head. `search` chooses its settings by cross-validation.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from qgit_lib import store
from qgit_lib.errors import QgitError, progress
from qgit_lib.it.corpus import LABELS, Marked

BASE = "FacebookAI/roberta-base"
SHAPE = (12, 768)  # its layers and their width
WINDOW = 384  # tokens
MARGIN = 96  # in a longer text, an "it" has at least this many tokens on each side, where the text has them
PIPELINE = 1  # raised by hand when a text's states change, which makes the cache and the recorded run stale
VIEWS = (
    "it",  # the pronoun's own state
    "next",  # the next token's
    "previous",
    "following",  # the mean of the next eight
    "preceding",
    "pronouns",  # the mean of every "it" that is read from the window
    "window",  # the mean of all its tokens
)

# Each setting in turn takes its best value, by the log loss in cross-validation, which is steadier than the
# accuracy. The list was fixed before any entry was scored.
CANDIDATES: list[tuple[str, list[Any]]] = [
    ("layers", ["4", "6", "8", "10", "12", "5-8", "7-10", "9-12", "1-12", "5-8 9-12", "4-6 7-9 10-12"]),
    ("context", [*VIEWS[1:], "next pronouns window", "following preceding pronouns", " ".join(VIEWS[1:])]),
    ("weight", [0.25, 0.75, 1.0]),
    ("penalty", [30, 100, 1000, 3000]),
]


def straightened(text: str) -> str:
    """With the corpus's straight quotes and no lone surrogate, which tokenisers refuse. Offsets are kept."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text).translate(str.maketrans("’‘`´“”", "''''\"\""))


def _plain(text: str, starts: Sequence[int]) -> Marked:
    """The text without the differences that editors make: line breaks, curly quotes and composed accents."""
    text = straightened(text)
    pieces = [text[a:b].replace("\ufeff", "") for a, b in pairwise([0, *starts, len(text)])]
    pieces = [re.sub(r"\s+", " ", unicodedata.normalize("NFC", piece)) for piece in pieces]
    pieces[0], pieces[-1] = pieces[0].lstrip(), pieces[-1].rstrip()
    return "".join(pieces), list(accumulate(map(len, pieces[:-1])))


def windows(length: int, places: Sequence[int]) -> Iterator[tuple[range, list[int]]]:
    """Windows on a text of `length` tokens, each with the `places` that are read from it."""
    done = 0
    while done < len(places):
        start = max(0, min(places[done] - MARGIN, length - WINDOW))
        stop = min(start + WINDOW, length)
        inside = [p for p in places[done : done + WINDOW] if stop == length or p < stop - MARGIN]
        yield range(start, stop), inside
        done += len(inside)


@dataclass(frozen=True, eq=False)
class Roberta:
    """The frozen encoder with its tokeniser."""

    tokeniser: Any
    network: Any

    def states(self, text: str, starts: Sequence[int]) -> Iterator[np.ndarray]:
        """For each "it" in turn, an array (views, layers, width)."""
        text, starts = _plain(text, starts)
        encoding = self.tokeniser(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        ids, ends = encoding["input_ids"], [end for _, end in encoding["offset_mapping"]]
        for window, inside in windows(len(ids), np.searchsorted(ends, starts, side="right").tolist()):
            states = self._run(ids[window.start : window.stop])
            at = [1 + place - window.start for place in inside]
            shared = states[at].mean(0), states.mean(0)
            for i in at:
                sides = states[i + 1 : i + 9].mean(0), states[max(i - 8, 0) : i].mean(0)
                yield np.stack([states[i], states[i + 1], states[i - 1], *sides, *shared])

    def _run(self, ids: list[int]) -> np.ndarray:
        """(1 + tokens + 1, layers, width)"""
        import torch

        row = torch.tensor(
            [[self.tokeniser.bos_token_id, *ids, self.tokeniser.eos_token_id]], device=self.network.device
        )
        with torch.inference_mode():
            output = self.network(row, output_hidden_states=True)
        return torch.stack(output.hidden_states[1:], dim=2)[0].cpu().numpy()


@lru_cache(maxsize=1)
def load_roberta(base: str | Path = BASE, device: str = "auto") -> Roberta:
    """roberta-base, by name or from a folder."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    from qgit_lib.devices import find_device

    where = find_device(device)
    config = store.pretrained(AutoConfig, base)
    if config.model_type != "roberta" or (config.num_hidden_layers, config.hidden_size) != SHAPE:
        raise QgitError(f"{base} is not a copy of {BASE}, whose states the classifier reads.")
    tokeniser = store.pretrained(AutoTokenizer, base, split_special_tokens=True)  # "<mask>" in a text is text
    network = store.pretrained(AutoModel, base, dtype="float32", add_pooling_layer=False).requires_grad_(
        False
    )
    if base != BASE:
        store.check_copy(network, base, BASE)
    return Roberta(tokeniser, network.to(where))


def encoded(texts: Sequence[Marked], base: str | Path = BASE, device: str = "auto") -> np.ndarray:
    """The states of every "it" of `texts`, cached: (instances, views, layers, width)."""

    def write(path: Path) -> None:
        encoder = load_roberta(base, device)
        found = (encoder.states(*text) for text in progress(texts, "Encoding", unit="doc"))
        np.save(path, np.array([state.astype(np.float16) for states in found for state in states]))

    return np.load(store.derived("it-states.npy", [texts, str(base), PIPELINE], write), mmap_mode="r")


@dataclass(frozen=True)
class HeadSettings:
    """Which states a head reads, and how strongly it is regularised."""

    layers: str = "8"  # counted from 1. A band such as 5-8 is averaged, and several lie side by side
    context: str = ""  # the views that join the pronoun's own
    weight: float = 0.5  # their standard deviation, where the pronoun's is 1
    penalty: float = 300  # on half the sum of squared weights, for each band

    @property
    def bands(self) -> list[slice]:
        ends = [[int(end) for end in band.split("-")] for band in self.layers.split()]
        if not ends or not all(1 <= band[0] <= band[-1] <= SHAPE[0] for band in ends):
            raise ValueError(f"the layers {self.layers!r} are not bands from 1 to {SHAPE[0]}")
        return [slice(band[0] - 1, band[-1]) for band in ends]

    @property
    def views(self) -> list[int]:
        return [VIEWS.index(view) for view in ("it", *self.context.split())]

    def inputs(self, states: np.ndarray) -> np.ndarray:
        """(instances, views, layers, width) to (instances, features), with the pronoun's own first."""
        means = [states[:, v, band].mean(axis=1, dtype=np.float32) for v in self.views for band in self.bands]
        return np.hstack(means)


@dataclass(frozen=True, eq=False)
class Head:
    """A linear model whose scores, through a softmax, are the probabilities of LABELS."""

    settings: HeadSettings
    matrix: np.ndarray  # (features + 1, labels); the last row is the bias

    def probabilities(self, inputs: np.ndarray) -> np.ndarray:
        return softmax(inputs @ self.matrix[:-1].astype(float) + self.matrix[-1], axis=1)


def fit(settings: HeadSettings, inputs: np.ndarray, labels: np.ndarray) -> Head:
    """The loss is convex, so there is one answer and no seed. A label that never occurs is never given."""
    from sklearn.linear_model import LogisticRegression

    if len(set(labels)) < 2:
        raise QgitError("Training needs instances of at least two labels.")
    mean, scale = inputs.mean(axis=0), 1 / (inputs.std(axis=0) + 1e-6)
    scale[len(scale) // len(settings.views) :] *= settings.weight
    regression = LogisticRegression(C=1 / (settings.penalty * len(settings.bands)), max_iter=1000)
    regression.fit((inputs - mean) * scale, labels)
    seen = regression.classes_[-len(regression.coef_) :]  # of two labels, only the second has weights
    weights, bias = np.zeros((len(mean), len(LABELS)), np.float16), np.full(len(LABELS), -1000.0)
    weights[:, seen] = (regression.coef_ * scale).T
    bias[regression.classes_] = 0
    bias[seen] = regression.intercept_ - mean @ weights[:, seen].astype(float)
    return Head(settings, np.vstack([weights, bias]).astype(np.float16))


def cross_validated(settings: HeadSettings, states: np.ndarray, table: pd.DataFrame) -> np.ndarray:
    """The probabilities of the instances in `table`, each from a head that has not seen its fold."""
    inputs, labels = settings.inputs(states)[table.index], table.label.cat.codes.to_numpy()
    found = np.zeros((len(table), len(LABELS)))
    for fold in table.fold.unique():
        held = (table.fold == fold).to_numpy()
        found[held] = fit(settings, inputs[~held], labels[~held]).probabilities(inputs[held])
    return found


def search(states: np.ndarray, table: pd.DataFrame) -> Iterator[tuple[HeadSettings, float, np.ndarray]]:
    """The settings that CANDIDATES lead to, each with its log loss and probabilities. The least loss wins."""
    losses: dict[HeadSettings, float] = {}
    for setting, values in CANDIDATES:
        best = min(losses, key=losses.__getitem__, default=HeadSettings())
        for settings in (replace(best, **{setting: value}) for value in values):
            found = cross_validated(settings, states, table)
            right = found[np.arange(len(table)), table.label.cat.codes]
            losses[settings] = float(-np.log(right.clip(1e-6)).mean())
            yield settings, losses[settings], found
