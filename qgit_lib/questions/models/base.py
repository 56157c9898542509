"""What every recurrent system is: an encoder, and a decoder that mixes generating with copying.

Axes, here and in every model: B examples, T question positions, S sentence positions, M relation positions,
A answer positions, L positions that can be copied, V output words, H the width, K beams.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding, linear, pad

from qgit_lib.questions.batching import (
    CASES,
    INSIDE,
    Batch,
    Batcher,
    Encoded,
    Tokens,
    by_length,
    encode,
    length_chunks,
    shuffled,
)
from qgit_lib.questions.config import Config, Search
from qgit_lib.questions.examples import Example
from qgit_lib.questions.models import Prediction, Step, System, TrainingData, in_batches
from qgit_lib.questions.search import Allowed, Memory, State, beam_search
from qgit_lib.questions.vocabulary import END, PAD, START, UNKNOWN, Vocabulary

FLOOR = 1e-30  # in the search, so that a saturated gate rules out no word

CPU_BATCH, GPU_BATCH = 128, 1024


class Mixture(NamedTuple):
    """P(w) = generate * softmax(logits)[w] + the sum of `copy` over the source positions that hold w."""

    logits: Tensor  # (B, T, V)
    generate: Tensor  # (B, T, 1)
    copy: Tensor  # (B, T, L)
    inner: dict[str, Tensor]  # attentions and gates, for losses and pictures


def by_example(x: Tensor, memory: Memory) -> Tensor:
    """Put an example's beams side by side, (B * K, 1, ...) -> (B, K, ...). (B, T, ...) stays as it is."""
    return x.reshape(len(memory["source"]), -1, x.size(-1))


def add_probability(scores: Tensor, columns: Tensor, p: Tensor) -> Tensor:
    """Add `p` to some `columns` of log-probabilities, which may repeat. Only those are exponentiated."""
    scores.scatter_(2, columns, scores.gather(2, columns).exp()).scatter_add_(2, columns, p)
    return scores.scatter_(2, columns, scores.gather(2, columns).clamp(min=FLOOR).log())


