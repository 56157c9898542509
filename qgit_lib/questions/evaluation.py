"""The grid of runs that the notebooks read, and their scores on a split's test set.

A score is a Series with an `Estimate` for each metric. All on one split share their draws of articles, so
their differences are paired. A run that is missing or stale scores `NOT_RUN`.
"""

from functools import cached_property
from pathlib import Path

import pandas as pd

from qgit_lib import stats, store
from qgit_lib.errors import QgitError
from qgit_lib.questions import runs, splits, squad
from qgit_lib.questions.config import PARTIAL, AnyConfig, FlanConfig, configure
from qgit_lib.questions.runs import QuestionRun
from qgit_lib.questions.scoring import bootstrap
from qgit_lib.questions.scoring.scores import match, measure, normalise

METRICS = ("B1", "B2", "B3", "B4", "MET", "R-L")  # as Li et al. head their columns

# Li et al.'s Table 4, by its row labels.
TABLE_4 = {
    "s2s": "s2s",
    "NQG++": "nqg-pp",
    "M2S+cp": "m2s-cp",
    "s2s+MP+GSA": "mp-gsa",
    "Hybrid model": "hybrid",
    "ASs2s": "ass2s",
    "Our model": "to-the-point",
}
ABLATIONS = ("no-relation", "no-gate", "no-relation-copy", "sentence-as-relation", "hybrid-relation")
REPEATED = ("to-the-point", "no-relation", "hybrid")  # the systems that have all the seeds on both splits
SEEDS = (0, 1, 2)
# The presets of notebook 13's experiments, which are on Du, with their systems and seeds.
EXPERIMENTS = {
    "compact-openie": (["to-the-point"], SEEDS),
    "compact-oracle": (["to-the-point"], SEEDS[:2]),
    "compact-tenth": (["to-the-point", "no-relation"], SEEDS),
}


def grid(preset: str) -> list[tuple[str, AnyConfig]]:
    """Each (split, configuration), the most wanted first. `paper` is too slow for more than three systems."""
    if preset in EXPERIMENTS:
        systems, seeds = EXPERIMENTS[preset]
        return [("du", configure(system, preset, seed)) for seed in seeds for system in systems]
    wanted = [("du", system, 0) for system in REPEATED]
    if preset not in ("paper", PARTIAL):
        wanted += [("du", system, 0) for system in TABLE_4.values()]
        wanted += [("zhou", system, 0) for system in TABLE_4.values() if system != "s2s"]
        wanted += [("du", system, 0) for system in ABLATIONS]
        wanted += [(split, system, seed) for split in squad.SPLITS for seed in SEEDS for system in REPEATED]
        wanted += [("du", "mp-gsa", seed) for seed in SEEDS]
    wanted += [("zhou", system, 0) for system in REPEATED]
    return [(split, configure(system, preset, seed)) for split, system, seed in dict.fromkeys(wanted)]


def recorded_run(split: str, config: AnyConfig, folder: Path | str | None = None) -> QuestionRun | None:
    """The run that `folder` holds under the name of this one, current or not."""
    path = Path(folder or store.default_runs()) / runs.run_name(split, config)
    return runs.load_run(path) if (path / store.RECORD).exists() else None


def current_run(split: str, config: AnyConfig, folder: Path | str | None = None) -> QuestionRun | None:
    """The recorded run, or None if it is missing or stale."""
    run = recorded_run(split, config, folder)
    return run if run and run.is_current(splits.origin(split)) else None


def recorded_grid(preset: str, folder: Path | str | None = None) -> list[QuestionRun]:
    """The runs of the `grid` that are recorded and current."""
    return [run for split, config in grid(preset) if (run := current_run(split, config, folder))]


def check_metric(metric: str) -> None:
    """Refuse a name that is none of `METRICS`."""
    if metric not in METRICS:
        raise QgitError(f"Unknown metric {metric!r}. The metrics are: {', '.join(METRICS)}.")


