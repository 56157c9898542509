"""A frozen T5 with a low-rank update (LoRA, Hu et al. 2021) on the linear maps of its blocks.

It reads the sentence as it was written, with its answer marked. `t5` also reads the relation, and `flan-t5`
the sentences before.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.questions.config import FlanConfig, Search, T5Config
from qgit_lib.questions.examples import Example
from qgit_lib.questions.grounding import STAND_INS
from qgit_lib.questions.models import Prediction, Step, System, TrainingData, in_batches
from qgit_lib.questions.search import Allowed, Hypothesis, Memory, State, beam_search
from qgit_lib.relations import spell

_WORD = re.compile(r"\w+")

LONGEST_INPUT = 2048  # in T5's tokens: room for the longest sentence that a passage gives, and its relation

BATCH_TOKENS = {"cpu": 4_000, "cuda": 40_000}  # in decoding
PIECE = {"cpu": 16, "cuda": 1_024}  # the most training pairs that go through the model at once
POOL = 30  # batches are cut from this many batches' worth of pairs, sorted by length
IGNORED = -100  # the label of padding


class Prompt(NamedTuple):
    """The sentence in three parts, the relation, and the sentences before."""

    before: str
    answer: str
    after: str
    relation: str
    earlier: str = ""

    @classmethod
    def of(cls, example: Example, sentence: str, earlier: str = "") -> "Prompt":
        """The prompt for an example, spaced as in `sentence`, the text that it was parsed from."""
        words, answer = example.words, example.answer
        parts = range(answer.start), answer, range(answer.stop, len(words))
        before, marked, after = spell(list(map(tuple, parts)), words, sentence)
        relation = "; ".join(filter(None, example.relation.texts(words, sentence, bare=True)))
        return cls(before, marked, after, relation, earlier)

    @property
    def source(self) -> str:
        """The part of the passage that the model sees."""
        return " ".join([self.earlier, self.before, self.answer, self.after])

    def text(self, config: T5Config) -> str:
        """What T5 reads."""
        marked = f"{self.before} * {self.answer} * {self.after}"
        if isinstance(config, FlanConfig):
            text = f"{self.earlier} {marked} Write a question whose answer is: {self.answer}"
        else:
            text = (
                f"answer: {self.answer} context: {marked}" + f" relation: {self.relation}" * config.relation
            )
        return " ".join(text.split())


@dataclass(frozen=True)
class Prompts:
    """Many examples as T5 reads them. A question is empty where there is none to learn or to score."""

    ids: list[str]
    prompts: list[Prompt]
    questions: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    def subset(self, kept: np.ndarray) -> "Prompts":
        """The examples where the mask `kept` is true."""
        return Prompts(*(list(compress(column, kept)) for column in vars(self).values()))


class Spelling(dict[int, str]):
    """T5's vocabulary lacks letters such as ñ and ō. They are folded on the way in and restored after.

    This is a table for `str.translate` that fills itself. `known` tells whether the tokeniser has a letter.
    """

    def __init__(self, known: Callable[[str], bool]) -> None:
        super().__init__({ord("<"): " "})  # so that no text can spell a special token
        self.known = known

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if not (letter.isspace() or self.known(letter)):
            parts = STAND_INS.get(letter) or unicodedata.normalize("NFKD", letter)
            letter = "".join(filter(self.known, parts))
        self[code] = letter
        return letter

    def fold(self, text: str) -> str:
        """`text` with the nearest known letter for each unknown one, or none if there is none."""
        return " ".join(text.translate(self).split())

    def restore(self, question: str, source: str) -> str:
        """`question` with each word that was folded in `source` spelt as it is there."""
        words = _WORD.findall(unicodedata.normalize("NFC", source))
        plain = set(words)
        originals = {folded: word for word in words if (folded := self.fold(word)) not in plain}
        return _WORD.sub(lambda match: originals.get(match[0], match[0]), question)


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

    def __init__(self, config: T5Config) -> None:
        super().__init__()
        self.config = config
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
        return store.weights_checksum(self.network)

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

    def read(
        self, examples: Sequence[Example], sentences: Sequence[str], earlier: Sequence[str] = ()
    ) -> Prompts:
        blank = [""] * len(examples)
        return Prompts(blank, list(map(Prompt.of, examples, sentences, earlier or blank)), blank)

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
        labels, previous = (
            batch["labels"],
            self.network.prepare_decoder_input_ids_from_labels(batch["labels"]),
        )
        output = self.network(batch["input_ids"], batch["attention_mask"], previous, use_cache=False)
        losses = nn.functional.cross_entropy(output.logits.flatten(0, 1), labels.flatten(), reduction="none")
        return (-losses).exp().view_as(labels), torch.zeros_like(labels)  # (B, T)

    def predict(
        self,
        data: Prompts,
        search: Search | None = None,
        label: str = "",
        allowed: Allowed[str] | None = None,
    ) -> list[list[Prediction]]:
        inputs, room = self.inputs(data.prompts), BATCH_TOKENS[self.network.device.type]
        plan: list[list[int]] = []
        for row in sorted(range(len(inputs)), key=lambda row: len(inputs[row])):
            # A short input still needs room for its question.
            if not plan or (len(plan[-1]) + 1) * max(len(inputs[row]), 40) > room:
                plan.append([])
            plan[-1].append(row)

        def text(ids: list[int]) -> str:
            return self.tokeniser.decode(ids, clean_up_tokenization_spaces=False)

        def prediction(found: Hypothesis, row: int) -> Prediction:
            words = self.spelling.restore(text(found.columns), " ".join(data.prompts[row])).split()
            return Prediction(words, found.log_probability, len(found.columns) + 1)

        def decode(rows: Sequence[int]) -> list[list[Prediction]]:
            fits = (lambda at, ids, whole: allowed(rows[at], text(ids).split(), whole)) if allowed else None
            batch = self.batch([inputs[row] for row in rows])
            beams = t5_search(self.network, self.tokeniser, batch, search or self.config.search, fits)
            return [[prediction(found, row) for found in beam] for row, beam in zip(rows, beams, strict=True)]

        return in_batches(decode, plan, label)


def _load_base(base: str) -> tuple[Any, Any]:
    from transformers import AutoConfig, AutoTokenizer, T5ForConditionalGeneration

    kind = store.pretrained(AutoConfig, base).model_type
    if kind != "t5":
        raise QgitError(f"{base} is a {kind} model, and not a T5.")
    # Inputs are short and of every shape, which fused attention kernels are slow to prepare for.
    network = store.pretrained(
        T5ForConditionalGeneration, base, dtype=torch.float32, attn_implementation="eager"
    )
    for name, module in list(network.named_modules()):
        if type(module).__name__ == "NewGELUActivation":  # the same function, in one pass over memory
            network.set_submodule(name, nn.GELU("tanh"))
    return store.pretrained(AutoTokenizer, base), network


@torch.inference_mode()
def t5_search(
    network: Any, tokeniser: Any, batch: dict[str, Tensor], search: Search, allowed: Allowed[int] | None
) -> list[list[Hypothesis]]:
    """The beam of each input of `batch`. No special token is written.

    The decoder's step is written out so that an input's beams share its keys and values. The library's own
    step copies those for each beam, and reading the copies takes longer than the arithmetic.

    Axes: B inputs, K beams, H heads, S input tokens, T tokens written, D the model's width, E a head's.
    """
    config, decoder = network.config, network.decoder
    special = {*tokeniser.all_special_ids, *tokeniser.get_added_vocab().values()} - {tokeniser.eos_token_id}
    banned = torch.tensor([*special, *range(len(tokeniser), config.vocab_size)], device=network.device)

    def heads(x: Tensor) -> Tensor:
        return x.unflatten(-1, (config.num_heads, -1)).transpose(1, 2)  # (B, S, H * E) -> (B, H, S, E)

    def attend(layer: Any, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        weights = (heads(layer.q(x)) @ keys.mT + bias).softmax(-1)  # T5 does not scale them
        return layer.o((weights @ values).transpose(1, 2).flatten(2))

    def step(memory: Memory, state: State, previous: Tensor) -> tuple[Tensor, State]:
        x, length = decoder.embed_tokens(previous)[:, None], state[0].size(2) + 1  # (B * K, 1, D)
        positions = decoder.block[0].layer[0].SelfAttention.compute_bias(length, length)[:, :, -1:]
        written: list[Tensor] = []
        for i, (own, cross, feed_forward) in enumerate(block.layer for block in decoder.block):
            layer, normed = own.SelfAttention, own.layer_norm(x)
            for past, project in zip(state[2 * i : 2 * i + 2], (layer.k, layer.v), strict=True):
                written.append(torch.cat([past, heads(project(normed))], 2))  # (B * K, H, T, E)
            x = x + attend(layer, normed, written[-2], written[-1], positions)
            beams = cross.layer_norm(x).view(len(memory["padding"]), -1, config.d_model)  # (B, K, D)
            keys, values = memory[f"keys {i}"], memory[f"values {i}"]
            x = feed_forward(
                x + attend(cross.EncDecAttention, beams, keys, values, memory["padding"]).view_as(x)
            )
        x = decoder.final_layer_norm(x[:, 0]) * (config.d_model**-0.5 if config.scale_decoder_outputs else 1)
        return network.lm_head(x).log_softmax(-1).index_fill_(1, banned, -torch.inf), tuple(written)

    encoded = network.encoder(**batch).last_hidden_state  # (B, S, D)
    memory = {"padding": batch["attention_mask"].float().log()[:, None, None]}  # (B, 1, 1, S)
    for i, block in enumerate(decoder.block):
        layer = block.layer[1].EncDecAttention
        memory[f"keys {i}"], memory[f"values {i}"] = (
            heads(f(encoded)).contiguous() for f in (layer.k, layer.v)
        )
    empty = (memory["keys 0"][:, :, :0],) * 2 * len(decoder.block)
    start, end = tokeniser.pad_token_id, tokeniser.eos_token_id
    return beam_search(step, memory, empty, start, end, search, patient=True, shared=True, allowed=allowed)
