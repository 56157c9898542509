"""The committed notebooks, and the check that nbval makes of them."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from qgit_lib.parameters import literals
from qgit_lib.report.execution import NotebookFailed, execute

ROOT = Path(__file__).resolve().parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
MACHINE_PATH = re.compile(r"(?<![\w.<])/(home|Users|root|tmp|work|opt|usr|var)/|site-packages")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_committed_notebook_is_executed_on_the_real_data_and_names_no_machine(path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    # nbval passes a cell that was never executed without comparing anything.
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert "parameters" in code[0].metadata.tags
    if path.stem != "train_run":
        assert literals(code[0].source)["sample"] is False
    for output in (output for cell in code for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr"
        output.get("data", {}).pop("image/png", None)
    assert not MACHINE_PATH.search(nbformat.writes(notebook))
    assert "papermill" not in notebook.metadata


def test_an_answer_that_the_readers_sentence_lacks_is_named(tmp_path):
    parameters = {"sample": True, "sentence": "Ana opened the bakery.", "answer": "1998"}
    with pytest.raises(NotebookFailed, match="The answer '1998' is not in the text"):
        execute(ROOT / "notebooks" / "03_model.ipynb", parameters, tmp_path)


def test_nbval_fails_when_a_number_changes(tmp_path, write_notebook):
    source = """
import pandas as pd
from qgit_lib.report.comparison import compare
compare("lee2016", "3", pd.DataFrame({"row": ["M1"], "column": "evaluation ACC", "ours": accuracy}))
"""
    notebook = execute(write_notebook(tmp_path / "same.ipynb", "accuracy = 70.12", source), {}, tmp_path)
    nbformat.write(notebook, tmp_path / "same.ipynb")
    notebook.cells[0].source = "accuracy = 70.13"
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    settings = ["-c", ROOT / "pyproject.toml", "--rootdir", tmp_path]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *settings, "--nbval", tmp_path],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert result.returncode == 1
    assert "1 failed, 3 passed" in result.stdout and "FAILED changed.ipynb" in result.stdout
