"""The commands of docs/your-own-system.md, run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat

from qgit_lib.experiments.training import tiny
from qgit_lib.experiments.training.model_checks import CHECKS, Subject, failure
from qgit_lib.experiments.training.settings import plan_run
from qgit_lib.pretrained.generators import new_model
from qgit_lib.pretrained.sources import Source
from qgit_lib.questions.batching import Step
from qgit_lib.questions.evaluation import TABLE_4
from qgit_lib.questions.training import make_optimiser, train_step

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
        *(f"du-MyGate-smoke-s{seed}" for seed in (0, 1)),
        "du-Sharp-smoke+entropy_weight=0.5+search.beam=5+width=48-s0",
        *(f"du-to-the-point-smoke-s{seed}" for seed in (0, 1)),
    ]
    assert len(list(runs.glob("*/training-log.ipynb"))) == 3

    # The command and the notebook give the same figures for the same two systems.
    cells = nbformat.read(tmp_path / "mine.ipynb", 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    table = (tmp_path / "table.tex").read_text("utf-8")
    for system in ("One gate", next(label for label, system in TABLE_4.items() if system == "to-the-point")):
        assert re.search(rf"(?m)^{system} &.*\d.*", table)[0] in printed
    assert "\nTemplate &" in table and "\nSharp, $\\lambda$ = 0.5 &" in table
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    assert re.search(r"\| mine \| 1 .*\n\| shipped \| 1 .* to ", (tmp_path / "table.md").read_text("utf-8"))


def test_the_pages_loss_is_weighted_by_its_setting_and_reaches_the_gradients(tmp_path):
    for name in ("my_gate.py", "sharp.py"):
        (tmp_path / name).write_text(FILES[name], "utf-8")

    def trained(weight):
        config, source = plan_run(f"{tmp_path}/sharp.py:Sharp", "smoke", 0, {"entropy_weight": weight})
        model = new_model(config, tiny.VOCABULARY, source).eval()
        penalty = model(tiny.batch())[1].sum().item()
        train_step(model, make_optimiser(model), Step([tiny.batch()], 1), 0.01, float32=True)
        return penalty, model(tiny.batch())[0].sum().item()

    (none, plain), (once, _), (twice, penalised) = map(trained, (0, 1, 2))
    assert none == 0 < once == twice / 2 and plain != penalised


def test_the_model_from_nothing_passes_every_check():
    source = Source(Path("one_encoder.py"), FILES["one_encoder.py"].encode())
    subject = Subject(source.system("OneEncoder"), source)
    assert [failure(check, subject) for check in CHECKS] == [None] * len(CHECKS)
