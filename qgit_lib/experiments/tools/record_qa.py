"""Putting the two checks beyond BLEU to every system's questions, and recording the replies."""

import json
from pathlib import Path

import pandas as pd
import torch

from qgit_lib import cache, store
from qgit_lib.devices import find_device, precision
from qgit_lib.errors import QgitError, progress
from qgit_lib.experiments.recorded import run_writer
from qgit_lib.experiments.recorded.qa_check import (
    COLUMNS,
    RUN,
    fingerprints,
    sampled_questions,
    with_inventions,
)
from qgit_lib.pretrained import hub
from qgit_lib.pretrained.reader import LONGEST_REPLY, READER, STRIDE, WINDOW, replies
from qgit_lib.questions.evaluation import Evaluation


def record(zhou: Evaluation, replace: bool = False, device: str = "auto") -> store.Run:
    """Record both checks for the systems on Zhou, beside their runs. It resumes at a whole system."""
    bfloat16 = precision(find_device(device)) == "bfloat16"
    runs = Path(zhou.runs or store.default_runs())
    asked = sampled_questions(zhou)
    if len(asked.columns) == 1:
        raise QgitError(
            f"{runs} has no run on the Zhou split to check. Train some: qgit reproduce --train-missing"
        )
    planned = {"reader": READER, "questions": fingerprints(asked)}
    recording = run_writer.Recording(runs / RUN, planned, ["checks"], replace)
    tables = []
    for name in progress(asked.columns, "Checking", unit="system"):
        table = with_inventions(asked[name]).assign(id=zhou.test["id"], system=name)
        found = _cached_replies(table["question"].tolist(), table["context"].tolist(), device, bfloat16)
        table["reply"] = [" ".join(reply.split()) for reply in found]
        tables.append(table[COLUMNS])
    return recording.finish({"items": len(asked), "bfloat16": bfloat16}, {"checks": pd.concat(tables)})


def _cached_replies(questions: list[str], texts: list[str], device: str, bfloat16: bool) -> list[str]:
    def write(path: Path) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            path.write_text(json.dumps(replies(questions, texts, device, "Answering")))

    key = READER, hub.PINNED[READER].revision, WINDOW, STRIDE, LONGEST_REPLY, bfloat16, questions, texts
    return json.loads(cache.derived("replies.json", key, write).read_text())
