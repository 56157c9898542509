"""Giving the job to each system in turn, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

import timing
from qgit_lib.experiments.tools.environments import environment

OURS = ("no-relation", "to-the-point")  # the first is like the peers
PEERS = {"AllenNLP CopyNet": ("allennlp", "copynet"), "OpenNMT-py": ("opennmt", "opennmt")}  # target, worker
FULL_SIZE = PLAIN, KERNELS = "Plain torch", "With our kernels"


@dataclass(frozen=True)
class Measured:
    """What `timing.py` reports, or else `why_not`."""

    tasks: dict[str, dict[str, Any]] = field(default_factory=dict)
    mib: float | None = None
    version: str = ""
    torch: str = ""
    rates: dict[str, float] = field(default_factory=dict)  # the processor's top rate, by precision
    operations: dict[str, int] = field(default_factory=dict)
    why_not: str = ""
    failed: bool = False  # a peer that is not installed has not failed


def measure(name: str, job: dict[str, Any]) -> Measured:
    """`name` is "pipeline", "defaults", or in `OURS`, `PEERS` or `FULL_SIZE`."""
    if name in FULL_SIZE:
        if not job["bfloat16"]:
            return Measured(why_not="not timed at full size, since this processor has no bfloat16")
        return _run([sys.executable, timing.__file__, "ours"], job | {"kernels": name == KERNELS})
    if name not in PEERS:
        job = job | {"config": job["config"] | {"system": name}}
        return _run([sys.executable, timing.__file__, "ours" if name in OURS else name], job)
    target, worker = PEERS[name]
    python = environment(target) / "bin" / "python"
    if not python.is_file():
        return Measured(why_not=f"not installed. In a checkout, run: make {target}")
    return _run([python, "-E", "-s", timing.__file__, worker], job)  # our PYTHONPATH is for another Python


def _run(command: list[Any], job: dict[str, Any]) -> Measured:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(torch.get_num_threads()))
    with tempfile.TemporaryDirectory() as folder:
        job_file, result_file = Path(folder, "job.json"), Path(folder, "result.json")
        job_file.write_text(json.dumps(job))
        done = subprocess.run(
            [*command, job_file, result_file],
            env=os.environ | threads | {"QGIT_CACHE": folder},
            capture_output=True,
            errors="replace",
        )
        if done.returncode:
            last = done.stderr.strip().rpartition("\n")[2][-300:] or "no message"
            return Measured(why_not=f"stopped with status {done.returncode} ({last})", failed=True)
        measured = Measured(**json.loads(result_file.read_text()))
    if "decoding" in measured.tasks:
        steps = {length for batch in measured.tasks["decoding"]["last"] for length in batch}
        if steps != {job["steps"]}:
            return Measured(why_not=f"decoded {sorted(steps)} steps, not {job['steps']}", failed=True)
    return measured
