"""The settings under which the notebooks train Lee et al.'s models, and the run that holds their answers.

The run only saves time. An answer is read from it if the corpus, parses, code, model and seeds are all the
same, and is computed otherwise. Its table has a row for each instance and a column for each experiment. A
cell has one digit for each seed, which is the place in `CLASSES` of that seed's answer.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from inspect import getsource
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from qgit_lib import cache, store
from qgit_lib.errors import QgitError, progress
from qgit_lib.experiments.recorded import it_protocols, run_writer
from qgit_lib.experiments.recorded.it_protocols import at_best_epoch, repeatedly_cross_validated
from qgit_lib.it import corpus, models, parsers
from qgit_lib.it.corpus import LABELS, Document
from qgit_lib.it.features import BIAS
from qgit_lib.it.models import Model, cross_validated, held_out

RUN = "it-seeds"
TABLE = "answers"
CLASSES = (*LABELS, models.MERGED)
# Each of these numbers was fixed before its seeds were run.
SEEDS = 100  # on the paper's own split
CV_SEEDS = 10  # for each fold of a cross-validation
REPEATS = 5  # of the cross-validation on the whole corpus
PLAIN = "it s, cutoff 0, bias 1"  # the setting that `Model` has by default
VECTORS = "with vectors of the next two words"

type Protocol = Callable[[Model, Sequence[Document], int], pd.DataFrame]


class Study:
    """Lee et al.'s models on one corpus: the twelve settings of M1, the choice among them, and answers."""

    def __init__(
        self,
        documents: Sequence[Document],
        runs: Path | str | None = None,
        epochs: int = 10,
        cv_seeds: int = CV_SEEDS,
    ) -> None:
        self.documents, self.runs, self.cv_seeds = documents, runs, cv_seeds
        feeds = {"it s": parsers.available(documents, runs), "its": parsers.JOINED}
        self.settings: dict[str, Model] = {}
        for text, cutoff, bias in product(feeds, [0, 1, 2], [1, 0]):
            model = Model(feed=feeds[text], runs=str(runs) if runs else None)
            model = model.learning(epochs=epochs, cutoff=cutoff)
            self.settings[f"{text}, cutoff {cutoff}, bias {bias}"] = model if bias else model.without(BIAS)
        self._origins: dict[str, str | None] = {}

    @cached_property
    def validated(self) -> dict[str, pd.DataFrame]:
        """Each setting's answers in cross-validation on training and development."""
        return {name: self.answers(cross_validated, m, self.cv_seeds) for name, m in self.settings.items()}

    @cached_property
    def chosen(self) -> str:
        """The name of the setting that is most accurate in that cross-validation."""
        return str(pd.Series({name: found.correct.mean() for name, found in self.validated.items()}).idxmax())

    @property
    def m1(self) -> Model:
        """M1 under the chosen setting."""
        return self.settings[self.chosen]

    def answers(self, protocol: Protocol, model: Model, seeds: int) -> pd.DataFrame:
        """`protocol(model, documents, seeds)`, from the recorded run if that holds it."""
        column = self.key(protocol, model, seeds)
        if column in self._recorded:
            return unpacked(self._recorded[column], model, self.documents)
        return protocol(model, self.documents, seeds)

    def key(self, protocol: Protocol, model: Model, seeds: int) -> str:
        """The fingerprint of all that determines some answers, wherever the folder of runs is."""
        if model.feed not in self._origins:
            self._origins[model.feed] = models.origin(self.documents, model.feed, self.runs)
        settings = repr(replace(model, runs=None))
        return cache.fingerprint(self._origins[model.feed], getsource(protocol), settings, seeds)

    @cached_property
    def _recorded(self) -> pd.DataFrame:
        run = store.find_run(self.runs, RUN)
        return read(run) if run else pd.DataFrame()


def ablations(m1: Model) -> dict[str, Model]:
    """M1 with a group of features taken out, or with word vectors added."""
    return {
        "without the word's and neighbours' tags": m1.without("w.p", "w-1.p", "w+1.p", "w-2.p", "w+2.p"),
        "without neighbours' lemmas": m1.without("w-1.m", "w+1.m"),
        "without joint features": m1.without("w+1.p w+2.m", "w+1.p w+2.p w+3.m"),
        "without the head's dependents": m1.without("h.dm"),
        "without anything from the tree": m1.without("h.p", "h.m", "w.d", "h.dm"),
        "without positions (M0)": models.family(m1)["M0"],
        VECTORS: m1.adding("w+1.v w+2.v"),
    }


