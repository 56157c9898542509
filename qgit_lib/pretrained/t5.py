"""A frozen T5 with a low-rank update (LoRA, Hu et al. 2021) on the linear maps of its blocks."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from qgit_lib.cache import derived
from qgit_lib.errors import QgitError
from qgit_lib.pretrained import hub
from qgit_lib.pretrained.t5_prompts import Prompt, Prompts, Spelling
from qgit_lib.pretrained.t5_search import t5_search
from qgit_lib.questions.batching import Input, Step, TrainingData
from qgit_lib.questions.config import FlanConfig, Search, T5Config
from qgit_lib.questions.models import System
from qgit_lib.questions.search import (
    Allowed,
    Beams,
    Prediction,
    in_batches,
    in_columns,
    predictions,
)

LONGEST_INPUT = 2048  # in T5's tokens: room for the longest sentence that a passage gives, and its relation

BATCH_TOKENS = {"cpu": 4_000, "cuda": 40_000}  # in decoding
PIECE = {"cpu": 16, "cuda": 1_024}  # the most training pairs that go through the model at once
POOL = 30  # batches are cut from this many batches' worth of pairs, sorted by length
IGNORED = -100  # the label of padding
DECODED_AT_ONCE = 250  # items, whose beams are cached together


class LowRank(nn.Module):
    """x W' + x A' B', where only A (`down`) and B (`up`) are trained. It starts as W alone."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    @property
    def weight(self) -> Tensor:  # T5 asks each map for the type of its weights
        return self.frozen.weight

    def forward(self, x: Tensor) -> Tensor:
        linear = nn.functional.linear
        return linear(x, self.weight) + linear(linear(x, self.down), self.up)


