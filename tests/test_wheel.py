"""The wheel, unpacked and used away from the checkout."""

import re
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import qgit_lib

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def test_it_holds_every_recorded_run_but_open_ies_own_output(installed):
    recorded = {path.parent.name for path in ROOT.glob("reports/runs/*/run.json")}
    packaged = {path.name for path in installed.glob("qgit_lib/recorded/*")}
    assert recorded - packaged == {"openie-4"} and not list(installed.glob("**/model.safetensors"))


def test_a_baseline_comes_from_the_wheel(installed, qgit, tmp_path):
    """The run is found and then refused for its split, so no corpus need be parsed."""
    call = "score", "du-hybrid-compact-s0", "--split", "zhou"
    done = qgit(*call, env={"PYTHONPATH": str(installed)}, cwd=tmp_path)
    assert "du-hybrid-compact-s0 is on du, and cannot be scored on zhou" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_run_in_the_wheel_is_not_missing(installed, qgit, real_data, tmp_path):
    call = "missing", "s2s", "--split", "du", "--seeds", "1"
    done = qgit(*call, env={"PYTHONPATH": str(installed)}, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "") and "0 of 1 runs" in done.stderr


def test_reproduce_copies_the_runs_and_keeps_the_users_own(installed, qgit, real_data, tmp_path):
    own = tmp_path / "reports" / "runs" / "du-s2s-compact-s0" / "notes.txt"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    done = qgit("reproduce", "0", env={"PYTHONPATH": str(installed)}, cwd=tmp_path)
    table = Path("reports", "runs", "du-hybrid-compact-s0", "predictions.tsv.gz")
    assert (tmp_path / table).read_bytes() == (ROOT / table).read_bytes(), done.stderr
    assert list(own.parent.iterdir()) == [own]


def test_the_version_is_the_same_wherever_it_stands(qgit):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert qgit("--version").stdout == f"qgit {version}\n" and qgit_lib.__version__ == version
    assert re.search(r"(?m)^version: (.*)", (ROOT / "CITATION.cff").read_text())[1] == version
    assert f"Version {version}" in (ROOT / "docs" / "sources.md").read_text()