class QuestionModel(System[Encoded]):
    """A system implements `encode` and `decode`. Training and beam search need nothing else."""

    copies = True  # if false, the system generates every word, and `Mixture.copy` is zero
    large_output = False  # if true, or if it never copies, it can generate `output_words_without_copying`
    # If true, `decode` also takes one step of K beams for each row of memory, and gives them as its T axis.
    beams_share_memory = False
    least_padding = 1  # a batch is decoded in two chunks if that skips this many positions of padding
    config: Config

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        wanted = (
            config.output_words_without_copying
            if self.large_output or not self.copies
            else config.output_words
        )
        self.output_words = min(wanted, len(vocabulary.words))
        self.words = Words(vocabulary, config.tuned_words)
        self.dropout = Dropout(config.dropout)

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        """What the decoder attends to, and its first state.

        Every tensor has the batch first. `memory["source"]` (B, L) has the word ids that can be copied.
        """
        raise NotImplementedError

    def decode(self, memory: Memory, state: State, previous: Tensor) -> tuple[Mixture, State]:
        """The next word's distribution after each word of `previous` (B, T), and the last state."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        memory, state = self.encode(batch)
        previous, target = batch.question.word[:, :-1], batch.question.word[:, 1:]  # (B, T)
        real = target != PAD
        P, penalty = (torch.zeros(target.shape, device=target.device) for _ in range(2))
        for rows, steps in length_chunks(real, self.least_padding):  # to skip most of the padding
            memory, state = {name: t[rows] for name, t in memory.items()}, tuple(t[rows] for t in state)
            mixture, state = self.decode(memory, state, previous[rows, steps])
            P[rows, steps] = self.probability(mixture, memory["source"], target[rows, steps])
            penalty[rows, steps] = mixture.inner.get("penalty", 0)
        return torch.where(real, P, 1), penalty * real

    def probability(self, mixture: Mixture, source: Tensor, target: Tensor) -> Tensor:
        """P(target), without building the whole distribution. A word out of all reach counts as <unk>."""
        if not self.copies:
            return self.generated(mixture, target)
        holds = source[:, None, :] == target[:, :, None]  # (B, T, L)
        only_copied = (target >= self.output_words) & holds.any(-1)
        return self.generated(mixture, target) * ~only_copied + (mixture.copy * holds).sum(-1)

    def generated(self, mixture: Mixture, target: Tensor) -> Tensor:
        """The probability of generating `target` (B, T), or <unk> where the output layer lacks it."""
        column = target.masked_fill(target >= self.output_words, UNKNOWN)
        chosen = self.softmax_at(mixture.logits.flatten(0, 1), column.flatten())
        return mixture.generate.squeeze(-1) * chosen.view_as(target)

    def softmax_at(self, logits: Tensor, column: Tensor) -> Tensor:
        """softmax(logits)[column] in each row. (N, V) and (N,) -> (N,)"""
        return (-cross_entropy(logits, column, reduction="none")).exp()

    def columns(self, source: Tensor) -> Tensor:
        """Each source word's column in the distribution: its id, or else V + where it first occurs. (B, L)"""
        first = (source[:, :, None] == source[:, None, :]).byte().argmax(-1)
        return torch.where(source < self.output_words, source, self.output_words + first)

    def log_distribution(self, mixture: Mixture, columns: Tensor) -> Tensor:
        """log P over the output words and then the source positions. (B, T, V + L)"""
        generated = mixture.logits.float().log_softmax(-1).add_(mixture.generate.clamp(min=FLOOR).log())
        scores = torch.cat([generated, torch.full_like(mixture.copy, -torch.inf)], -1)
        return add_probability(scores, columns[:, None].expand_as(mixture.copy), mixture.copy)

    @property
    def device(self) -> torch.device:
        return self.words.pretrained.device

    def read(
        self, examples: Sequence[Example], sentences: Sequence[str] = (), earlier: Sequence[str] = ()
    ) -> Encoded:
        return encode(examples, self.vocabulary)

    def references(self, data: Encoded) -> list[str]:
        words = self.vocabulary.words + data.extra_words
        questions = (data.tokens[0, start + 1 : start + length - 1] for start, length in data.spans[:, -1])
        return [" ".join(words[i] for i in question) for question in questions]

    def training_data(self, data: Encoded) -> TrainingData:
        batcher, config = Batcher(data, self.device), self.config

        def steps(plan: list[np.ndarray]) -> Iterator[Step]:
            # The loss is summed over tokens and averaged over the batch, as SGD at rate 1 presumes.
            return (Step([batch], len(batch.question.word)) for batch in batcher(plan))

        targets = data.lengths("question") - 1
        return TrainingData(
            targets, lambda epoch: shuffled(data, config.batch_size, config.seed, epoch), steps
        )

    def predict(
        self,
        data: Encoded,
        search: Search | None = None,
        label: str = "",
        allowed: Allowed[str] | None = None,
    ) -> list[list[Prediction]]:
        words, batcher = self.vocabulary.words + data.extra_words, Batcher(data, self.device)

        def decode(rows: Sequence[int]) -> list[list[Prediction]]:
            fits = (lambda at, ids, end: allowed(rows[at], [words[i] for i in ids], end)) if allowed else None
            beams = self._search(next(batcher([np.array(rows)])), search or self.config.search, fits)
            return [
                [Prediction([words[i] for i in ids], total, len(ids) + 1) for ids, total in beam]
                for beam in beams
            ]

        self.eval()
        plan = by_length(data, GPU_BATCH if self.device.type == "cuda" else CPU_BATCH)
        return in_batches(decode, [rows.tolist() for rows in plan], label)

    @torch.inference_mode()
    def _search(
        self, batch: Batch, search: Search, allowed: Allowed[int] | None
    ) -> list[list[tuple[list[int], float]]]:
        """Each example's beam, as word ids and log-probabilities."""
        V = self.output_words

        def step(memory: Memory, state: State, column: Tensor) -> tuple[Tensor, State]:
            column = column.view(len(memory["source"]), -1)  # (B, K) if beams share memory, or (B * K, 1)
            previous = torch.where(column < V, column, memory["source"].gather(1, (column - V).clamp(min=0)))
            mixture, state = self.decode(memory, state, previous.view(-1, 1))
            scores = self.log_distribution(mixture, memory["columns"])
            scores[..., :END] = -torch.inf  # never padding, <unk> or a second start
            return scores.flatten(0, 1), state

        memory, state = self.encode(batch)
        memory["columns"], sources = self.columns(memory["source"]), memory["source"].tolist()

        def ids(row: int, columns: list[int]) -> list[int]:
            return [c if c < V else sources[row][c - V] for c in columns]

        fits = allowed and (lambda row, columns, whole: allowed(row, ids(row, columns), whole))
        beams = beam_search(
            step, memory, state, START, END, search, shared=self.beams_share_memory, allowed=fits
        )
        return [
            [(ids(row, one.columns), one.log_probability) for one in beam] for row, beam in enumerate(beams)
        ]


