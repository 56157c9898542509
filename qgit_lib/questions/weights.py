"""A trained model as one float16 safetensors file, with its configuration and vocabulary."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from qgit_lib.errors import QgitError
from qgit_lib.questions.config import Config
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.systems import build
from qgit_lib.questions.vocabulary import SPACY_VECTORS, Vocabulary
from qgit_lib.store import check_version

FORMAT = 1


def round_to_stored(model: QuestionModel) -> None:
    """Give `model` the very weights that saving and loading it would."""
    model.load_state_dict({name: tensor.half() for name, tensor in model.state_dict().items()})


def model_file(model: QuestionModel) -> bytes:
    """The content of the file that `load_model` reads."""
    tensors = {
        name: tensor.to("cpu", torch.float16).contiguous() for name, tensor in model.state_dict().items()
    }
    if model.vocabulary.vector_source != SPACY_VECTORS:
        tensors["vectors"] = torch.from_numpy(model.vocabulary.vectors)
    header = {"format": FORMAT, "config": asdict(model.config), "vocabulary": model.vocabulary.names()}
    return save(tensors, {"question_model": json.dumps(header)})


def load_model(path: Path) -> QuestionModel:
    """The model on the CPU, ready to decode. Its word vectors come from spaCy unless the file has its own."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["question_model"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise QgitError(f"{path} is cut off or is not a qgit question model.") from error
    check_version(path, header["format"], FORMAT)
    if "vectors" in tensors:
        vectors = tensors.pop("vectors").numpy()
    else:
        from qgit_lib.questions.vectors import spacy_vectors

        vectors = spacy_vectors(header["vocabulary"]["words"])
    model = build(Config.from_dict(header["config"]), Vocabulary(**header["vocabulary"], vectors=vectors))
    model.load_state_dict(tensors)
    return model.eval()
