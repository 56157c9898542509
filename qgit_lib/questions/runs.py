"""A question model's recorded run: its name, what makes it that run, and its predictions."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib import corpora, store
from qgit_lib.errors import QgitError
from qgit_lib.questions.config import (
    PARTIAL,
    T5_SYSTEMS,
    AnyConfig,
    Config,
    T5Config,
    configure,
    presets,
)
from qgit_lib.questions.examples import EXAMPLES_VERSION
from qgit_lib.questions.vocabulary import SPACY_VECTORS

WEIGHTS, LOG = "model.safetensors", "training-log.ipynb"
SHIPPED_RUN = "du-to-the-point-compact-s0"
SHIPPED = {path.stem: path for path in store.PACKAGE.glob("weights/du-*.safetensors")}  # by their run's name
SHIPPED_WEIGHTS = store.PACKAGE / "weights" / f"{SHIPPED_RUN}.safetensors"
OWN_RUNS = Path("runs")  # for the runs that reproduce no table, under the working directory
# No split's name starts so, which keeps a user's runs apart from the papers' whatever the file is called.
OWN_SPLIT = "own-"
# The further decodings that a run may hold. Any other file in its folder is the user's.
VARIANTS = ("wrong-relation", "empty-relation", "length-normalised", "each-relation", "allennlp")
T5_VARIANTS = ("beams", "dev", "dev-beams")


def recording_folder() -> Path:
    """Where a command records without `--out`. Only runs on the papers' data stand among theirs."""
    if corpora.on_sample():
        return Path("reports-sample", "runs")
    return OWN_RUNS if corpora.changed() else store.default_runs()


def pack_folder(split: str, origin: Mapping[str, Any]) -> Path:
    """Where a run from a pack is recorded without `--out`: among the papers' runs only if on their data."""
    recorded = {
        load_run(path.parent).origin["data"] for path in store.default_runs().glob(f"{split}-*/run.json")
    }
    other_data = recorded and origin["data"] not in recorded
    return OWN_RUNS if other_data or substitutes(origin) else store.default_runs()


def substitutes(origin: Mapping[str, Any]) -> list[str]:
    """Which of a run's inputs the user brought: word vectors, OpenIE's relations, both or neither."""
    brought = {
        "vectors": origin.get("vectors", SPACY_VECTORS) != SPACY_VECTORS,
        "openie": "relations" in origin,
    }
    return [name for name, used in brought.items() if used]


def run_name(split: str, config: AnyConfig, origin: Mapping[str, Any] | None = None) -> str:
    """The name of a run's folder. On a paper's split, it shows each input that is not the standard one."""
    base = _other_base(config)
    system = f"{config.system}-on-{Path(base).name}" if base else config.system
    marks = [] if split.startswith(OWN_SPLIT) else substitutes(origin or {})
    return "-".join([split, system, *marks, config.preset, f"s{config.seed}"])


def _other_base(config: AnyConfig) -> str:
    return config.base if isinstance(config, T5Config) and config.base != type(config).base else ""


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
        values = self.record["config"]
        return (T5Config if values["system"] in T5_SYSTEMS else Config).from_dict(values)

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
            known = ", ".join(filter(self.has, (*VARIANTS, *T5_VARIANTS))) or "none"
            raise QgitError(f"The run {self.name} has no variant {variant!r}. It has: {known}.")
        return self.table(table_name(variant))

    def has(self, variant: str) -> bool:
        """Whether the run holds this decoding. Ranks of relations count only under today's rules."""
        found = (self.folder / store.table_file(table_name(variant))).exists()
        if found and variant == "each-relation":
            return set(self.table(table_name(variant)).get("examples", ["1"])) <= {str(EXAMPLES_VERSION)}
        return found

    def add(self, variant: str, table: pd.DataFrame) -> None:
        """Record another decoding of this run's model."""
        self.add_table(table_name(variant), table)

    @property
    def has_weights(self) -> bool:
        """Of the committed runs only the shipped models' have; a run made here always does."""
        return (self.folder / WEIGHTS).exists() or (
            self.name in SHIPPED and corpora.checksum(SHIPPED[self.name]) == self.record.get("weights_sha256")
        )

    def weights(self) -> Path:
        """The file of the run's model."""
        if not self.has_weights:
            how = command(self.split, self.config)
            raise QgitError(f"The run {self.name} has no weights here. Make them with: {how} --out runs")
        return self.folder / WEIGHTS if (self.folder / WEIGHTS).exists() else SHIPPED[self.name]

    def is_current(self, origin: dict[str, Any]) -> bool:
        """Whether today's data, pipeline and preset would ask for this very run."""
        config = self.config
        known = config.preset in presets(config.system)
        same_settings = known and config == configure(config.system, config.preset, config.seed)
        same_data = all(self.origin[key] == origin[key] for key in ("data", "pipeline"))
        return same_settings and same_data and not substitutes(self.origin)


def begin(folder: Path, record: store.Record, replace: bool) -> store.Recording:
    """Claim a place under `folder` for the run whose split, config, origin and pairs are in `record`."""
    planned = QuestionRun(folder, record)
    variants = T5_VARIANTS if isinstance(planned.config, T5Config) else VARIANTS
    files = [WEIGHTS, LOG, *(store.table_file(table_name(variant)) for variant in ("", *variants))]
    name = run_name(planned.split, planned.config, planned.origin)
    return store.Recording(folder / name, record, _identity, files, replace)


def _identity(record: store.Record) -> dict[str, object]:
    config, origin = QuestionRun(Path(), record).config, record["origin"]
    return {
        "data": (origin["data"], record["pairs"]["test"]),
        "settings": config,
        "parsing": origin["pipeline"],
        "word vectors": origin.get("vectors"),
        "relations": origin.get("relations"),
        "starting model": (origin.get("start"), origin.get("base")),
        "epochs so far": record["curve"] if config.preset == PARTIAL else None,
    }


def command(split: str, config: AnyConfig) -> str:
    """The command that makes a run."""
    base = f" --base {shlex.quote(name)}" if (name := _other_base(config)) else ""
    return f"qgit train {config.system} --split {split} --preset {config.preset} --seed {config.seed}{base}"


def load_run(name_or_path: str | Path) -> QuestionRun:
    """A run by its name in the default folder of runs, or by its own folder."""
    for folder in (Path(name_or_path), store.default_runs() / name_or_path):
        if run := QuestionRun.read(folder):
            with store.reading(folder / store.RECORD):
                _ = run.config  # so that a damaged record fails here, and not at its use
            return run
    names = sorted(path.parent.name for path in store.default_runs().glob("*/run.json"))
    raise QgitError(
        f"There is no run {name_or_path}. {store.default_runs()} has: {', '.join(names) or 'none'}."
    )
