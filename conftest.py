"""What `pytest --nbval notebooks/` needs beyond the settings in pyproject.toml."""

import os
from pathlib import Path

import pytest

from qgit_lib import corpora
from qgit_lib.errors import QgitError


def pytest_configure():
    # nbval starts each kernel in the notebook's folder, where a relative path would mean something else.
    for name in ("QGIT_DATA", "QGIT_CACHE"):
        if os.environ.get(name):
            os.environ[name] = str(Path(os.environ[name]).expanduser().resolve())


def pytest_collection_modifyitems(items):
    cells = [item for item in items if item.path.suffix == ".ipynb"]
    try:
        missing = corpora.missing() if cells else []
    except QgitError as error:
        raise pytest.UsageError(f"The notebooks cannot be checked. {error}") from error
    for cell in cells if missing else ():
        cell.add_marker(
            pytest.mark.skip(f"The notebooks cannot be checked without the corpora. {missing[0]}")
        )
