"""The user's modules that a model's file imports: finding them without running any, and running them."""

import ast
import builtins
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

INSTALLED = {"site-packages", "dist-packages"}  # the folders of libraries, which are not the user's code


class OwnModule(NamedTuple):
    """One file of the user's code, as it was read."""

    file: str  # from the folder that it is imported from, as in "lab/gates.py"
    path: Path
    content: bytes


def own_modules(content: bytes, folder: Path) -> tuple[OwnModule, ...]:
    """All of the user's code that the `import` statements of `content` reach. `folder` is searched first."""
    found: dict[str, OwnModule] = {}
    waiting = list(_imports(content, ""))
    while waiting:
        for file, path in _files(waiting.pop(), folder):
            if file not in found:
                found[file] = OwnModule(file, path, path.read_bytes())
                waiting += _imports(found[file].content, ".".join(Path(file).parent.parts))
    return tuple(sorted(found.values()))


def _imports(content: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):  # running the file reports those
        for node in ast.walk(ast.parse(content)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{parent}.{alias.name}" for alias in node.names)


def _files(name: str, folder: Path) -> Iterator[tuple[str, Path]]:
    """The user's files that importing `name` runs: its own, and those of its packages."""
    parts = name.split(".")
    if parts[0] in {"qgit_lib", *sys.stdlib_module_names}:
        return
    specs = (finder.find_spec(parts[0], [str(folder), *sys.path]) for finder in sys.meta_path)
    spec = next(filter(None, specs), None)
    for place in (spec.submodule_search_locations or [spec.origin or ""]) if spec else []:
        root = Path(place).parent
        for stem in ("/".join(parts[: end + 1]) for end in range(len(parts))):
            for file in (f"{stem}/__init__.py", f"{stem}.py"):
                if INSTALLED.isdisjoint(root.parts) and (root / file).is_file():
                    yield file, root / file


class Importer(Loader):
    """Runs the `modules` as they were read, inside a `package` of their own.

    Python's own import would give what a notebook imported before an edit, and only one version at a time.
    """

    def __init__(self, package: str, modules: Sequence[OwnModule]) -> None:
        self.package, self.modules = package, {f"{package}/{one.file}": one for one in modules}
        self.names = {one.file.partition("/")[0].removesuffix(".py") for one in modules}

    def run(self, module: ModuleType, content: bytes) -> None:
        """Run a user's file, whose `import` statements then come here."""
        if self.modules:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            if self not in sys.meta_path:
                sys.meta_path.insert(0, self)
        exec(compile(content, str(module.__file__), "exec"), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        first = name.partition(".")[0]
        if level or first not in self.names:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{first}"]

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        if one := self.modules.get(f"{stem}/__init__.py") or self.modules.get(f"{stem}.py"):
            inside = [str(one.path.parent)] if one.path.stem == "__init__" else None
            spec = spec_from_file_location(name, one.path, loader=self, submodule_search_locations=inside)
            assert spec
            spec.loader_state = one.content
            return spec
        is_folder = any(file.startswith(f"{stem}/") for file in self.modules)
        return ModuleSpec(name, None, is_package=True) if is_folder else None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        self.run(module, module.__spec__.loader_state)
