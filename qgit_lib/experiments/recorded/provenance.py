"""What a run records of the code and the machine that made it."""

import json
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from qgit_lib import __version__, store

if TYPE_CHECKING:
    import torch


def commit() -> str | None:
    """The commit of the running library, with "-dirty" if it has been edited. None if that is unknown."""
    root = store.checkout()
    with suppress(OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError, KeyError):
        if root is None:  # pip notes the commit of what it installs from a git URL
            source = json.loads(metadata.distribution("qgit").read_text("direct_url.json") or "{}")
            return source["vcs_info"]["commit_id"]
        git = ["git", f"--git-dir={root / '.git'}", f"--work-tree={root}", "--no-optional-locks"]
        head, edits = (
            subprocess.check_output([*git, *asked], stderr=subprocess.DEVNULL, text=True).strip()
            for asked in (["rev-parse", "HEAD"], ["status", "--porcelain", "--", str(store.PACKAGE)])
        )
        return f"{head}-dirty" if edits else head
    return None


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """Of qgit, Python and the `libraries`."""
    own = {"qgit": __version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in libraries}


def peak_memory(device: "torch.device") -> int | None:
    """The most that this process has held of the GPU's memory, or else of the host's, in MiB."""
    import torch

    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device) // 2**20
    if sys.platform != "linux":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def hardware(device: "torch.device") -> str:
    """The GPU's name, or the processor's with the number of threads."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    threads = torch.get_num_threads()
    processor = named[1] if named else platform.machine()
    return f"{processor}, {threads} threads" if threads > 1 else f"{processor}, 1 thread"
