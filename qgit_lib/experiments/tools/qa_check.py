"""Two checks on a question that BLEU does not make: does it invent a name, and can it be answered?

`record` applies both to every system's questions for one fixed sample of the Zhou test set. Du's would not
do, since the question answering (QA) model was trained on its articles.
"""

import json
from pathlib import Path

import pandas as pd
import torch

from qgit_lib import cache, store
from qgit_lib.devices import find_device, precision
from qgit_lib.errors import QgitError, progress
from qgit_lib.experiments import run_writer
from qgit_lib.pretrained import hub
from qgit_lib.pretrained.grounding import invented
from qgit_lib.pretrained.reader import LEAST_F1, LONGEST_REPLY, READER, STRIDE, WINDOW, overlap, replies
from qgit_lib.questions import splits, squad
from qgit_lib.questions.evaluation import Evaluation, recorded_grid
from qgit_lib.questions.typesetting import names, typeset

RUN = "zhou-qa-check"
ITEMS = 2_000
REFERENCES = "references"
COLUMNS = ["id", "system", "invented", "reply"]


def _questions(zhou: Evaluation) -> pd.DataFrame:
    """The fixed sample, with a column of lower-cased tokens for the references and for each system."""
    systems = [run.config.system for run in recorded_grid(zhou.preset, zhou.runs) if run.split == "zhou"]
    sample = splits.fixed_sample(zhou.test, ITEMS).index
    references = [
        " ".join(example.question).lower() for example in splits.load_examples("zhou", "test", sample)
    ]
    asked = {
        name: found[sample] for name, found in zhou.recorded(dict(zip(systems, systems, strict=True))).items()
    }
    return pd.DataFrame({REFERENCES: references} | asked, sample)


def with_inventions(questions: pd.Series) -> pd.DataFrame:
    """Each lower-cased question, by its row of Zhou's test set: typeset, and with the words it `invented`."""
    every = squad.items("zhou", "test")
    items, rows = [every[row] for row in questions.index], []
    passages = {item.context: found for item, found in splits.passages(items, squad.DEV_FILE)}
    spellings = {text: names(passage.doc) for text, passage in passages.items()}
    for item, question in zip(items, questions, strict=True):
        passage = passages[item.context]
        sentence = passage.sentence(passage.tokens(*item.place))
        typed = typeset(question.split(), sentence.span, spellings[item.context])
        rows.append((item.context, typed, " ".join(invented(typed, item.context))))
    return pd.DataFrame(rows, questions.index, ["context", "question", "invented"])


def record(zhou: Evaluation, replace: bool = False, device: str = "auto") -> store.Run:
    """Record both checks for the systems on Zhou, beside their runs. It resumes at a whole system."""
    bfloat16 = precision(find_device(device)) == "bfloat16"
    runs = Path(zhou.runs or store.default_runs())
    asked = _questions(zhou)
    if len(asked.columns) == 1:
        raise QgitError(
            f"{runs} has no run on the Zhou split to check. Train some: qgit reproduce --train-missing"
        )
    planned = {"reader": READER, "questions": _fingerprints(asked)}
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


def _fingerprints(asked: pd.DataFrame) -> dict[str, str]:
    return {name: cache.fingerprint(asked[name].tolist()) for name in asked}


def find(zhou: Evaluation) -> store.Run | None:
    """The run, if it has checked today's questions of every system."""
    return store.find_run(zhou.runs, RUN, questions=_fingerprints(_questions(zhou)))


def recorded(zhou: Evaluation) -> pd.DataFrame:
    """A row for each system and item, with its `article` and whether it `invents` and is `answered`.

    A system whose questions have changed since they were checked has no rows.
    """
    run = store.find_run(zhou.runs, RUN)
    checked = run.record["questions"] if run else {}
    current = [
        name for name, digest in _fingerprints(_questions(zhou)).items() if checked.get(name) == digest
    ]
    table = run.table("checks") if run else pd.DataFrame(columns=COLUMNS)
    table = table[table["system"].isin(current)].join(
        zhou.test.set_index("id")[["article", "answer"]], on="id"
    )
    passed = [overlap(*pair) >= LEAST_F1 for pair in zip(table["reply"], table["answer"], strict=True)]
    return table.assign(invents=table["invented"] != "", answered=passed)
