"""Saving and loading a recurrent question model."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from qgit_lib import disk, weights_files
from qgit_lib.questions.config import Config, is_own
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.systems import build
from qgit_lib.questions.vocabulary import SPACY_VECTORS, Vocabulary, spacy_vectors

KEY = "question_model"  # of the file's header
FORMAT = 1
OWN_FORMAT = 2  # of a user's model: its fingerprint covers its modules, and it may have settings of its own

type FindClass = Callable[[str, int], type[QuestionModel] | None]  # from a system and the file's format


def model_file(model: QuestionModel, stored: Mapping[str, Tensor]) -> bytes:
    """The content of the file that `load_model` reads. `stored` comes from the model's `round_to_stored`."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in stored.items()}
    if model.vocabulary.vector_source != SPACY_VECTORS:
        arrays["vectors"] = model.vocabulary.vectors
    header = {"format": _format(model.config.system), "config": asdict(model.config)}
    return weights_files.weights_file(arrays, **{KEY: header | {"vocabulary": model.vocabulary.names()}})


def load_model(path: Path, find_class: FindClass = lambda *_: None) -> QuestionModel:
    """The model in a file, on the CPU and ready to decode. `find_class` gives a class that is not qgit's."""
    with weights_files.open_weights(path, "question model") as (headers, arrays):
        header = json.loads(headers[KEY])
        system = str(header["config"]["system"])
        disk.check_version(path, header["format"], _format(system))
    own = find_class(system, header["format"])
    vectors = arrays.pop("vectors") if "vectors" in arrays else spacy_vectors(header["vocabulary"]["words"])
    model = build(
        Config.from_dict(header["config"]), Vocabulary(**header["vocabulary"], vectors=vectors), own
    )
    model.set_learnt({name: torch.from_numpy(array) for name, array in arrays.items()})
    return model.eval()


def _format(system: str) -> int:
    return OWN_FORMAT if is_own(system) else FORMAT
