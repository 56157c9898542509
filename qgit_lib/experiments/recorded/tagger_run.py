"""The tagger's recorded relations, for CaRB and Du test.

A table has a row for each id, with its sentence's length in tokens and the `notation` of its relations.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from qgit_lib import cache, corpora, store
from qgit_lib.experiments.recorded import notation
from qgit_lib.questions import splits
from qgit_lib.relations import Relation, carb

RUN, VARIANT = "allennlp-tagger", "allennlp"

type Table = Mapping[str, tuple[int, Sequence[Relation]]]


def read_table(runs: Path | str | None, name: str, source: str) -> Table | None:
    """The table `name`, or None if it is not recorded or its sentences' fingerprint was not `source`."""
    run = store.find_run(runs, RUN)
    if run is None or run.record.get("sources", {}).get(name) != source:
        return None
    with store.reading(run.folder / store.table_file(name)):
        rows = run.table(name).itertuples(index=False)
        return {id: (int(tokens), notation.read(found)) for id, tokens, found in rows}


def tagger_examples(runs: Path | str | None = None) -> pd.Series | None:
    """`load_examples("du", "test")` with AllenNLP's relations, if the folder `runs` has them recorded."""
    table = read_table(runs, "du-test", splits.du_source())
    if table is None:
        return None
    examples = []
    for id, example in zip(
        splits.load_split("du", "test")["id"], splits.load_examples("du", "test"), strict=True
    ):
        tokens, relations = table[id]
        # Another processor's rounding can move a sentence break, and then the positions mean nothing.
        examples.append(example.with_relations(relations if tokens == len(example.words) else []))
    return pd.Series(examples)


def recorded_tuples(runs: Path | str | None = None) -> list[carb.CarbTuple]:
    """The tagger's tuples for CaRB's sentences, from the folder `runs`. There are none if it lacks them."""
    benchmark = benchmark_sentences()
    table = read_table(runs, "carb", cache.fingerprint(benchmark))
    if table is None:
        return []
    return [carb.CarbTuple.of(r, text.split()) for id, text in benchmark.items() for r in table[id][1]]


def benchmark_sentences() -> dict[str, str]:
    """CaRB's sentences, by their line from 1."""
    return {str(n): text for n, text in enumerate(carb.sentences(corpora.locate("carb/dev.txt")), 1)}
