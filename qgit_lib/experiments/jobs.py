"""The commands that train the missing runs, for a cluster to take one a job."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from qgit_lib import corpora
from qgit_lib.errors import QgitError
from qgit_lib.experiments import grid
from qgit_lib.experiments.gpus import Cell
from qgit_lib.experiments.training import recording
from qgit_lib.experiments.training.settings import Settings, as_assignments, plan_run
from qgit_lib.questions import evaluation, runs, squad
from qgit_lib.questions.config import configure

log = logging.getLogger(__name__)


def wanted_runs(
    systems: Sequence[str], splits: Sequence[str], preset: str, seeds: int | None, settings: Settings
) -> dict[Cell, str]:
    """Each run of the `systems`, or else of the report, with its system as `qgit train` takes that."""
    splits = splits or squad.SPLITS
    for split in splits:
        squad.files(split)  # refuses an unknown one
    if not systems:
        if settings or seeds:
            raise QgitError("The report's runs have their own settings and seeds. Name a SYSTEM too.")
        configure(preset=preset)  # refuses an unknown one
        return {(split, one): one.system for split, one in grid.report_cells(preset) if split in splits}
    wanted: dict[Cell, str] = {}
    for system in systems:
        for seed in range(seeds) if seeds else evaluation.SEEDS:
            config, _ = plan_run(system, preset, seed, settings)
            wanted |= {(split, config): system for split in splits}
    return wanted


def missing_commands(wanted: dict[Cell, str], settings: Settings, device: str, out: Path | None) -> list[str]:
    """A line of shell for each of the `wanted` runs that is missing or stale."""
    commands = []
    for (split, config), system in wanted.items():
        folder = out or recording.recording_folder(config)
        # Outside a checkout, the package's own copy of the report's runs counts too.
        packaged = not (out or corpora.on_sample()) and evaluation.current_run(split, config)
        if grid.is_done((split, config), folder) or packaged:
            continue
        words = [] if device == "auto" else ["--device", device]  # so that a job's script can name its own
        words += ["--out", str(folder), "--notebook"]
        for assignment in as_assignments(settings):  # spelt out, so that editing their file changes no job
            words += ["--set", assignment]
        if evaluation.recorded_run(split, config, folder):  # a stale one, which `superseded/` will keep
            words.append("--replace")
        commands.append(f"{runs.command(split, config, system)} {shlex.join(words)}")
    log.info("%d of %d runs are missing or stale.", len(commands), len(wanted))
    return commands
