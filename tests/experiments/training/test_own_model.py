"""A model in the user's own file: training it, and naming its run."""

import json
import re
import sys
from pathlib import Path

import pytest

from qgit_lib.errors import QgitError
from qgit_lib.pretrained.named import load_generator
from qgit_lib.questions.runs import load_run

MODEL = """
from pathlib import Path

from qgit_lib.questions.models.ablations import Fixed
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.models.to_the_point import ToThePoint

Path("ran").touch()


class MyGate(ToThePoint):
    def relation_layers(self, width):
        return super().relation_layers(width) | {"W_g": Fixed(0.25)}


class Unfinished(QuestionModel):
    pass


class Helper:
    pass
"""
TRAIN = "train my_gate.py:MyGate --pack tiny.pack --preset smoke"


@pytest.fixture
def file(call, tiny_pack, tmp_path):
    tiny_pack.save(tmp_path / "tiny.pack")
    (tmp_path / "my_gate.py").write_text(MODEL)
    return tmp_path / "my_gate.py"


@pytest.fixture
def run(call, file):
    status, printed, _ = call(TRAIN)
    assert status == 0
    Path("ran").unlink()
    return load_run(printed.strip())


def test_a_run_is_loaded_with_its_file_and_writes_what_it_recorded(run, tiny_pack):
    assert run.folder.parent == Path("runs") and load_run(run.name) == run
    for name in (run.name, run.folder, run.folder / "model.safetensors"):
        model = load_generator(f"my_gate.py:{name}")
        assert type(model).__name__ == "MyGate"
        assert [beam[0].text for beam in model.predict(tiny_pack.test)] == list(run.predictions()["question"])


def test_no_code_runs_unless_the_user_names_the_very_file(run, file):
    with pytest.raises(QgitError, match="name the Python file"):
        load_generator(run.folder)
    with pytest.raises(QgitError, match="qgit's own to-the-point"):
        load_generator("my_gate.py:to-the-point")
    file.write_text(MODEL.replace("0.25", "0.75"))
    with pytest.raises(QgitError, match="not the file that MyGate@.* was trained from"):
        load_generator(f"my_gate.py:{run.folder}")
    assert not Path("ran").exists()


def test_a_record_that_names_a_file_as_its_system_runs_nothing(run):
    weights = run.folder / "model.safetensors"
    system = json.dumps(json.dumps(run.config.system))[1:-1].encode()
    content = weights.read_bytes().replace(rb"format\": 2", rb"format\": 1")
    assert system in content
    weights.write_bytes(content.replace(system, rb"\"my_gate.py:MyGa\""))
    with pytest.raises(QgitError, match="Unknown system"):
        load_generator(run.folder)
    assert not Path("ran").exists()


def test_a_changed_model_is_another_run_and_the_first_still_loads(call, run, file):
    weights = (run.folder / "model.safetensors").read_bytes()
    file.write_bytes(MODEL.replace("\n", "\r\n").encode())
    assert "already recorded" in call(TRAIN)[2]
    file.write_text(MODEL.replace("0.25", "0.75"))
    second = Path(call(f"{TRAIN} --replace")[1].strip())
    assert second != run.folder and (run.folder / "model.safetensors").read_bytes() == weights
    assert load_generator(f"{run.folder}/source.py:{run.folder}").relation["W_g"].value == 0.25
    assert load_generator(f"my_gate.py:{second}").relation["W_g"].value == 0.75


@pytest.mark.parametrize(
    "system, text, message",
    [
        ("absent.py:MyGate", "", "absent.py cannot be read"),
        ("my_gate.py", "", "Name a class too, as in my_gate.py:MyModel. Its models are: MyGate."),
        ("my_gate.py:Mygate", "", "has no class 'Mygate'. Its models are: MyGate."),
        ("my_gate.py:Helper", "", "Helper is not a model"),
        ("my_gate.py:Unfinished", "", "Unfinished is not a model"),
        ("my_gate.py:ToThePoint", "", "ToThePoint is not a model that my_gate.py defines"),
        ("my_gate.py:MyGate", "class MyGate(:", "SyntaxError: invalid syntax (my_gate.py, line 1)"),
        ("my_gate.py:MyGate", "\nimport absent", "No module named 'absent' (my_gate.py, line 2)"),
        ("my_gate.py:MyGate", "raise SystemExit(0)", "cannot be run. SystemExit"),
    ],
)
def test_a_file_without_the_model_gets_one_line_and_status_2(call, file, system, text, message):
    file.write_text(text or MODEL)
    status, printed, said = call(f"train {system} --split du")
    assert (status, printed) == (2, "") and message in said and said.count("\n") == 1
    assert not Path("runs").exists()


def test_a_model_is_fine_tuned_from_its_own_run_with_the_users_settings(call, run, tmp_path):
    rows = "".join(f"Mira sold {n} books.,Mira,Who sold books?\n" for n in range(12))
    (tmp_path / "faq.csv").write_text(f"context,answer,question\n{rows}")
    command = f"train my_gate.py:MyGate --data faq.csv --start-from my_gate.py:{run.name} --set"
    status, _, said = call(f"{command} width=64")
    assert status == 2 and "cannot set width" in said
    tuned = load_run(call(f"{command} epochs=2 --set batch_size=11")[1].strip())
    assert tuned.name == f"own-faq-tuned-{run.config.system}-smoke+batch_size=11+epochs=2-s0"
    assert (len(tuned.curve), tuned.config.batch_size) == (2, 11)


