"""Recorded runs scored on a split's test set.

An *estimate* is a table whose first row is the test set as it stands and whose other rows are bootstrap draws
of its articles. All estimates on one split share their draws, so arithmetic on them is a paired bootstrap.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from qgit_lib.questions.config import PARTIAL, recipe
from qgit_lib.questions.grid import current_run, grid
from qgit_lib.questions.runs import Run, command, run_name
from qgit_lib.questions.scoring import bootstrap
from qgit_lib.questions.scoring.files import match
from qgit_lib.questions.scoring.scores import METRICS, measure
from qgit_lib.questions.splits import load_split

LABELS = {"METEOR": "MET", "ROUGE-L": "R-L"}  # as Li et al. head their columns


class Evaluation:
    """One split's test set, and the runs of one preset on it. A missing or stale run scores NaN."""

    def __init__(
        self,
        split: str,
        preset: str,
        runs: Path | str | None = None,
        sample: bool = False,
        part: str = "test",
    ) -> None:
        self.split, self.preset, self.runs, self.sample = split, preset, runs, sample
        self.test = load_split(split, part, sample)  # only t5 records "dev", as the variant of that name
        self.missing: dict[str, str] = {}  # the command that makes each run that was asked for in vain

    def name(self, system: str, seed: int = 0) -> str:
        return run_name(self.split, recipe(system, self.preset, seed))

    def run(self, system: str, seed: int = 0) -> Run | None:
        config = recipe(system, self.preset, seed)
        run = current_run(self.split, config, self.runs, self.sample)
        if run is None:
            if system != "t5":
                from qgit_lib.questions.systems import system_class  # slow to import, and seldom needed

                system_class(system)  # an unknown name must not pass for a run that is missing
            self.missing[self.name(system, seed)] = command(self.split, config)
        return run

    def seeds(self, system: str) -> list[int]:
        """The grid's seeds of `system` that are recorded; if none is, the first, which will score NaN."""
        wanted = [c.seed for split, c in grid(self.preset) if (split, c.system) == (self.split, system)]
        return [seed for seed in wanted if self.run(system, seed)] or [0]

    def questions(self, system: str, seed: int = 0, variant: str = "") -> pd.Series | None:
        """The run's question for each row of `test`."""
        run = self.run(system, seed)
        if run is None:
            return None
        found = run.predictions(variant)
        pairs = zip(found["id"].tolist(), found["question"].tolist(), strict=True)
        return pd.Series(match(pairs, self.test["id"].tolist(), run.name), index=self.test.index)

    def estimate(
        self,
        system: str,
        seed: int = 0,
        variant: str = "",
        rows: pd.Series | None = None,
        grouped: bool = False,
    ) -> pd.DataFrame:
        """Every metric on `rows` of `test`; by default, on those that the paper's filter keeps."""
        return self.score(self.questions(system, seed, variant), rows, grouped)

    def score(
        self,
        questions: pd.Series | None,
        rows: pd.Series | None = None,
        grouped: bool = False,
        meteor: bool = True,
    ) -> pd.DataFrame:
        """The `estimate` for any questions, one for each row of `test`."""
        if questions is None:
            return pd.DataFrame(np.nan, range(bootstrap.DRAWS + 1), list(METRICS)).rename(columns=LABELS)
        test = self.test.assign(ours=questions)
        mask = (test["kept"] if rows is None else rows).to_numpy()
        if grouped:  # a row that is left out must lend its group no reference
            test = test[mask]
            statistics = measure(test["ours"], test["question"], test["sentence"], meteor)
        else:
            statistics = measure(test["ours"], test["question"], meteor=meteor)[mask]
        draws = bootstrap.resample(statistics, test["article"])
        return pd.concat([pd.DataFrame([statistics.scores()]), draws], ignore_index=True).rename(
            columns=LABELS
        )


def furthest_recipe(runs: Path | str | None = None, sample: bool = False) -> Evaluation:
    """Du under the preset `paper`, or under `paper-partial` if only that has a run of Li et al.'s model."""
    whole, partial = (Evaluation("du", preset, runs, sample) for preset in ("paper", PARTIAL))
    return partial if not whole.run("to-the-point") and partial.run("to-the-point") else whole


def estimate_sums(values: pd.DataFrame, articles: pd.Series) -> pd.DataFrame:
    """The estimate of each column's sum. Divide two columns for a mean or a share."""
    sums = values.astype(float).groupby(articles).sum()
    weights = np.vstack([np.ones(len(sums)), bootstrap.weights(len(sums))])
    return pd.DataFrame(weights @ sums.to_numpy(), columns=values.columns)


def summarise(estimate: pd.DataFrame) -> pd.DataFrame:
    """`ours`, `low` and `high`, with one row for each `column` of the estimate."""
    summary = bootstrap.interval(estimate.iloc[1:])
    summary.insert(0, "ours", estimate.iloc[0])
    return summary.rename_axis("column")


def not_run(*evaluations: Evaluation) -> str:
    """The runs that were missing or stale, each with the command that makes it."""
    missing = {name: how for evaluation in evaluations for name, how in evaluation.missing.items()}
    return "\n".join(f"{name} is not run: {how}" for name, how in missing.items()) or "Every run is recorded."
