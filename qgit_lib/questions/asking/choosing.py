"""Which model a name stands for."""

from functools import lru_cache
from pathlib import Path

from qgit_lib.errors import QgitError
from qgit_lib.questions import runs
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.weights import load_model

OWN_RUNS = Path("runs")  # where `qgit train --data` records, under the working directory
SHIPPED_NAMES = ("to-the-point", "compact", runs.SHIPPED_RUN)


def find_weights(name: str | Path | None = None) -> Path:
    """The shipped model's file, or that of a run's name, a run's folder or a weights file."""
    if name is not None:
        path = Path(name).expanduser()
        if path.is_file():
            return path
        for folder in (path, OWN_RUNS / path, runs.default_folder() / path):
            if (folder / "run.json").is_file():
                return runs.load_run(folder).weights()
        if str(name) not in SHIPPED_NAMES:
            folders = OWN_RUNS, runs.default_folder()
            found = {file.parent.name for folder in folders for file in folder.glob(f"*/{runs.WEIGHTS}")}
            raise QgitError(
                f"There is no model {str(name)!r}. Give a run's folder, a .safetensors file, "
                f"or one of: {', '.join(sorted(found | {runs.SHIPPED_RUN}))}."
            )
    if not runs.SHIPPED_WEIGHTS.is_file():
        raise QgitError(f"The shipped model {runs.SHIPPED_WEIGHTS} is missing. Install qgit again.")
    return runs.SHIPPED_WEIGHTS


def find_model(name: str | Path | None = None) -> QuestionModel:
    """The model that `find_weights` names. It is loaded once, and shared: do not train it."""
    path = find_weights(name)
    return _loaded(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _loaded(path: Path, modified: int) -> QuestionModel:
    return load_model(path)