class Evaluation:
    """One split's test set, `test`, and the runs of one preset on it. `runs` is their folder.

    With `part="dev"` it is the development set, for which only T5 records its questions.
    """

    def __init__(self, split: str, preset: str, runs: Path | str | None = None, part: str = "test") -> None:
        self.split, self.preset, self.runs, self.part = split, preset, runs, part
        squad.files(split)  # refuses an unknown split
        self._scores: dict[object, pd.Series] = {}

    @cached_property
    def test(self) -> pd.DataFrame:
        """The items, as `splits.load_split` gives them. With an empty cache, SQuAD is parsed first."""
        return splits.load_split(self.split, self.part)

    def name(self, system: str, seed: int = 0) -> str:
        """The name of a system's run."""
        return runs.run_name(self.split, configure(system, self.preset, seed))

    def run(self, system: str, seed: int = 0) -> QuestionRun | None:
        """A system's run. One that is missing or stale is None, and `report.not_run` then lists it."""
        config = configure(system, self.preset, seed)
        if (run := current_run(self.split, config, self.runs)) is None:
            from qgit_lib.questions.systems import system_class  # slow to import, and seldom needed

            system_class(system)  # an unknown name must not pass for a run that is missing
        store.note_missing(self.name(system, seed), runs.command(self.split, config), run is None)
        return run

    def weights(self) -> Path:
        """The file of Li et al.'s model under this preset or, failing that, the shipped one."""
        run = self.run("to-the-point")
        return run.weights() if run and run.has_weights else runs.SHIPPED_WEIGHTS

    def seeds(self, system: str) -> list[int]:
        """The grid's seeds of `system` that are recorded. If none is, the first."""
        wanted = [c.seed for split, c in grid(self.preset) if (split, c.system) == (self.split, system)]
        return [seed for seed in wanted if self.run(system, seed)] or [0]

    def predictions(self, system: str, seed: int = 0, variant: str = "") -> pd.DataFrame | None:
        """A table of the run's as it is recorded, or None if the run or that variant of it is missing."""
        if (run := self.run(system, seed)) is None:
            return None
        missing = variant in runs.VARIANTS and not run.has(variant)
        store.note_missing(f"{run.name}, {variant},", "qgit reproduce --train-missing", missing)
        return None if missing else run.predictions(variant or "dev" * (self.part == "dev"))

    def questions(self, system: str, seed: int = 0, variant: str = "") -> pd.Series | None:
        """The run's question for each row of `test` that it decodes, or None if it is missing."""
        if (found := self.predictions(system, seed, variant)) is None:
            return None
        pairs = zip(found["id"].tolist(), found["question"].tolist(), strict=True)
        config = configure(system, self.preset, seed)
        ids = (
            splits.fixed_sample(self.test, config.recorded_items)["id"]
            if isinstance(config, FlanConfig)
            else self.test["id"]
        )
        return pd.Series(match(pairs, ids.tolist(), self.name(system, seed)), ids.index)

    def recorded(self, systems: dict[str, str]) -> dict[str, pd.Series]:
        """The `questions` of those `systems` that have a run, under the same keys."""
        found = {label: self.questions(system) for label, system in systems.items()}
        return {label: questions for label, questions in found.items() if questions is not None}

    def questions_by_relation(self) -> pd.DataFrame:
        """By id, where several relations hold the answer: the first question, and two kinds of second one."""
        places = {"first": "00", "second relation": "10", "second beam": "01"}  # the relation, then the beam
        if (found := self.predictions("to-the-point", variant="each-relation")) is None:
            return pd.DataFrame(columns=list(places))
        found = found.set_index("id")
        place = found["relation"] + found["beam"]
        return pd.DataFrame({name: found["question"][place == at] for name, at in places.items()}).dropna()

    def estimate(
        self,
        system: str,
        seed: int = 0,
        variant: str = "",
        rows: pd.Series | None = None,
        grouped: bool = False,
    ) -> pd.Series:
        """The `score` of a run, under the run's name. It is remembered until the run's folder changes."""
        run, name = self.run(system, seed), self.name(system, seed)
        changed = run and run.folder.stat().st_mtime_ns
        key = name, variant, grouped, changed, None if rows is None else rows.to_numpy().tobytes()
        if key not in self._scores:
            self._scores[key] = self.score(self.questions(system, seed, variant), rows, grouped)
        return self._scores[key].rename(name).copy()

    def score(
        self,
        questions: pd.Series | None,
        rows: pd.Series | None = None,
        grouped: bool = False,
        meteor: bool = True,
    ) -> pd.Series:
        """Every metric of any `questions` on `rows` of `test`; by default, those that the filter keeps."""
        if questions is None:
            return pd.Series([stats.NOT_RUN] * len(METRICS), list(METRICS))
        test = self.test.assign(ours=questions).loc[questions.index]
        mask = (self.test["kept"] if rows is None else rows).to_numpy()[questions.index]
        if grouped:  # a row that is left out must lend its group no reference
            test = test[mask]
            statistics = measure(test["ours"], test["question"], test["sentence"], meteor)
        else:
            statistics = measure(test["ours"], test["question"], meteor=meteor)[mask]
        return bootstrap.estimates(statistics, test["article"]).set_axis(list(METRICS))

    def length_ratio(self, system: str, variant: str = "") -> stats.Estimate:
        """The length of a run's questions over that of the references, on the rows that the filter keeps."""
        if (questions := self.questions(system, variant=variant)) is None:
            return stats.NOT_RUN
        kept = self.test.assign(ours=questions)[self.test["kept"]]
        words = kept[["ours", "question"]].map(lambda text: len(normalise(text).split()))
        ours, wanted = stats.totals(words, kept["article"])
        return ours / wanted

    def mean_of_seeds(
        self, system: str, rows: pd.Series | None = None, grouped: bool = False, variant: str = ""
    ) -> pd.Series:
        """The mean score of a system's recorded seeds, under their names. Its draws vary the articles."""
        first, *others = seeds = self.seeds(system)
        mean = sum(self.estimate(system, seed, variant, rows, grouped) for seed in seeds) / len(seeds)
        return pd.Series(mean).rename("+s".join([self.name(system, first), *map(str, others)]))

    def dev_bleu(self, system: str) -> float:
        """The BLEU-4 that a system's runs recorded on the development set, as a mean over seeds."""
        found = [run.record["dev"]["B4"] for seed in self.seeds(system) if (run := self.run(system, seed))]
        return pd.Series(found, dtype=float).mean()

    @property
    def repeated(self) -> list[str]:
        """The systems that have a second seed recorded. With none, `seed_noise` has no interval."""
        further = (c.system for split, c in grid(self.preset) if split == self.split and c.seed)
        return [system for system in dict.fromkeys(further) if len(self.seeds(system)) > 1]

    def gain(
        self,
        system: str,
        other: "Evaluation",
        rival: str,
        spread: "Evaluation",
        rows: pd.Series | None = None,
    ) -> tuple[pd.Series, pd.Series]:
        """What `system` here gains over `rival` in `other`: over articles and seeds, and over articles alone.

        Both are on one split. `spread` has the repeated runs that the noise from seeds is taken from, and if
        it is on another split there can be no `rows`.
        """
        plain = self.mean_of_seeds(system, rows) - other.mean_of_seeds(rival, rows)
        ours = spread.seed_noise(
            system + self.preset * (self.preset != other.preset), len(self.seeds(system)), rows
        )
        return plain + ours - spread.seed_noise(rival, len(other.seeds(rival)), rows), plain

    def seed_noise(
        self, system: str, seeds: int, rows: pd.Series | None = None, grouped: bool = False
    ) -> pd.Series:
        """`stats.seed_noise` for a mean over that many `seeds`, from the spread of this split's repeats."""
        scores = {
            (name, seed): [metric.value for metric in self.estimate(name, seed, rows=rows, grouped=grouped)]
            for name in self.repeated
            for seed in self.seeds(name)
        }
        return stats.seed_noise(pd.DataFrame(scores, list(METRICS), dtype=float).T, system, seeds)


def latest_paper_run(runs: Path | str | None = None) -> Evaluation:
    """Du under the preset `paper`, or under `paper-partial` if only that has a run of Li et al.'s model."""
    unfinished = current_run("du", configure(preset=PARTIAL), runs)
    whole = Evaluation("du", "paper", runs)
    return Evaluation("du", PARTIAL, runs) if unfinished and not whole.run("to-the-point") else whole
