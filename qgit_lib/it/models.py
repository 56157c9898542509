"""The models M0 to M4 of Lee et al.'s §6.4, trained on some folds of the corpus and run on others."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from qgit_lib import cache, disk, store
from qgit_lib.errors import QgitError, progress
from qgit_lib.it import adagrad, corpus, features, parsers
from qgit_lib.it.adagrad import Learner
from qgit_lib.it.corpus import LABELS, Document
from qgit_lib.it.features import BIAS, POSITIONS, TABLE_5

MERGED = "other or non-referential"
TRAINING = range(corpus.SPLIT_OF_FOLD.index("development"))
SEEN = range(corpus.SPLIT_OF_FOLD.index("evaluation"))  # the folds that a choice may rest on

# What each of LABELS becomes. An instance that becomes None is dropped.
type Classes = tuple[str | None, ...]
FOUR: Classes = LABELS
THREE: Classes = (*LABELS[:3], None)
TWO: Classes = (LABELS[0], MERGED, MERGED, None)


@dataclass(frozen=True)
class Model:
    """All that determines a classifier but its training data and seed. The defaults are M1."""

    template: tuple[str, ...] = (BIAS, *TABLE_5, *POSITIONS)
    trained_on: Classes = FOUR
    scored_on: Classes = FOUR
    feed: str = "tokens"  # how the corpus is parsed: one of `features.FEEDS` or of `parsers.RECORDED`
    runs: str | None = None  # the folder of recorded parses; None for reports/runs
    edges: bool = False  # whether a feature that reaches outside the sentence says so, or is left out
    min_count: int = 1  # of a feature, in the training data
    learner: Learner = Learner()

    def __post_init__(self) -> None:
        for slot in self.template:
            features.check_slot(slot)

    def without(self, *slots: str) -> "Model":
        """This model without the named features."""
        if absent := [slot for slot in slots if slot not in self.template]:
            raise QgitError(f"The model has no feature {absent[0]!r}. It has: {', '.join(self.template)}.")
        return replace(self, template=tuple(slot for slot in self.template if slot not in slots))

    def adding(self, *slots: str) -> "Model":
        """This model with further features."""
        return replace(self, template=(*self.template, *slots))

    def learning(self, **settings: object) -> "Model":
        """This model with other settings of its `Learner`."""
        if unknown := settings.keys() - (known := vars(self.learner)):
            raise QgitError(f"The learner has no setting {min(unknown)!r}. It has: {', '.join(known)}.")
        return replace(self, learner=replace(self.learner, **settings))  # type: ignore[arg-type]


def family(m1: Model) -> dict[str, Model]:
    """The paper's five models, given M1."""
    return {
        "M0": m1.without(*set(POSITIONS) & set(m1.template)),
        "M1": m1,
        "M2": replace(m1, trained_on=THREE, scored_on=THREE),
        "M3": replace(m1, trained_on=TWO, scored_on=TWO),
        "M4": replace(m1, trained_on=THREE, scored_on=TWO),
    }


@lru_cache(maxsize=4)
def _sites(documents: tuple[Document, ...], feed: str, runs: str | None) -> list[features.Site]:
    """Each "it" in its parsed sentence."""
    if (parses := parsers.parsed(documents, feed, runs)) is None:
        raise QgitError(f"The parses of {feed} are not recorded. Make them with: qgit record {feed}")
    return features.corpus_sites(documents, parses)


@lru_cache(maxsize=8)
def _features(
    documents: tuple[Document, ...], feed: str, runs: str | None, template: tuple[str, ...], edges: bool
) -> tuple[list[str], csr_array]:
    rows = [features.extract(site, template, edges) for site in _sites(documents, feed, runs)]
    names = list(dict.fromkeys(name for row in rows for name in row))
    return names, features.matrix(rows, {name: column for column, name in enumerate(names)})


