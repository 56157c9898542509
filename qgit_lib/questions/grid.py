"""The runs that the notebooks read, and training those that are missing."""

from pathlib import Path

from qgit_lib.errors import QgitError
from qgit_lib.questions import splits
from qgit_lib.questions.config import PARTIAL, Config, Recipe, configure
from qgit_lib.questions.diversity import has_diversity, record_diversity
from qgit_lib.questions.extractors import has_variant, record_variant
from qgit_lib.questions.runs import Run, default_folder, load_run, run_name, substitutes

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
REPEATED = ("to-the-point", "no-relation", "hybrid")
SEEDS = (0, 1, 2)


def grid(preset: str) -> list[tuple[str, Config]]:
    """Each (split, configuration), the most wanted first. `paper` is too slow for more than three systems."""
    wanted = [("du", system, 0) for system in REPEATED]
    if preset not in ("paper", PARTIAL):
        wanted += [("du", system, 0) for system in TABLE_4.values()]
        wanted += [("zhou", system, 0) for system in TABLE_4.values() if system != "s2s"]
        wanted += [("du", system, 0) for system in ABLATIONS]
        wanted += [("du", system, seed) for seed in SEEDS for system in REPEATED]
    wanted += [("zhou", system, 0) for system in REPEATED]
    return [(split, configure(system, preset, seed)) for split, system, seed in dict.fromkeys(wanted)]


def current_run(
    split: str, config: Recipe, runs: Path | str | None = None, sample: bool = False
) -> Run | None:
    """The recorded run, or None if it is missing or stale."""
    run = _recorded(split, config, Path(runs or default_folder()))
    return run if run and run.is_current(splits.origin(split, sample)) else None


def _recorded(split: str, config: Recipe, runs: Path) -> Run | None:
    folder = runs / run_name(split, config)
    return load_run(folder) if (folder / "run.json").exists() else None


def train_grid(runs: Path, *, sample: bool, preset: str, device: str, retrain: bool) -> None:
    """Record every run of the grid that is missing or stale; with `retrain`, every run."""
    from qgit_lib.questions.devices import find_device
    from qgit_lib.questions.pack import load_pack
    from qgit_lib.questions.packing import split_pack
    from qgit_lib.questions.recording import record_run

    find_device(device)
    for split, config in grid(preset):
        # A stale run gives way to its successor. A user's experiment under the same name does not.
        if (run := _recorded(split, config, runs)) and (
            substitutes(run.origin) or (sample and run.origin["data"] != splits.origin(split, True)["data"])
        ):
            raise QgitError(f"{run.folder} holds a run on other data, vectors or relations. Move it first.")
    for split, config in grid(preset):
        run = None if retrain else current_run(split, config, runs, sample)
        if run is None:
            pack = load_pack(split_pack(split, config.vocabulary, sample))
            run = record_run(config, pack, device, runs, replace=True)
        if (split, config) == ("du", configure(preset=preset)) and run.has_weights:
            if not has_variant(run):
                record_variant(run, sample)
            if not has_diversity(run):
                record_diversity(run, sample)