def packed(answers: pd.DataFrame) -> pd.Series:
    """A column of a recorded table, from the `instance`, `seed` and `predicted` of some answers."""
    digits = answers.assign(digit=answers.predicted.map(CLASSES.index).astype(str))
    return digits.sort_values("seed").groupby("instance").digit.agg("".join)


def unpacked(column: pd.Series, model: Model, documents: Sequence[Document]) -> pd.DataFrame:
    """The answers in a column of a recorded table, in the form that `models.held_out` gives."""
    column = column[column != ""]
    digits = np.array([list(cell) for cell in column], int).T  # (seeds, instances)
    table = corpus.instances(documents).loc[column.index]
    gold = [model.scored_on[code] for code in table.label.cat.codes]
    table = table[["document", "fold", "split", "genre", "size"]].assign(gold=gold)
    frame = pd.concat([table] * len(digits)).reset_index(names="instance")
    frame["seed"] = np.repeat(np.arange(len(digits)), len(table))
    frame["predicted"] = np.array(CLASSES, object)[digits.ravel()]
    return frame.assign(correct=frame.gold == frame.predicted)


def as_table(columns: dict[str, pd.Series]) -> dict[str, pd.DataFrame]:
    """Packed columns, as `Recording.finish` takes them."""
    return {TABLE: pd.DataFrame(columns).sort_index().reset_index(names="id")}


def read(run: store.Run) -> pd.DataFrame:
    """A run's packed columns, by instance."""
    with store.reading(run.folder):
        return run.table(TABLE).astype({"id": int}).set_index("id")


def _origin(documents: Sequence[Document], runs: Path | str | None) -> str:
    parses = [models.origin(documents, feed, runs) for feed in parsers.RECORDED]
    plan = [getsource(it_protocols), getsource(ablations), getsource(_experiments)]
    return cache.fingerprint(parses, plan, SEEDS, CV_SEEDS, REPEATS)


def find(documents: Sequence[Document], runs: Path | str | None) -> store.Run | None:
    """The run, if the folder `runs` has a current one."""
    return store.find_run(runs, RUN, origin=_origin(documents, runs))


def _experiments(study: Study) -> Iterator[tuple[str, Protocol, Model, int]]:
    """What notebooks 09, 10 and 13 show, each with a name and its number of seeds."""
    plain = study.settings[PLAIN]
    for name, model in study.settings.items():
        yield f"M1, {name}", cross_validated, model, CV_SEEDS
    for name, model in models.family(study.m1).items():
        yield name, held_out, model, SEEDS
        yield name, at_best_epoch, model.learning(epochs=2 * model.learner.epochs), SEEDS
        yield name, repeatedly_cross_validated, model, REPEATS
    for name, model in models.family(plain).items():
        yield f"{name}, {PLAIN}", held_out, model, SEEDS
    for feed in (parsers.LIVE, "spacy-sm", "spacy-trf"):
        yield f"M1, {PLAIN}, {feed}", held_out, replace(plain, feed=feed), SEEDS
    for name, model in ablations(study.m1).items():
        yield f"M1 {name}", cross_validated, model, CV_SEEDS


def record(documents: Sequence[Document], runs: Path, replace: bool = False) -> store.Run:
    """Train all that the notebooks show, on the parses in the folder `runs`, and record the answers there."""
    study = Study(documents, runs)
    require_parses(study)
    recording = run_writer.Recording(runs / RUN, {"origin": _origin(documents, runs)}, [TABLE], replace)
    columns, names = {}, {}
    for name, protocol, model, seeds in progress(list(_experiments(study)), "Training", unit="model"):
        answers, key = protocol(model, documents, seeds), study.key(protocol, model, seeds)
        if len(answers):  # spaCy's other pipelines may not be recorded
            columns[key], names[key] = packed(answers), f"{protocol.__name__}: {name}; {seeds} seeds"
    return recording.finish({"classes": CLASSES, "columns": names}, as_table(columns))


def require_parses(study: Study) -> None:
    """Refuse to record answers unless NLP4J's parses of both texts are in the study's folder of runs."""
    for feed in ("nlp4j", parsers.JOINED):
        if parsers.find_run(study.documents, feed, study.runs) is None:
            raise QgitError(
                f"{study.runs} lacks the parses it-{feed}. Record them there first: qgit record {feed}"
            )
