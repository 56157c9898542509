"""Train one system on one pack, decode, and record the run. That needs neither spaCy nor Java."""

import dataclasses
import logging
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib import cache, corpora, devices, disk, store
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import provenance, run_writer
from qgit_lib.experiments.training import allocator, checkpoints, decodings, kernels
from qgit_lib.experiments.training.pack import Pack
from qgit_lib.pretrained.generators import load_model, model_file, new_model
from qgit_lib.pretrained.named import is_standard
from qgit_lib.pretrained.sources import Source
from qgit_lib.questions.config import PARTIAL, AnyConfig
from qgit_lib.questions.models import System
from qgit_lib.questions.runs import (
    LOG,
    OWN_RUNS,
    OWN_SPLIT,
    WEIGHTS,
    QuestionRun,
    load_run,
    run_name,
    substitutes,
    table_name,
)
from qgit_lib.questions.training import History

LEAST_EPOCHS = 12  # of a run that is stopped: §3.3's rate is then down to a sixteenth

log = logging.getLogger(__name__)


def record_run(
    config: AnyConfig,
    pack: Pack,
    device: str,
    folder: Path,
    start: Path | None = None,
    replace: bool = False,
    source: Source | None = None,
    stop: bool = False,
) -> QuestionRun:
    """Record a run under `folder`, resuming its checkpoint if it has one. `start` is a model to fine-tune.

    A recorded run of the same name is overwritten only with `replace`. `source` is the user's file with the
    model's class, if that is none of qgit's. `stop` records the checkpoint's best epoch, and trains no more.
    """
    try:
        return _record_run(config, pack, device, folder, start, replace, source, stop)
    except (QgitError, OSError):
        raise
    except Exception as error:  # the user's code may raise anything
        if re.search("can't allocate memory|out of memory", str(error)):
            raise QgitError("The run needs more memory than there is. Lower width or batch_size.") from error
        if source:
            raise QgitError(f"{config.system} failed. {source.describe(error)}") from error
        raise


def _record_run(
    config: AnyConfig,
    pack: Pack,
    device: str,
    folder: Path,
    start: Path | None,
    replace: bool,
    source: Source | None,
    stop: bool,
) -> QuestionRun:
    where = devices.find_device(device)
    pack.check_for(config)
    model = new_model(config, pack.vocabulary, source)
    if start:
        model.set_learnt(load_model(start, source=source).learnt())
    pairs = model.trainable(pack.train)
    if not (len(pairs) and any(model.references(pack.dev))):
        raise QgitError("The pack needs development questions, and training pairs that are not too long.")

    # Claim the run's folder, and train.
    origin = pack.run_origin | model.starting_point(disk.checksum(start) if start else None)
    sizes = {"train": len(pairs), "dev": len(pack.dev), "test": len(pack.test)}
    planned = {"split": pack.split, "config": asdict(config), "origin": origin, "pairs": sizes}
    checkpoint, copies = _checkpoint(config, pack, origin), source.copies if source else {}
    # The kernels stand in for qgit's own layers, and are tested only as its own systems use them.
    fast = kernels.made_for(config, where) and not source
    if fast:
        allocator.keep_freed_memory()
    curve = folder / f"{run_name(pack.split, config, origin)}.curve.csv"
    if config.plain_preset == PARTIAL:
        history = _best_so_far(model.to(where), pairs, checkpoint, least=1)
        recording = begin(folder, planned | {"curve": _rounded(history)}, replace, copies)
    elif stop:
        recording = begin(folder, planned, replace, copies)
        history = _best_so_far(model.to(where), pairs, checkpoint, LEAST_EPOCHS)
    else:
        recording = begin(folder, planned, replace, copies)
        disk.check_writable(checkpoint.parent)
        log.info("Training %s on %s", recording.folder.name, provenance.hardware(where))
        options = {"after_epoch": partial(_write_curve, curve), "fast": kernels.STEPS if fast else None}
        history = checkpoints.train_resumably(model, pairs, pack.dev, where, checkpoint, **options)

    # Decode with the weights as they are stored.
    began = time.monotonic()
    parameters = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    stored = model.round_to_stored()
    if not all(weight.isfinite().all() for weight in stored.values()):
        raise QgitError("Training diverged: some weights are too large to store. Try a lower rate.")
    with kernels.decoding(model) if fast else nullcontext():
        chosen = decodings.choose_length_penalty(model, pack.dev) if config.length_penalties else {}
        weights = model_file(model, stored)
        digest = sha256(weights).hexdigest()
        on_dev, variants = decodings.decode_all(model, pack, digest)

    tables = {table_name(variant): table for variant, table in variants.items()}
    results = {
        "parameters": parameters,
        "versions": provenance.versions(model.libraries),
        "hardware": provenance.hardware(where),
        "peak_memory_mib": checkpoints.peak_memory(checkpoint, where),
        "precision": devices.precision(where),
        "seconds": {"training": round(history.seconds), "decoding": round(time.monotonic() - began)},
        "curve": _rounded(history),
        "best_epoch": history.best_epoch,
        **chosen,
        **on_dev,
        "weights_sha256": digest,
    }
    run = recording.finish(results, tables, {WEIGHTS: weights} | copies)
    curve.unlink(missing_ok=True)
    if history.epochs == config.epochs and config.plain_preset != PARTIAL:  # else training can still go on
        checkpoint.unlink(missing_ok=True)
    return QuestionRun(run.folder, run.record)


