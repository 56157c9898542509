"""Models from the Hugging Face hub, at pinned revisions, or from a folder that holds a copy."""

import hashlib
import logging
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from qgit_lib.errors import QgitError, watched


class Pin(NamedTuple):
    """The revision of a hub model that we use."""

    revision: str
    checksum: str  # as `weights_checksum` gives it
    megabytes: int
    alternative: str = "to-the-point"  # the model to use in its place, which needs no download


PINNED = {
    "distilbert/distilbert-base-cased-distilled-squad": Pin(
        "564e9b582944a57a3e586bbb98fd6f0a4118db7f",
        "fdd27d262a1bd74633c82f1bd9d630f5c46dd9ac5a38cedf734fde03363fc06b",
        260,
    ),
    "google-t5/t5-small": Pin(
        "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
        "2c4b501261417019930d1e8b6818ff97c5b2fd36191093a02a12983921fa34e8",
        240,
    ),
    "google/flan-t5-base": Pin(
        "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
        "a54a6797cf2045cbf951ae786df555dec77af5b0b2c3caa46367c8e5ae431fc4",
        990,
    ),
    "FacebookAI/roberta-base": Pin(
        "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
        "9e94a8e3df3e6e15e39a116e0c4c92700a9811009020c7a31c2c49a7d6f974de",
        500,
        "features",
    ),
}


def from_pretrained(kind: Any, name: str | Path, **options: Any) -> Any:
    """`kind.from_pretrained(name)`, as in `from_pretrained(AutoTokenizer, "FacebookAI/roberta-base")`.

    A model that was downloaded once is loaded without asking the hub, so it works offline and never changes.
    """
    from huggingface_hub.utils import enable_progress_bars
    from safetensors import SafetensorError
    from transformers import utils

    utils.logging.set_verbosity_error()  # it lists every unused weight of a checkpoint
    utils.logging.disable_progress_bar()
    failures = (OSError, ValueError, RuntimeError, SafetensorError)

    def load(source: str | Path, **more: Any) -> Any:
        # An adapter's file names its base model, so transformers must not offer to run that model's code.
        loaded = kind.from_pretrained(source, trust_remote_code=False, **options, **more)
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
    _announce(name)
    if watched():
        enable_progress_bars()
    try:
        return load(name, revision=revision)
    except Exception as error:  # the hub's library passes on its HTTP client's errors, and changes clients
        raise QgitError(_why_not_downloaded(name, error)) from error


def _why_not_downloaded(name: str, error: BaseException) -> str:
    """transformers blames the connection for most failures, so this gives the first cause."""
    while error.__cause__:
        error = error.__cause__
    message = f"{name} is not on this machine, and could not be downloaded: {_first_line(error)}."
    if name not in PINNED:
        return message
    return f"{message} The smaller model {PINNED[name].alternative} needs no download: name it with --model."


@cache
def _announce(name: str) -> None:
    size = f" ({PINNED[name].megabytes} MB)" if name in PINNED else ""
    logging.getLogger(__name__).warning("Downloading %s%s from the model hub. This is done once.", name, size)


def weights_checksum(network: Any) -> str:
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
    if wanted and weights_checksum(network) != wanted:
        raise QgitError(
            f"{source} does not have the weights that this model was trained on. Give --base an unchanged "
            f"copy of {original}."
        )


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
