"""Open IE 4's recorded relations for the Du split.

Open IE 4 is the n-ary core of the OpenIE 5 that Li et al. used. It lacks OpenIE 5's handling of numbers and
conjunctions, and its licence is for research only. The recorded table has a row for each sentence: a
fingerprint of its tokens, and the `notation` of its relations.
"""

from pathlib import Path

import pandas as pd

from qgit_lib import cache, store
from qgit_lib.experiments.recorded import notation
from qgit_lib.questions.examples import Example
from qgit_lib.questions.splits import du_source

RUN = "openie-4"


def find(runs: Path | str | None = None) -> store.Run | None:
    """The run, if the folder `runs` has one for today's Du split."""
    return store.find_run(runs, RUN, source=du_source())


def with_openie(examples: pd.Series, runs: Path | str | None = None) -> pd.Series | None:
    """Examples of the Du split with Open IE 4's relations, if the folder `runs` has them recorded.

    A sentence that was never recorded has none: another processor's rounding can move a sentence break.
    """
    run = find(runs)
    if run is None:
        return None
    with store.reading(run.folder):
        table = dict(run.table("relations").to_numpy())
        relations = [notation.read(table.get(fingerprint(example.words), "")) for example in examples]
    return pd.Series(map(Example.with_relations, examples, relations))


def fingerprint(words: tuple[str, ...]) -> str:
    return cache.fingerprint(words)[:10]
