"""Finding and reading recorded runs. `experiments` writes them."""

import csv
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from qgit_lib.disk import check_version
from qgit_lib.errors import QgitError

if TYPE_CHECKING:
    import pandas as pd

PACKAGE = Path(__file__).resolve().parent
PACKAGED_RUNS = PACKAGE / "recorded"  # a wheel's copy of reports/runs, which is only ever read
RUN_FORMAT = 1
RECORD = "run.json"

type Record = dict[str, Any]


def checkout() -> Path | None:
    """The project's root, unless the package was installed away from it."""
    return PACKAGE.parent if (PACKAGE.parent / "pyproject.toml").is_file() else None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a failure to read or understand a run's file as damage to that file."""
    try:
        yield
    except (OSError, EOFError, ValueError, LookupError, TypeError, zlib.error) as error:
        raise QgitError(
            f"{path} is missing or damaged. Restore it, or move the run's folder away and record it again."
        ) from error


@dataclass(frozen=True)
class Run:
    """A recorded run: a folder with `run.json`, which is `record`, and some tables."""

    folder: Path
    record: Record

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The run in `folder`, or None if none is recorded there."""
        path = folder / RECORD
        if not path.is_file():
            return None
        with reading(path):
            record = json.loads(path.read_text("utf-8"))
            check_version(path, record["format"], RUN_FORMAT)
        return cls(folder, record)

    @property
    def name(self) -> str:
        return self.folder.name

    def table(self, name: str) -> "pd.DataFrame":
        """One of the run's tables, with every cell as text."""
        import pandas as pd

        path = self.folder / table_file(name)
        with reading(path):
            return pd.read_csv(path, sep="\t", dtype=str, quoting=csv.QUOTE_NONE, keep_default_na=False)


def table_file(name: str) -> str:
    """The file that holds a run's table `name`."""
    return f"{name}.tsv.gz"


def run_folder(runs: Path | str | None, name: str | Path) -> Path:
    """Where to read a run: in the folder `runs`, or by default in `default_runs` or else the wheel."""
    own = Path(runs or default_runs()) / name
    return PACKAGED_RUNS / name if not runs and not own.exists() else own


def find_run(runs: Path | str | None, name: str, **wanted: object) -> Run | None:
    """The run `name` in the folder `runs`, unless it is missing, or its record lacks the `wanted` values."""
    run = Run.read(run_folder(runs, name))
    return run if run and all(run.record.get(key) == value for key, value in wanted.items()) else None


def default_runs() -> Path:
    """The checkout's `reports/runs`; without a checkout, that of the working directory."""
    return (checkout() or Path.cwd()) / "reports" / "runs"
