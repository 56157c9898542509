"""Train one system on one pack, decode, and record the run. That needs neither spaCy nor Java.

Further down are the decodings that join a run later.
"""

import dataclasses
import json
import logging
import platform
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qgit_lib import __version__, corpora, devices, store
from qgit_lib.errors import QgitError, progress
from qgit_lib.questions import evaluation, runs, splits, training
from qgit_lib.questions.batching import empty_relation, wrong_relation
from qgit_lib.questions.config import PARTIAL, PRESETS, AnyConfig, FlanConfig, Search, T5Config, configure
from qgit_lib.questions.examples import EXAMPLES_VERSION
from qgit_lib.questions.models import Prediction, System
from qgit_lib.questions.models.t5 import Prompts, TunedT5
from qgit_lib.questions.pack import Pack
from qgit_lib.questions.runs import QuestionRun
from qgit_lib.questions.scoring import scores
from qgit_lib.questions.systems import build, load_model, model_file
from qgit_lib.questions.training import History
from qgit_lib.relations import Relation, carb, tagger

type Beams = list[list[Prediction]]

DECODED_AT_ONCE = 250

log = logging.getLogger(__name__)


def record_run(
    config: AnyConfig, pack: Pack, device: str, folder: Path, start: Path | None = None, replace: bool = False
) -> QuestionRun:
    """Record a run under `folder`, resuming its checkpoint if it has one. `start` is a model to fine-tune.

    A recorded run of the same name is overwritten only with `replace`.
    """
    where, pairs = devices.find_device(device), _training_pairs(config, pack)
    model = load_model(start) if start else build(config, pack.vocabulary)
    model.config = config
    origin = pack.run_origin | _starting_point(model, start)
    sizes = {"train": len(pairs), "dev": len(pack.dev), "test": len(pack.test)}
    planned = {"split": pack.split, "config": asdict(config), "origin": origin, "pairs": sizes}
    checkpoint = _checkpoint(config, pack, origin)
    if config.preset == PARTIAL:
        history = _best_so_far(model.to(where), pairs, checkpoint)
        recording = runs.begin(folder, planned | {"curve": _rounded(history)}, replace)
    else:
        recording = runs.begin(folder, planned, replace)
        store.check_writable(checkpoint.parent)
        curve = folder / f"{recording.folder.name}.curve.csv"
        log.info("Training %s on %s", recording.folder.name, devices.hardware(where))
        history = training.train(model, pairs, pack.dev, where, checkpoint, lambda h: _write_curve(curve, h))

    began = time.monotonic()
    parameters = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    stored = model.round_to_stored()
    with training.tensor_cores(False):
        chosen = (
            _choose_length_penalty(model, pack.dev)
            if isinstance(model, TunedT5) and model.config.length_penalties
            else {}
        )
        weights = model_file(model, stored)
        decode = partial(_decode, model, digest := sha256(weights).hexdigest())
        dev = decode(pack.dev, "Decoding dev")
        tables = {runs.table_name(variant): table for variant, table in _decodings(model, pack, dev, decode)}
    results = {
        "parameters": parameters,
        "versions": _versions(model),
        "hardware": devices.hardware(where),
        "peak_memory_mib": _peak_memory(),
        "precision": training.precision(where),
        "seconds": {"training": round(history.seconds), "decoding": round(time.monotonic() - began)},
        "curve": _rounded(history),
        "best_epoch": history.best_epoch,
        **chosen,
        "dev": bleu_and_length(dev, model.references(pack.dev)),
        "weights_sha256": digest,
    }
    run = recording.finish(results, tables, {runs.WEIGHTS: weights})
    if config.preset != PARTIAL:
        checkpoint.unlink(missing_ok=True)
        curve.unlink(missing_ok=True)
    return QuestionRun(run.folder, run.record)


def _training_pairs(config: AnyConfig, pack: Pack) -> Any:
    pack.check_for(config.system)
    if pack.origin.get("experiment") != config.experiment and not pack.split.startswith(runs.OWN_SPLIT):
        how = f"qgit pack --preset {config.preset}"
        raise QgitError(
            f"The pack does not hold the data of the preset {config.preset}. Make one with: {how}"
        )
    if isinstance(config, FlanConfig) and pack.origin.get("sizes") != config.sizes:
        how = f"qgit pack --system {config.system} --preset {config.preset}"
        raise QgitError(f"The pack was made for another preset. Make one with: {how}")
    if isinstance(config, T5Config):
        if not (len(pack.train) and any(pack.dev.questions)):
            raise QgitError("The pack needs questions in both its training and its development part.")
        return pack.train
    pairs = pack.train.subset(pack.train.lengths("sentence") <= config.longest_sentence)
    if not len(pairs):
        raise QgitError(f"Every training sentence has more than {config.longest_sentence} tokens.")
    return pairs


def _starting_point(model: System, start: Path | None) -> store.Record:
    if isinstance(model, TunedT5):
        return {"base": {"name": model.config.base, "weights_sha256": model.base_checksum}}
    return {"start": corpora.checksum(start) if start else None}


