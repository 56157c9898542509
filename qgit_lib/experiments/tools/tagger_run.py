"""The tagger's recorded relations, for CaRB and Du test.

A table has a row for each id, with its sentence's length in tokens and the `notation` of its relations.
"""

import time
from collections.abc import Mapping, Sequence
from itertools import batched
from pathlib import Path

import pandas as pd

from qgit_lib import __version__, cache, corpora, disk, store
from qgit_lib.errors import progress
from qgit_lib.experiments import decodings, run_writer
from qgit_lib.experiments.tools import notation, tagger
from qgit_lib.experiments.tools.tagger import TaggedSentence
from qgit_lib.pretrained.named import has_weights
from qgit_lib.questions import evaluation, splits
from qgit_lib.questions.config import PRESETS, configure
from qgit_lib.questions.runs import QuestionRun, table_name
from qgit_lib.relations import Relation, carb

RUN, VARIANT = "allennlp-tagger", "allennlp"

type Table = Mapping[str, tuple[int, Sequence[Relation]]]


def record(archive: Path | None, runs: Path, replace: bool = False) -> store.Run:
    """Record AllenNLP's relations for CaRB and Du test, and decode Du's main runs with them again."""
    archive, benchmark = tagger.find_archive(archive), benchmark_sentences()
    sources = {"carb": cache.fingerprint(benchmark), "du-test": splits.du_source()}
    planned = {"archive": {"name": archive.name, "sha256": disk.checksum(archive)}, "sources": sources}
    recording = run_writer.Recording(runs / RUN, planned, sources, replace)

    docs = carb.parse_sentences(benchmark.values())
    test = zip(splits.load_split("du", "test")["id"], splits.load_examples("du", "test"), strict=True)
    inputs = {
        "carb": dict(zip(benchmark, map(TaggedSentence.of, docs), strict=True)),
        "du-test": {id: TaggedSentence(example.words, example.pos) for id, example in test},
    }
    began = time.monotonic()
    sentences = dict.fromkeys(sentence for table in inputs.values() for sentence in table.values())
    found: dict[TaggedSentence, str] = {}
    with tagger.open_tagger(archive) as extract:
        for batch in progress(list(batched(sentences, 512)), "Extracting", unit="batch"):
            for sentence, relations in zip(batch, extract(batch), strict=True):
                found[sentence] = notation.write(relations)
    seconds = round(time.monotonic() - began)

    tables = {}
    for name, by_id in inputs.items():
        rows = [(id, len(sentence.words), found[sentence]) for id, sentence in by_id.items()]
        tables[name] = pd.DataFrame(rows, columns=["id", "tokens", "relations"])
    results = {"sentences": len(found), "versions": {"qgit": __version__}, "seconds": seconds}
    recorded = recording.finish(results, tables)

    for preset in (name for name, config in PRESETS.items() if not config.experiment):
        run = evaluation.recorded_run("du", configure(preset=preset), runs)
        if run and replace:  # its questions came from another tagger's relations
            (run.folder / store.table_file(table_name(VARIANT))).unlink(missing_ok=True)
        if run and has_weights(run) and run.is_current(splits.origin("du")):
            record_questions(run)
    return recorded


def record_questions(run: QuestionRun, device: str = "cpu") -> None:
    """Add to a run on Du its questions from AllenNLP's relations, if those are recorded beside it."""
    examples = tagger_examples(run.folder.parent)
    if examples is not None:
        decodings.record_variant(run, VARIANT, examples, device)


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
