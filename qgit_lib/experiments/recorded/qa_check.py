"""Two checks on a question that BLEU does not make: does it invent a name, and can it be answered?

The run holds both for every system's questions for one fixed sample of the Zhou test set. Du's would not
do, since the question answering (QA) model was trained on its articles.
"""

from pathlib import Path

import pandas as pd

from qgit_lib import cache, corpora, store
from qgit_lib.pretrained.grounding import invented
from qgit_lib.pretrained.reader import LEAST_F1, overlap
from qgit_lib.questions import splits, squad
from qgit_lib.questions.evaluation import Evaluation, recorded_grid
from qgit_lib.questions.typesetting import names, typeset

RUN = "zhou-qa-check"
ITEMS = 2_000
REFERENCES = "references"
COLUMNS = ["id", "system", "invented", "reply"]


def checked_systems(runs: Path | str | None) -> Evaluation:
    """The report's runs on Zhou, in the folder `runs`."""
    return Evaluation("zhou", "smoke" if corpora.on_sample() else "compact", runs)


def sampled_questions(zhou: Evaluation) -> pd.DataFrame:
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


def fingerprints(asked: pd.DataFrame) -> dict[str, str]:
    return {name: cache.fingerprint(asked[name].tolist()) for name in asked}


def find(zhou: Evaluation) -> store.Run | None:
    """The run, if it has checked today's questions of every system."""
    return store.find_run(zhou.runs, RUN, questions=fingerprints(sampled_questions(zhou)))


def recorded(zhou: Evaluation) -> pd.DataFrame:
    """A row for each system and item, with its `article` and whether it `invents` and is `answered`.

    A system whose questions have changed since they were checked has no rows.
    """
    run = store.find_run(zhou.runs, RUN)
    checked = run.record["questions"] if run else {}
    current = [
        name for name, digest in fingerprints(sampled_questions(zhou)).items() if checked.get(name) == digest
    ]
    table = run.table("checks") if run else pd.DataFrame(columns=COLUMNS)
    table = table[table["system"].isin(current)].join(
        zhou.test.set_index("id")[["article", "answer"]], on="id"
    )
    passed = [overlap(*pair) >= LEAST_F1 for pair in zip(table["reply"], table["answer"], strict=True)]
    return table.assign(invents=table["invented"] != "", answered=passed)
