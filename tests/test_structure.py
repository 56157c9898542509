"""The library's import rules, and that the docs name only what exists."""

import ast
import importlib
import json
import re
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "qgit_lib").rglob("*.py")
}
CORE_PARTS = {"errors", "disk", "cache", "store", "corpora", "parsing", "stats", "devices", "workers"}
CORE_PARTS |= {"weights_files", "relations", "questions", "it"}
BUILT_ON_IT = {"qgit_lib.it.classifier", "qgit_lib.it.recording", "qgit_lib.it.calibration"}


def imports(source):
    """The dotted names that `source` imports from the library, also inside its functions."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would hide from this test"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name for name in names if name.startswith("qgit_lib."))


def part(module):
    return module.removeprefix("qgit_lib.").partition(".")[0]


def imported(module):
    """The library's modules that `module` imports."""
    names = imports(FILES[module].read_text("utf-8"))
    return {name if name in FILES else name.rpartition(".")[0] for name in names} - {module}


def names_in(module):
    """Every identifier and every short text in the code of `module`."""
    fields = ("id", "attr", "name", "value")
    nodes = ast.walk(ast.parse(FILES[module].read_text("utf-8")))
    return {
        value for node in nodes for field in fields if isinstance(value := getattr(node, field, None), str)
    }


CORE = {module for module in FILES if part(module) in CORE_PARTS} - BUILT_ON_IT


def test_the_core_imports_nothing_outside_it_and_the_two_papers_are_apart():
    for module in CORE:
        assert imported(module) <= CORE, module
        assert not {"questions", "it"} <= {part(name) for name in [module, *imported(module)]}, module


def test_the_models_import_only_torch_their_settings_their_inputs_and_search():
    models = {module for module in FILES if module.startswith("qgit_lib.questions.models")}
    allowed = models | {
        f"qgit_lib.questions.{name}" for name in ("config", "batching", "vocabulary", "search")
    }
    for module in models:
        assert imported(module) <= allowed, module
        packages = re.findall(r"(?m)^ *(?:from|import) (\w+)", FILES[module].read_text("utf-8"))
        assert set(packages) - sys.stdlib_module_names <= {"torch", "qgit_lib"}, module


def test_only_the_pretrained_models_ask_whether_a_model_is_a_t5():
    for module in FILES:
        if part(module) != "pretrained" and module != "qgit_lib.questions.config":
            assert not names_in(module) & {"TunedT5", "T5Config", "FlanConfig", "ADAPTER", "t5"}, module


def test_only_the_experiments_write_runs():
    writers = {module for module in FILES if names_in(module) & {"Recording", "add_table"}}
    assert {"qgit_lib.experiments.training.recording", "qgit_lib.it.recording"} <= writers
    assert {part(module) for module in writers - BUILT_ON_IT} == {"experiments"}


def test_no_two_folders_import_each_other_and_none_is_a_heap():
    def folder(module):
        # The models are part of questions/, whose settings they read and whose loop trains them.
        return Path(str(FILES[module].parent).replace("questions/models", "questions"))

    graph = {}
    for module in FILES.keys() - BUILT_ON_IT - {"qgit_lib", "qgit_lib.__main__"}:
        graph.setdefault(folder(module), set()).update(map(folder, imported(module) - BUILT_ON_IT))
    TopologicalSorter({own: others - {own} for own, others in graph.items()}).prepare()
    assert max(Counter(path.parent for path in FILES.values() if path.stem != "__init__").values()) <= 16


def test_each_part_imports_only_those_before_it():
    order = ["pretrained", "experiments", "own_text", "report", "cli"]
    for module in (module for module in FILES if part(module) in order):
        later = order[order.index(part(module)) + 1 :]
        assert not [name for name in imported(module) if part(name) in later], module


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/0*.ipynb")), ids=lambda path: path.stem)
def test_a_papers_notebook_imports_no_tool_and_no_training(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    reached, waiting = set(), {name if name in FILES else name.rpartition(".")[0] for name in imports(code)}
    while waiting := waiting - reached - {"qgit_lib"}:
        reached |= waiting
        waiting = set().union(*map(imported, waiting))
    assert not [name for name in reached if re.search(r"experiments\.(tools|training|grid)", name)]


def test_no_import_goes_round_in_a_circle():
    # The package's own `__init__` holds the public functions, which import what they need when called.
    TopologicalSorter({module: imported(module) - {"qgit_lib"} for module in FILES}).prepare()


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda p: p.name)
def test_the_docs_import_and_link_only_what_exists(page):
    text = page.read_text("utf-8")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        for module, _, name in (dotted.rpartition(".") for dotted in imports(code)):
            assert hasattr(importlib.import_module(module), name) or importlib.import_module(
                f"{module}.{name}"
            )
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
