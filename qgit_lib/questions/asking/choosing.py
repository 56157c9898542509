"""Which model a name stands for."""

from functools import lru_cache
from pathlib import Path

from qgit_lib.errors import QgitError
from qgit_lib.questions import runs
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.t5.model import TunedT5, is_adapter, load_adapter
from qgit_lib.questions.weights import load_model

OWN_RUNS = Path("runs")  # where `qgit train --data` records, under the working directory
SHIPPED_NAMES = {
    **dict.fromkeys(("to-the-point", "compact", runs.SHIPPED_RUN), runs.SHIPPED_RUN),
    **dict.fromkeys(("t5", runs.SHIPPED_T5_RUN), runs.SHIPPED_T5_RUN),
}


def find_weights(name: str | Path | None = None) -> Path:
    """A shipped model's file, or that of a run's name, a run's folder or a weights file."""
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
                f"or one of: {', '.join(sorted(found | {runs.SHIPPED_RUN, 't5'}))}."
            )
    shipped = runs.SHIPPED[SHIPPED_NAMES[str(name or runs.SHIPPED_RUN)]]
    if not shipped.is_file():
        raise QgitError(f"The shipped model {shipped} is missing. Install qgit again.")
    return shipped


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