def test_the_command_checks_a_model_and_names_the_line_that_fails(call, file):
    fault = "\n    def encode(self, batch):\n        return super().encode(batch.sentences)\n"
    file.write_text(MODEL.replace("0.25)}\n", "0.25)}\n" + fault))
    status, printed, _ = call("check my_gate.py:MyGate")
    assert status == 1 and "no attribute 'sentences' (my_gate.py, line 16)" in printed
    assert "passes 0 of 13" in printed


IMPORTING = """
from qgit_lib.questions.models.ablations import Fixed
from qgit_lib.questions.models.to_the_point import ToThePoint
{top}

class MyGate(ToThePoint):
    def relation_layers(self, width):
        {inside}
        return super().relation_layers(width) | {{"W_g": Fixed({value})}}
"""
# The import at the top, one in a method, the value, and the other files. The last file has the gate.
IMPORTS = {
    "beside": ("import helper", "", "helper.GATE", {"helper.py": ""}),
    "late": ("", "from helper import GATE", "GATE", {"helper.py": ""}),
    "indirect": (
        "from a import *",
        "",
        "GATE",
        {"a.py": "import a\nfrom source import GATE", "source.py": ""},
    ),
    "package": ("import lab", "", "lab.b.GATE", {"lab/__init__.py": "from . import b", "lab/b.py": ""}),
    "folder": ("import lab.parts.b", "", "lab.parts.b.GATE", {"lab/parts/b.py": ""}),
    "on the path": ("import helper as h", "", "h.GATE", {"library/helper.py": ""}),
}


@pytest.mark.parametrize("kind", IMPORTS)
def test_a_changed_module_is_another_run_and_the_first_still_loads(call, file, monkeypatch, kind):
    top, inside, value, others = IMPORTS[kind]
    file.write_text(IMPORTING.format(top=top, inside=inside, value=value))
    for name, text in others.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        (helper := Path(name)).write_text(text or "GATE = 0.25")
    monkeypatch.syspath_prepend(file.with_name("library"))
    train = f"{TRAIN} --set epochs=1"
    first = call(train)[1].strip()
    helper.write_text("GATE = 0.75")
    second = call(train)[1].strip()
    assert first != second and load_generator(f"my_gate.py:{second}").relation["W_g"].value == 0.75
    with pytest.raises(QgitError, match="a module that it imports differs"):
        load_generator(f"my_gate.py:{first}")
    assert load_generator(f"{first}/source.py:{first}").relation["W_g"].value == 0.25
    assert len(list(Path(first, "modules").rglob("*.*"))) == len(others)  # and no library's


def test_a_module_that_the_fingerprint_would_miss_is_refused(call, file, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("aside").mkdir()
    Path("aside/hidden_gate.py").write_text("GATE = 0.25")
    top = "import sys\nsys.path.append('aside')"
    file.write_text(IMPORTING.format(top=top, inside="from hidden_gate import GATE", value="GATE"))
    status, _, said = call(TRAIN)
    assert status == 2 and "hidden_gate.py only by changing sys.path" in said


def test_a_model_that_fails_in_training_gets_one_line_with_the_place(call, file):
    file.write_text(MODEL.replace("Fixed(0.25)", "nn.Linear(3, 1)") + "from torch import nn")
    status, _, said = call(TRAIN)
    assert status == 2 and re.search(
        r"failed. RuntimeError: .*shapes.*\(to_the_point.py, line \d+\)\n$", said
    )


DECLARING = MODEL.replace(
    "(ToThePoint):\n", '(ToThePoint):\n    own_settings = {"gate": 0.25, "kind": "Plain", "steps": 1}\n'
).replace("Fixed(0.25)", 'Fixed(self.own_settings["gate"])')


def test_a_models_own_settings_are_set_recorded_and_loaded(call, file):
    file.write_text(DECLARING)
    run = load_run(call(f"{TRAIN} --set gate=.5 --set epochs=1 --set kind=Deep --set steps=-1")[1].strip())
    assert run.name.endswith("smoke+epochs=1+gate=0.5+kind=Deep+steps=-1-s0")
    assert run.record["config"]["own_settings"] == {"gate": 0.5, "kind": "Deep", "steps": -1}
    model = load_generator(f"my_gate.py:{run.name}")
    assert model.relation["W_g"].value == 0.5 and model.config == run.config
    assert "--set gate=0.5" in call("missing my_gate.py:MyGate --sample --set gate=0.5")[1]


@pytest.mark.parametrize(
    "declared, setting, message",
    [
        ("steps", "gates=1", "gate=0.25, kind=Plain, steps=1"),
        ("steps", "gate=nan", "gate must be a number"),
        ("steps", "steps=0.5", "steps must be a whole number"),
        ("steps", "kind=../up", "kind must be one word"),
        ("width", "gate=1", "MyGate cannot declare width = 1"),
    ],
)
def test_a_wrong_setting_of_a_models_own_is_refused(call, file, declared, setting, message):
    file.write_text(DECLARING.replace("steps", declared))
    status, _, said = call(f"{TRAIN} --set {setting}")
    assert status == 2 and message in said
