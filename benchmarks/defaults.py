"""The default models of `qgit ask` and `qgit it`, on ordinary passages."""

from collections.abc import Iterator
from typing import Any

import qgit_lib


def prepare(job: dict[str, Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    """Each function returns how many results it gave. A task is named for the model that answered."""
    short, passages = "It opened in 1998.", job["passages"]
    writer, labeller = (
        qgit_lib.ask(short, "1998", device="cpu")[0],
        qgit_lib.classify_it(short, device="cpu")[0],
    )
    yield f"ask {writer.model}", lambda text: len(qgit_lib.ask(text, device="cpu")), passages
    yield f"it {labeller.model}", lambda text: len(qgit_lib.classify_it(text, device="cpu")), passages


def describe(job: dict[str, Any]) -> dict[str, Any]:
    return {}
