"""The question generators, one file a system. `System` is all that training, recording and asking use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from qgit_lib.devices import within_memory
from qgit_lib.errors import progress
from qgit_lib.questions.config import Search
from qgit_lib.questions.examples import Example
from qgit_lib.questions.search import Allowed


class Prediction(NamedTuple):
    """One question from the beam."""

    words: list[str]
    log_probability: float
    length: int  # in the model's own tokens, with the end

    @property
    def text(self) -> str:
        return " ".join(self.words)


class Step(NamedTuple):
    """One step of training: a batch in one or more pieces, and what its summed loss is divided by."""

    pieces: Sequence[Any]
    divisor: int


class TrainingData(NamedTuple):
    """A system's training pairs, ready to be cut into steps."""

    targets: np.ndarray  # how many tokens there are to predict in each pair
    plan: Callable[[int], list[np.ndarray]]  # the rows of each step of an epoch
    steps: Callable[[list[np.ndarray]], Iterator[Step]]  # the steps for such rows


class System[Data](nn.Module):
    """A question generator, which takes many examples at a time in the form `Data`."""

    config: Any

    def read(
        self, examples: Sequence[Example], sentences: Sequence[str], earlier: Sequence[str] = ()
    ) -> Data:
        """`examples` as this system reads them, given their `sentences` and the text before each."""
        raise NotImplementedError

    def references(self, data: Data) -> list[str]:
        """The question that a person wrote for each example, or "" where `data` has none."""
        raise NotImplementedError

    def predict(
        self, data: Data, search: Search | None = None, label: str = "", allowed: Allowed[str] | None = None
    ) -> list[list[Prediction]]:
        """The beam of each example, best first, of the questions whose words are `allowed`.

        With a `label`, a progress bar is drawn.
        """
        raise NotImplementedError

    def training_data(self, data: Data) -> TrainingData:
        """`data` in batches on this model's device."""
        raise NotImplementedError

    def forward(self, batch: Any) -> tuple[Tensor, Tensor]:
        """With teacher forcing, each reference token's probability and any penalty: 1 and 0 on padding."""
        raise NotImplementedError

    def learnt(self) -> dict[str, Tensor]:
        """The weights that training changes, by the names that files hold them under."""
        return self.state_dict()

    def set_learnt(self, weights: Mapping[str, Tensor]) -> None:
        """Take on weights that `learnt` gave."""
        self.load_state_dict(weights)

    def round_to_stored(self) -> dict[str, Tensor]:
        """End training. Gives the weights as a file holds them, and leaves the model with just those."""
        stored = {name: tensor.half() for name, tensor in self.learnt().items()}
        self.set_learnt(stored)
        return stored


def in_batches(
    decode: Callable[[Sequence[int]], list[list[Prediction]]], plan: Sequence[list[int]], label: str
) -> list[list[Prediction]]:
    """The beam of every row, in order. `plan` has the rows of each batch, and `decode` gives their beams."""
    beams: dict[int, list[Prediction]] = {}
    for rows in progress(plan, label, unit="batch") if label else plan:
        beams.update(zip(rows, within_memory(decode, rows), strict=True))
    return [beams[row] for row in range(len(beams))]