class StepwiseModel(QuestionModel):
    """A decoder that feeds its context back, and so must go a word at a time."""

    def step(self, memory: Memory, state: State, word: Tensor) -> tuple[dict[str, Tensor], State]:
        """Read one word's vector (B, 1, D). Give what `read_out` needs (B, 1, ...), and the state."""
        raise NotImplementedError

    def read_out(self, memory: Memory, steps: dict[str, Tensor]) -> Mixture:
        """All steps' distributions at once."""
        raise NotImplementedError

    def embed(self, memory: Memory, previous: Tensor) -> Tensor:
        """The vectors of the words that the decoder reads. (B, T) -> (B, T, D)"""
        return self.words(previous)

    def decode(self, memory: Memory, state: State, previous: Tensor) -> tuple[Mixture, State]:
        steps = []
        for word in self.dropout(self.embed(memory, previous)).split(1, dim=1):
            step, state = self.step(memory, state, word)
            steps.append(step)
        joined = {name: torch.cat([step[name] for step in steps], 1) for name in steps[0]}  # (B, T, ...)
        return self.read_out(memory, joined), state


class Words(nn.Module):
    """Pretrained vectors, plus a learnt change for the first `tuned` words. Only the change is stored."""

    pretrained: Tensor

    def __init__(self, vocabulary: Vocabulary, tuned: int) -> None:
        super().__init__()
        self.register_buffer("pretrained", torch.from_numpy(vocabulary.vectors).float(), persistent=False)
        self.size, self.width = vocabulary.vectors.shape
        self.change = nn.Parameter(torch.zeros(min(tuned, self.size), self.width))

    def forward(self, ids: Tensor) -> Tensor:
        ids = ids.masked_fill(ids >= self.size, UNKNOWN)
        tuned = len(self.change)
        change = embedding(ids.clamp(max=tuned), pad(self.change, (0, 0, 0, 1)), padding_idx=tuned)
        return embedding(ids, self.pretrained) + change

    def scores(self, queries: Tensor, bias: Tensor) -> Tensor:
        """Each query's product with the first `len(bias)` words. Only the tuned ones cost a gradient."""
        change = self.change[: len(bias)]
        scores = linear(queries.flatten(0, -2), self.pretrained[: len(bias)], bias)
        scores[:, : len(change)] += linear(queries.flatten(0, -2), change)
        return scores.unflatten(0, queries.shape[:-1])


class Tags(nn.Module):
    """The embeddings of the named token features, side by side. "case" counts only if the preset has it."""

    def __init__(self, config: Config, vocabulary: Vocabulary, names: Sequence[str]) -> None:
        super().__init__()
        sizes = {"pos": len(vocabulary.pos), "ner": len(vocabulary.ner), "case": CASES, "bio": INSIDE + 1}
        used = [name for name in names if name != "case" or config.case_feature]
        self.tables = nn.ModuleDict({name: nn.Embedding(sizes[name], config.feature_width) for name in used})
        self.width = len(used) * config.feature_width

    def forward(self, tokens: Tokens) -> Tensor:
        return torch.cat([table(getattr(tokens, name)) for name, table in self.tables.items()], -1)


class Dropout(nn.Dropout):
    """Decides four units from each random number. One number a unit would cost a twelfth of a step."""

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or not self.training:
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= round(self.p * 2**16) - 2**15
        return x * kept.to(x.dtype).div_(1 - self.p)
