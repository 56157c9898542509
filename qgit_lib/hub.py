"""Pretrained models, by name from the model hub or from a folder."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from qgit_lib.errors import QgitError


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
    with suppress(*failures):
        return load(name, local_files_only=True)
    try:
        return load(name)
    except failures as error:
        raise QgitError(
            f"{name} is not on this machine, and the model hub cannot be reached or does not have it"
            f" ({_first_line(error)}). Check the name, the connection and HF_HUB_OFFLINE, or give a folder"
            " that holds the model."
        ) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
