"""Train one system on one pack, decode, and record the run. Needs neither spaCy nor Java."""

import dataclasses
import logging
import platform
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from qgit_lib import __version__, cache, corpora, store
from qgit_lib.errors import QgitError
from qgit_lib.questions import controls, devices, runs
from qgit_lib.questions.config import PARTIAL, Config, Search
from qgit_lib.questions.decoding import predict, word_table
from qgit_lib.questions.encoding import Encoded
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.pack import Pack
from qgit_lib.questions.scoring.bleu import bleu, statistics
from qgit_lib.questions.scoring.tokens import normalise
from qgit_lib.questions.systems import build
from qgit_lib.questions.training import History, read_checkpoint, train
from qgit_lib.questions.weights import load_model, model_file, round_to_stored

log = logging.getLogger(__name__)


def record_run(
    config: Config, pack: Pack, device: str, folder: Path, start: Path | None = None, replace: bool = False
) -> runs.Run:
    """Record a run under `folder`, resuming its checkpoint if it has one. `start` is a model to fine-tune.

    A different run of the same name is overwritten only with `replace`.
    """
    where = devices.find_device(device)
    model = load_model(start) if start else build(config, pack.vocabulary)
    model.config = config
    start_checksum = corpora.checksum(start) if start else None
    checkpoint = _checkpoint(config, pack, start_checksum)
    pairs = pack.train.subset(pack.train.lengths("sentence") <= config.longest_sentence)
    if not len(pairs):
        raise QgitError(f"Every training sentence has more than {config.longest_sentence} tokens.")
    planned = {
        "split": pack.split,
        "config": asdict(config),
        "origin": pack.run_origin | {"start": start_checksum},
        "pairs": {"train": len(pairs), "dev": len(pack.dev), "test": len(pack.test)},
    }

    if config.preset == PARTIAL:
        history = _best_so_far(model.to(where), checkpoint)
        recording = runs.begin(folder, planned | {"curve": _rounded(history)}, replace)
    else:
        recording = runs.begin(folder, planned, replace)
        store.check_writable(checkpoint.parent)
        curve = folder / f"{recording.folder.name}.curve.csv"
        log.info("Training %s on %s", recording.folder.name, devices.hardware(where))
        history = train(model, pairs, pack.dev, where, checkpoint, lambda so_far: _write_curve(curve, so_far))
    began = time.monotonic()
    round_to_stored(model)
    with devices.tensor_cores(False):
        dev_scores = development_bleu(model, pack.dev)
        predictions = {
            variant: [beam[0].text for beam in predict(model, data, search, "Decoding test")]
            for variant, (data, search) in _variants(config, pack).items()
        }
    results = {
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        **machine(where),
        "precision": devices.precision(where),
        "seconds": {"training": round(history.seconds), "decoding": round(time.monotonic() - began)},
        "curve": _rounded(history),
        "best_epoch": history.best_epoch,
        "dev": dev_scores,
    }
    tables = {key: pd.DataFrame({"id": pack.test.ids, "question": q}) for key, q in predictions.items()}
    run = runs.finish(recording, results, model_file(model), tables)
    if config.preset != PARTIAL:
        checkpoint.unlink(missing_ok=True)
        curve.unlink(missing_ok=True)
    return run


def _checkpoint(config: Config, pack: Pack, start_checksum: str | None) -> Path:
    if config.preset == PARTIAL:
        config = dataclasses.replace(config, preset="paper")
    recipe = asdict(config) | {"search": None}  # training does not depend on it
    key = cache.fingerprint(recipe, pack.origin, pack.vocabulary.names(), start_checksum)
    return cache.folder() / "checkpoints" / f"{runs.run_name(pack.split, config)}-{key}.pt"


def _rounded(history: History) -> list[dict[str, float]]:
    return [{key: round(value, 4) for key, value in point.items()} for point in history.curve]


def _write_curve(path: Path, history: History) -> None:
    store.write(path, pd.DataFrame(_rounded(history)).to_csv(index=False, lineterminator="\n").encode())


def _best_so_far(model: QuestionModel, checkpoint: Path) -> History:
    """Give `model` the best finished epoch of a run that is under way or was stopped."""
    history = History(**read_checkpoint(checkpoint)["history"]) if checkpoint.exists() else History()
    if not history.curve:
        raise QgitError(
            f"{PARTIAL} records an unfinished run of the preset paper, but no such run on this data has an "
            f"epoch in {checkpoint.parent}. Train with the preset paper first."
        )
    log.info("Recording epoch %d, the best of the first %d", history.best_epoch, len(history.curve))
    model.load_state_dict(history.best_weights)
    return history


def development_bleu(model: QuestionModel, dev: Encoded, search: Search | None = None) -> dict[str, float]:
    words = word_table(model.vocabulary, dev)
    found = [beam[0].text for beam in predict(model, dev, search, "Decoding dev")]
    wanted = [
        " ".join(words[i] for i in dev.tokens[0, start + 1 : start + length - 1])
        for start, length in dev.spans[:, -1]
    ]
    return bleu_and_length(found, wanted)


def bleu_and_length(found: list[str], wanted: list[str]) -> dict[str, float]:
    """BLEU per question, and the ratio of the predictions' length to the references'."""
    found, wanted = list(map(normalise, found)), list(map(normalise, wanted))
    scores = bleu(np.sum([statistics(f, [w]) for f, w in zip(found, wanted, strict=True)], axis=0))
    ratio = len(" ".join(found).split()) / len(" ".join(wanted).split())
    return {f"B{n}": round(float(score), 2) for n, score in enumerate(scores, 1)} | {
        "length_ratio": round(ratio, 3)
    }


def _variants(config: Config, pack: Pack) -> dict[str, tuple[Encoded, Search]]:
    """Each way that the test items are decoded, by the name of its predictions file."""
    if not len(pack.test):
        return {}
    variants = {"": (pack.test, config.search)}
    if (pack.split, config.system, config.seed) == ("du", "to-the-point", 0):
        variants["wrong-relation"] = controls.wrong_relation(pack.test), config.search
        variants["empty-relation"] = controls.empty_relation(pack.test), config.search
    if config.preset in ("paper", PARTIAL):
        variants["length-normalised"] = pack.test, dataclasses.replace(config.search, length_penalty=1.0)
    return variants


def machine(device: torch.device) -> dict[str, Any]:
    """What a record says of the machine that made it."""
    versions = {"qgit": __version__, "python": platform.python_version(), "torch": str(torch.__version__)}
    return {"versions": versions, "hardware": devices.hardware(device), "peak_memory_mib": _peak_memory()}


def _peak_memory() -> int | None:
    if sys.platform != "linux":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
