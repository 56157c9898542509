"""The question generators, one file a system. `System` is all that training, recording and asking use."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from qgit_lib.questions.batching import Input, TrainingData
from qgit_lib.questions.config import Search
from qgit_lib.questions.search import Allowed, Beams


class System[Data](nn.Module):
    """A question generator, which takes many examples at a time in the form `Data`."""

    config: Any
    libraries: tuple[str, ...] = ("torch",)  # whose versions a run records
    single_pass = False  # if true, training has no epoch to choose, and measures nothing on dev
    # What `qgit ask` must know of a system.
    cased = False  # if true, it writes finished text, and not lower-cased tokens
    reads_relation = True

    def read(self, inputs: Sequence[Input]) -> Data:
        """`inputs` as this system reads them."""
        raise NotImplementedError

    def references(self, data: Data) -> list[str]:
        """The question that a person wrote for each example, or "" where `data` has none."""
        raise NotImplementedError

    def predict(
        self, data: Data, search: Search | None = None, label: str = "", allowed: Allowed[str] | None = None
    ) -> Beams:
        """The beam of each example, best first, of the questions whose words are `allowed`.

        With a `label`, a progress bar is drawn.
        """
        raise NotImplementedError

    def predict_resumably(self, data: Data, search: Search | None, label: str, key: str) -> Beams:
        """`predict`. A slow system keeps what it has finished in the cache, under `key`."""
        return self.predict(data, search, label)

    def trainable(self, data: Data) -> Data:
        """The pairs that training uses."""
        return data

    def training_data(self, data: Data) -> TrainingData:
        """`data` in batches on this model's device."""
        raise NotImplementedError

    def starting_point(self, tuned_from: str | None) -> dict[str, Any]:
        """What a run records of its first weights. `tuned_from` is the checksum of a trained model's file."""
        return {"start": tuned_from}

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
        stored = {name: t.half() if t.is_floating_point() else t for name, t in self.learnt().items()}
        self.set_learnt(stored)
        return stored
