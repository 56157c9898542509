"""A trained model's file: safetensors, with a header that says what the arrays are."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from qgit_lib.errors import QgitError


def weights_file(arrays: Mapping[str, np.ndarray], **header: object) -> bytes:
    """A model as a safetensors file. Each entry of `header` that is not text is stored as JSON."""
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in header.items()}
    return save({name: array.copy(order="C") for name, array in arrays.items()}, texts)


def holds(path: Path, key: str) -> bool:
    """Whether a file's header has this entry. No array is read, and a damaged file has no entry."""
    with suppress(SafetensorError, OSError), safe_open(path, "np") as file:
        return key in (file.metadata() or {})
    return False


@contextmanager
def open_weights(path: Path, kind: str) -> Iterator[tuple[dict[str, str], dict[str, np.ndarray]]]:
    """The header and arrays of a `weights_file`. A failure in the block means that it holds no `kind`."""
    try:
        with safe_open(path, "np") as file:
            yield file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise QgitError(f"{path} is cut off or is not a usable {kind} ({error}).") from error
