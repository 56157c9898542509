"""The commands of docs/your-own-system.md, run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat

from qgit_lib.experiments.model_checks import CHECKS, Subject, failure
from qgit_lib.pretrained.sources import Source

ROOT = Path(__file__).resolve().parents[1]
PAGE = (ROOT / "docs/your-own-system.md").read_text("utf-8")
FILES = dict(re.findall(r"Save \w+ as\s`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
WALK = PAGE[: PAGE.index("That is the whole path.")]


def test_the_page_leads_from_a_model_to_a_table_and_a_figure(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8")
    commands = "".join(re.findall(r"```sh\n(.*?)```", WALK, re.DOTALL))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(["bash", "-euc", commands], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"passes {len(CHECKS)} of {len(CHECKS)} checks" in done.stdout

    runs = tmp_path / "reports-sample/runs"
    names = sorted(re.sub(r"@\w{8}", "", path.name) for path in runs.iterdir())
    assert names == [
        "du-MyGate-smoke+epochs=3+search.beam=5+width=48-s0",
        *(f"du-{system}-smoke-s{seed}" for system in ("MyGate", "to-the-point") for seed in (0, 1)),
    ]
    assert len(list(runs.glob("*/training-log.ipynb"))) == 3

    # The command and the notebook give the same figures for the same two systems.
    cells = nbformat.read(tmp_path / "mine.ipynb", 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    table = (tmp_path / "table.tex").read_text("utf-8")
    for system in ("One gate", "to-the-point"):
        assert re.search(rf"(?m)^{system} &.*\d.*", table)[0] in printed
    assert "theirs &" in table and "width=48" in table


def test_the_model_from_nothing_passes_every_check():
    source = Source(Path("one_encoder.py"), FILES["one_encoder.py"].encode())
    subject = Subject(source.system("OneEncoder"), source)
    assert [failure(check, subject) for check in CHECKS] == [None] * len(CHECKS)
