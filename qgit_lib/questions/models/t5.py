"""A frozen T5 with a low-rank update (LoRA, Hu et al. 2021) on each attention and feed-forward map.

It reads the sentence as it was written, with its answer marked, and the relation.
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
from qgit_lib.errors import QgitError, progress
from qgit_lib.questions.config import Search, T5Config
from qgit_lib.questions.examples import Example
from qgit_lib.questions.models import Prediction, Step, System, TrainingData
from qgit_lib.questions.search import Hypothesis, Memory, State, beam_search
from qgit_lib.relations import spell

_WORD = re.compile(r"\w+")
_STAND_INS = dict(zip("{}łŁøØđıðæÆœ‐−", [*"()lLoOdid", "ae", "Ae", "oe", "-", "-"], strict=True))

LONGEST_INPUT = 2048  # in T5's tokens: room for the longest sentence that a passage gives, and its relation

BATCH_TOKENS = {"cpu": 4_000, "cuda": 40_000}  # in decoding
PIECE = {"cpu": 16, "cuda": 1_024}  # the most training pairs that go through the model at once
POOL = 30  # batches are cut from this many batches' worth of pairs, sorted by length
IGNORED = -100  # the label of padding


class Prompt(NamedTuple):
    """The sentence in three parts, and the relation."""

    before: str
    answer: str
    after: str
    relation: str

    @classmethod
    def of(cls, example: Example, sentence: str) -> "Prompt":
        """The prompt for an example, spaced as in `sentence`, the text that it was parsed from."""
        words, answer = example.words, example.answer
        parts = range(answer.start), answer, range(answer.stop, len(words))
        before, marked, after = spell(list(map(tuple, parts)), words, sentence)
        return cls(
            before, marked, after, "; ".join(filter(None, example.relation.texts(words, sentence, bare=True)))
        )

    def text(self, with_relation: bool) -> str:
        """What T5 reads."""
        text = f"answer: {self.answer} context: {self.before} * {self.answer} * {self.after}"
        return " ".join((f"{text} relation: {self.relation}" if with_relation else text).split())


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
            parts = _STAND_INS.get(letter) or unicodedata.normalize("NFKD", letter)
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
                if isinstance(module, nn.Linear) and ".block." in name:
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
                module.frozen.weight = nn.Parameter(module.weight + module.up @ module.down, False)
                self.network.set_submodule(name, module.frozen)

    def read(self, examples: Sequence[Example], sentences: Sequence[str]) -> Prompts:
        blank = [""] * len(examples)
        return Prompts(blank, list(map(Prompt.of, examples, sentences)), blank)

    def references(self, data: Prompts) -> list[str]:
        return data.questions

    def tokens(self, texts: Sequence[str], longest: int) -> list[list[int]]:
        """The ids of each text, cut to the `longest`."""
        folded = [self.spelling.fold(text) for text in texts]
        return self.tokeniser(folded, truncation=True, max_length=longest)["input_ids"] if folded else []

    def inputs(self, prompts: Sequence[Prompt], longest: int = LONGEST_INPUT) -> list[list[int]]:
        """The ids of each prompt."""
        return self.tokens([prompt.text(self.config.relation) for prompt in prompts], longest)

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

    def predict(self, data: Prompts, search: Search | None = None, label: str = "") -> list[list[Prediction]]:
        inputs, room = self.inputs(data.prompts), BATCH_TOKENS[self.network.device.type]
        plan: list[list[int]] = []
        for row in sorted(range(len(inputs)), key=lambda row: len(inputs[row])):
            # A short input still needs room for its question.
            if not plan or (len(plan[-1]) + 1) * max(len(inputs[row]), 40) > room:
                plan.append([])
            plan[-1].append(row)

        def prediction(found: Hypothesis, prompt: Prompt) -> Prediction:
            text = self.tokeniser.decode(found.columns, clean_up_tokenization_spaces=False)
            words = self.spelling.restore(text, " ".join(prompt)).split()
            return Prediction(words, found.log_probability, len(found.columns) + 1)

        beams: list[list[Prediction]] = [[] for _ in inputs]
        for rows in progress(plan, label, unit="batch") if label else plan:
            found = _search(self, [inputs[row] for row in rows], search or self.config.search)
            for row, beam in zip(rows, found, strict=True):
                beams[row] = [prediction(one, data.prompts[row]) for one in beam]
        return beams


def _load_base(base: str) -> tuple[Any, Any]:
    from transformers import AutoConfig, AutoTokenizer, T5ForConditionalGeneration

    kind = store.pretrained(AutoConfig, base).model_type
    if kind != "t5":
        raise QgitError(f"{base} is a {kind} model, and not a T5.")
    # Inputs are short and of every shape, which fused attention kernels are slow to prepare for.
    network = store.pretrained(
        T5ForConditionalGeneration, base, dtype=torch.float32, attn_implementation="eager"
    )
    return store.pretrained(AutoTokenizer, base), network


@torch.inference_mode()
def _search(model: TunedT5, inputs: list[list[int]], search: Search) -> list[list[Hypothesis]]:
    from transformers import DynamicCache, EncoderDecoderCache

    tokeniser, network = model.tokeniser, model.network
    special = {*tokeniser.all_special_ids, *tokeniser.get_added_vocab().values()} - {tokeniser.eos_token_id}
    banned = torch.tensor(
        [*special, *range(len(tokeniser), network.config.vocab_size)], device=network.device
    )

    # The state is the decoder's keys and values, layer by layer. Those of the input join the memory.
    def pack(tensors: Sequence[Tensor]) -> Any:
        pairs = list(zip(tensors[::2], tensors[1::2], strict=True))
        cache: Any = DynamicCache([(keys[:, :, :0], values[:, :, :0]) for keys, values in pairs])
        for layer, pair in zip(cache.layers, pairs, strict=True):
            layer.keys, layer.values = pair  # the constructor would copy them, at every step
        return cache

    def unpack(cache: Any) -> State:
        return tuple(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    def step(memory: Memory, state: State, previous: Tensor) -> tuple[Tensor, State]:
        encoded, mask, *attended = memory.values()
        output = network(
            encoder_outputs=(encoded,),
            attention_mask=mask,
            decoder_input_ids=previous[:, None],
            past_key_values=EncoderDecoderCache(pack(state), pack(attended)),
            use_cache=True,
        )
        scores = output.logits[:, 0].log_softmax(-1).index_fill_(1, banned, -torch.inf)
        return scores, unpack(output.past_key_values.self_attention_cache)

    batch, start = model.batch(inputs), tokeniser.pad_token_id
    first = network(
        **batch, decoder_input_ids=torch.full_like(batch["input_ids"][:, :1], start), use_cache=True
    )
    memory = {"encoded": first.encoder_last_hidden_state, "mask": batch["attention_mask"]}
    memory |= {str(i): tensor for i, tensor in enumerate(unpack(first.past_key_values.cross_attention_cache))}
    empty = tuple(tensor[:, :, :0] for tensor in unpack(first.past_key_values.self_attention_cache))

    return beam_search(step, memory, empty, start, tokeniser.eos_token_id, search, patient=True)
