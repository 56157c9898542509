"""How many of each model's questions could a teacher use? `docs/your-own-text.md` has the method.

`python benchmarks/usability.py` prints the tables from the labels in `usability.csv`. Given the name of a new
file, it writes today's questions there instead, for a judge to label.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import qgit_lib
from qgit_lib import stats
from qgit_lib.own_text.passages import parse_contexts
from qgit_lib.own_text.proposing import propose
from qgit_lib.pretrained.grounding import invented

MODELS = ("flan-t5", "t5", "to-the-point")
PASSAGES = pd.read_csv(Path(__file__).with_name("passages.csv"), index_col="id").query("part == 'test'")


def questions() -> Iterator[dict[str, object]]:
    """Each model's question for each proposed answer, which is empty if the answer was dropped."""
    for id, passage in zip(PASSAGES.index, parse_contexts(PASSAGES["context"].tolist()), strict=True):
        for model in MODELS:
            asked = {found.answer_start: found.question for found in qgit_lib.ask(passage.text, model=model)}
            for start, end, kind, *_ in propose(passage, 5):
                row = {"model": model, "id": id, "kind": kind, "answer": passage.text[start:end]}
                yield row | {"question": asked.get(start, ""), "usable": ""}


def tables(labelled: pd.DataFrame) -> Iterator[list[list[str]]]:
    """The share of usable questions, and the share of answers that were dropped, as rows of text."""
    sentences = sum(len(found.breaks) - 1 for found in parse_contexts(PASSAGES["context"].tolist()))
    kinds = labelled["kind"].value_counts().index
    usable = [["Model", "Questions", "Usable, %", "Usable for each sentence", "Invented names and numbers"]]
    dropped = [["Answers dropped", *(kind.capitalize() + "s" for kind in kinds)]]
    for model, rows in labelled.groupby("model", sort=False):
        asked, good = rows["question"] != "", rows["usable"] == "yes"
        share = stats.percent(good, asked, rows["id"])
        made_up = sum(map(len, map(invented, rows["question"], PASSAGES["context"][rows["id"]])))
        interval = f"{share.value:.0f} ({share.low:.0f} to {share.high:.0f})"
        usable.append(
            [f"`{model}`", str(asked.sum()), interval, f"{good.sum() / sentences:.1f}", str(made_up)]
        )
        lost = (~asked).groupby(rows["kind"]).agg(["sum", "size"])
        dropped.append([f"`{model}`", *("{} of {}".format(*lost.loc[kind]) for kind in kinds)])
    yield from (usable, dropped)


def report() -> str:
    """`tables` of the committed labels, in Markdown."""
    labelled = pd.read_csv(Path(__file__).with_suffix(".csv"), dtype=str, keep_default_na=False)
    lines = ([header, ["---"] * len(header), *rows] for header, *rows in tables(labelled))
    return "\n\n".join("\n".join(f"| {' | '.join(row)} |" for row in table) for table in lines)


if __name__ == "__main__":
    if sys.argv[1:]:
        pd.DataFrame(questions()).to_csv(sys.argv[1], index=False, mode="x")
    else:
        print(report())
