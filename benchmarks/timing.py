"""The one clock for all systems: `python timing.py MODULE JOB RESULT`.

`MODULE.prepare(job)` yields a name, a function and its batches for each task. The function returns a figure
that shows that the work was done, such as a loss.
"""

import importlib
import json
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import torch


def time_task(work: Callable[[Any], Any], batches: Sequence[Any], seconds: float) -> dict[str, Any]:
    """After one batch to warm up, make whole passes: at least two, and until `seconds` have gone."""
    work(batches[-1])
    walls: list[float] = []
    results, began = [], time.process_time()
    while len(walls) < 2 or sum(walls) < seconds:
        start = time.perf_counter()
        results.append([work(batch) for batch in batches])
        walls.append(time.perf_counter() - start)
    cores = (time.process_time() - began) / sum(walls)
    return {"seconds": median(walls), "cores": cores, "first": results[0], "last": results[-1]}


def peak_mib() -> float | None:
    """Linux's own figure, because `getrusage` would give the parent's peak if that were higher."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) / 1024 if found else None


def main(name: str, job_file: str, result_file: str) -> None:
    job, module = json.loads(Path(job_file).read_text("utf-8")), importlib.import_module(name)
    tasks = {task: time_task(work, batches, job["seconds"]) for task, work, batches in module.prepare(job)}
    result = {"tasks": tasks, "mib": peak_mib(), "torch": torch.__version__}
    Path(result_file).write_text(json.dumps(result | module.describe(job)))


if __name__ == "__main__":
    main(*sys.argv[1:])