class Experiment:
    """One model on one corpus. `table` has the instances that it keeps, and `x` their features."""

    def __init__(self, model: Model, documents: Sequence[Document]) -> None:
        self.model = model
        self.classes = [name for name in dict.fromkeys(model.trained_on) if name]
        table = corpus.instances(documents)
        self.table = table[[model.trained_on[code] is not None for code in table.label.cat.codes]]
        self.y = np.array([self.classes.index(model.trained_on[c] or "") for c in self.table.label.cat.codes])
        self.names, x = _features(tuple(documents), model.feed, model.runs, model.template, model.edges)
        self.x = x[self.table.index.to_numpy()]

    def epochs(self, folds: Sequence[int], seeds: int, without: Sequence[int] = ()) -> Iterator[np.ndarray]:
        """The weights (seeds, features, classes) after each epoch. Those of unseen features stay zero.

        `without` names documents to leave out, by row.
        """
        chosen = (self.table.fold.isin(folds) & ~self.table.document.isin(without)).to_numpy()
        x: csr_array = self.x[chosen]
        x.data[np.bincount(x.indices)[x.indices] < self.model.min_count] = 0
        x.eliminate_zeros()
        documents = self.table.document.to_numpy()[chosen]
        return adagrad.train(
            x, self.y[chosen], documents, len(self.classes), self.model.learner, range(seeds)
        )

    def fit(self, folds: Sequence[int], seeds: int, without: Sequence[int] = ()) -> np.ndarray:
        """The weights after the last of the `epochs`."""
        return deque(self.epochs(folds, seeds, without), maxlen=1).pop()

    def predict(self, weights: np.ndarray, folds: Sequence[int]) -> pd.DataFrame:
        """One row for each seed and each instance of `folds`, with its `gold` and `predicted` class."""
        chosen = self.table.fold.isin(folds).to_numpy()
        x, table = self.x[chosen], self.table[chosen]
        scored = np.array([self.model.scored_on[self.model.trained_on.index(name)] for name in self.classes])
        table = table[["document", "fold", "split", "genre", "size"]].assign(gold=scored[self.y[chosen]])
        frames = [
            table.assign(seed=s, predicted=scored[(x @ w).argmax(axis=1)]) for s, w in enumerate(weights)
        ]
        frame = pd.concat(frames).reset_index(names="instance")
        return frame.assign(correct=frame.gold == frame.predicted)


def held_out(model: Model, documents: Sequence[Document], seeds: int, curve: bool = False) -> pd.DataFrame:
    """The paper's protocol: train on the training set, and predict development and evaluation.

    With `curve`, predict after every epoch, and say which in the column `epoch`.
    """

    def run(experiment: Experiment) -> pd.DataFrame:
        rest = range(len(TRAINING), len(corpus.SPLIT_OF_FOLD))
        if not curve:
            return experiment.predict(experiment.fit(TRAINING, seeds), rest)
        steps = enumerate(experiment.epochs(TRAINING, seeds), 1)
        return pd.concat(experiment.predict(weights, rest).assign(epoch=epoch) for epoch, weights in steps)

    return _cached(run, model, documents, seeds, ["held out", curve])


def cross_validated(model: Model, documents: Sequence[Document], seeds: int) -> pd.DataFrame:
    """Predict each of the eight folds of training and development from the other seven.

    So every model has as many documents as the paper's, and none has seen the evaluation set.
    """

    def run(experiment: Experiment) -> pd.DataFrame:
        folds = progress(SEEN, "Cross-validating", unit="fold")
        fits = (experiment.fit([other for other in SEEN if other != fold], seeds) for fold in folds)
        return pd.concat(experiment.predict(weights, [fold]) for fold, weights in enumerate(fits))

    return _cached(run, model, documents, seeds, "cross-validated")


def repeatedly_cross_validated(model: Model, documents: Sequence[Document], repeats: int) -> pd.DataFrame:
    """Ten-fold cross-validation over the whole corpus, with the documents dealt anew for each `seed`.

    It uses the evaluation set, so it measures a difference that was fixed beforehand and must choose nothing.
    """

    def run(experiment: Experiment) -> pd.DataFrame:
        every, parts = range(len(corpus.SPLIT_OF_FOLD)), []
        for repeat in progress(range(repeats), "Cross-validating", unit="repeat"):
            rows = np.random.default_rng(repeat).permutation([document.row for document in documents])
            for held in np.array_split(rows, len(every)):
                found = experiment.predict(experiment.fit(every, 1, held.tolist()), every)
                parts.append(found[found.document.isin(held)].assign(seed=repeat))
        return pd.concat(parts)

    return _cached(run, model, documents, repeats, "repeatedly cross-validated")


def _cached(
    run: Callable[[Experiment], pd.DataFrame],
    model: Model,
    documents: Sequence[Document],
    seeds: int,
    protocol: object,
) -> pd.DataFrame:
    if seeds < 1 or model.learner.epochs < 1:
        raise QgitError("Training needs at least one seed and one epoch.")
    recorded = None
    if model.feed in parsers.RECORDED:
        if (found := parsers.find_run(documents, model.feed, model.runs)) is None:  # every score is "not run"
            return corpus.instances(documents).assign(
                instance=0, seed=0, gold="", predicted="", correct=False
            )[:0]
        recorded = disk.checksum(found.folder / store.table_file("tokens"))
    # The source is part of the key, so that a reader who edits the learner sees the effect.
    modules = ("corpus", "features", "adagrad", "models")
    source = [Path(__file__).with_stem(name).read_text("utf-8") for name in modules]
    annotations = [(d.row, d.genre, d.size, d.positions, d.labels) for d in documents]
    key = [features.provenance(documents), annotations, source, repr(model), recorded, seeds, protocol]
    path = cache.derived(
        "it-predictions.parquet",
        key,
        lambda out: run(Experiment(model, documents)).to_parquet(out, index=False),
    )
    return pd.read_parquet(path)
