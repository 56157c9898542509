"""A question model's recorded run: its name, what makes it that run, and its predictions."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib import corpora, store
from qgit_lib.errors import QgitError
from qgit_lib.questions.config import AnyConfig, configure, presets, stored_config
from qgit_lib.questions.examples import EXAMPLES_VERSION
from qgit_lib.questions.vocabulary import SPACY_VECTORS

WEIGHTS, LOG = "model.safetensors", "training-log.ipynb"
OWN_RUNS = Path("runs")  # for the runs that reproduce no table, under the working directory
# No split's name starts so, which keeps a user's runs apart from the papers' whatever the file is called.
OWN_SPLIT = "own-"


def substitutes(origin: Mapping[str, Any]) -> list[str]:
    """Which of a run's inputs the user brought: word vectors, OpenIE's relations, both or neither."""
    brought = {
        "vectors": origin.get("vectors", SPACY_VECTORS) != SPACY_VECTORS,
        "openie": "relations" in origin,
    }
    return [name for name, used in brought.items() if used]


def run_name(split: str, config: AnyConfig, origin: Mapping[str, Any] | None = None) -> str:
    """The name of a run's folder. On a paper's split, it shows each input that is not the standard one."""
    system = f"{config.system}-on-{Path(config.other_base).name}" if config.other_base else config.system
    marks = [] if split.startswith(OWN_SPLIT) else substitutes(origin or {})
    return "-".join([split, system, *marks, config.preset, f"s{config.seed}"])


def table_name(variant: str = "") -> str:
    """The name of the table with one decoding of a run."""
    return f"predictions-{variant}" if variant else "predictions"


@dataclass(frozen=True)
class QuestionRun(store.Run):
    """A trained model's record, with its questions for every test item."""

    @property
    def split(self) -> str:
        return self.record["split"]

    @property
    def config(self) -> AnyConfig:
        return stored_config(self.record["config"])

    @property
    def origin(self) -> dict[str, Any]:
        """The fingerprints of what the run was trained on."""
        return self.record["origin"]

    @property
    def curve(self) -> pd.DataFrame:
        return pd.DataFrame(self.record["curve"])

    def predictions(self, variant: str = "") -> pd.DataFrame:
        """`id` and `question` for every test item."""
        if variant and not self.has(variant):
            known = ", ".join(filter(self.has, self.config.variants)) or "none"
            raise QgitError(f"The run {self.name} has no variant {variant!r}. It has: {known}.")
        return self.table(table_name(variant))

    def has(self, variant: str) -> bool:
        """Whether the run holds this decoding. Ranks of relations count only under today's rules."""
        found = (self.folder / store.table_file(table_name(variant))).exists()
        if found and variant == "each-relation":
            versions = self.table(table_name(variant)).get("examples", ["1"])
            return set(versions) <= {str(EXAMPLES_VERSION)}
        return found

    def is_current(self, origin: dict[str, Any]) -> bool:
        """Whether today's data, pipeline and preset would ask for this very run."""
        config = self.config
        known = config.preset in presets(config.system)
        same_settings = known and config == configure(config.system, config.preset, config.seed)
        return same_settings and self.has_inputs(origin)

    def has_inputs(self, origin: dict[str, Any]) -> bool:
        """Whether it was trained on this data and pipeline, with the standard vectors and relations."""
        same_data = all(self.origin[key] == origin[key] for key in ("data", "pipeline"))
        return same_data and not substitutes(self.origin)


def command(split: str, config: AnyConfig, system: str = "") -> str:
    """The command that makes a run, less any settings. `system` names a user's model, as FILE.py:CLASS."""
    words = [system or config.system, "--split", split]
    words += ["--preset", config.plain_preset, "--seed", str(config.seed)]
    if config.other_base:
        words += ["--base", config.other_base]
    if corpora.on_sample():
        words.append("--sample")
    return shlex.join(["qgit", "train", *words])


def named_run(
    name: str | Path, runs: Path | str | None = None, own_first: bool = False
) -> QuestionRun | None:
    """A run by its folder, or by its name among the report's `runs` and the user's, in either order."""
    by_name = [store.run_folder(runs, name), OWN_RUNS / name]
    for folder in (Path(name), *(reversed(by_name) if own_first else by_name)):
        if run := QuestionRun.read(folder):
            with store.reading(folder / store.RECORD):
                _ = run.config  # so that a damaged record fails here, and not at its use
            return run
    return None


def load_run(name_or_path: str | Path) -> QuestionRun:
    """The `named_run`, which must exist."""
    if run := named_run(name_or_path):
        return run
    names = sorted(path.parent.name for path in store.default_runs().glob("*/run.json"))
    raise QgitError(
        f"There is no run {name_or_path}. {store.default_runs()} has: {', '.join(names) or 'none'}."
    )
