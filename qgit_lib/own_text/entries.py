"""Finding the questions behind a name that a user gives: a file, a run, or a recorded system."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.own_text.scoring import questions_in_order
from qgit_lib.questions import runs, squad
from qgit_lib.questions.config import OWN_PRESETS, configure, is_own
from qgit_lib.questions.evaluation import TABLE_4, Evaluation, grid
from qgit_lib.questions.runs import QuestionRun
from qgit_lib.questions.scoring.scores import match

type Names = str | Path | Sequence[str | Path]  # of one system: a list, or a text with commas between them


@dataclass(frozen=True)
class Entry:
    """One system in a comparison."""

    name: str
    seeds: dict[str, list[str]]  # for each file or run, its question for each test item
    recorded: str = ""  # the system's name, if these are the seeds that the report has of it
    longer_name: str = ""  # to tell it from another of its name


def labelled(names: Names) -> tuple[str, Names]:
    """The two parts of "LABEL: NAMES". Other names have no label, nor has a file of that very name."""
    if not isinstance(names, str) or Path(names).expanduser().exists():
        return "", names
    label, _, rest = names.rpartition(": ")
    return label.strip(), rest


def listed(names: Names) -> list[str]:
    """One name for each seed. Commas part them, unless a file or folder has that very name."""
    found = []
    for name in [names] if isinstance(names, str | Path) else names:
        parts = [str(name)] if Path(name).expanduser().exists() else str(name).split(",")
        found += [part.strip() for part in parts if part.strip()]
    if not found:
        raise QgitError("A name is empty. Give a file, a run or a recorded system.")
    return found


def entry_of(seeds: Sequence[tuple[str, list[str]]], unnamed: str) -> Entry:
    """The entry of these (file or run, questions). It is named for what their names share, or `unnamed`."""
    for number, (name, questions) in enumerate(seeds):
        for earlier, same in seeds[:number]:
            if questions == same:
                raise QgitError(f"{earlier} and {name} have the very same questions, so are not two seeds.")
    stems = {_stem(Path(name)) for name, _ in seeds}
    if len(seeds) > 1:
        stems = {re.sub(r"(^|[-_. ])(s|seed)?[-_]?\d+$", "", stem) for stem in stems}
    shared = stems.pop() if len(stems) == 1 else ""
    return Entry(shared or unnamed, dict(seeds))


def _stem(path: Path) -> str:
    if not path.is_file():
        return path.name
    if path.name == store.table_file(runs.table_name()):  # every run has a file of this name
        return path.resolve().parent.name
    return Path(path.name.removesuffix(".gz")).stem


def find_entry(names: Names, evaluation: Evaluation, unnamed: str = "yours") -> Entry:
    """A recorded system with all its seeds, or some files and runs as the seeds of one system."""
    names = listed(names)
    recorded = [name for name in names if is_system(name, evaluation)]
    if recorded:
        system = recorded[0]
        if len(names) > 1:
            raise QgitError(
                f"{system} stands for all its seeds, so cannot be one of the seeds {', '.join(names)}. "
                "Give each baseline with an --against of its own."
            )
        if not evaluation.recorded_seeds(system):
            how = runs.command(evaluation.split, configure(system, evaluation.preset))
            raise QgitError(f"{system} has no run on {evaluation.split} here. Record one with: {how}")
        found = filter(None, (evaluation.run(system, seed) for seed in evaluation.seeds(system)))
        label = {name: label for label, name in TABLE_4.items()}.get(system, system)
        return Entry(label, {run.name: _run_questions(run, evaluation) for run in found}, system, system)
    # A shell's pattern easily takes in the runs of an earlier version of a model, or of other settings.
    given = [_given_run(name, evaluation) for name in names if not _is_file(name)]
    for run in given[1:]:
        if _method(run) != _method(given[0]):
            raise QgitError(
                f"{given[0].name} and {run.name} differ in their model or settings, so are not seeds of one "
                "system. Give each system but the first with an --against of its own."
            )
    entry = entry_of([(name, questions_of(name, evaluation)) for name in names], unnamed)
    if given and is_own(given[0].config.system):  # a class of the user's, whose runs have long names
        model, settings = given[0].config.system.partition("@")[0], given[0].config.preset.split("+")[1:]
        return replace(entry, name=", ".join([model, *settings]), longer_name=entry.name)
    return entry


def _method(run: QuestionRun) -> object:
    return replace(run.config, seed=0), runs.substitutes(run.origin)


def systems(evaluation: Evaluation) -> list[str]:
    """The systems that the report plans for under the preset, the T5s among them."""
    pretrained = [system for system, presets in OWN_PRESETS.items() if evaluation.preset in presets]
    if not pretrained:
        configure(preset=evaluation.preset)  # refuses an unknown one
    return list(dict.fromkeys([*(config.system for _, config in grid(evaluation.preset)), *pretrained]))


def is_system(name: str, evaluation: Evaluation) -> bool:
    """Whether `name` stands for a recorded system. A file of the same name comes first."""
    return name in systems(evaluation) and not Path(name).is_file()


def _given_run(name: str | Path, evaluation: Evaluation) -> QuestionRun:
    """A run by its folder, or by its name among the report's runs or else the user's.

    Reading its questions runs no code, so the file in `my_gate.py:RUN` is not needed, and is passed over.
    """
    path = Path(str(name).rpartition(".py:")[2]).expanduser()
    if run := runs.named_run(path, evaluation.runs):
        return run
    raise QgitError(
        f"There is no file or run {name}, starting from {Path.cwd()}. "
        f"The recorded systems are: {', '.join(systems(evaluation))}."
    )


def questions_of(name: str | Path, evaluation: Evaluation) -> list[str]:
    """A file's or a run's question for each test item."""
    if _is_file(name):
        return questions_in_order(Path(name).expanduser(), evaluation.split)
    return _run_questions(_given_run(name, evaluation), evaluation)


def _is_file(name: str | Path) -> bool:
    path = Path(name).expanduser()
    return path.exists() and not path.is_dir()  # a pipe counts


def _run_questions(run: QuestionRun, evaluation: Evaluation) -> list[str]:
    if run.split != evaluation.split:
        raise QgitError(f"The run {run.name} is on {run.split}, and cannot be scored on {evaluation.split}.")
    if run.config.recorded_items:
        raise QgitError(f"The run {run.name} has questions for only a sample of the test set.")
    table = run.predictions()
    ids = [item.id for item in squad.items(evaluation.split, "test")]
    if len(table) != len(ids):
        raise QgitError(
            f"The run {run.name} has {len(table):,} questions, and this test set has {len(ids):,} items. "
            "Score with --sample if the run was trained with it, and only then."
        )
    return match(zip(table["id"], table["question"], strict=True), ids, f"The run {run.name}")
