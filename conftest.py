"""What `pytest` and `pytest --nbval notebooks/` need beyond the settings in pyproject.toml."""

import os
import re
from pathlib import Path

import pytest

from qgit_lib import corpora, disk
from qgit_lib.errors import QgitError

# The stored outputs come from a rebuilt copy of SQuAD's training file. About 20 of its offsets point at
# another occurrence of a repeated answer than the official file's do, which moves a few counts and means.
SQUAD_TRAIN = "squad/train-v1.1.json"
STORED_FROM = "ea0d13e4ab46cb842b628150877a9072630bef5a1f61f458e8134b2305dd2613"
COUNTS_WITHIN, MEANS_WITHIN = 20, 0.1
NUMBER = re.compile(r"([-+]?(?:\d{1,3}(?:,\d{3})+(?![\d.])|\d+(?:\.\d+)?))")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail a test that lacks a tool or data.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("no_skips") and not item.get_closest_marker("may_skip"):
        report.outcome, report.longrepr = "failed", f"Under --no-skips: {report.longrepr[-1]}"
    return report


def pytest_configure(config):
    if config.getoption("nbval"):
        os.environ["QGIT_PROGRESS"] = "0"  # a bar would count as a cell's output
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the stored outputs are a CPU's, and a GPU rounds otherwise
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
    if cells and not missing and disk.checksum(corpora.locate(SQUAD_TRAIN)) != STORED_FROM:
        for cell in cells:
            if "squad-train" in cell.cell.metadata.get("tags", ()):
                cell.sanitize = Roughly


class Roughly(str):
    """An output that equals another if its words are the same and its figures are close."""

    def __eq__(self, other):
        ours, theirs = (NUMBER.split(" ".join(text.split())) for text in (self, other))
        return ours[::2] == theirs[::2] and all(map(_close, ours[1::2], theirs[1::2]))

    def __ne__(self, other):
        return not self == other


def _close(first, second):
    gap = abs(float(first.replace(",", "")) - float(second.replace(",", "")))
    return round(gap, 6) <= (MEANS_WITHIN if "." in first + second else COUNTS_WITHIN)
