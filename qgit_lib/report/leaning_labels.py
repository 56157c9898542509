"""What notebook 10 holds the check on a leaning "it" against: relations' subjects, and labelled questions."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from qgit_lib import cache
from qgit_lib.own_text.asking.leaning import examine
from qgit_lib.questions.examples import Example


def subjects(examples: Sequence[Example]) -> list[bool]:
    """Whether the subject of each example's relation is just an "it" that refers to something."""

    def offset(example: Example) -> int | None:
        match example.relation.subject:
            case (int(at),) if example.words[at].lower() == "it":
                return sum(len(word) + 1 for word in example.words[:at])
        return None

    starts = list(map(offset, examples))
    texts = ["" if start is None else " ".join(e.words) for e, start in zip(examples, starts, strict=True)]
    return [
        any(it.start == start and it.referential and not it.set_phrase for it in its)
        for start, its in zip(starts, examine(texts), strict=True)
    ]


def labels(source: str, ids: pd.Series, questions: pd.Series) -> pd.Series:
    """Whether each of a source's Du test questions leans, for those in the model-labelled sample.

    The table has a fingerprint of the `text` that was labelled, so a retrained system loses its labels.
    """
    table = pd.read_csv(Path(__file__).with_suffix(".tsv"), sep="\t", dtype={"id": str, "text": str})
    asked = pd.DataFrame({"source": source, "id": ids, "text": questions.map(cache.fingerprint)})
    return asked.reset_index(names="row").merge(table).set_index("row")["leans"].astype(bool)
