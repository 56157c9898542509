"""Running AllenNLP's tagger over CaRB and Du test, and recording its relations and the model's questions."""

import time
from itertools import batched
from pathlib import Path

import pandas as pd

from qgit_lib import __version__, cache, disk, store
from qgit_lib.errors import progress
from qgit_lib.experiments.recorded import notation, run_writer
from qgit_lib.experiments.recorded.tagger_run import RUN, VARIANT, benchmark_sentences, tagger_examples
from qgit_lib.experiments.tools import tagger
from qgit_lib.experiments.tools.tagger import TaggedSentence
from qgit_lib.experiments.training import decodings
from qgit_lib.pretrained.named import has_weights
from qgit_lib.questions import evaluation, splits
from qgit_lib.questions.config import PRESETS, configure
from qgit_lib.questions.runs import QuestionRun, table_name
from qgit_lib.relations import carb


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
