"""Tune T5 on one pack, choose its length penalty on dev, decode, and record the run."""

import dataclasses
import logging
import re
import time
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib import cache, hub, store
from qgit_lib.errors import QgitError
from qgit_lib.questions import devices, runs
from qgit_lib.questions.config import Search, T5Config, configure_t5
from qgit_lib.questions.recording import bleu_and_length, machine
from qgit_lib.questions.t5.decoding import Written, predict
from qgit_lib.questions.t5.model import TunedT5, adapter_file, restored, stored
from qgit_lib.questions.t5.pack import Row, TextPack, load_pack, split_pack
from qgit_lib.questions.t5.training import train

_IT = re.compile(r"\bit\b", re.IGNORECASE)

log = logging.getLogger(__name__)


def train_t5(
    source: str | Path,
    preset: str,
    seed: int,
    device: str,
    folder: Path | None,
    base: str | None = None,
    sample: bool = False,
    replace: bool = False,
) -> runs.Run:
    """Record a run on `source`, a split's name or a pack's path. `base` is a hub name or a folder."""
    config = configure_t5(preset, seed)
    if base:  # a folder must be found again from wherever the adapter is used
        config = dataclasses.replace(config, base=str(Path(base).resolve()) if Path(base).is_dir() else base)
    devices.find_device(device)  # refused now, and not after minutes of parsing
    if isinstance(source, Path):
        pack = load_pack(source)
        folder = folder or runs.pack_folder(pack.split, pack.origin)
    else:
        pack, folder = load_pack(split_pack(source, sample)), folder or runs.recording_folder(sample)
    return record_run(config, pack, device, folder, replace)


def record_run(
    config: T5Config, pack: TextPack, device: str, folder: Path, replace: bool = False
) -> runs.Run:
    """Record a run under `folder`, resuming its checkpoint if it has one."""
    where = devices.find_device(device)
    if not (pack.train and any(row.question for row in pack.dev)):
        raise QgitError("The pack needs questions in both its training and its development part.")
    model = TunedT5(config)
    base = {"name": config.base, "weights_sha256": hub.checksum(model.network)}
    planned = {
        "split": pack.split,
        "config": asdict(config),
        "origin": pack.origin | {"base": base},
        "pairs": {"train": len(pack.train), "dev": len(pack.dev), "test": len(pack.test)},
    }
    recording = runs.begin(folder, planned, replace)
    name, key = recording.folder.name, cache.fingerprint(asdict(config), pack.origin, base)
    checkpoint = cache.folder() / "checkpoints" / f"{name}-{key}.pt"
    store.check_writable(checkpoint.parent)

    log.info("Training %s on %s", name, devices.hardware(where))
    model.network.to(where)
    curve, seconds = train(model, pack.train, checkpoint)
    log.info("Trained in %d s, to a perplexity of %.2f", seconds, curve[-1]["train_perplexity"])
    began = time.monotonic()
    parameters, adapter = sum(weight.numel() for weight in model.adapter().values()), stored(model.adapter())
    model.merge(restored(adapter))
    with devices.tensor_cores(False):
        trials = _try_penalties(model, pack.dev)
        chosen = max(trials, key=lambda trial: trial["B4"])["length_penalty"]
        model.config = dataclasses.replace(config, search=_with_penalty(config, chosen))
        dev = predict(model, [row.prompt for row in pack.dev], label="Decoding dev")
        test = predict(model, [row.prompt for row in pack.test], label="Decoding test")
    results: dict[str, Any] = {
        "parameters": parameters,
        **machine(where),
        "precision": devices.precision(where),
        "seconds": {"training": round(seconds), "decoding": round(time.monotonic() - began)},
        "curve": curve,
        "length_penalties": trials,
        "length_penalty": chosen,
        "dev": _scores(pack.dev, dev),
    }
    results["versions"]["transformers"] = version("transformers")
    tables = {
        "": _best(pack.test, test),
        "beams": _beams(pack.test, test),
        "dev": _best(pack.dev, dev),
        "dev-beams": _beams(pack.dev, dev),
    }
    run = runs.finish(recording, results, adapter_file(adapter, model.config, base["weights_sha256"]), tables)
    checkpoint.unlink(missing_ok=True)
    return run


def _with_penalty(config: T5Config, penalty: float) -> Search:
    return dataclasses.replace(config.search, length_penalty=penalty)


def _try_penalties(model: TunedT5, dev: Sequence[Row]) -> list[dict[str, float]]:
    """The scores of each length penalty until one falls, on evenly spaced items of the filtered dev set."""
    config = model.config
    asked = [row for row in dev if row.question]
    rows = asked[:: max(1, len(asked) // config.trial_items)][: config.trial_items]
    trials: list[dict[str, float]] = []
    for penalty in config.length_penalties:
        search = _with_penalty(config, penalty)
        beams = predict(model, [row.prompt for row in rows], search, f"Length penalty {penalty}")
        trials.append({"length_penalty": penalty} | _scores(rows, beams))
        log.info("Length penalty %.1f: BLEU-4 %.2f on dev", penalty, trials[-1]["B4"])
        if trials[-1]["B4"] < max(trial["B4"] for trial in trials):
            break
    return trials


def _scores(rows: Sequence[Row], beams: list[list[Written]]) -> dict[str, float]:
    found = [beam[0].text for row, beam in zip(rows, beams, strict=True) if row.question]
    return bleu_and_length(found, [row.question for row in rows if row.question])


def _best(rows: Sequence[Row], beams: list[list[Written]]) -> pd.DataFrame:
    return pd.DataFrame({"id": [row.id for row in rows], "question": [beam[0].text for beam in beams]})


def _beams(rows: Sequence[Row], beams: list[list[Written]]) -> pd.DataFrame:
    """The whole beam, best first, wherever the best question has an "it" that might not stand alone."""
    found = [
        (row.id, written.text)
        for row, beam in zip(rows, beams, strict=True)
        if _IT.search(beam[0].text)
        for written in beam
    ]
    return pd.DataFrame(found, columns=["id", "question"])
