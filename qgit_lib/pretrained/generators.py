"""A question generator of either kind, recurrent or T5: building one, and the file of either kind."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from qgit_lib import disk, store, weights_files
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.pretrained import hub
from qgit_lib.pretrained.sources import Source
from qgit_lib.pretrained.t5 import TunedT5
from qgit_lib.questions import model_files
from qgit_lib.questions.config import AnyConfig, T5Config, is_own, stored_config
from qgit_lib.questions.models import System
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.systems import build
from qgit_lib.questions.vocabulary import Vocabulary

ADAPTER, FORMAT = "t5_adapter", 1  # the key of an adapter's header, and its version


def new_model(config: AnyConfig, vocabulary: Vocabulary | None, source: Source | None = None) -> System:
    """An untrained model, the same for the same seed. A T5 takes no `vocabulary`.

    `source` is the user's file that holds the model's class, if that is none of qgit's.
    """
    own = source.model_class(config.system) if source else None
    if isinstance(config, T5Config):
        return TunedT5(config)
    assert vocabulary
    return build(config, vocabulary, own)


def check_tunable(path: Path) -> None:
    """Refuse to fine-tune a T5. Only the file's header is read, since loading it may download T5."""
    if weights_files.holds(path, ADAPTER):
        raise QgitError("A t5 model can ask, but cannot be tuned on your own data.")


def model_file(model: System, stored: Mapping[str, Tensor]) -> bytes:
    """The content of the file that `load_model` reads. `stored` comes from the model's `round_to_stored`."""
    if isinstance(model, QuestionModel):
        return model_files.model_file(model, stored)
    arrays = {name: tensor.cpu().numpy() for name, tensor in stored.items()}
    header = {"format": FORMAT, "config": asdict(model.config), "base_sha256": model.base_checksum}
    return weights_files.weights_file(arrays, **{ADAPTER: header})


def load_model(path: Path, base: str | Path | None = None, source: Source | None = None) -> Any:
    """The model in a file, on the CPU and ready to decode.

    For T5, `base` is a copy of its base model. For a user's own model, `source` holds its class.
    """
    if weights_files.holds(path, ADAPTER):
        return _load_adapter(path, base, source)
    model = model_files.load_model(path, partial(_own_class, path, source))
    if base:
        raise QgitError("A base model goes with t5. The other question models have none.")
    return model


def _own_class(path: Path, source: Source | None, system: str, version: int) -> type[QuestionModel] | None:
    """The class of a user's model. Any file but the model's own is refused."""
    if not source:
        if is_own(system):
            raise QgitError(
                f"{path} holds a {system}, whose class is not qgit's. A weights file never makes qgit run "
                f"code, so name the Python file that it was trained from too, as in: --model FILE.py:{path}"
            )
        return None
    if version > 1 or not source.modules:
        return source.model_class(system)
    found = replace(source, modules=()).model_class(system)
    files = ", ".join(one.file for one in source.modules)
    message = f"{path} is from qgit 0.3.0, so a change to {files} since training would go unnoticed."
    warnings.warn(message, QgitWarning, stacklevel=2)
    return found


def _load_adapter(path: Path, base: str | Path | None, source: Source | None) -> TunedT5:
    with weights_files.open_weights(path, "question model") as (headers, arrays):
        header = json.loads(headers[ADAPTER])
        disk.check_version(path, header["format"], FORMAT)
        _own_class(path, source, header["config"]["system"], FORMAT)
    config = stored_config(header["config"])
    assert isinstance(config, T5Config)
    model = TunedT5(replace(config, base=str(base or config.base)))
    if model.config.base not in hub.PINNED or model.config.base != config.base:
        wanted = header.get("base_sha256")  # the earliest adapters leave this to the record of their run
        run = None if wanted else store.Run.read(path.parent)
        if run and run.record.get("weights_sha256") == disk.checksum(path):
            wanted = run.record["origin"]["base"]["weights_sha256"]
        hub.check_copy(model.network, model.config.base, config.base, wanted)
    try:
        model.merge({name: torch.from_numpy(array) for name, array in arrays.items()})
    except (KeyError, RuntimeError) as error:
        raise QgitError(f"{path} does not fit {model.config.base}. It was tuned on {config.base}.") from error
    return model
