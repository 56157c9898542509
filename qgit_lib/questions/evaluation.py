"""The grid of runs that the notebooks read, and their scores on a split's test set.

A score is a Series with an `Estimate` for each metric. All on one split share their draws of articles, so
their differences are paired. A run that is missing or stale scores `NOT_RUN`.
"""

from collections.abc import Callable
from functools import cached_property
from math import nan
from pathlib import Path

import pandas as pd
from numpy.typing import ArrayLike

from qgit_lib import stats, store
from qgit_lib.errors import QgitError
from qgit_lib.questions import runs, splits, squad
from qgit_lib.questions.config import PARTIAL, PRESETS, AnyConfig, configure
from qgit_lib.questions.runs import QuestionRun
from qgit_lib.questions.scoring import bootstrap
from qgit_lib.questions.scoring.scores import Statistics, match, measure

METRICS = ("B1", "B2", "B3", "B4", "MET", "R-L")  # as Li et al. head their columns

# Li et al.'s Table 4, by its row labels. They call the last row "Our model".
TABLE_4 = {
    "s2s": "s2s",
    "NQG++": "nqg-pp",
    "M2S+cp": "m2s-cp",
    "s2s+MP+GSA": "mp-gsa",
    "Hybrid model": "hybrid",
    "ASs2s": "ass2s",
    "Li et al.'s model": "to-the-point",
}
ABLATIONS = ("no-relation", "no-gate", "no-relation-copy", "sentence-as-relation", "hybrid-relation")
REPEATED = ("to-the-point", "no-relation", "hybrid", "mp-gsa")  # with three seeds, at both sizes
SEEDS = (0, 1, 2)
# The presets of notebook 13's experiments, which are on Du, with their systems and seeds.
EXPERIMENTS = {
    "compact-openie": (["to-the-point"], SEEDS),
    "compact-oracle": (["to-the-point"], SEEDS[:2]),
    "compact-tenth": (["to-the-point", "no-relation"], SEEDS),
}

type Band = Callable[[pd.DataFrame], pd.Series]  # picks rows of any split, such as those far from the answer

# Of runs, remembered until a run's folder changes.
_questions: dict[object, pd.Series | None] = {}
_scores: dict[object, pd.Series] = {}


def grid(preset: str) -> list[tuple[str, AnyConfig]]:
    """Each (split, configuration) of a preset's runs, the most wanted first."""
    if preset not in PRESETS or preset == PARTIAL:  # a pretrained system's own, or one that trains nothing
        return []
    if preset in EXPERIMENTS:
        systems, seeds = EXPERIMENTS[preset]
        return [("du", configure(system, preset, seed)) for seed in seeds for system in systems]
    repeated = [
        (split, system, seed)
        for split in squad.SPLITS
        for systems in (REPEATED[:2], REPEATED[2:])
        for seed in SEEDS
        for system in systems
    ]
    if PRESETS[preset].full_size:
        cells = [(split, full_size_config(split, system, seed)) for split, system, seed in repeated]
        return [(split, config) for split, config in cells if preset in ("paper", config.preset)]
    wanted = [("du", system, 0) for system in [*REPEATED[:3], *TABLE_4.values()]]
    wanted += [("zhou", system, 0) for system in TABLE_4.values() if system != "s2s"]
    wanted += [("du", system, 0) for system in ABLATIONS]
    wanted += repeated
    wanted += [("du", system, seed) for system in ("no-gate", "no-relation-copy") for seed in SEEDS]
    return [(split, configure(system, preset, seed)) for split, system, seed in dict.fromkeys(wanted)]


def full_size_config(split: str, system: str, seed: int) -> AnyConfig:
    """§3.3's settings. Li et al.'s model reads Open IE 4's relations where those are recorded, on Du."""
    return configure(system, "paper-openie" if (split, system) == ("du", "to-the-point") else "paper", seed)


def recorded_run(split: str, config: AnyConfig, folder: Path | str | None = None) -> QuestionRun | None:
    """The run that `folder` holds under the name of this one, current or not."""
    path = store.run_folder(folder, runs.run_name(split, config))
    return runs.load_run(path) if (path / store.RECORD).exists() else None


def current_run(split: str, config: AnyConfig, folder: Path | str | None = None) -> QuestionRun | None:
    """The recorded run, or None if it is missing or stale."""
    run = recorded_run(split, config, folder)
    return run if run and run.is_current(splits.origin(split)) else None


def recorded_grid(preset: str, folder: Path | str | None = None) -> list[QuestionRun]:
    """The runs of the `grid` that are recorded and current."""
    found = (current_run(split, config, folder) for split, config in grid(preset))
    return [run for run in found if run]


def dev_bleu(run: QuestionRun | None, search: str = "") -> float:
    """The BLEU-4 that a run recorded on the development set, under its own search or the normalised one."""
    scores = run.record.get("dev_length_normalised" if search else "dev") if run else None
    return scores["B4"] if scores else nan


