"""Examples with another extractor's relations in place of the rules'. Selection stays that of §2.2."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import pandas as pd

from qgit_lib import __version__, cache, corpora
from qgit_lib.errors import QgitError
from qgit_lib.progress import progress
from qgit_lib.questions import runs, splits
from qgit_lib.questions.config import PRESETS, configure
from qgit_lib.questions.examples import Example
from qgit_lib.relations import carb, openie5
from qgit_lib.relations.relation import Relation
from qgit_lib.relations.selection import holding, select
from qgit_lib.relations.tagger import recorded
from qgit_lib.relations.tagger.extraction import Sentence, find_archive, open_tagger

VARIANT = "allennlp"

log = logging.getLogger(__name__)


def with_relations(example: Example, relations: Sequence[Relation]) -> Example:
    alternatives = tuple(holding(relations, example.answer, example.stop))
    return dataclasses.replace(
        example, relation=select(relations, example.answer, example.stop), alternatives=alternatives
    )


def openie5_origin(path: Path | None) -> dict[str, str]:
    """What a pack and its runs record of where their relations came from. For the rules, nothing."""
    return {"relations": f"OpenIE 5: {path.name} {corpora.checksum(path)[:16]}"} if path else {}


def with_openie5(path: Path | None, *parts: list[Example]) -> Sequence[list[Example]]:
    """The `parts` with the relations in OpenIE 5's output file; with no file, as they are.

    OpenIE 5 prints nothing where it finds nothing, so a sentence that the file lacks has no relation.
    """
    if path is None:
        return parts
    found = openie5.relations_of(path, (example.words for part in parts for example in part))
    matched = sum(map(bool, found.values()))
    message = f"{path} has relations for {matched:,} of the {len(found):,} sentences."
    if not matched:
        raise QgitError(f"{message} Run OpenIE 5 on these; for a split, qgit pack --sentences writes them.")
    log.info("%s", message if matched == len(found) else f"{message} The others stand in for their own.")
    return [[with_relations(example, found[example.words]) for example in part] for part in parts]


def record_tagger(archive: Path | None, folder: Path, sample: bool = False, replace: bool = False) -> Path:
    """Record the tagger's relations for CaRB and Du test, and decode Du's main runs with them again."""
    from qgit_lib.relations.lines import parse_benchmark

    archive = find_archive(archive)
    benchmark = _benchmark(sample)
    sources = {"carb": cache.fingerprint(benchmark), "du-test": _du_source(sample)}
    planned = {"archive": {"name": archive.name, "sha256": corpora.checksum(archive)}, "sources": sources}
    recording = recorded.begin(folder, planned, replace)
    ids = splits.load_split("du", "test", sample)["id"]
    inputs = {
        "carb": dict(zip(benchmark, map(Sentence.of, parse_benchmark(benchmark.values())), strict=True)),
        "du-test": {
            id: Sentence(example.words, example.pos)
            for id, example in zip(ids, splits.load_examples("du", "test", sample), strict=True)
        },
    }
    began = time.monotonic()
    sentences = dict.fromkeys(sentence for table in inputs.values() for sentence in table.values())
    found: dict[Sentence, list[Relation]] = {}
    with open_tagger(archive) as tagger:
        for batch in progress(list(batched(sentences, 512)), "Extracting", unit="batch"):
            found.update(zip(batch, tagger(batch), strict=True))
    results = {
        "sentences": len(found),
        "versions": {"qgit": __version__},
        "seconds": round(time.monotonic() - began),
    }
    tables = {name: {id: (len(s.words), found[s]) for id, s in rows.items()} for name, rows in inputs.items()}
    recorded.finish(recording, results, tables)
    for preset in PRESETS:
        if (path := folder / runs.run_name("du", configure(preset=preset))).joinpath("run.json").exists():
            run = runs.load_run(path)
            if replace:  # its questions came from another tagger's relations
                (path / runs.predictions_file(VARIANT)).unlink(missing_ok=True)
            if run.has_weights and run.is_current(splits.origin("du", sample)):
                record_variant(run, sample)
    return recording.folder


def tagger_benchmark(folder: Path | str | None = None, sample: bool = False) -> list[carb.Extraction] | None:
    """The tagger's tuples for CaRB's sentences, if `folder` has them recorded."""
    benchmark = _benchmark(sample)
    table = recorded.read(Path(folder or runs.default_folder()), "carb", cache.fingerprint(benchmark))
    if table is None:
        return None
    return [carb.Extraction.of(r, text.split()) for id, text in benchmark.items() for r in table[id][1]]


def tagger_examples(folder: Path | str | None = None, sample: bool = False) -> pd.Series | None:
    """`load_examples("du", "test")` with the tagger's relations, if `folder` has them recorded."""
    table = recorded.read(Path(folder or runs.default_folder()), "du-test", _du_source(sample))
    if table is None:
        return None
    examples = []
    ids = splits.load_split("du", "test", sample)["id"]
    for id, example in zip(ids, splits.load_examples("du", "test", sample), strict=True):
        tokens, relations = table[id]
        # Another processor's rounding can move a sentence break, and then the positions mean nothing.
        examples.append(with_relations(example, relations if tokens == len(example.words) else []))
    return pd.Series(examples)


def has_variant(run: runs.Run | None) -> bool:
    return run is not None and run.has(VARIANT)


def record_variant(run: runs.Run, sample: bool = False) -> None:
    """Add to a run on Du its questions from the tagger's relations, if those are recorded beside it."""
    from qgit_lib.questions.decoding import predict
    from qgit_lib.questions.encoding import encode
    from qgit_lib.questions.weights import load_model

    if (examples := tagger_examples(run.folder.parent, sample)) is None:
        return
    model = load_model(run.weights())
    data = encode([dataclasses.replace(example, question=()) for example in examples], model.vocabulary)
    questions = [beam[0].text for beam in predict(model, data, label="Decoding with AllenNLP's relations")]
    run.add(VARIANT, splits.load_split("du", "test", sample)[["id"]].assign(question=questions))


def _benchmark(sample: bool) -> dict[str, str]:
    return {str(n): text for n, text in enumerate(carb.sentences(corpora.locate("carb/dev.txt", sample)), 1)}


def _du_source(sample: bool) -> str:
    origin = splits.origin("du", sample)
    return cache.fingerprint(origin["data"], origin["pipeline"])