def _checkpoint(config: AnyConfig, pack: Pack, origin: store.Record) -> Path:
    """Named for all that training depends on. A change of this key would strand users' checkpoints."""
    if config.preset == PARTIAL:
        config = dataclasses.replace(config, preset="paper")
    if pack.vocabulary is None:
        key = store.fingerprint(asdict(config), pack.origin, origin["base"])
    else:
        settings = asdict(config) | {"search": None}
        key = store.fingerprint(settings, pack.origin, pack.vocabulary.names(), origin["start"])
    return store.cache_folder() / "checkpoints" / f"{runs.run_name(pack.split, config)}-{key}.pt"


def _rounded(history: History) -> list[dict[str, float]]:
    return [{key: round(value, 4) for key, value in point.items()} for point in history.curve]


def _write_curve(path: Path, history: History) -> None:
    store.write(path, pd.DataFrame(_rounded(history)).to_csv(index=False, lineterminator="\n").encode())


def _best_so_far(model: System, pairs: Any, checkpoint: Path) -> History:
    """Give `model` the best finished epoch of a run that is under way or was stopped."""
    history = History()
    if checkpoint.exists():
        history = training.read_checkpoint(checkpoint, model.training_data(pairs))["history"]
    if not history.epochs:
        raise QgitError(
            f"{PARTIAL} records an unfinished run of the preset paper, but no such run on this data has an "
            f"epoch in {checkpoint.parent}. Train with the preset paper first."
        )
    log.info("Recording epoch %d, the best of the first %d", history.best_epoch, history.epochs)
    model.set_learnt(history.best_weights)
    return history


def bleu_and_length(beams: Beams, references: list[str]) -> dict[str, float]:
    """BLEU per question, and the ratio of the predictions' length to the references', where those exist."""
    pairs = [(beam[0].text, wanted) for beam, wanted in zip(beams, references, strict=True) if wanted]
    counts = [
        scores.bleu_counts(scores.normalise(ours), [scores.normalise(wanted)]) for ours, wanted in pairs
    ]
    summed = np.sum(counts, axis=0)
    bleu = {f"B{n}": round(float(score), 2) for n, score in enumerate(scores.bleu(summed), 1)}
    return bleu | {"length_ratio": round(float(summed[0] / summed[1]), 3)}


