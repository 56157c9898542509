"""What every recurrent system is: an encoder, and a decoder that mixes generating with copying.

Axes, here and in every model: B examples, T question positions, S sentence positions, M relation positions,
A answer positions, L positions that can be copied, V output words, H the width, K beams.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from qgit_lib.questions.batching import (
    Batch,
    Batcher,
    Encoded,
    Input,
    Step,
    TrainingData,
    by_length,
    encode,
    length_chunks,
    shuffled,
)
from qgit_lib.questions.config import Config, Search
from qgit_lib.questions.models import System
from qgit_lib.questions.models.layers import Dropout, Words
from qgit_lib.questions.search import (
    Allowed,
    Beams,
    Memory,
    State,
    beam_search,
    in_batches,
    in_columns,
    predictions,
)
from qgit_lib.questions.vocabulary import END, PAD, START, UNKNOWN, Vocabulary

FLOOR = 1e-30  # in the search, so that a saturated gate rules out no word

CPU_BATCH, GPU_BATCH = 128, 1024


class Mixture(NamedTuple):
    """P(w) = generate * softmax(logits)[w] + the sum of `copy` over the source positions that hold w."""

    logits: Tensor  # (B, T, V)
    generate: Tensor  # (B, T, 1)
    copy: Tensor  # (B, T, L)
    inner: dict[str, Tensor]  # attentions and gates, for pictures; a "penalty" (B, T) joins the loss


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
    own_settings: dict[str, Any] = {}  # a user's class declares defaults here, and its models get the run's
    config: Config

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.own_settings = getattr(config, "own_settings", self.own_settings)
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
        for rows, steps in length_chunks(real):  # to skip most of the padding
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
        losses = cross_entropy(mixture.logits.flatten(0, 1), column.flatten(), reduction="none")  # (B * T,)
        return mixture.generate.squeeze(-1) * (-losses).exp().view_as(target)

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

    def read(self, inputs: Sequence[Input]) -> Encoded:
        return encode([one.example for one in inputs], self.vocabulary)

    def references(self, data: Encoded) -> list[str]:
        return data.questions(self.vocabulary)

    def trainable(self, data: Encoded) -> Encoded:
        return data.subset(data.lengths("sentence") <= self.config.longest_sentence)

    def training_data(self, data: Encoded) -> TrainingData:
        batcher = Batcher(data, self.device)
        return TrainingData(
            targets=data.lengths("question") - 1,
            plan=partial(shuffled, data, self.config.batch_size, self.config.seed),
            # The loss is summed over tokens and averaged over the batch, as SGD at rate 1 presumes.
            steps=lambda plan: (Step([batch], len(batch.question.word)) for batch in batcher(plan)),
        )

    def predict(
        self,
        data: Encoded,
        search: Search | None = None,
        label: str = "",
        allowed: Allowed[str] | None = None,
    ) -> Beams:
        words, batcher = self.vocabulary.words + data.extra_words, Batcher(data, self.device)
        search = search or self.config.search

        @torch.inference_mode()
        def decode(rows: Sequence[int]) -> Beams:
            memory, state = self.encode(next(batcher([rows])))
            memory["columns"] = self.columns(memory["source"])
            sources, V = memory["source"].tolist(), self.output_words

            def spell(at: int, columns: list[int]) -> list[str]:
                return [words[column if column < V else sources[at][column - V]] for column in columns]

            fits = in_columns(allowed, rows, spell)
            beams = beam_search(
                self.next_scores,
                memory,
                state,
                START,
                END,
                search,
                shared=self.beams_share_memory,
                allowed=fits,
            )
            return predictions(beams, spell)

        self.eval()
        plan = by_length(data, GPU_BATCH if self.device.type == "cuda" else CPU_BATCH)
        return in_batches(decode, [rows.tolist() for rows in plan], label)

    def next_scores(self, memory: Memory, state: State, column: Tensor) -> tuple[Tensor, State]:
        """One step of the search: log P (B * K, V + L) of what follows each beam's last `column` (B * K,)."""
        V = self.output_words
        column = column.view(len(memory["source"]), -1)  # (B, K) if beams share memory, or (B * K, 1)
        copied = memory["source"].gather(1, (column - V).clamp(min=0))
        previous = torch.where(column < V, column, copied)
        mixture, state = self.decode(memory, state, previous.view(-1, 1))
        scores = self.log_distribution(mixture, memory["columns"])
        scores[..., :END] = -torch.inf  # never padding, <unk> or a second start
        return scores.flatten(0, 1), state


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
