"""The main job, with real kernels, in a small checkout of its own."""

import json
import sys

import nbformat
import pandas as pd
import pytest
from typer.testing import CliRunner

from qgit_lib import corpora, disk, store
from qgit_lib.cli import app
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.experiments.execution import NotebookFailed, execute
from qgit_lib.report.site import notebooks

RESULT = """
from IPython.display import display
rows = "paper,table,row,column,variant,published,ours,low,high,run\\n"
rows += "lee2016,3,{row},evaluation ACC,,,{ours},,,\\n"
display({{"text/plain": "table", "text/vnd.qgit.results.v1+csv": rows}}, raw=True)
"""
GENRE = r"Genre influences the kind of \"it\""
CLAIM = """
from qgit_lib.report import Claim, claims
claims(Claim("lee2016", "6.4", "M1 beats M0", "positive", ours=1))
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "notebooks").mkdir()
    monkeypatch.setattr(store, "PACKAGE", tmp_path / "qgit_lib")
    monkeypatch.setattr(corpora, "SOURCES", {})
    return tmp_path


@pytest.fixture
def trained(monkeypatch):
    calls = []

    def record_grid(runs, **options):
        calls.append({"runs": runs, "sample": corpora.on_sample()} | options)

    monkeypatch.setattr("qgit_lib.report.site.job.record_grid", record_grid)
    return calls


def reproduce(*arguments):
    return CliRunner().invoke(app, ["reproduce", *map(str, arguments)], catch_exceptions=False)


def printed(path):
    return "".join(output.text for cell in nbformat.read(path, 4).cells for output in cell.outputs)


def test_a_failing_notebook_is_named_the_others_run_and_its_results_survive(root, write_notebook, caplog):
    first, second = root / "notebooks/01_a.ipynb", root / "notebooks/02_b.ipynb"
    write_notebook(first, "sample = False", RESULT.format(row="M0", ours=1))
    write_notebook(second, "sample = False", RESULT.format(row="M1", ours=2))
    assert reproduce().exit_code == 0
    executed = second.read_text()
    assert str(root) not in executed and "papermill" not in executed and "injected" not in executed
    assert reproduce("2").exit_code == 0
    assert second.read_text() == executed

    page = (root / "reports/01_a.html").read_text()
    broken = write_notebook(first, "sample = False", RESULT.format(row="M0", ours=9), "1 / 0").read_text()
    write_notebook(second, "sample = False", RESULT.format(row="M1", ours=3))
    assert reproduce().exit_code == 1
    assert "01_a failed: cell 3 raised ZeroDivisionError" in caplog.text
    assert (root / "reports/01_a.html").read_text() == page and first.read_text() == broken
    assert list(pd.read_csv(root / "reports/results.csv")["ours"]) == [1, 3]
    assert "Failed in the last run: 01_a" in (root / "reports/index.html").read_text()


def test_verdicts_follow_the_claims_and_out_leaves_the_checkout_alone(root, write_notebook):
    source = write_notebook(root / "notebooks/01_a.ipynb", "sample = False", CLAIM)
    before = source.read_text()
    write_notebook(
        root / "notebooks/12_verdicts.ipynb", "reports = None", "print(open(reports + '/claims.csv').read())"
    )
    result = reproduce("01_a", "--out", root / "else where")
    assert result.stdout.strip() == str(root / "else where/index.html")
    assert "M1 beats M0" in printed(root / "else where/notebooks/12_verdicts.ipynb")
    assert source.read_text() == before and not (root / "reports").exists()


def test_without_the_corpora_the_sample_runs_in_a_folder_of_its_own(
    root, write_notebook, trained, monkeypatch, caplog
):
    monkeypatch.setattr(corpora, "SOURCES", {"carb/b.txt": corpora.Download("0", "the-address")})
    monkeypatch.setenv("QGIT_DATA", str(root / "data"))
    write_notebook(
        root / "notebooks/01_a.ipynb",
        "sample = False\npreset = 'compact'\nruns = None",
        "print(sample, preset, runs)",
    )
    assert reproduce("--preset", "paper").exit_code == 0
    assert f"Save the-address as {root / 'data/carb/b.txt'}" in caplog.text
    assert [(call["runs"], call["sample"], call["preset"]) for call in trained] == [
        (root / "reports-sample/runs", True, "smoke")
    ]
    assert printed(root / "reports-sample/notebooks/01_a.ipynb") == "True smoke ../runs\n"
    assert "reproduces nothing" in (root / "reports-sample/01_a.html").read_text()
    assert not (root / "reports").exists()
    assert caplog.messages[-1] == "This report is from the bundled sample, and reproduces nothing."


def reading(path, *names):
    notebook = nbformat.read(path, 4)
    notebook.metadata["qgit_corpora"] = list(names)
    nbformat.write(notebook, path)


@pytest.fixture
def qa_it(root, monkeypatch):
    """The one corpus that is here. CaRB is missing."""
    (path := root / "data/qa-it/rows.tsv").parent.mkdir(parents=True)
    path.write_text("one\n")
    sources = {
        "qa-it/rows.tsv": corpora.Download(disk.checksum(path), ""),
        "carb/b.txt": corpora.Download("0", ""),
    }
    monkeypatch.setattr(corpora, "SOURCES", sources)
    monkeypatch.setenv("QGIT_DATA", str(root / "data"))
    return path


def test_a_notebook_needs_only_its_own_corpora(root, write_notebook, qa_it):
    reading(write_notebook(root / "notebooks/01_a.ipynb", "sample = False", CLAIM), "qa-it")
    lacking = "from qgit_lib import corpora; corpora.locate('carb/dev.txt')"
    reading(write_notebook(root / "notebooks/02_b.ipynb", "sample = False", lacking), "carb")
    assert (reproduce("1").exit_code, reproduce().exit_code) == (0, 1)
    assert "M1 beats M0" in (root / "reports/claims.csv").read_text()
    assert not (root / "reports-sample").exists()


def test_a_report_on_a_changed_corpus_says_so_and_stands_apart(root, write_notebook, qa_it, monkeypatch):
    reading(source := write_notebook(root / "notebooks/01_a.ipynb", "sample = False", CLAIM), "qa-it")
    reproduce()
    before = {path: path.read_bytes() for path in [source, *(root / "reports").iterdir()]}
    qa_it.write_text("other\n")
    with pytest.raises(QgitError, match="matches no known copy"):
        reproduce()
    monkeypatch.setenv("QGIT_ALLOW_CHANGED", "1")
    with pytest.warns(QgitWarning):
        assert reproduce().stdout == f"{root / 'reports-changed/index.html'}\n"
        with pytest.raises(QgitError, match="holds pages from the real corpora"):
            reproduce("--out", root / "reports")
    assert "match no known copy: qa-it/rows.tsv" in (root / "reports-changed/index.html").read_text()
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.parametrize(
    "cells",
    [
        [RESULT.format(row="M0", ours=""), RESULT.format(row="M1", ours=2), CLAIM],
        [CLAIM],
        [RESULT.format(row="M0", ours=1), CLAIM.replace("ours=1", "ours=float('nan')")],
    ],
)
def test_a_figure_gives_way_to_a_gap_only_if_asked(root, write_notebook, cells, caplog):
    source = write_notebook(root / "notebooks/01_a.ipynb", "", RESULT.format(row="M0", ours=1), CLAIM)
    reproduce()
    kept = [root / "reports" / name for name in ("01_a.html", "results.csv", "claims.csv")]
    before = [path.read_text() for path in kept]
    write_notebook(source, "print('a-run is not run: make it')", *cells)
    assert reproduce().exit_code == 1 and [path.read_text() for path in kept] == before
    assert "would lose 1 figures" in caplog.text and "a-run is not run: make it" in caplog.text
    assert reproduce("--replace").exit_code == 0 and [path.read_text() for path in kept] != before


def test_a_users_metadata_stays(root, write_notebook):
    source = write_notebook(root / "notebooks/01_a.ipynb", "sample = False", "# Title", "1 + 1")
    notebook = nbformat.read(source, 4)
    notebook.metadata["jupytext"] = {"formats": "ipynb,py:percent"}
    for cell in notebook.cells[1:]:
        cell.metadata["slideshow"] = {"slide_type": "slide"}
    nbformat.write(notebook, source)
    reproduce()
    executed = nbformat.read(source, 4)
    assert executed.cells[2].outputs and executed.metadata["jupytext"] == notebook.metadata["jupytext"]
    assert [cell.metadata for cell in executed.cells] == [cell.metadata for cell in notebook.cells]


@pytest.mark.parametrize(("flag", "retrain"), [("--retrain", True), ("--train-missing", False)])
def test_training_at_full_size_is_followed_by_the_ordinary_report(
    root, write_notebook, trained, flag, retrain
):
    write_notebook(root / "notebooks/01_a.ipynb", "preset: str = 'compact'", "print(preset)")
    reproduce(flag, "--preset", "paper", "--device", "cpu")
    assert [(call["retrain"], call["preset"], call["device"]) for call in trained] == [
        (retrain, "paper", "cpu")
    ]
    assert printed(root / "notebooks/01_a.ipynb") == "compact\n"


def test_no_preset_costs_the_report_its_results(root, write_notebook):
    source = write_notebook(root / "notebooks/01_a.ipynb", "", RESULT.format(row="M0", ours=1))
    reproduce()
    before = (root / "reports/results.csv").read_text()
    write_notebook(source, "", RESULT.format(row="M0", ours=""))
    assert reproduce("--preset", "paper").exit_code == 1
    assert reproduce("--preset", "smoke").stdout == f"{root / 'reports-smoke/index.html'}\n"
    assert (root / "reports/results.csv").read_text() == before


def test_notebooks_are_chosen_by_number_stem_or_path_and_run_in_order(root):
    for stem in ("00_start", "04_results", "09_m0_m4", "train_run"):
        (root / f"notebooks/{stem}.ipynb").touch()
    chosen = notebooks.select(["notebooks/09_m0_m4.ipynb", "4", "RESULTS", "0"])
    assert [path.stem for path in chosen] == ["00_start", "04_results", "09_m0_m4"]
    assert notebooks.select([]) == chosen
    with pytest.raises(QgitError, match="Choose from: 00_start"):
        notebooks.select(["10"])


def test_the_kernel_is_this_interpreter_and_relative_folders_still_hold(
    tmp_path, write_notebook, monkeypatch
):
    decoy = tmp_path / "kernels/python3/kernel.json"
    decoy.parent.mkdir(parents=True)
    decoy.write_text(json.dumps({"argv": ["false"], "display_name": "Decoy", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("QGIT_DATA", "data")
    monkeypatch.chdir(tmp_path)
    path = write_notebook(
        tmp_path / "a/b.ipynb", "import os, sys", "print(sys.executable, os.environ['QGIT_DATA'])"
    )
    assert (
        execute(path, {}, path.parent).cells[1].outputs[0].text == f"{sys.executable} {tmp_path / 'data'}\n"
    )


def test_a_dead_kernel_or_an_unreadable_notebook_is_a_failure_of_that_notebook(tmp_path, write_notebook):
    path = write_notebook(tmp_path / "a.ipynb", "import os", "os._exit(1)")
    with pytest.raises(NotebookFailed, match="Kernel died"):
        execute(path, {}, tmp_path)
    path.write_text(path.read_text()[:100])
    with pytest.raises(NotebookFailed, match="JSON"):
        execute(path, {}, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--retrain", "--train-missing"], "not both"),
        (["99"], "no notebook '99'"),
        (["--preset", "huge"], "compact"),
        (["--device", "cuda"], "--train-missing"),
        ([], "cut off or corrupt"),
    ],
)
def test_an_unusable_call_or_corpus_exits_with_2(qgit, tmp_path, arguments, cause):
    (tmp_path / "du").mkdir()
    (tmp_path / "du/doclist-dev.txt").write_text("One_article\nAnoth")
    result = qgit("reproduce", *arguments, "--out", tmp_path / "out", env={"QGIT_DATA": str(tmp_path)})
    assert result.returncode == 2 and cause in result.stderr and "Traceback" not in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["results.csv", "claims.csv", "index.html", "verdicts.png", "01_a.html"])
def test_a_users_file_in_the_reports_folder_is_refused_before_any_work(root, write_notebook, name):
    write_notebook(root / "notebooks/01_a.ipynb", "sample = False", CLAIM)
    (out := root / "out").mkdir()
    (out / name).write_text("mine")
    with pytest.raises(QgitError, match=f"overwrite {name} in .* --out"):
        reproduce("--out", out)
    assert [(path.name, path.read_text()) for path in out.iterdir()] == [(name, "mine")]


def test_edits_in_an_earlier_report_are_kept_and_a_mere_save_is_no_edit(root, write_notebook):
    source = write_notebook(root / "notebooks/01_a.ipynb", "sample = False", RESULT.format(row="M0", ours=1))
    assert reproduce("--out", out := root / "out").exit_code == 0
    copy, results = out / "notebooks/01_a.ipynb", out / "results.csv"
    notebook = nbformat.read(copy, 4)
    notebook.metadata.language_info.version, notebook.cells[1].outputs = "3.12", []
    nbformat.write(notebook, copy)
    write_notebook(source, "sample = False", RESULT.format(row="M0", ours=2))
    assert reproduce("--out", out).exit_code == 0
    assert list(pd.read_csv(results)["ours"]) == [2]

    pages = [(out / name, "<main>", "<main>My note") for name in ("index.html", "01_a.html")]
    for path, old, new in [(copy, "sample = False", "sample = True"), (results, "M0", "mine"), *pages]:
        before = path.read_text()
        path.write_text(before.replace(old, new))
        with pytest.raises(QgitError, match=path.name):
            reproduce("--out", out)
        assert new in path.read_text()
        path.write_text(before)
    with pytest.raises(QgitError, match="would overwrite those in"):
        reproduce("--out", root)


def test_a_report_that_has_no_checksums_or_stamps_is_renewed(root, write_notebook):
    source = write_notebook(root / "notebooks/01_a.ipynb", "sample = False", RESULT.format(row="M0", ours=1))
    (out := root / "out/notebooks").mkdir(parents=True)
    (out / source.name).write_text(source.read_text())
    (out.parent / "index.html").write_text("<title>qgit: index</title>")
    header = "paper,table,row,column,variant,published,ours,low,high,run\n"
    (out.parent / "results.csv").write_text(header + "li2019,4,mine\n")
    with pytest.raises(QgitError, match="results.csv"):
        reproduce("--out", out.parent)
    (out.parent / "results.csv").write_text(header)
    assert reproduce("--out", out.parent).exit_code == 0
    assert list(pd.read_csv(out.parent / "results.csv")["ours"]) == [1]


@pytest.mark.parametrize("out", [None, "out"])
def test_an_edit_that_is_saved_while_a_notebook_runs_is_kept(root, write_notebook, out, caplog):
    saved = write_notebook(root / "saved.ipynb", "my_edit = 1")
    write_notebook(
        root / "notebooks/01_a.ipynb", "import shutil", f"shutil.copy({str(saved)!r}, '01_a.ipynb')"
    )
    reproduce(*["--out", root / out] if out else [])
    assert (root / (out or "") / "notebooks/01_a.ipynb").read_text() == saved.read_text()
    assert "edited while it ran" in caplog.text


def test_a_notebooks_answer_is_written_from_its_results_and_is_no_edit_of_the_users(root, write_notebook):
    source = write_notebook(
        root / "notebooks/01_a.ipynb", "sample = False", CLAIM.replace("M1 beats M0", GENRE)
    )
    notebook = nbformat.read(source, 4)
    opening = "# Mine\n<!-- answer: 08_genre_and_size -->\nstale\n<!-- end of answer -->"
    notebook.cells.insert(0, nbformat.v4.new_markdown_cell(opening))
    nbformat.write(notebook, source)
    assert reproduce().exit_code == 0
    written = nbformat.read(source, 4).cells[0].source
    assert "**Yes**" in written and "By our rule: *not run*" in written and "stale" not in written
    assert "By our rule" in (root / "reports/01_a.html").read_text()
