"""Recorded runs: a folder with `run.json` and the predictions for every test item."""

import csv
import json
import shlex
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib.errors import QgitError
from qgit_lib.formats import check_version
from qgit_lib.questions.config import PRESETS, T5_PRESETS, Config, Recipe, T5Config, recipe
from qgit_lib.recorded_tables import write_gzipped

FORMAT = 1
PACKAGE = Path(__file__).resolve().parents[1]
WEIGHTS = "model.safetensors"
SHIPPED_RUN = "du-to-the-point-compact-s0"
SHIPPED = {path.stem: path for path in PACKAGE.glob("weights/du-*.safetensors")}  # by the name of their run
SHIPPED_WEIGHTS = PACKAGE / "weights" / f"{SHIPPED_RUN}.safetensors"


def default_folder() -> Path:
    """The checkout's `reports/runs`; without a checkout, that of the working directory."""
    root = PACKAGE.parent if (PACKAGE.parent / "pyproject.toml").exists() else Path.cwd()
    return root / "reports" / "runs"


def recording_folder(sample: bool) -> Path:
    """Where a command records without `--out`. A run on the sample never stands among the real ones."""
    return Path("reports-sample", "runs") if sample else default_folder()


def run_name(split: str, config: Recipe) -> str:
    base = _other_base(config)
    system = f"{config.system}-on-{Path(base).name}" if base else config.system
    return f"{split}-{system}-{config.preset}-s{config.seed}"


def _other_base(config: Recipe) -> str:
    return config.base if isinstance(config, T5Config) and config.base != T5Config.base else ""


def predictions_file(variant: str = "") -> str:
    return f"predictions-{variant}.tsv.gz" if variant else "predictions.tsv.gz"


def write_predictions(path: Path, table: pd.DataFrame) -> None:
    write_gzipped(path, table.to_csv(sep="\t", index=False, quoting=csv.QUOTE_NONE, lineterminator="\n"))


@dataclass(frozen=True)
class Run:
    folder: Path
    record: dict[str, Any]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def split(self) -> str:
        return self.record["split"]

    @property
    def config(self) -> Recipe:
        values = self.record["config"]
        return (T5Config if values["system"] == "t5" else Config).from_dict(values)

    @property
    def curve(self) -> pd.DataFrame:
        return pd.DataFrame(self.record["curve"])

    def predictions(self, variant: str = "") -> pd.DataFrame:
        """`id` and `question` for every test item."""
        path = self.folder / predictions_file(variant)
        try:
            return pd.read_csv(path, sep="\t", dtype=str, quoting=csv.QUOTE_NONE, keep_default_na=False)
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise QgitError(f"{path} is missing or damaged. Restore it, or train the run again.") from error

    def has(self, variant: str) -> bool:
        return (self.folder / predictions_file(variant)).exists()

    def add(self, variant: str, table: pd.DataFrame) -> None:
        """Record another decoding of this run's model."""
        write_predictions(self.folder / predictions_file(variant), table)

    @property
    def has_weights(self) -> bool:
        """Of the committed runs only the shipped models' have; a run made here always does."""
        return (self.folder / WEIGHTS).exists() or self.name in SHIPPED

    def weights(self) -> Path:
        if not self.has_weights:
            how = command(self.split, self.config)
            raise QgitError(f"The run {self.name} has no weights here. Make them with: {how}")
        return self.folder / WEIGHTS if (self.folder / WEIGHTS).exists() else SHIPPED[self.name]

    def is_current(self, origin: dict[str, Any]) -> bool:
        """Whether today's data, pipeline and preset would ask for this very run."""
        config, then = self.config, self.record["origin"]
        presets = T5_PRESETS if isinstance(config, T5Config) else PRESETS
        same_recipe = config.preset in presets and config == recipe(config.system, config.preset, config.seed)
        return same_recipe and all(then[key] == origin[key] for key in ("data", "pipeline"))


def command(split: str, config: Recipe) -> str:
    """The command that makes a run."""
    base = f" --base {shlex.quote(name)}" if (name := _other_base(config)) else ""
    return f"qgit train {config.system} --split {split} --preset {config.preset} --seed {config.seed}{base}"


def load_run(name_or_path: str | Path) -> Run:
    """A run by its name in `default_folder`, or by its own folder."""
    for folder in (Path(name_or_path), default_folder() / name_or_path):
        path = folder / "run.json"
        if path.is_file():
            try:
                record = json.loads(path.read_text("utf-8"))
                check_version(path, record["format"], FORMAT)
                _ = Run(folder, record).config  # so that a damaged record fails here, and not at its use
            except (ValueError, KeyError, TypeError) as error:
                raise QgitError(f"{path} is damaged. Restore it, or train the run again.") from error
            return Run(folder, record)
    names = sorted(path.parent.name for path in default_folder().glob("*/run.json"))
    raise QgitError(f"There is no run {name_or_path}. {default_folder()} has: {', '.join(names) or 'none'}.")
