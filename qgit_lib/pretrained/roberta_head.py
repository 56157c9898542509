"""The head: a logistic regression on RoBERTa's states, whose settings cross-validation chooses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from qgit_lib.errors import QgitError
from qgit_lib.it.corpus import LABELS
from qgit_lib.pretrained.roberta import SHAPE, VIEWS

# Each setting in turn takes its best value, by the log loss in cross-validation, which is steadier than the
# accuracy. The list was fixed before any entry was scored.
CANDIDATES: list[tuple[str, list[Any]]] = [
    ("layers", ["4", "6", "8", "10", "12", "5-8", "7-10", "9-12", "1-12", "5-8 9-12", "4-6 7-9 10-12"]),
    ("context", [*VIEWS[1:], "next pronouns window", "following preceding pronouns", " ".join(VIEWS[1:])]),
    ("weight", [0.25, 0.75, 1.0]),
    ("penalty", [30, 100, 1000, 3000]),
]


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