class TunedT5(System[Prompts]):
    """The base model that `config` names, with an untrained adapter that is the same for the same seed."""

    config: T5Config
    libraries = ("torch", "transformers")
    single_pass = cased = True

    def __init__(self, config: T5Config) -> None:
        super().__init__()
        self.config = config
        self.reads_relation = not isinstance(config, FlanConfig)
        self.tokeniser, self.network = _load_base(config.base)
        self.spelling = Spelling(
            lambda letter: self.tokeniser.unk_token_id not in self.tokeniser.encode(letter)
        )
        self.network.requires_grad_(False).eval()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            for name, module in list(self.network.named_modules()):
                if isinstance(module, nn.Linear) and name.rpartition(".")[2] in config.adapted:
                    self.network.set_submodule(name, LowRank(module, config.rank))

    @cached_property
    def base_checksum(self) -> str:
        """Of the frozen weights. Read it before `merge`, which changes them."""
        return hub.weights_checksum(self.network)

    def starting_point(self, tuned_from: str | None) -> dict[str, Any]:
        return {"base": {"name": self.config.base, "weights_sha256": self.base_checksum}}

    def train(self, mode: bool = True) -> "TunedT5":
        return self  # never in training mode: one pass needs no dropout

    def learnt(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}

    @torch.no_grad()
    def set_learnt(self, weights: Mapping[str, Tensor]) -> None:
        for name, weight in self.learnt().items():
            weight.copy_(weights[name])

    def round_to_stored(self) -> dict[str, Tensor]:
        """An adapter is stored in one byte a weight, with a scale for each tensor."""
        stored = {}
        for name, weight in self.learnt().items():
            stored[f"{name}.scale"] = scale = weight.detach().abs().max().clamp_min(1e-12) / 127
            stored[name] = (weight.detach() / scale).round().to(torch.int8)
        self.merge(stored)
        return stored

    @torch.no_grad()
    def merge(self, stored: Mapping[str, Tensor]) -> None:
        """Add a stored adapter into the base's own weights, which ends training and speeds up decoding."""
        self.set_learnt(
            {name: codes * stored[f"{name}.scale"] for name, codes in stored.items() if codes.ndim}
        )
        for name, module in list(self.network.named_modules()):
            if isinstance(module, LowRank):
                module.weight.add_(module.up @ module.down)
                self.network.set_submodule(name, module.frozen)

    def read(self, inputs: Sequence[Input]) -> Prompts:
        blank = [""] * len(inputs)
        return Prompts(blank, [Prompt.of(*one) for one in inputs], blank)

    def references(self, data: Prompts) -> list[str]:
        return data.questions

    def tokens(self, texts: Sequence[str], longest: int) -> list[list[int]]:
        """The ids of each text, cut to the `longest`."""
        folded = [self.spelling.fold(text) for text in texts]
        return self.tokeniser(folded, truncation=True, max_length=longest)["input_ids"] if folded else []

    def inputs(self, prompts: Sequence[Prompt], longest: int = LONGEST_INPUT) -> list[list[int]]:
        """The ids of each prompt."""
        return self.tokens([prompt.text(self.config) for prompt in prompts], longest)

    def batch(self, inputs: Sequence[list[int]]) -> dict[str, Tensor]:
        """`inputs` padded, as the network takes them. (B, S) each"""
        ids = self._padded(inputs, self.tokeniser.pad_token_id)
        return {"input_ids": ids, "attention_mask": (ids != self.tokeniser.pad_token_id).long()}

    def _padded(self, sequences: Sequence[list[int]], padding: int) -> Tensor:
        width = max(map(len, sequences))
        rows = [sequence + [padding] * (width - len(sequence)) for sequence in sequences]
        return torch.tensor(rows, device=self.network.device)

    def training_data(self, data: Prompts) -> TrainingData:
        config = self.config
        inputs = self.inputs(data.prompts, config.longest_input)
        targets = self.tokens(data.questions, config.longest_input)

        def plan(epoch: int) -> list[np.ndarray]:
            """Every pair once, in random batches of like length."""
            random = np.random.default_rng(config.seed)
            pools = batched(random.permutation(len(inputs)), config.batch_size * POOL)
            ordered = (sorted(pool, key=lambda row: len(inputs[row])) for pool in pools)
            cut = [np.array(rows) for pool in ordered for rows in batched(pool, config.batch_size)]
            return [cut[i] for i in random.permutation(len(cut))]

        def piece(rows: Sequence[int]) -> dict[str, Tensor]:
            labels = self._padded([targets[row] for row in rows], IGNORED)
            return self.batch([inputs[row] for row in rows]) | {"labels": labels}

        def steps(plan: list[np.ndarray]) -> Iterator[Step]:
            for rows in plan:  # in pieces whose questions are of like length, so that little is padding
                ordered = sorted(rows, key=lambda row: len(targets[row]))
                pieces = list(map(piece, batched(ordered, PIECE[self.network.device.type])))
                yield Step(pieces, sum(len(targets[row]) for row in rows))

        return TrainingData(np.array(list(map(len, targets))), plan, steps)

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        labels = batch["labels"]
        previous = self.network.prepare_decoder_input_ids_from_labels(labels)
        output = self.network(batch["input_ids"], batch["attention_mask"], previous, use_cache=False)
        losses = nn.functional.cross_entropy(output.logits.flatten(0, 1), labels.flatten(), reduction="none")
        return (-losses).exp().view_as(labels), torch.zeros_like(labels)  # (B, T)

    def predict(
        self,
        data: Prompts,
        search: Search | None = None,
        label: str = "",
        allowed: Allowed[str] | None = None,
    ) -> Beams:
        inputs, room = self.inputs(data.prompts), BATCH_TOKENS[self.network.device.type]
        plan: list[list[int]] = []
        for row in sorted(range(len(inputs)), key=lambda row: len(inputs[row])):
            # A short input still needs room for its question.
            if not plan or (len(plan[-1]) + 1) * max(len(inputs[row]), 40) > room:
                plan.append([])
            plan[-1].append(row)

        def decode(rows: Sequence[int]) -> Beams:
            def written(_: int, ids: list[int]) -> list[str]:
                return self.tokeniser.decode(ids, clean_up_tokenization_spaces=False).split()

            def restored(at: int, ids: list[int]) -> list[str]:
                return self.spelling.restore(
                    " ".join(written(at, ids)), " ".join(data.prompts[rows[at]])
                ).split()

            batch, fits = self.batch([inputs[row] for row in rows]), in_columns(allowed, rows, written)
            beams = t5_search(self.network, self.tokeniser, batch, search or self.config.search, fits)
            return predictions(beams, restored)

        return in_batches(decode, plan, label)

    def predict_resumably(self, data: Prompts, search: Search | None, label: str, key: str) -> Beams:
        def decode(rows: Sequence[int]) -> Beams:
            part = data.subset(np.isin(np.arange(len(data)), rows))
            path = derived(
                "beams.json",
                (key, str(search), part.prompts),
                lambda path: path.write_text(json.dumps(self.predict(part, search))),
            )
            return [[Prediction(*one) for one in beam] for beam in json.loads(path.read_text())]

        by_length = np.argsort(list(map(len, self.inputs(data.prompts))), kind="stable")
        return in_batches(decode, [sorted(rows) for rows in batched(by_length, DECODED_AT_ONCE)], label)


def _load_base(base: str) -> tuple[Any, Any]:
    from transformers import AutoConfig, AutoTokenizer, T5ForConditionalGeneration

    kind = hub.from_pretrained(AutoConfig, base).model_type
    if kind != "t5":
        raise QgitError(f"{base} is a {kind} model, and not a T5.")
    # Inputs are short and of every shape, which fused attention kernels are slow to prepare for.
    network = hub.from_pretrained(
        T5ForConditionalGeneration, base, dtype=torch.float32, attn_implementation="eager"
    )
    for name, module in list(network.named_modules()):
        if type(module).__name__ == "NewGELUActivation":  # the same function, in one pass over memory
            network.set_submodule(name, nn.GELU("tanh"))
    return hub.from_pretrained(AutoTokenizer, base), network
