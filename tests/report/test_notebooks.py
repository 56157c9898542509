"""The committed notebooks, and the check that nbval makes of them."""

import io
import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest

from qgit_lib import cache
from qgit_lib.experiments.execution import NotebookFailed, execute
from qgit_lib.experiments.parameters import literals
from qgit_lib.report import comparison
from qgit_lib.report.claims import CLAIMS_MIME

ROOT = Path(__file__).resolve().parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PARSES = sorted(
    (cache.cache_folder() / "derived").resolve().glob("parses-*")
)  # the user's, if there are any, which saves minutes
MACHINE_PATH = re.compile(r"(?<![\w.<])/(home|Users|root|tmp|work|opt|usr|var)/|site-packages")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_committed_notebook_is_executed_on_the_real_data_and_names_no_machine(path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    # nbval passes a cell that was never executed without comparing anything.
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert "parameters" in code[0].metadata.tags
    assert list(papermill.inspect_notebook(str(path))) == list(literals(code[0].source))
    assert max(cell.source.count("\n") + 1 for cell in code) <= 35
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


@pytest.mark.parametrize(("near", "published"), [(10.0, True), (5, False), (1000, False)])
def test_bands_of_distance_meet_the_papers_figures_only_at_its_threshold(near, published, tmp_path):
    parameters = {"sample": True, "runs": str(tmp_path), "near": near}
    cells = execute(ROOT / "notebooks" / "05_distance.ipynb", parameters, tmp_path).cells
    bundles = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    rows = pd.concat(
        pd.read_csv(io.StringIO(b[comparison.MIME]), dtype=str) for b in bundles if comparison.MIME in b
    )
    rows = rows[rows["table"].isin(["1", "5a", "5b"])]
    assert set(rows["row"]) == {f"0~{near:g}", f">{near:g}"}
    assert near < 1000 or not any(
        "not run" in bundle["text/plain"] for bundle in bundles if comparison.MIME in bundle
    )
    assert rows["published"].notna().any() == any(CLAIMS_MIME in bundle for bundle in bundles) == published


def test_another_copy_of_squad_passes_nbval_and_a_real_change_does_not(real_data, tmp_path):
    data = shutil.copytree(real_data, tmp_path / "data", copy_function=shutil.copyfile)
    squad = json.loads((data / "squad/train-v1.1.json").read_text("utf-8"))
    titles = (data / "du/doclist-train.txt").read_text("utf-8").split()
    paragraphs = (p for article in squad["data"] if article["title"] in titles for p in article["paragraphs"])
    answers = [(qa["answers"][0], p["context"]) for p in paragraphs for qa in p["qas"]]
    repeated = [(a, text) for a, text in answers if text.rfind(a["text"]) > a["answer_start"]]
    for answer, text in random.Random(0).sample(repeated, 20):
        answer["answer_start"] = text.rfind(answer["text"])
    (data / "squad/train-v1.1.json").write_text(json.dumps(squad))
    (derived := tmp_path / "cache/derived").mkdir(parents=True)
    for path in PARSES:
        (derived / path.name).symlink_to(path)

    shutil.copy(ROOT / "conftest.py", tmp_path)
    for name in ("01_squad_splits", "02_relations"):
        shutil.copy(ROOT / "notebooks" / f"{name}.ipynb", tmp_path)
    text = (tmp_path / "01_squad_splits.ipynb").read_text("utf-8")
    (tmp_path / "changed.ipynb").write_text(
        text.replace('[\\"size\\", \\"sum\\"])', '[\\"size\\", \\"sum\\"]) - 50')
    )
    printed = nbval(
        tmp_path,
        QGIT_DATA=str(data),
        QGIT_CACHE=str(derived.parent),
        QGIT_ALLOW_CHANGED="1",
        PYTHONWARNINGS="ignore:squad/train",
    ).stdout
    assert set(re.findall(r"^FAILED (\w+)", printed, re.MULTILINE)) == {"changed"}, printed


def nbval(folder, **variables):
    command = [sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml", "--rootdir", folder]
    command += ["--confcutdir", folder, "--nbval", folder]
    variables = os.environ | {"PYTEST_ADDOPTS": ""} | variables  # the outer run's options are not this one's
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, env=variables)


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
    result = nbval(tmp_path)
    assert result.returncode == 1
    assert "1 failed, 3 passed" in result.stdout and "FAILED changed.ipynb" in result.stdout


@pytest.mark.parametrize(("name", "parameter"), [("03_model", "sentence"), ("11_your_own_text", "text")])
def test_changing_only_the_text_works_and_parses_no_corpus(name, parameter, real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("QGIT_CACHE", str(tmp_path))
    executed = execute(
        ROOT / "notebooks" / f"{name}.ipynb", {parameter: "The kiln reaches 900 degrees."}, tmp_path
    )
    assert "kiln" in json.dumps([cell.outputs for cell in executed.cells if cell.cell_type == "code"])
    assert not [*tmp_path.glob("derived/parses-*"), *tmp_path.glob("derived/*.parquet")]


def test_a_text_that_offers_no_answer_still_has_its_its_labelled(tmp_path):
    cells = execute(
        ROOT / "notebooks" / "11_your_own_text.ipynb", {"text": "It is what it is."}, tmp_path
    ).cells
    shown = json.dumps([cell.get("outputs") for cell in cells])
    assert "No answer could be chosen" in shown and "non-referential" in shown


def test_the_readers_system_gets_a_row_beside_table_4(tmp_path):
    parameters = {"sample": True, "runs": str(tmp_path), "predictions": "template"}
    cells = execute(ROOT / "notebooks" / "11_your_own_text.ipynb", parameters, tmp_path).cells
    shown = [
        output.get("data", {}).get("text/html", "") for cell in cells for output in cell.get("outputs", [])
    ]
    assert any(re.search(r"<td>yours</td>.*\d\.\d\d", html, re.DOTALL) for html in shown)
    assert any("16.27" in html for html in shown)


def test_the_readers_own_features_come_first_and_are_named(tmp_path):
    parameters = {
        "sample": True,
        "runs": str(tmp_path),
        "seeds": 1,
        "cv_seeds": 1,
        "epochs": 1,
        "add": "w+2.m",
    }
    cells = execute(ROOT / "notebooks" / "09_m0_m4.ipynb", parameters, tmp_path).cells
    first = next(output for cell in cells for output in cell.get("outputs", []))
    assert "\nM1 with w+2.m," in first.data["text/plain"] and "without" not in first.data["text/plain"]


def test_a_notebook_links_to_its_neighbours_and_wherever_it_names_another():
    numbered = NOTEBOOKS[:-1]
    for at, path in enumerate(numbered):
        prose = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown"]
        neighbours = [*numbered[max(at - 1, 0) : at], *numbered[at + 1 : at + 2]]
        assert re.findall(r"\]\((.*?)\)", prose[-1]) == [other.name for other in neighbours]
        assert not re.findall(r"(?<!\[)[Nn]otebook\s\d\d", "\n".join(prose))


@pytest.mark.parametrize("name", ["02_relations", "04_du_zhou_results", "13_why_the_results_differ"])
def test_with_no_run_recorded_a_notebook_ends_with_claims_that_are_not_run(name, tmp_path):
    cells = execute(
        ROOT / "notebooks" / f"{name}.ipynb", {"sample": True, "runs": str(tmp_path)}, tmp_path
    ).cells
    bundles = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    (rows,) = [bundle[CLAIMS_MIME] for bundle in bundles if CLAIMS_MIME in bundle]
    assert set(pd.read_csv(io.StringIO(rows))["verdict"]) == {"not run"}


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("09_m0_m4", {"seeds": 1, "cv_seeds": 1, "epochs": 1}),
        ("08_genre_and_size", {"tested": ["nominal", "other"]}),
        ("04_du_zhou_results", {"metric": "R-L"}),
    ],
)
def test_a_setting_that_is_not_the_reports_gives_no_verdict(name, changed, tmp_path):
    parameters = {"sample": True, "runs": str(tmp_path)} | changed
    cells = execute(ROOT / "notebooks" / f"{name}.ipynb", parameters, tmp_path).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert not any(CLAIMS_MIME in output.get("data", {}) for output in outputs)
    assert outputs[-1].text.startswith("No verdicts")


def test_under_no_skips_a_test_that_skips_fails(tmp_path):
    shutil.copy(ROOT / "conftest.py", tmp_path)
    (tmp_path / "test_absent.py").write_text("import pytest\ndef test_it(): pytest.skip('no model')\n")
    assert "1 skipped" in nbval(tmp_path).stdout
    assert "Under --no-skips: Skipped: no model" in nbval(tmp_path, PYTEST_ADDOPTS="--no-skips").stdout
