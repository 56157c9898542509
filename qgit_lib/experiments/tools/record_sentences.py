"""Parsing SQuAD's training file, and recording its sentence breaks and the rules' relations."""

from pathlib import Path

import pandas as pd

from qgit_lib import parsing, store
from qgit_lib.experiments.recorded import notation, run_writer
from qgit_lib.experiments.recorded.sentences import RUN, TABLES, paragraph_numbers, source
from qgit_lib.questions import splits, squad


def record(runs: Path, replace: bool = False) -> store.Run:
    """Record each paragraph's breaks, and the relations of each sentence that holds an answer."""
    recording = run_writer.Recording(runs / RUN, {"source": source()}, TABLES, replace)
    items = squad.items("zhou", "train")
    numbers, breaks, relations = paragraph_numbers(items), {}, {}
    for item, passage in splits.passages(items, squad.TRAIN_FILE):
        sentence = passage.sentence(passage.tokens(*item.place))
        breaks[numbers[item.context]] = " ".join(map(str, passage.breaks[:-1]))
        place = numbers[item.context], sentence.first, len(sentence.span)
        relations[place] = notation.write(sentence.relations)
    rows = [(*place, relations[place]) for place in sorted(relations)]
    tables = {
        "breaks": pd.DataFrame(sorted(breaks.items()), columns=["paragraph", "breaks"]),
        "relations": pd.DataFrame(rows, columns=["paragraph", "first", "tokens", "relations"]),
    }
    return recording.finish({"parser": parsing.MODEL}, tables)
