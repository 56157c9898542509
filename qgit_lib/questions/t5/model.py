"""A frozen T5 with a low-rank update (LoRA, Hu et al. 2021) on each attention and feed-forward map."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from qgit_lib import corpora, hub, store
from qgit_lib.errors import QgitError
from qgit_lib.questions.config import T5Config
from qgit_lib.questions.t5.prompts import Prompt
from qgit_lib.questions.t5.spelling import Spelling

FORMAT = 1
HEADER = "t5_adapter"
LONGEST_INPUT = 2048  # in T5's tokens: room for the longest sentence that a passage gives, and its relation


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


class TunedT5:
    """The base model that `config` names, with an untrained adapter that is the same for the same seed."""

    def __init__(self, config: T5Config) -> None:
        self.config = config
        self.tokeniser, self.network = _load_base(config.base)
        self.spelling = Spelling(self._known)
        self.network.requires_grad_(False).eval()  # never in training mode: one pass needs no dropout
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            for name, module in list(self.network.named_modules()):
                if isinstance(module, nn.Linear) and ".block." in name:
                    self.network.set_submodule(name, LowRank(module, config.rank))

    def _known(self, letter: str) -> bool:
        return self.tokeniser.unk_token_id not in self.tokeniser(letter)["input_ids"]

    def adapter(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}

    @torch.no_grad()
    def set_adapter(self, tensors: dict[str, Tensor]) -> None:
        for name, weight in self.adapter().items():
            weight.copy_(tensors[name])

    @torch.no_grad()
    def merge(self, tensors: dict[str, Tensor]) -> None:
        """Add an adapter into the base's own weights, which ends training and makes decoding faster."""
        self.set_adapter(tensors)
        for name, module in list(self.network.named_modules()):
            if isinstance(module, LowRank):
                module.frozen.weight = nn.Parameter(module.weight + module.up @ module.down, False)
                self.network.set_submodule(name, module.frozen)

    def tokens(self, texts: Sequence[str], longest: int) -> list[list[int]]:
        folded = [self.spelling.fold(text) for text in texts]
        return self.tokeniser(folded, truncation=True, max_length=longest)["input_ids"] if folded else []

    def inputs(self, prompts: Sequence[Prompt], longest: int = LONGEST_INPUT) -> list[list[int]]:
        return self.tokens([prompt.text(self.config.relation) for prompt in prompts], longest)

    def padded(self, sequences: Sequence[list[int]], padding: int) -> Tensor:
        width = max(map(len, sequences))
        rows = [sequence + [padding] * (width - len(sequence)) for sequence in sequences]
        return torch.tensor(rows, device=self.network.device)

    def batch(self, inputs: Sequence[list[int]]) -> dict[str, Tensor]:
        ids = self.padded(inputs, self.tokeniser.pad_token_id)
        return {"input_ids": ids, "attention_mask": (ids != self.tokeniser.pad_token_id).long()}


def _load_base(base: str) -> tuple[Any, Any]:
    from transformers import AutoConfig, AutoTokenizer, T5ForConditionalGeneration

    kind = hub.pretrained(AutoConfig, base).model_type
    if kind != "t5":
        raise QgitError(f"{base} is a {kind} model, and not a T5.")
    # Inputs are short and of every shape, which fused attention kernels are slow to prepare for.
    network = hub.pretrained(
        T5ForConditionalGeneration, base, dtype=torch.float32, attn_implementation="eager"
    )
    return hub.pretrained(AutoTokenizer, base), network


def stored(adapter: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """An adapter in one byte a weight, with a scale for each tensor."""
    tensors = {}
    for name, weight in adapter.items():
        scale = weight.detach().abs().max().clamp_min(1e-12) / 127
        tensors[name] = (weight.detach() / scale).round().to("cpu", torch.int8)
        tensors[f"{name}.scale"] = scale.cpu()
    return tensors


def restored(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: codes * tensors[f"{name}.scale"] for name, codes in tensors.items() if codes.ndim}


def adapter_file(tensors: dict[str, Tensor], config: T5Config, base_checksum: str) -> bytes:
    """The content of the file that `load_adapter` reads. `tensors` come from `stored`."""
    header = {"format": FORMAT, "config": asdict(config), "base_sha256": base_checksum}
    return save(tensors, {HEADER: json.dumps(header)})


def is_adapter(path: Path) -> bool:
    with suppress(SafetensorError, OSError), safe_open(path, "pt") as file:
        return HEADER in (file.metadata() or {})
    return False


def load_adapter(path: Path, base: str | Path | None = None) -> TunedT5:
    """The tuned model on the CPU. Its base is downloaded if need be, unless `base` is a copy of it."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[HEADER])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise QgitError(f"{path} is cut off or is not an adapter for t5.") from error
    store.check_version(path, header["format"], FORMAT)
    config = T5Config.from_dict(header["config"])
    model = TunedT5(replace(config, base=str(base or config.base)))
    if model.config.base not in hub.PINNED or model.config.base != config.base:
        hub.check_copy(model.network, model.config.base, config.base, _base_checksum(path, header))
    try:
        model.merge(restored(tensors))
    except (KeyError, RuntimeError) as error:
        raise QgitError(f"{path} does not fit {model.config.base}. It was tuned on {config.base}.") from error
    return model


def _base_checksum(path: Path, header: dict[str, Any]) -> str | None:
    """Of the base that an adapter was tuned on. The earliest adapters leave it to the record of their run."""
    if "base_sha256" in header:
        return header["base_sha256"]
    record = store.read_record(path.parent)
    if record and record.get("weights_sha256") == corpora.checksum(path):
        return record["origin"]["base"]["weights_sha256"]
    return None
