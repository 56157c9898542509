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
from qgit_lib.own_text.entries import Entry, Names, entry_of, find_entry, labelled, listed
from qgit_lib.own_text.scoring import holds_rows, read_aligned, read_by_id
from qgit_lib.questions.evaluation import METRICS, Evaluation, measure_rows
from qgit_lib.questions.scoring.bootstrap import estimates
from qgit_lib.questions.scoring.scores import Statistics

MOST_CLUSTERS = 1_000  # of a user's test set, since the bootstrap holds a weight for each in each draw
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
    units: str = "articles"  # what the clusters are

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

    def own_means(self, filtered: bool) -> dict[str, tuple[int, pd.Series]]:
        """Under each protocol, the number of items and your own mean scores, as plain numbers."""
        alone = replace(self, filtered=filtered, baselines=[]).protocols()
        return {
            name: (len(own.statistics), own.mean(own.yours).map(lambda mean: mean.value))
            for name, own in alone.items()
        }

    def mean(self, entry: Entry) -> pd.Series:
        """A system's mean over its seeds. Its draws vary the articles."""
        return pd.Series(sum(self._by_seed[entry.name]) / len(entry.seeds))

    def difference(self, baseline: Entry) -> pd.Series:
        """Your mean less a baseline's, on the same draws of articles, with each side's error from seeds."""
        ours, theirs = (self.mean(entry).map(_without_residue) for entry in (self.yours, baseline))
        return ours - theirs + self._noise(self.yours, "yours") - self._noise(baseline, "theirs")

    def covers_seeds(self, entry: Entry) -> bool:
        """Whether a test allows for this system's seeds. One file tells nothing of how much they differ."""
        return self.seeds and (len(entry.seeds) > 1 or self.borrows_spread(entry))

    def borrows_spread(self, entry: Entry) -> bool:
        """Whether its spread over seeds is that of the report's repeated runs, as a recorded system's is."""
        return bool(entry.recorded and self.evaluation and self.evaluation.lender.repeated)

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

    def _noise(self, entry: Entry, side: str) -> pd.Series | float:
        """The error that seeds leave in an entry's mean."""
        if not self.covers_seeds(entry):
            return 0.0
        if self.evaluation and self.borrows_spread(entry):
            return self.evaluation.seed_noise(entry.recorded, len(entry.seeds), self._rows, self.grouped)
        scores = [[metric.value for metric in score] for score in self._by_seed[entry.name]]
        return stats.seed_noise(pd.DataFrame(scores, [side] * len(scores), list(METRICS)), side, len(scores))


def _without_residue(score: stats.Estimate) -> stats.Estimate:
    """With no matching n-gram, COCO's BLEU is a trace above zero. Two such traces must not differ."""
    return stats.Estimate(score.figures * (abs(score.figures) >= 0.01))


def on_split(
    yours: Names | Entry, against: Sequence[Names], evaluation: Evaluation, name: str = ""
) -> Standings:
    """Your files or runs, one a seed, against each baseline on the test set of `evaluation`."""
    # All that can be refused is refused before the test set is parsed, which is slow the first time.
    entries = [yours if isinstance(yours, Entry) else find_entry(yours, evaluation)]
    sides = list(map(labelled, against))
    entries += [find_entry(names, evaluation, "theirs") for _, names in sides]
    first, *baselines = _named_apart(entries, [name, *(label for label, _ in sides)])
    return Standings(evaluation.test, first, baselines, evaluation)


def on_references(
    yours: Names, against: Sequence[Names], references: Sequence[Path], sources: Path | None, name: str = ""
) -> Standings:
    """The same on a test set of the user's. Row files are matched by id, and plain text by line."""
    labels, given = zip((name, yours), *map(labelled, against), strict=True)
    sides = [listed(names) for names in given]
    paths = [Path(file).expanduser() for files in sides for file in files]
    if not all(map(holds_rows, references)):
        test = read_aligned(paths, references, sources)
    elif sources:
        raise QgitError("--sources goes with plain text, in which line n is item n.")
    else:
        test = read_by_id(paths, references)

    # What several questions are about stands for an article.
    units, texts = "rows" if "context" in test else "lines", test.index.to_series()
    if sources:
        units, texts = "source sentences", test["sentence"].str.lower().str.split().str.join(" ")
    elif "context" in test and test["context"].ne("").any():
        units, texts = "contexts", test["context"]
    codes, found = pd.factorize(texts)
    if against and len(found) < FEWEST_CLUSTERS:
        raise QgitError(f"A paired test needs {FEWEST_CLUSTERS} {units} or more, and there are {len(found)}.")
    test["article"] = codes * min(MOST_CLUSTERS, len(found)) // len(found)
    entries = [
        entry_of(
            [(file, test[Path(file).expanduser()].tolist()) for file in files], "theirs" if side else "yours"
        )
        for side, files in enumerate(sides)
    ]
    first, *baselines = _named_apart(entries, labels)
    return Standings(test, first, baselines, filtered=False, units=units)


def _named_apart(entries: list[Entry], labels: Sequence[str]) -> list[Entry]:
    """The entries, each under its label if it has one. Others that share a name get a longer one."""
    first = names = [label or entry.name for entry, label in zip(entries, labels, strict=True)]
    for longer in ([entry.longer_name for entry in entries], [",".join(entry.seeds) for entry in entries]):
        names = [
            label or (other if other and names.count(name) > 1 else name)
            for label, name, other in zip(labels, names, longer, strict=True)
        ]
    for number, name in enumerate(names):
        if name in names[:number]:
            raise QgitError(f"{first[number]} is given twice.")
    return [replace(entry, name=name) for entry, name in zip(entries, names, strict=True)]
