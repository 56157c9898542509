"""Two checks on a question that BLEU does not make: does it invent a name, and can it be answered?

`record` applies both to every system's questions for one fixed sample of the Zhou test set. Du's would not
do, since the question answering (QA) model was trained on its articles.
"""

import json
import re
import string
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib import parsing, store
from qgit_lib.errors import QgitError, progress
from qgit_lib.own_text.typesetting import names, typeset
from qgit_lib.questions import splits, squad
from qgit_lib.questions.evaluation import Evaluation, recorded_grid
from qgit_lib.questions.examples import Passage

READER = "distilbert/distilbert-base-cased-distilled-squad"
RUN, COMMAND = "zhou-qa-check", "qgit record qa"
ITEMS = 2_000
LEAST_F1 = 0.5  # between the QA model's reply and the answer, for the question to pass
WINDOW, STRIDE, LONGEST_REPLY = 384, 128, 30  # in the QA model's tokens
REFERENCES = "references"
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")


def invented(question: str, text: str) -> list[str]:
    """The names and numbers of a typeset question that `text` lacks. A name is a capitalised word."""
    known = set(_WORD.findall(text.casefold()))
    words = _WORD.findall(question)[1:]
    return [w for w in words if (w[0].isupper() or w[0].isdigit()) and w != "I" and w.casefold() not in known]


def overlap(reply: str, answer: str) -> float:
    """The F1 of two answers' words, without case, punctuation or articles, as SQuAD's own scorer has it."""
    first, second = (
        Counter(w for w in text.lower().translate(_NO_PUNCTUATION).split() if w not in ("a", "an", "the"))
        for text in (reply, answer)
    )
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)


@cache
def _reader() -> tuple[Any, Any]:
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    return store.pretrained(AutoTokenizer, READER), store.pretrained(
        AutoModelForQuestionAnswering, READER
    ).eval()


def replies(questions: Sequence[str], texts: Sequence[str]) -> list[str]:
    """The span of each text that the QA model gives for its question. A long text is read in windows."""
    import torch

    tokeniser, network = _reader()
    best = [(-torch.inf, "")] * len(questions)
    order = sorted(range(len(questions)), key=lambda row: len(texts[row]))
    for rows in progress(list(batched(order, 8)), "Answering", unit="batch"):
        windows = tokeniser(
            [questions[row] for row in rows],
            [texts[row] for row in rows],
            truncation="only_second",
            max_length=WINDOW,
            stride=STRIDE,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            padding=True,
            return_tensors="pt",
        )
        with torch.inference_mode():
            output = network(windows["input_ids"], windows["attention_mask"])
        for at, place in enumerate(windows["overflow_to_sample_mapping"].tolist()):
            in_text = torch.tensor([part == 1 for part in windows.sequence_ids(at)])
            allowed = (in_text[:, None] & in_text).triu().tril(LONGEST_REPLY - 1)  # (start, end)
            scores = torch.where(
                allowed, output.start_logits[at, :, None] + output.end_logits[at], -torch.inf
            )
            start, end = divmod(int(scores.argmax()), len(scores))
            row, offsets = rows[place], windows["offset_mapping"][at]
            best[row] = max(best[row], (float(scores.max()), texts[row][offsets[start, 0] : offsets[end, 1]]))
    return [reply for _, reply in best]


def _questions(zhou: Evaluation) -> pd.DataFrame:
    """The fixed sample, with a column of lower-cased tokens for the references and for each system."""
    systems = [run.config.system for run in recorded_grid(zhou.preset, zhou.runs) if run.split == "zhou"]
    sample = zhou.test.sample(min(ITEMS, len(zhou.test)), random_state=0).sort_index().index
    references = [
        " ".join(example.question).lower() for example in splits.load_examples("zhou", "test", sample)
    ]
    asked = {
        name: found[sample] for name, found in zhou.recorded(dict(zip(systems, systems, strict=True))).items()
    }
    return pd.DataFrame({REFERENCES: references} | asked, sample)


def record(runs: Path, preset: str = "compact", replace: bool = False) -> store.Run:
    """Record both checks for the systems on Zhou, in the folder `runs`. It resumes at a whole system."""
    asked = _questions(zhou := Evaluation("zhou", preset, runs))
    if len(asked.columns) == 1:
        raise QgitError(
            f"{runs} has no run on the Zhou split to check. Train some: qgit reproduce --train-missing"
        )
    planned = {
        "reader": READER,
        "questions": {name: store.fingerprint(asked[name].tolist()) for name in asked},
    }
    recording = store.Recording(
        runs / RUN,
        planned,
        lambda run: {"questions": run["questions"]},
        [store.table_file("checks")],
        replace,
    )
    every = squad.items("zhou", "test")
    items = [every[row] for row in asked.index]
    texts = list(dict.fromkeys(item.context for item in items))
    passages = {text: Passage(text, doc) for text, doc in zip(texts, parsing.parse(texts), strict=True)}
    spellings = {text: names(passage.doc) for text, passage in passages.items()}
    contexts, tables = [item.context for item in items], []

    def typed(item: squad.Item, question: str) -> str:
        passage = passages[item.context]
        sentence = passage.sentence(passage.tokens(item.answer_start, item.answer_start + len(item.answer)))
        return typeset(question.split(), sentence.span, spellings[item.context])

    for name in progress(asked.columns, "Checking", unit="system"):
        questions = list(map(typed, items, asked[name]))
        found = _cached_replies(questions, contexts)
        columns = {
            "id": zhou.test["id"][asked.index].tolist(),
            "system": name,
            "invented": [" ".join(invented(q, text)) for q, text in zip(questions, contexts, strict=True)],
            "reply": [" ".join(reply.split()) for reply in found],
        }
        tables.append(pd.DataFrame(columns))
    return recording.finish({"items": len(items)}, {"checks": pd.concat(tables)})


def _cached_replies(questions: list[str], texts: list[str]) -> list[str]:
    key = READER, store.PINNED[READER].revision, WINDOW, STRIDE, LONGEST_REPLY, questions, texts
    path = store.derived(
        "replies.json", key, lambda path: path.write_text(json.dumps(replies(questions, texts)))
    )
    return json.loads(path.read_text())


def recorded(zhou: Evaluation) -> pd.DataFrame:
    """A row for each system and item, with its `article` and whether it `invents` and is `answered`.

    A system whose questions have changed since they were checked has no rows.
    """
    run, asked = store.Run.read(Path(zhou.runs or store.default_runs()) / RUN), _questions(zhou)
    checked = run.record["questions"] if run else {}
    current = [name for name in asked if checked.get(name) == store.fingerprint(asked[name].tolist())]
    store.note_missing(RUN, f"{COMMAND} --replace", len(current) < len(asked.columns))
    table = run.table("checks") if run else pd.DataFrame(columns=["id", "system", "invented", "reply"])
    table = table[table["system"].isin(current)].join(
        zhou.test.set_index("id")[["article", "answer"]], on="id"
    )
    passed = [overlap(*pair) >= LEAST_F1 for pair in zip(table["reply"], table["answer"], strict=True)]
    return table.assign(invents=table["invented"] != "", answered=passed)
