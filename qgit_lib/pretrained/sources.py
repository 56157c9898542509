"""A model whose class is in a user's own Python file.

`my_gate.py:MyGate` names the class, and `my_gate.py:RUN` names a run of it. Only a file that the user names
in this way is ever run. A run and its weights hold no path, but only the name of their system: the class and
a fingerprint of its file and of the user's modules that this imports, as in `MyGate@1a2b3c4d`.
"""

import re
import sys
import traceback
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from types import ModuleType

from qgit_lib.errors import QgitError
from qgit_lib.pretrained.own_modules import Importer, OwnModule, own_modules
from qgit_lib.questions import models
from qgit_lib.questions.config import is_own
from qgit_lib.questions.models.base import QuestionModel

# A run's folder has copies of the file and of its modules, so that editing those strands no weights.
COPY, MODULES = "source.py", "modules"


@dataclass(frozen=True)
class Source:
    """A user's file. It is read once, so the text that is fingerprinted is the text that runs."""

    path: Path
    content: bytes
    modules: tuple[OwnModule, ...] = ()

    @classmethod
    def of(cls, path: Path, content: bytes) -> "Source":
        """The file with the user's modules that it imports. A run's copy imports the run's copies."""
        copies = path.with_name(MODULES)
        folder = copies if path.name == COPY and copies.is_dir() else path.parent
        return cls(path, content, own_modules(content, folder.resolve()))

    @property
    def copies(self) -> dict[str, bytes]:
        """The files that a run keeps."""
        return {COPY: self.content} | {f"{MODULES}/{one.file}": one.content for one in self.modules}

    @property
    def fingerprint(self) -> str:
        """Of the files' text, whatever their line ends, which git may change."""
        texts = [self.content, *(one.file.encode() + b"\0" + one.content for one in self.modules)]
        return sha256(b"\0".join(b"\n".join(text.splitlines()) for text in texts)).hexdigest()[:8]

    def system(self, name: str) -> str:
        """The system that the class `name` of this file is."""
        self._class(name)
        for missed in sorted(set(Source.of(self.path, self.content).modules) - set(self.modules)):
            raise QgitError(
                f"{self.path} finds {missed.path} only by changing sys.path, which hides it from the "
                "fingerprint. Put its folder on PYTHONPATH."
            )
        return f"{name}@{self.fingerprint}"

    def model_class(self, system: str) -> type[QuestionModel]:
        """The class of a `system`. A file with another fingerprint is refused, and is not run."""
        name, _, fingerprint = system.partition("@")
        if not is_own(system):
            raise QgitError(f"This model is qgit's own {system}. Name it without {self.path}.")
        if fingerprint != self.fingerprint:
            raise QgitError(
                f"{self.path} is not the file that {system} was trained from, or a module that it imports "
                f"differs: its fingerprint is {self.fingerprint}. Train again, or name the code as it was, "
                f"which a run keeps: RUN/{COPY}:RUN."
            )
        return self._class(name)

    def _class(self, name: str) -> type[QuestionModel]:
        defined = vars(self._module)
        known = [key for key, value in defined.items() if _is_model(value, self._module)]
        choices = f"Its models are: {', '.join(known)}." if known else "It defines no model."
        if not name:
            raise QgitError(f"Name a class too, as in {self.path}:MyModel. {choices}")
        if name not in defined:
            raise QgitError(f"{self.path} has no class {name!r}. {choices}")
        if name not in known:
            raise QgitError(
                f"{name} is not a model that {self.path} defines. A model is a subclass of "
                f"qgit_lib.questions.models.base.QuestionModel, with `encode` and `decode`. {choices}"
            )
        return defined[name]

    @cached_property
    def _module(self) -> ModuleType:
        # An import would read the file again, or take stale bytecode from __pycache__.
        module = ModuleType(f"qgit_source_{self.fingerprint}")
        module.__file__, module.__path__ = str(self.path), []
        sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
        try:
            Importer(module.__name__, self.modules).run(module, self.content)
        except (Exception, SystemExit) as error:
            raise QgitError(f"{self.path} cannot be run. {self.describe(error)}") from error
        return module

    def describe(self, error: BaseException) -> str:
        """An exception in one line, with the last line of the user's code, or else of a model, on its way."""
        frames = traceback.extract_tb(error.__traceback__)
        own = {self.path, *(one.path for one in self.modules)}
        lines = [frame for frame in frames if Path(frame.filename).parent == Path(models.__file__).parent]
        lines += [frame for frame in frames if Path(frame.filename) in own]
        place = f" ({Path(lines[-1].filename).name}, line {lines[-1].lineno})" if lines else ""
        return f"{type(error).__name__}: {' '.join(str(error).split())}{place}"


def _is_model(value: object, module: ModuleType) -> bool:
    if not (isinstance(value, type) and issubclass(value, QuestionModel)):
        return False
    complete = value.encode is not QuestionModel.encode and value.decode is not QuestionModel.decode
    return complete and value.__module__ == module.__name__  # or the fingerprint would be of other code


def split_source(name: str | Path) -> tuple[Source | None, str]:
    """The file in `FILE.py:REST`, which is read and not yet run, and the rest. Other names have no file."""
    found = re.fullmatch(r"(.+?\.py)(?::(.*))?", str(name))
    if not found:
        return None, str(name)
    path = Path(found[1]).expanduser()
    try:
        return Source.of(path, path.read_bytes()), found[2] or ""
    except OSError as error:
        raise QgitError(f"{error.filename} cannot be read: {error.strerror}.") from error