def check_metric(metric: str) -> None:
    """Refuse a name that is none of `METRICS`."""
    if metric not in METRICS:
        raise QgitError(f"Unknown metric {metric!r}. The metrics are: {', '.join(METRICS)}.")


def measure_rows(
    test: pd.DataFrame, mask: ArrayLike, grouped: bool, meteor: bool = True
) -> tuple[Statistics, pd.Series]:
    """The statistics of a test set's column `ours` on the rows of `mask`, and the articles to resample."""
    if grouped:  # a row that is left out must lend its group no reference
        test = test[mask]
        return measure(test["ours"], test["question"], test["sentence"], meteor), test["article"]
    return measure(test["ours"], test["question"], meteor=meteor)[mask], test["article"]


class Evaluation:
    """One split's test set, `test`, and the runs of one preset on it. `runs` is their folder.

    With `part="dev"` it is the development set, for which only T5 records its questions. Without
    `meteor`, that metric is not run, which spares most of the time of a first scoring.
    """

    search = ""  # the variant of each run that is scored in place of its usual questions

    def __init__(
        self, split: str, preset: str, runs: Path | str | None = None, part: str = "test", meteor: bool = True
    ) -> None:
        self.split, self.preset, self.runs, self.part, self.meteor = split, preset, runs, part, meteor
        squad.files(split)  # refuses an unknown split

    @cached_property
    def test(self) -> pd.DataFrame:
        """The items, as `splits.load_split` gives them. With an empty cache, SQuAD is parsed first."""
        return splits.load_split(self.split, self.part)

    def config(self, system: str, seed: int = 0) -> AnyConfig:
        """The settings of a system's run."""
        return configure(system, self.preset, seed)

    def name(self, system: str, seed: int = 0) -> str:
        """The name of a system's run."""
        return runs.run_name(self.split, self.config(system, seed))

    def run(self, system: str, seed: int = 0) -> QuestionRun | None:
        """A system's run, or None if it is missing or stale."""
        run = current_run(self.split, self.config(system, seed), self.runs)
        if run is None:
            from qgit_lib.questions.systems import check_name  # slow to import, and seldom needed

            check_name(system)  # an unknown name must not pass for a run that is missing
        return run

    def missing(self, *systems: str, variants: tuple[str, ...] = ()) -> dict[str, str]:
        """The command for each missing or stale run of `systems`, or of the whole grid on this split.

        `variants` are those that are wanted of Li et al.'s model.
        """
        configs = [config for split, config in grid(self.preset) if split == self.split]
        if systems:
            configs = [self.config(one, seed) for one in systems for seed in self._planned(one)]
        absent = [config for config in configs if not self.run(config.system, config.seed)]
        commands = {runs.run_name(self.split, config): runs.command(self.split, config) for config in absent}
        for variant in variants:
            run = self.run("to-the-point")
            if run and not run.has(variant):
                commands[f"{run.name}, {variant},"] = "qgit reproduce --train-missing"
        return commands

    def _planned(self, system: str) -> list[int]:
        cells = grid(self.preset)
        return [c.seed for split, c in cells if (split, c.system) == (self.split, system)] or [0]

    def recorded_seeds(self, system: str) -> list[int]:
        """The grid's seeds of `system` that are recorded."""
        return [seed for seed in self._planned(system) if self.run(system, seed)]

    def seeds(self, system: str) -> list[int]:
        """The seeds to score: those that are recorded, or else the first, which scores `NOT_RUN`."""
        return self.recorded_seeds(system) or [0]

    def decides(self, *systems: str) -> bool:
        """Whether these runs may decide a claim about Li et al.'s model and the `systems`."""
        return True

    def predictions(self, system: str, seed: int = 0, variant: str = "") -> pd.DataFrame | None:
        """A table of the run's as it is recorded, or None if the run or that variant of it is missing."""
        run = self.run(system, seed)
        if self.part == "dev":
            variant = variant or "dev"
        variant = "-".join(filter(None, [variant, self.search]))
        if run is None or (variant in run.config.variants and not run.has(variant)):
            return None
        return run.predictions(variant)

    def questions(self, system: str, seed: int = 0, variant: str = "") -> pd.Series | None:
        """The run's question for each row of `test` that it decodes, or None if it is missing."""
        found = self.predictions(system, seed, variant)
        if found is None:
            return None
        sample_size = self.config(system, seed).recorded_items
        decoded = splits.fixed_sample(self.test, sample_size) if sample_size else self.test
        pairs = zip(found["id"].tolist(), found["question"].tolist(), strict=True)
        return pd.Series(match(pairs, decoded["id"].tolist(), self.name(system, seed)), decoded.index)

    def recorded(self, systems: dict[str, str]) -> dict[str, pd.Series]:
        """The `questions` of those `systems` that have a run, under the same keys."""
        found = {label: self.questions(system) for label, system in systems.items()}
        return {label: questions for label, questions in found.items() if questions is not None}

    def estimate(
        self,
        system: str,
        seed: int = 0,
        variant: str = "",
        rows: pd.Series | None = None,
        grouped: bool = False,
    ) -> pd.Series:
        """The `score` of a run, under the run's name."""
        run, name = self.run(system, seed), self.name(system, seed)
        if run is None:
            return self.score(None).rename(name)
        table = run.folder.resolve(), run.folder.stat().st_mtime_ns, self.part, variant, self.search
        if table not in _questions:
            _questions[table] = self.questions(system, seed, variant)
        key = table, self.meteor, grouped, None if rows is None else rows.to_numpy().tobytes()
        if key not in _scores:
            _scores[key] = self.score(_questions[table], rows, grouped)
        return _scores[key].rename(name).copy()

    def score(
        self, questions: pd.Series | None, rows: pd.Series | None = None, grouped: bool = False
    ) -> pd.Series:
        """Every metric of any `questions` on `rows` of `test`; by default, those that the filter keeps."""
        if questions is None:
            return pd.Series([stats.NOT_RUN] * len(METRICS), list(METRICS))
        test = self.test.assign(ours=questions).loc[questions.index]
        mask = (self.test["kept"] if rows is None else rows).to_numpy()[questions.index]
        return bootstrap.estimates(*measure_rows(test, mask, grouped, self.meteor)).set_axis(list(METRICS))

    def mean_of_seeds(self, system: str, rows: pd.Series | None = None, grouped: bool = False) -> pd.Series:
        """The mean score of a system's recorded seeds, under their names. Its draws vary the articles."""
        first, *others = seeds = self.seeds(system)
        mean = sum(self.estimate(system, seed, "", rows, grouped) for seed in seeds) / len(seeds)
        return pd.Series(mean).rename("+s".join([self.name(system, first), *map(str, others)]))

    def dev_bleu(self, system: str) -> float:
        """The BLEU-4 that a system's runs recorded on the development set, as a mean over seeds."""
        found = (self.run(system, seed) for seed in self.seeds(system))
        return pd.Series([dev_bleu(run, self.search) for run in found]).mean()

    @property
    def repeated(self) -> list[str]:
        """The systems that have a second seed recorded."""
        further = (c.system for split, c in grid(self.preset) if split == self.split and c.seed)
        return [system for system in dict.fromkeys(further) if len(self.seeds(system)) > 1]

    @cached_property
    def lender(self) -> "Evaluation":
        """Whose repeated runs give the spread over seeds: this one's own, or else those on Du's test set."""
        if self.part == "test" and self.repeated:
            return self
        du = Evaluation("du", self.preset, self.runs)
        return du if du.repeated else Evaluation("du", "compact", self.runs)

    def seed_scores(self, band: Band | None = None, grouped: bool = False) -> pd.DataFrame:
        """The scores that the spread over seeds is taken from, with a row for each (system, seed)."""
        lender = self.lender
        rows = band(lender.test) if band else None
        scores = {
            (system, seed): [metric.value for metric in lender.estimate(system, seed, "", rows, grouped)]
            for system in lender.repeated
            for seed in lender.seeds(system)
        }
        return pd.DataFrame(scores, list(METRICS), dtype=float).T

    def seed_noise(self, name: str, seeds: int, band: Band | None = None, grouped: bool = False) -> pd.Series:
        """`stats.seed_noise` for a mean over that many `seeds`. Each `name` errs independently."""
        return stats.seed_noise(self.seed_scores(band, grouped), name, seeds)

    def with_seeds(self, system: str, band: Band | None = None, name: str = "") -> pd.Series:
        """`mean_of_seeds` on a `band` of rows, with an interval over seeds as well as articles."""
        mean = self.mean_of_seeds(system, band(self.test) if band else None)
        return mean + self.seed_noise(name or system, len(self.seeds(system)), band)

    def level(self, system: str, grouped: bool = False) -> pd.Series:
        """`mean_of_seeds` with an interval over seeds alone, to hold against a published score."""
        mean = self.mean_of_seeds(system, grouped=grouped)
        noise = self.seed_noise(system, len(self.seeds(system)), grouped=grouped)
        return (mean.map(lambda metric: metric.value) + noise).rename(mean.name)

    def gain(
        self, system: str, other: "Evaluation", baseline: str, band: Band | None = None
    ) -> tuple[pd.Series, pd.Series]:
        """What `system` here gains over `baseline` in `other`: over articles and seeds, and articles alone.

        Both are on one split, and both take the spread over seeds from `other`.
        """
        rows = band(self.test) if band else None
        plain = self.mean_of_seeds(system, rows) - other.mean_of_seeds(baseline, rows)
        name = system if self.preset == other.preset else system + self.preset
        ours = other.seed_noise(name, len(self.seeds(system)), band)
        theirs = other.seed_noise(baseline, len(other.seeds(baseline)), band)
        return plain + ours - theirs, plain
