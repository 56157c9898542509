"""The cache: files that are made once from all that determines them, and can be deleted at any time."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from qgit_lib.disk import atomic


def cache_folder() -> Path:
    """The folder that `QGIT_CACHE` names, or else the user's cache folder."""
    if named := os.environ.get("QGIT_CACHE"):
        return Path(named).expanduser()
    import platformdirs  # a training host may lack it, and sets QGIT_CACHE instead

    return platformdirs.user_cache_path("qgit")


def fingerprint(*values: object) -> str:
    """A short digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def derived(name: str, key: object, write: Callable[[Path], object]) -> Path:
    """The cached file `name` for `key`, which holds all that determines it. `write` makes it if need be."""
    stem, _, suffix = name.partition(".")
    path = cache_folder() / "derived" / f"{stem}-{fingerprint(key)}.{suffix}"
    if not path.exists():
        with atomic(path) as scratch:
            write(scratch)
    return path
