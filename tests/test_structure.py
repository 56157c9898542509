"""The library's parts import in one direction, and the docs name only what exists."""

import ast
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# Each part may import from earlier groups, and from itself.
ORDER = [
    {"errors"},
    {"store", "devices"},
    {"corpora", "workers"},
    {"parsing"},
    {"stats"},
    {"relations"},
    {"questions", "it"},
    {"own_text"},
    {"report"},
    {"cli", "__init__"},
    {"__main__"},
]
RANK = {part: rank for rank, group in enumerate(ORDER) for part in group}


def imports(source):
    """The dotted names that `source` imports from the library, also inside its functions."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would hide from this test"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name for name in names if name.startswith("qgit_lib."))


def test_each_part_imports_only_from_those_before_it():
    wrong = []
    for path in (ROOT / "qgit_lib").rglob("*.py"):
        own = path.relative_to(ROOT / "qgit_lib").parts[0].removesuffix(".py")
        for name in set(imports(path.read_text("utf-8"))) - {"qgit_lib.__version__"}:
            part = name.split(".")[1]
            if part != own and RANK.get(part, RANK["__init__"]) >= RANK[own]:
                wrong.append(f"{path.relative_to(ROOT)} imports {name}")
    assert not wrong


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name)
def test_the_docs_import_and_link_only_what_exists(page):
    text = page.read_text("utf-8")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        for module, _, name in (dotted.rpartition(".") for dotted in imports(code)):
            assert hasattr(importlib.import_module(module), name) or importlib.import_module(
                f"{module}.{name}"
            )
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
