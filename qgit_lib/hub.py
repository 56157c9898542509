"""Pretrained models, by name from the model hub or from a folder."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from qgit_lib.errors import QgitError


class Pin(NamedTuple):
    """The revision of a hub model that the shipped weights were trained on, and its `checksum`."""

    revision: str
    checksum: str


PINNED = {
    "google-t5/t5-small": Pin(
        "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
        "2c4b501261417019930d1e8b6818ff97c5b2fd36191093a02a12983921fa34e8",
    ),
    "FacebookAI/roberta-base": Pin(
        "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
        "9e94a8e3df3e6e15e39a116e0c4c92700a9811009020c7a31c2c49a7d6f974de",
    ),
}


def pretrained(kind: Any, name: str | Path, **options: Any) -> Any:
    """`kind.from_pretrained(name)`, as in `pretrained(AutoTokenizer, "FacebookAI/roberta-base")`.

    A model that was downloaded once is loaded without asking the hub, so it works offline and never changes.
    """
    from safetensors import SafetensorError
    from transformers.utils import logging

    logging.set_verbosity_error()  # it lists every unused weight of a checkpoint
    logging.disable_progress_bar()
    failures = (OSError, ValueError, RuntimeError, SafetensorError)

    def load(source: str | Path, **more: Any) -> Any:
        loaded = kind.from_pretrained(source, **options, **more)
        # With its files missing, a tokeniser is built all the same, from the special tokens alone.
        if hasattr(loaded, "get_vocab") and len(loaded) < len(loaded.all_special_ids) + 10:
            raise OSError("the tokeniser's files are missing")
        return loaded

    folder = Path(name).expanduser()
    if folder.is_dir():
        try:
            return load(folder)
        except failures as error:
            raise QgitError(f"{folder} does not hold a usable model: {_first_line(error)}") from error
    if isinstance(name, Path) or folder.is_absolute() or str(name).startswith("."):
        raise QgitError(f"There is no folder {folder}.")
    revision = PINNED[name].revision if name in PINNED else "main"
    with suppress(*failures):
        return load(name, revision=revision, local_files_only=True)
    try:
        return load(name, revision=revision)
    except failures as error:
        raise QgitError(
            f"{name} is not on this machine, and the model hub cannot be reached or does not have it"
            f" ({_first_line(error)}). Check the name, the connection and HF_HUB_OFFLINE, or give a folder"
            " that holds the model."
        ) from error


def checksum(network: Any) -> str:
    """Of a network's frozen float32 weights, so that it is the same however they were stored."""
    digest = hashlib.sha256()
    for _, weight in sorted(network.named_parameters()):
        if not weight.requires_grad:
            digest.update(weight.cpu().contiguous().numpy().data)
    return digest.hexdigest()


def check_copy(network: Any, source: str | Path, original: str, wanted: str | None = None) -> None:
    """Refuse the frozen `network` from `source` unless it has the weights of `original`.

    Another model of the same shape would run, and give nonsense. `wanted` is the original's checksum, which
    a pinned model does not need.
    """
    wanted = wanted or (PINNED[original].checksum if original in PINNED else None)
    if wanted and checksum(network) != wanted:
        raise QgitError(
            f"{source} does not have the weights that this model was trained on. Give --base an unchanged "
            f"copy of {original}."
        )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
