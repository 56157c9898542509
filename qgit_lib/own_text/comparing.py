"""A user's system against baselines: means over seeds, and paired differences over articles and seeds.

The score command and notebook 11 both compute here, with the rows and the bootstrap of Table 4.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from qgit_lib import stats
from qgit_lib.errors import QgitError
from qgit_lib.own_text.entries import Entry, Names, entry_of, find_entry, listed
from qgit_lib.own_text.scoring import read_aligned
from qgit_lib.questions.evaluation import METRICS, Evaluation, measure_rows
from qgit_lib.questions.scoring.bootstrap import estimates
from qgit_lib.questions.scoring.scores import Statistics

MOST_CLUSTERS = 1_000  # of aligned lines, since the bootstrap holds a weight for each in each draw
FEWEST_CLUSTERS = 10  # with fewer, the draws are so alike that any difference would look certain


@dataclass(frozen=True, eq=False)
class Standings:
    """The user's system, `yours`, and its `baselines` on one test set. A score is a Series of estimates."""

    test: pd.DataFrame  # `question` has the references, and `article` the clusters to resample
    yours: Entry
    baselines: Sequence[Entry]
    evaluation: Evaluation | None = None  # of the split, unless the references are the user's
    grouped: bool = False
    filtered: bool = True  # only the rows that the paper's filter keeps, as in Table 4
    seeds: bool = True  # whether a difference allows for training seeds

    @property
    def entries(self) -> list[Entry]:
        """Your system, and then each baseline."""
        return [self.yours, *self.baselines]

    def protocols(self) -> dict[str, "Standings"]:
        """The same comparison per question and, if there are source sentences, grouped by them."""
        found = {"per_question": replace(self, grouped=False)}
        if "sentence" in self.test:
            found["grouped"] = replace(self, grouped=True)
        return found

    def mean(self, entry: Entry) -> pd.Series:
        """A system's mean over its seeds. Its draws vary the articles."""
        return pd.Series(sum(self._by_seed[entry.name]) / len(entry.seeds))

    def difference(self, baseline: Entry) -> pd.Series:
        """Your mean less a baseline's, on the same draws of articles, with each side's error from seeds."""
        difference = self.mean(self.yours) - self.mean(baseline)
        if self.covers_seeds(baseline):
            lent = self._lent_scores(baseline)
            ours, theirs = self._noise(self.yours, "yours", lent), self._noise(baseline, "theirs", lent)
            difference = difference + ours - theirs
        return difference

    def covers_seeds(self, baseline: Entry) -> bool:
        """Whether the test against `baseline` allows for seeds. It cannot if no system has a second one."""
        several = max(len(self.yours.seeds), len(baseline.seeds)) > 1
        return self.seeds and (several or self.borrows_spread)

    @cached_property
    def borrows_spread(self) -> bool:
        """Whether there are recorded runs to take the spread over seeds from."""
        return bool(self.evaluation and self.evaluation.lender.repeated)

    @cached_property
    def statistics(self) -> Statistics:
        """Those of your first seed, which give the number of items."""
        return self._measured(next(iter(self.yours.seeds.values())))[0]

    @property
    def signature(self) -> str:
        """The scorer's version and settings, and the split."""
        return self.statistics.signature + (f"|split:{self.evaluation.split}" if self.evaluation else "")

    def _rows(self, test: pd.DataFrame) -> pd.Series:
        return test["kept"] if self.filtered else pd.Series(True, test.index)

    def _measured(self, questions: list[str]) -> tuple[Statistics, pd.Series]:
        return measure_rows(self.test.assign(ours=questions), self._rows(self.test).to_numpy(), self.grouped)

    @cached_property
    def _by_seed(self) -> dict[str, list[pd.Series]]:
        return {
            entry.name: [
                estimates(*self._measured(one)).set_axis(list(METRICS)) for one in entry.seeds.values()
            ]
            for entry in self.entries
        }

    def _seed_scores(self, *entries: Entry) -> pd.DataFrame:
        scores = {
            (entry.name, seed): [metric.value for metric in score]
            for entry in entries
            for seed, score in enumerate(self._by_seed[entry.name])
        }
        return pd.DataFrame(scores, list(METRICS)).T

    def _lent_scores(self, baseline: Entry) -> pd.DataFrame:
        """The scores whose spread either side may borrow: the recorded runs', or else the two sides' own."""
        if self.evaluation and self.borrows_spread:
            return self.evaluation.seed_scores(self._rows, self.grouped)
        return self._seed_scores(self.yours, baseline)

    def _noise(self, entry: Entry, side: str, lent: pd.DataFrame) -> pd.Series:
        """The error that seeds leave in an entry's mean. A system that varies more does not borrow."""
        name, count = entry.recorded or side, len(entry.seeds)
        borrowed = stats.seed_noise(lent, name, count)
        if entry.recorded or count == 1:
            return borrowed
        own = self._seed_scores(entry)
        return borrowed.mask(
            _pooled_variance(own) > _pooled_variance(lent), stats.seed_noise(own, name, count)
        )


def _pooled_variance(scores: pd.DataFrame) -> pd.Series:
    by_system = scores.groupby(level=0)
    return ((scores - by_system.transform("mean")) ** 2).sum() / (len(scores) - by_system.ngroups)


def on_split(
    yours: Names | Entry, against: Sequence[Names], evaluation: Evaluation, name: str = ""
) -> Standings:
    """Your files or runs, one a seed, against each baseline on the test set of `evaluation`."""
    # All that can be refused is refused before the test set is parsed, which is slow the first time.
    entries = [yours if isinstance(yours, Entry) else find_entry(yours, evaluation)]
    entries += [find_entry(names, evaluation, "theirs") for names in against]
    first, *baselines = _named_apart(entries, name)
    return Standings(evaluation.test, first, baselines, evaluation)


def on_lines(
    yours: Names, against: Sequence[Names], references: Sequence[Path], sources: Path | None, name: str = ""
) -> Standings:
    """The same for files in which line n is item n. Source sentences, or else lines, stand for articles."""
    sides = [listed(names) for names in [yours, *against]]
    test = read_aligned([Path(file) for files in sides for file in files], references, sources)
    units = test["sentence"].str.lower().str.split().str.join(" ") if sources else test.index
    codes, labels = pd.factorize(units)
    if against and len(labels) < FEWEST_CLUSTERS:
        unit = "different source sentences" if sources else "lines"
        raise QgitError(f"A paired test needs {FEWEST_CLUSTERS} {unit} or more, and there are {len(labels)}.")
    test["article"] = codes * min(MOST_CLUSTERS, len(labels)) // len(labels)
    entries = [
        entry_of([(file, test[Path(file)].tolist()) for file in files], "theirs" if side else "yours")
        for side, files in enumerate(sides)
    ]
    first, *baselines = _named_apart(entries, name)
    return Standings(test, first, baselines, filtered=False)


def _named_apart(entries: list[Entry], name: str) -> list[Entry]:
    """The entries, the first under `name` if there is one. Those of one name are called by their files."""
    entries = [replace(entries[0], name=name or entries[0].name), *entries[1:]]
    names = [entry.name for entry in entries]
    apart = [
        replace(entry, name=",".join(entry.seeds)) if names.count(entry.name) > 1 else entry
        for entry in entries
    ]
    if name:
        apart[0] = entries[0]
    for number, entry in enumerate(apart):
        if entry.name in [earlier.name for earlier in apart[:number]]:
            raise QgitError(f"{names[number]} is given twice.")
    return apart
