"""The run of a user's own model in version 1 must open for ever.

Release 0.3.0 trained the one in version_1/ on the bundled sample. Its model imports `gate_size`, which
lies beside the run. Never make them again.
"""

from pathlib import Path

import pytest

import qgit_lib
from qgit_lib.errors import QgitWarning
from qgit_lib.questions.runs import load_run

STORED = Path(__file__).with_name("version_1")
RUN = STORED / "own-model"


def test_the_run_opens():
    run = load_run(RUN)
    assert (run.config.system, run.config.width) == ("HalfGate@6aabb2f7", 8)
    assert (len(run.curve), len(run.predictions())) == (6, 37)


def test_its_weights_write_the_same_question(monkeypatch):
    monkeypatch.syspath_prepend(STORED)
    text, model = "Ana Kovač opened the bakery in 1998.", f"{RUN / 'source.py'}:{RUN}"
    with pytest.warns(QgitWarning, match="a change to gate_size.py"):
        (asked,) = qgit_lib.ask(text, "1998", model=model, checks=False)
    assert asked.question == "The the the bakery the the opened the the Kovač the the Ana the the?"
