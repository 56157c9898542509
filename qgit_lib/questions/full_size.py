"""The runs with §3.3's own settings: which search counts, and when they decide a claim.

These rules were fixed before any of the runs was trained.
"""

from pathlib import Path

import pandas as pd

from qgit_lib.questions import evaluation, squad
from qgit_lib.questions.config import PARTIAL, AnyConfig, configure
from qgit_lib.questions.evaluation import Evaluation
from qgit_lib.questions.runs import QuestionRun

# §3.3 does not say whether its beam is normalised for length. Each reading is a variant of a run.
SEARCHES = {"as written": "", "length-normalised": "length-normalised"}
FEWEST_SEEDS = 2


class FullSize(Evaluation):
    """One split's full-size runs under one of `SEARCHES`: by default the chosen one, or else as written."""

    def __init__(
        self, split: str, runs: Path | str | None = None, meteor: bool = True, search: str | None = None
    ) -> None:
        super().__init__(split, "paper", runs, meteor=meteor)
        on_dev = searches_on_dev(runs).mean(axis=1, skipna=False)
        self.chosen: str | None = on_dev.idxmax() if on_dev.notna().all() else None
        self.search = SEARCHES[search or self.chosen or "as written"]

    def config(self, system: str, seed: int = 0) -> AnyConfig:
        return evaluation.full_size_config(self.split, system, seed)

    def decides(self, *systems: str) -> bool:
        """Only once the search is chosen and each system has two seeds. Until then, `compact` decides."""
        needed = {"to-the-point", "no-relation", *systems}
        return bool(self.chosen) and all(len(self.seeds(system)) >= FEWEST_SEEDS for system in needed)


def searches_on_dev(runs: Path | str | None = None) -> pd.DataFrame:
    """BLEU-4 on Du's development set, with a row for each search, of seed 0 of the two deciding systems."""
    scores = {}
    for system in ("to-the-point", "no-relation"):
        run = evaluation.current_run("du", evaluation.full_size_config("du", system, 0), runs)
        scores[system] = [evaluation.dev_bleu(run, search) for search in SEARCHES.values()]
    return pd.DataFrame(scores, list(SEARCHES))


def recorded(runs: Path | str | None = None) -> list[QuestionRun]:
    """Every full-size run that is recorded: those of the grid, and any on Du with our rules' relations."""
    others = [configure(preset=PARTIAL), *(configure(preset="paper", seed=seed) for seed in evaluation.SEEDS)]
    cells = [*evaluation.grid("paper"), *(("du", config) for config in others)]
    cells.sort(key=lambda cell: (squad.SPLITS.index(cell[0]), cell[1].system, cell[1].preset))
    return [run for split, config in cells if (run := evaluation.current_run(split, config, runs))]
