"""The models M0 to M4 of Lee et al.'s §6.4, trained on some folds of the corpus and run on others."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from inspect import getsource
from itertools import batched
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
HELD_OUT = range(len(TRAINING), len(corpus.SPLIT_OF_FOLD))
SEEN = range(corpus.SPLIT_OF_FOLD.index("evaluation"))  # the folds that a choice may rest on
SEEDS_AT_ONCE = 10  # more are no faster, and take more memory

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
    feed: str = parsers.LIVE  # who parses the corpus: spaCy, or one of `parsers.RECORDED`
    runs: str | None = None  # the folder of recorded parses; None for reports/runs
    learner: Learner = Learner()

    def __post_init__(self) -> None:
        for slot in self.template:
            features.check_slot(slot)

    def without(self, *slots: str) -> "Model":
        """This model without the named features."""
        absent = [slot for slot in slots if slot not in self.template]
        if absent:
            raise QgitError(f"The model has no feature {absent[0]!r}. It has: {', '.join(self.template)}.")
        return replace(self, template=tuple(slot for slot in self.template if slot not in slots))

    def adding(self, *slots: str) -> "Model":
        """This model with further features."""
        return replace(self, template=(*self.template, *slots))

    def learning(self, **settings: object) -> "Model":
        """This model with other settings of its `Learner`."""
        known = vars(self.learner)
        unknown = settings.keys() - known
        if unknown:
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
    parses = parsers.parsed(documents, feed, runs)
    if parses is None:
        raise QgitError(f"The parses of {feed} are not recorded. Make them with: qgit record {feed}")
    return features.corpus_sites(parsers.tokenised(documents, feed), parses)


@lru_cache(maxsize=8)
def _features(
    documents: tuple[Document, ...], feed: str, runs: str | None, template: tuple[str, ...]
) -> tuple[list[str], csr_array]:
    rows = [features.extract(site, template) for site in _sites(documents, feed, runs)]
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
        self.names, x = _features(tuple(documents), model.feed, model.runs, model.template)
        self.x = x[self.table.index.to_numpy()]

    def epochs(
        self, folds: Sequence[int], seeds: Sequence[int], without: Sequence[int] = ()
    ) -> Iterator[np.ndarray]:
        """The weights (seeds, features, classes) after each epoch. Those of unseen features stay zero.

        `without` names documents to leave out, by row.
        """
        chosen = (self.table.fold.isin(folds) & ~self.table.document.isin(without)).to_numpy()
        x: csr_array = self.x[chosen]
        x.eliminate_zeros()
        documents = self.table.document.to_numpy()[chosen]
        counted = np.array([features.is_counted(name) for name in self.names])
        return adagrad.train(
            x, self.y[chosen], documents, len(self.classes), self.model.learner, seeds, counted
        )

    def fit(self, folds: Sequence[int], seeds: int, without: Sequence[int] = ()) -> np.ndarray:
        """The weights after the last of the `epochs`, for that many seeds."""
        groups = (self.epochs(folds, group, without) for group in batched(range(seeds), SEEDS_AT_ONCE))
        return np.concatenate([deque(epochs, maxlen=1).pop() for epochs in groups])

    def predict(self, weights: np.ndarray, folds: Sequence[int]) -> pd.DataFrame:
        """One row for each seed and each instance of `folds`, with its `gold` and `predicted` class."""
        chosen = self.table.fold.isin(folds).to_numpy()
        x, table = self.x[chosen], self.table[chosen]
        scored = np.array([self.model.scored_on[self.model.trained_on.index(name)] for name in self.classes])
        table = table[["document", "fold", "split", "genre", "size"]].assign(gold=scored[self.y[chosen]])
        frame = pd.concat([table] * len(weights)).reset_index(names="instance")
        frame["seed"] = np.repeat(np.arange(len(weights)), len(table))
        frame["predicted"] = scored[np.concatenate([(x @ w).argmax(axis=1) for w in weights])]
        return frame.assign(correct=frame.gold == frame.predicted)


def held_out(model: Model, documents: Sequence[Document], seeds: int) -> pd.DataFrame:
    """The paper's protocol: train on the training set, and predict development and evaluation."""

    def run(experiment: Experiment) -> pd.DataFrame:
        return experiment.predict(experiment.fit(TRAINING, seeds), HELD_OUT)

    return cached(run, model, documents, seeds)


def cross_validated(model: Model, documents: Sequence[Document], seeds: int) -> pd.DataFrame:
    """Predict each of the eight folds of training and development from the other seven.

    So every model has as many documents as the paper's, and none has seen the evaluation set.
    """

    def run(experiment: Experiment) -> pd.DataFrame:
        folds = progress(SEEN, "Cross-validating", unit="fold")
        fits = (experiment.fit([other for other in SEEN if other != fold], seeds) for fold in folds)
        return pd.concat(experiment.predict(weights, [fold]) for fold, weights in enumerate(fits))

    return cached(run, model, documents, seeds)


def origin(documents: Sequence[Document], feed: str, runs: Path | str | None) -> str | None:
    """The fingerprint of the corpus, parses and code behind a prediction. None if the parses are missing."""
    if feed == parsers.LIVE:
        parses = parsers.versions("spacy")
    elif run := parsers.find_run(documents, feed, runs):
        parses = [disk.checksum(run.folder / store.table_file("tokens"))]
    else:
        return None
    # The source counts, so that a reader who edits the learner sees the effect.
    modules = ("corpus", "parsers", "features", "adagrad", "models")
    code = [Path(__file__).with_stem(name).read_text("utf-8") for name in modules]
    vectors = parsers.versions("en_core_web_lg")
    return cache.fingerprint([vars(document) for document in documents], parses, code, vectors)


def cached(
    run: Callable[[Experiment], pd.DataFrame], model: Model, documents: Sequence[Document], seeds: int
) -> pd.DataFrame:
    """What `run` predicts with `model`, computed once."""
    if seeds < 1 or model.learner.epochs < 1:
        raise QgitError("Training needs at least one seed and one epoch.")
    found = origin(documents, model.feed, model.runs)
    if found is None:  # every score is "not run"
        return corpus.instances(documents)[:0].assign(
            instance=0, seed=0, gold="", predicted="", correct=False
        )
    path = cache.derived(
        "it-predictions.parquet",
        [found, repr(model), seeds, getsource(run)],
        lambda out: run(Experiment(model, documents)).to_parquet(out, index=False),
    )
    return pd.read_parquet(path)
