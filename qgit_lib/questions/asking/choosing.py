"""Which model a name stands for."""

from functools import lru_cache
from pathlib import Path

from qgit_lib.errors import QgitError
from qgit_lib.questions import runs
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.t5.model import TunedT5, is_adapter, load_adapter
from qgit_lib.questions.weights import load_model

SHORT_NAMES = {"to-the-point": runs.SHIPPED_RUN, "compact": runs.SHIPPED_RUN, "t5": "du-t5-compact-s0"}


def find_weights(name: str | Path | None = None) -> Path:
    """A shipped model's file, or that of a run's name, a run's folder or a weights file."""
    if name is not None and (path := _own_weights(Path(name).expanduser())):
        return path
    run = runs.SHIPPED_RUN if name is None else SHORT_NAMES.get(str(name), str(name))
    if run == runs.SHIPPED_RUN and run not in runs.SHIPPED:
        raise QgitError(f"The shipped model {runs.SHIPPED_WEIGHTS} is missing. Install qgit again.")
    if path := runs.SHIPPED.get(run) or _own_weights(Path(run)):
        return path
    if run == SHORT_NAMES["t5"]:
        raise QgitError("There is no tuned T5 here. Tune one with: qgit train t5 --split du")
    folders = runs.OWN_RUNS, runs.default_folder()
    found = {file.parent.name for folder in folders for file in folder.glob(f"*/{runs.WEIGHTS}")}
    raise QgitError(
        f"There is no model {str(name)!r}. Give a run's folder, a .safetensors file, "
        f"or one of: {', '.join(sorted(found | set(runs.SHIPPED)))}."
    )


def _own_weights(path: Path) -> Path | None:
    if path.is_file():
        return path
    for folder in (path, runs.OWN_RUNS / path, runs.default_folder() / path):
        if (folder / "run.json").is_file():
            return runs.load_run(folder).weights()
    return None


def find_writer(name: str | Path | None = None, base: str | Path | None = None) -> QuestionModel | TunedT5:
    """The model that `find_weights` names. It is loaded once, and shared: do not train it."""
    path = find_weights(name)
    if base and not is_adapter(path):
        raise QgitError("A base model goes with t5. The other question models have none.")
    return _loaded(path.resolve(), path.stat().st_mtime_ns, base)


def find_model(name: str | Path | None = None) -> QuestionModel:
    """`find_writer`, for the uses that need a recurrent model."""
    model = None if is_adapter(find_weights(name)) else find_writer(name)
    if not isinstance(model, QuestionModel):
        raise QgitError("A t5 model can ask, but cannot be inspected or tuned on your own data.")
    return model


@lru_cache(maxsize=2)
def _loaded(path: Path, modified: int, base: str | Path | None) -> QuestionModel | TunedT5:
    return load_adapter(path, base) if is_adapter(path) else load_model(path)