def _checkpoint(config: AnyConfig, pack: Pack, origin: store.Record) -> Path:
    """Named for all that training depends on. A change of this key would strand users' checkpoints."""
    if config.plain_preset == PARTIAL:
        config = dataclasses.replace(config, preset=config.preset.replace(PARTIAL, "paper"))
    if pack.vocabulary is None:
        key = cache.fingerprint(asdict(config), pack.origin, origin["base"])
    else:
        settings = asdict(config) | {"search": None}
        key = cache.fingerprint(settings, pack.origin, pack.vocabulary.names(), origin["start"])
    return cache.cache_folder() / "checkpoints" / f"{run_name(pack.split, config)}-{key}.pt"


def _rounded(history: History) -> list[dict[str, float]]:
    return [{key: round(value, 4) for key, value in point.items()} for point in history.curve]


def _write_curve(path: Path, history: History) -> None:
    disk.write(path, pd.DataFrame(_rounded(history)).to_csv(index=False, lineterminator="\n").encode())


def _best_so_far(model: System, pairs: Any, checkpoint: Path, least: int) -> History:
    """Give `model` the best epoch of an unfinished run, which must have finished the `least` epochs."""
    if not checkpoint.exists():
        preset = model.config.plain_preset.replace(PARTIAL, "paper")
        raise QgitError(
            f"{checkpoint.parent} has no unfinished run with this system, seed and data. Train with the "
            f"preset {preset} first."
        )
    history = checkpoints.read_checkpoint(checkpoint, model.training_data(pairs))["history"]
    if history.epochs < least:
        raise QgitError(
            f"A run can be recorded after epoch {least}, and this one has finished {history.epochs}. Its "
            "checkpoint is kept: the command that began it resumes it."
        )
    log.info("Recording epoch %d, the best of the first %d", history.best_epoch, history.epochs)
    model.set_learnt(history.best_weights)
    return history


def recording_folder(config: AnyConfig | None = None) -> Path:
    """Where a command records without `--out`. A user's data, model or settings go apart from the papers'."""
    if corpora.on_sample():
        return Path("reports-sample", "runs")
    own = corpora.changed() or (config and not is_standard(config))
    return OWN_RUNS if own else store.default_runs()


def pack_folder(split: str, origin: Mapping[str, Any]) -> Path:
    """Where a run from a pack is recorded without `--out`: among the papers' runs only if on their data."""
    folders = store.default_runs(), store.PACKAGED_RUNS
    records = (path for folder in folders for path in folder.glob(f"{split}-*/{store.RECORD}"))
    recorded = {load_run(path.parent).origin["data"] for path in records}
    other_data = recorded and origin["data"] not in recorded
    return OWN_RUNS if other_data or substitutes(origin) else store.default_runs()


def begin(folder: Path, record: store.Record, replace: bool, copies: Iterable[str]) -> run_writer.Recording:
    """Claim a place under `folder` for the run whose split, config, origin and pairs are in `record`."""
    planned = QuestionRun(folder, record)
    tables = map(table_name, ("", *planned.config.variants))
    name = run_name(planned.split, planned.config, planned.origin)
    files = [WEIGHTS, LOG, *copies]
    return run_writer.Recording(folder / name, record, tables, replace, files=files, identity=_identity)


def _identity(record: store.Record) -> dict[str, object]:
    config, origin = QuestionRun(Path(), record).config, record["origin"]
    # A user's file is fingerprinted as it was parsed, and a later release may parse it otherwise.
    own = record["split"].startswith(OWN_SPLIT)
    return {
        "the file's rows, or how this release parses them" if own else "data": (
            origin["data"],
            record["pairs"]["test"],
        ),
        "settings": config,
        "parsing": origin["pipeline"],
        "word vectors": origin.get("vectors"),
        "relations": origin.get("relations"),
        "starting model": (origin.get("start"), origin.get("base")),
        "epochs so far": record["curve"] if config.plain_preset == PARTIAL else None,
    }