def _choose_length_penalty(model: TunedT5, dev: Prompts) -> store.Record:
    """Raise the model's length penalty until BLEU-4 falls, on evenly spaced items of the filtered dev set."""
    config, asked = model.config, np.flatnonzero(list(map(bool, dev.questions)))
    rows = asked[:: max(1, len(asked) // config.trial_items)][: config.trial_items]
    items = dev.subset(np.isin(np.arange(len(dev)), rows))
    trials: list[dict[str, float]] = []
    for penalty in config.length_penalties:
        search = dataclasses.replace(config.search, length_penalty=penalty)
        beams = model.predict(items, search, f"Length penalty {penalty}")
        trials.append({"length_penalty": penalty} | bleu_and_length(beams, items.questions))
        log.info("Length penalty %.1f: BLEU-4 %.2f on dev", penalty, trials[-1]["B4"])
        if trials[-1]["B4"] < max(trial["B4"] for trial in trials):
            break
    best = max(trials, key=lambda trial: trial["B4"])["length_penalty"]
    model.config = dataclasses.replace(config, search=dataclasses.replace(config.search, length_penalty=best))
    return {"length_penalties": trials, "length_penalty": best}


def _decode(model: System, weights: str, data: Any, label: str, search: Search | None = None) -> Beams:
    """`model.predict`. T5 is slow, so its beams are cached in parts under the checksum of its `weights`."""
    if not isinstance(model, TunedT5):
        return model.predict(data, search, label)

    def write(part: Prompts, path: Path) -> None:
        path.write_text(json.dumps(model.predict(part, search)))

    beams: dict[int, list[Prediction]] = {}
    order = np.argsort(list(map(len, model.inputs(data.prompts))), kind="stable")
    for rows in progress(list(batched(order, DECODED_AT_ONCE)), label, unit="part"):
        part = data.subset(np.isin(np.arange(len(data)), rows))
        path = store.derived("beams.json", (weights, str(search), part.prompts), partial(write, part))
        for row, beam in zip(sorted(rows), json.loads(path.read_text()), strict=True):
            beams[row] = [Prediction(*one) for one in beam]
    return [beams[row] for row in range(len(data))]


def _decodings(
    model: System, pack: Pack, dev: Beams, decode: Callable[..., Beams]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table of questions that the run records, with its variant's name."""
    config, ids = model.config, pack.test.ids

    def decoded(data: Any, search: Search | None = None) -> Beams:
        return decode(data, "Decoding test", search)

    if not ids:
        return
    yield "", _best(ids, test := decoded(pack.test))
    if isinstance(model, TunedT5):  # it saw Du's test articles in pre-training, so dev is recorded too
        yield "beams", _beams_with_it(ids, test)
        yield "dev", _best(pack.dev.ids, dev)
        yield "dev-beams", _beams_with_it(pack.dev.ids, dev)
    if (pack.split, config.system, config.seed) == ("du", "to-the-point", 0):
        yield "wrong-relation", _best(ids, decoded(wrong_relation(pack.test)))
        yield "empty-relation", _best(ids, decoded(empty_relation(pack.test)))
    if config.preset in ("paper", PARTIAL):
        normalised = dataclasses.replace(config.search, length_penalty=1.0)
        yield "length-normalised", _best(ids, decoded(pack.test, normalised))


def _best(ids: list[str], beams: Beams) -> pd.DataFrame:
    return pd.DataFrame({"id": ids, "question": [beam[0].text for beam in beams]})


def _beams_with_it(ids: list[str], beams: Beams) -> pd.DataFrame:
    """The whole beam, best first, wherever the best question has an "it" that might not stand alone."""
    kept = [(id, beam) for id, beam in zip(ids, beams, strict=True) if re.search(r"(?i)\bit\b", beam[0].text)]
    return pd.DataFrame([(id, one.text) for id, beam in kept for one in beam], columns=["id", "question"])


def _versions(model: System) -> dict[str, str]:
    libraries = ["torch", "transformers"] if isinstance(model, TunedT5) else ["torch"]
    return {"qgit": __version__, "python": platform.python_version()} | {n: version(n) for n in libraries}


def _peak_memory() -> int | None:
    if sys.platform != "linux":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def record_each_relation(run: QuestionRun, device: str = "cpu") -> None:
    """§4.3 over a whole test set: add to `run` a question for each relation, where an item has several.

    `relation` counts through `Example.alternatives`. Relation 0 also has its second question, as `beam` 1.
    `examples` is the `EXAMPLES_VERSION` of those ranks, which mean nothing under another.
    """
    ids = splits.load_split(run.split, "test")["id"]
    inputs = {
        (id, rank): dataclasses.replace(example, relation=relation, question=())
        for id, example in zip(ids, splits.load_examples(run.split, "test"), strict=True)
        if len(example.alternatives) > 1
        for rank, relation in enumerate(example.alternatives)
    }
    model = load_model(run.weights()).to(devices.find_device(device))
    beams = model.predict(model.read(list(inputs.values())), label="Decoding each relation")
    rows = [
        (id, prediction.text, rank, place)
        for (id, rank), beam in zip(inputs, beams, strict=True)
        for place, prediction in enumerate(beam[: 1 if rank else 2])
    ]
    table = pd.DataFrame(rows, columns=["id", "question", "relation", "beam"])
    run.add("each-relation", table.assign(examples=EXAMPLES_VERSION))


def record_tagger_questions(run: QuestionRun, device: str = "cpu") -> None:
    """Add to a run on Du its questions from AllenNLP's relations, if those are recorded beside it."""
    if (examples := splits.tagger_examples(run.folder.parent)) is None:
        return
    model = load_model(run.weights()).to(devices.find_device(device))
    data = model.read([dataclasses.replace(example, question=()) for example in examples])
    beams = model.predict(data, label="Decoding with AllenNLP's relations")
    run.add("allennlp", _best(splits.load_split("du", "test")["id"].tolist(), beams))


def record_tagger(archive: Path | None, folder: Path, replace: bool = False) -> Path:
    """Record AllenNLP's relations for CaRB and Du test, and decode Du's main runs with them again."""
    archive, benchmark = tagger.find_archive(archive), tagger.benchmark_sentences()
    sources = {"carb": store.fingerprint(benchmark), "du-test": splits.du_source()}
    planned = {"archive": {"name": archive.name, "sha256": corpora.checksum(archive)}, "sources": sources}
    recording = tagger.begin_run(folder, planned, replace)

    docs = carb.parse_sentences(benchmark.values())
    test = zip(splits.load_split("du", "test")["id"], splits.load_examples("du", "test"), strict=True)
    inputs = {
        "carb": dict(zip(benchmark, map(tagger.TaggedSentence.of, docs), strict=True)),
        "du-test": {id: tagger.TaggedSentence(example.words, example.pos) for id, example in test},
    }
    began = time.monotonic()
    sentences = dict.fromkeys(sentence for table in inputs.values() for sentence in table.values())
    found: dict[tagger.TaggedSentence, list[Relation]] = {}
    with tagger.open_tagger(archive) as extract:
        for batch in progress(list(batched(sentences, 512)), "Extracting", unit="batch"):
            found.update(zip(batch, extract(batch), strict=True))
    seconds = round(time.monotonic() - began)
    tables = {
        name: tagger.as_frame({id: (len(sentence.words), found[sentence]) for id, sentence in rows.items()})
        for name, rows in inputs.items()
    }
    recording.finish({"sentences": len(found), "versions": {"qgit": __version__}, "seconds": seconds}, tables)

    for preset in (name for name, config in PRESETS.items() if not config.experiment):
        if run := evaluation.recorded_run("du", configure(preset=preset), folder):
            if replace:  # its questions came from another tagger's relations
                (run.folder / store.table_file(runs.table_name("allennlp"))).unlink(missing_ok=True)
            if run.has_weights and run.is_current(splits.origin("du")):
                record_tagger_questions(run)
    return recording.folder
