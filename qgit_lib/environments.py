"""Where the optional environments are: AllenNLP's and OpenNMT-py's, which cannot share ours."""

import os
from pathlib import Path


def environment(name: str) -> Path:
    """The folder that `QGIT_<NAME>` gives, or else the one that `make <name>` builds in the checkout."""
    built = Path(__file__).resolve().parents[1] / f".conda-{name}"
    return Path(os.environ.get(f"QGIT_{name.upper()}") or built).expanduser().absolute()
