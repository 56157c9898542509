"""Training one run on a paper's split or on a pack: whether it is needed, and where it is recorded."""

import shlex
from pathlib import Path

from qgit_lib.errors import AlreadyRecorded
from qgit_lib.experiments.training import recording
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.experiments.training.settings import Settings, as_assignments
from qgit_lib.pretrained.named import is_standard
from qgit_lib.pretrained.sources import Source
from qgit_lib.questions import evaluation, runs, splits
from qgit_lib.questions.config import PARTIAL, AnyConfig


def claim_folder(split: str, config: AnyConfig, out: Path | None, replace: bool) -> Path:
    """The folder for a run on a split. A recorded run is refused here, before minutes of preparing."""
    folder = out or recording.recording_folder(config)
    origin, recorded = splits.origin(split), evaluation.recorded_run(split, config, folder)
    same = recorded and recorded.config == config and recorded.has_inputs(origin)
    if recorded and same and config.plain_preset != PARTIAL and not replace:
        raise AlreadyRecorded(recorded.folder)
    return folder


def train_in_notebook(
    split: str, config: AnyConfig, system: str, settings: Settings, device: str, out: Path, replace: bool
) -> Path:
    """Record a run through train_run.ipynb, and give its folder. `system` is as the user typed it."""
    from qgit_lib.experiments import gpus  # a host that trains from a pack may lack papermill

    given = {"system": system, "settings": shlex.join(as_assignments(settings))}
    return gpus.train_in_notebook((split, config), out, **given, device=device, replace=replace)


def train_on_pack(
    pack: Path,
    config: AnyConfig,
    source: Source | None,
    device: str,
    out: Path | None,
    replace: bool,
    stop: bool,
) -> Path:
    """Record a run, and give its folder. Without `out`, only a standard run goes among the papers'."""
    prepared = load_pack(pack)
    if out is None:
        out = (
            recording.pack_folder(prepared.split, prepared.run_origin)
            if is_standard(config)
            else runs.OWN_RUNS
        )
    return recording.record_run(
        config, prepared, device, out, replace=replace, source=source, stop=stop
    ).folder
