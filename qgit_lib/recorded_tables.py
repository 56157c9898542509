"""Recording a slow result: `run.json` beside gzipped tables."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qgit_lib import cache


def write_gzipped(path: Path, text: str) -> None:
    """The file has no date in it, so the same text makes no change for git."""
    with cache.atomic(path) as scratch:
        scratch.write_bytes(gzip.compress(text.encode(), mtime=0))


def write_tables(folder: Path, record: Mapping[str, Any], texts: Mapping[str, str]) -> None:
    """`texts` are the tables, by their files' names."""
    (folder / "run.json").unlink(missing_ok=True)  # written last, so that half a run counts as none
    for name, text in texts.items():
        write_gzipped(folder / name, text)
    with cache.atomic(folder / "run.json") as scratch:
        scratch.write_text(json.dumps(record, indent=1) + "\n")
