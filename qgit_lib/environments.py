"""Where the optional environments are: AllenNLP's and OpenNMT-py's, which cannot share ours."""

import os
from pathlib import Path

from qgit_lib.store import PACKAGE


def environment(name: str) -> Path:
    """The folder that `QGIT_<NAME>` gives, or else the one that `make <name>` builds in the checkout."""
    built = PACKAGE.parent / f".conda-{name}"
    return Path(os.environ.get(f"QGIT_{name.upper()}") or built).expanduser().absolute()
