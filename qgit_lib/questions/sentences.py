"""Counting the pairs of a training set without parsing it, from where its sentences were recorded to start.

Parsing SQuAD's training file takes ten minutes, and only training needs more of it than those breaks. The
tokens, the filter and the counts are still computed here, from the user's own copy of the corpus.
"""

from itertools import groupby
from pathlib import Path

import pandas as pd

from qgit_lib import corpora, parsing, store
from qgit_lib.errors import progress
from qgit_lib.questions import splits, squad
from qgit_lib.questions.examples import PIPELINE_VERSION, Passage, shares_a_word

RUN, COMMAND = "squad-sentences", "qgit record sentences"
COUNTED = ["article", "kept", "length", "question_length"]


def record(runs: Path, replace: bool = False) -> store.Run:
    """Record the first token of each sentence, for the training file's paragraphs in alphabetical order."""
    items = squad.items("zhou", "train")
    files = [store.table_file("breaks")]
    recording = store.Recording(
        runs / RUN, {"source": _source()}, lambda run: {"corpus": run["source"]}, files, replace
    )
    breaks = {item.context: found.breaks[:-1] for item, found in splits.passages(items, squad.TRAIN_FILE)}
    table = pd.DataFrame({"breaks": [" ".join(map(str, breaks[text])) for text in sorted(breaks)]})
    return recording.finish({"parser": parsing.MODEL}, {"breaks": table})


def recorded(runs: Path | str | None = None) -> store.Run | None:
    """The run, if the folder `runs` has one for this corpus and pipeline."""
    run = store.Run.read(Path(runs or store.default_runs()) / RUN)
    run = run if run and run.record["source"] == _source() else None
    store.note_missing(RUN, COMMAND, run is None)
    return run


def counts(split: str, part: str, runs: Path | str | None = None) -> pd.DataFrame:
    """The `COUNTED` columns of `load_split`, for "train" or for Du's "test". With no record, it parses."""
    if (run := recorded(runs)) is None:
        return splits.load_split(split, part)[COUNTED]
    files = [corpora.locate(squad.TRAIN_FILE), run.folder / store.table_file("breaks")]
    key = PIPELINE_VERSION, COUNTED, list(map(corpora.checksum, files))
    table = pd.read_parquet(store.derived("counts.parquet", key, lambda path: _count(run).to_parquet(path)))
    if split == "du":
        table = table[table["article"].isin(squad.du_articles(part))]
    return table.reset_index(drop=True)


def _source() -> str:
    found = splits.origin("zhou")
    return store.fingerprint(found["data"], found["pipeline"])


def _count(run: store.Run) -> pd.DataFrame:
    items = squad.items("zhou", "train")
    breaks = dict(zip(sorted({item.context for item in items}), run.table("breaks")["breaks"], strict=True))
    rows = []
    for text, own in groupby(progress(items, "Counting", unit="question"), lambda item: item.context):
        passage = Passage(text, parsing.tokenise(text), list(map(int, breaks[text].split())))
        words = [token.text for token in passage.doc]
        for item in own:
            tokens, _ = passage.window(
                passage.tokens(item.answer_start, item.answer_start + len(item.answer))
            )
            question = [token.text for token in parsing.tokenise(item.question)]
            kept = shares_a_word(words[tokens.start : tokens.stop], question)
            rows.append((item.article, kept, len(tokens), len(question)))
    return pd.DataFrame(rows, columns=COUNTED)
