import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from qgit_lib import corpora
from qgit_lib.own_text.asking.rows import ask_rows
from qgit_lib.own_text.readers.records import Row

pytest_plugins = ["tiny"]

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test touches the user's cache or downloads a corpus."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QGIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("QGIT_OFFLINE", "1")
        yield


@pytest.fixture(autouse=True)
def fresh_state():
    """Each test leaves the real corpora chosen."""
    yield
    corpora.use_sample(False)


@pytest.fixture
def on_sample():
    """The test reads the bundled sample."""
    corpora.use_sample()


@pytest.fixture(scope="session")
def sampled():
    """For a fixture that outlives a test: `with sampled():` reads the bundled sample."""

    @contextmanager
    def block():
        before = corpora.on_sample()
        corpora.use_sample()
        try:
            yield
        finally:
            corpora.use_sample(before)

    return block


@pytest.fixture(scope="session")
def oracles():
    """Other people's system outputs with known scores."""
    if not (SHARED / "oracles").is_dir():
        pytest.skip("the oracles are not beside this checkout")
    return SHARED / "oracles"


@pytest.fixture(scope="session")
def real_data():
    """The folder of the real corpora."""
    if corpora.missing():
        pytest.skip("QGIT_DATA does not name a folder with the corpora")
    return corpora.folder()


@pytest.fixture(scope="session")
def allennlp_python():
    """The interpreter of AllenNLP's environment."""
    from qgit_lib.errors import QgitError
    from qgit_lib.experiments.tools.tagger import find_python

    try:
        return find_python()
    except QgitError:
        pytest.skip("AllenNLP's environment is missing: make allennlp")


@pytest.fixture(scope="session")
def qgit():
    """Run the command as a user would: qgit("score", path, env={...})."""

    def run(*arguments, env=None, **options):
        command = [sys.executable, "-m", "qgit_lib", *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, env=os.environ | (env or {}), **options
        )

    return run


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium."""
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def fake_java(tmp_path):
    """A PATH on which `java` is the given shell script."""

    def install(script):
        java = tmp_path / "bin" / "java"
        java.parent.mkdir(exist_ok=True)
        java.write_text(f"#!/bin/sh\n{script}\n")
        java.chmod(0o755)
        return f"{java.parent}:/usr/bin:/bin"

    return install


@pytest.fixture(scope="session")
def as_recorded():
    """Whether each SQuAD item, asked from its raw text, gets the question that a run recorded.

    Another processor's rounding can tip a near tie in the parser or the beam, so a few may not.
    """

    def compare(run, items, model="to-the-point"):
        rows = (Row(item.id, item.context, item.answer, item.answer_start) for item in items)
        recorded = run.predictions().set_index("id")["question"]
        return [
            " ".join(question.words) == recorded[row.id]
            for row, question in ask_rows(rows, model, checks=False)
        ]

    return compare


@pytest.fixture(scope="session")
def write_notebook():
    """Write a notebook whose first code cell holds its parameters. A cell that starts with "# " is prose."""

    def write(path, parameters, *sources):
        cells = [new_code_cell(parameters, metadata={"tags": ["parameters"]})]
        cells += [(new_markdown_cell if text.startswith("# ") else new_code_cell)(text) for text in sources]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
        return path

    return write
