"""A question generator of either kind, recurrent or T5: building, saving and loading one."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from qgit_lib import disk, store
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.pretrained import hub, weights_files
from qgit_lib.pretrained.sources import Source, is_own
from qgit_lib.pretrained.t5 import TunedT5
from qgit_lib.questions.config import AnyConfig, Config, T5Config, stored_config
from qgit_lib.questions.models import System
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.systems import build
from qgit_lib.questions.vocabulary import SPACY_VECTORS, Vocabulary, spacy_vectors

FORMAT = 1
OWN_FORMAT = 2  # of a user's model: its fingerprint covers its modules, and it may have settings of its own
RECURRENT, ADAPTER = "question_model", "t5_adapter"  # the key of a file's header says what it holds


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
    with weights_files.open_weights(path, "question model") as (headers, _):
        if ADAPTER in headers:
            raise QgitError("A t5 model can ask, but cannot be tuned on your own data.")


def model_file(model: System, stored: Mapping[str, Tensor]) -> bytes:
    """The content of the file that `load_model` reads. `stored` comes from the model's `round_to_stored`."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in stored.items()}
    header = {"format": OWN_FORMAT if is_own(model.config.system) else FORMAT, "config": asdict(model.config)}
    if isinstance(model, TunedT5):
        return weights_files.weights_file(arrays, **{ADAPTER: header | {"base_sha256": model.base_checksum}})
    assert isinstance(model, QuestionModel)
    if model.vocabulary.vector_source != SPACY_VECTORS:
        arrays["vectors"] = model.vocabulary.vectors
    return weights_files.weights_file(
        arrays, **{RECURRENT: header | {"vocabulary": model.vocabulary.names()}}
    )


def load_model(path: Path, base: str | Path | None = None, source: Source | None = None) -> Any:
    """The model in a file, on the CPU and ready to decode.

    For T5, `base` is a copy of its base model. For a user's own model, `source` holds its class.
    """
    with weights_files.open_weights(path, "question model") as (headers, arrays):
        header = json.loads(headers[ADAPTER if ADAPTER in headers else RECURRENT])
        system = str(header["config"]["system"])
        disk.check_version(path, header["format"], OWN_FORMAT if is_own(system) else FORMAT)
    if source:
        unchecked = source.modules if header["format"] == 1 else ()
        source = replace(source, modules=()) if unchecked else source
        source.model_class(system)  # refuses any file but the model's own
        if unchecked:
            files = ", ".join(one.file for one in unchecked)
            message = f"{path} is from qgit 0.3.0, so a change to {files} since training would go unnoticed."
            warnings.warn(message, QgitWarning, stacklevel=2)
    elif is_own(system):
        raise QgitError(
            f"{path} holds a {system}, whose class is not qgit's. A weights file never makes qgit run code, "
            f"so name the Python file that it was trained from too, as in: --model FILE.py:{path}"
        )
    vectors = arrays.pop("vectors", None)
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    if ADAPTER in headers:
        return _load_adapter(path, header, tensors, base)
    if base:
        raise QgitError("A base model goes with t5. The other question models have none.")
    vectors = spacy_vectors(header["vocabulary"]["words"]) if vectors is None else vectors
    vocabulary = Vocabulary(**header["vocabulary"], vectors=vectors)
    model = new_model(Config.from_dict(header["config"]), vocabulary, source)
    model.set_learnt(tensors)
    return model.eval()


def _load_adapter(
    path: Path, header: dict[str, Any], tensors: dict[str, Tensor], base: str | Path | None
) -> TunedT5:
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
        model.merge(tensors)
    except (KeyError, RuntimeError) as error:
        raise QgitError(f"{path} does not fit {model.config.base}. It was tuned on {config.base}.") from error
    return model
