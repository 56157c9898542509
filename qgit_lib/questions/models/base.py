"""What every system is: an encoder, and a decoder that mixes generating with copying.

Axes, here and in every model: B examples, T question positions, S sentence positions, M relation positions,
A answer positions, L positions that can be copied, V output words, H the width.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from qgit_lib.questions.batching import Batch, stretches
from qgit_lib.questions.config import Config
from qgit_lib.questions.models import kernels
from qgit_lib.questions.models.dropout import Dropout
from qgit_lib.questions.models.embeddings import Words
from qgit_lib.questions.vocabulary import PAD, UNKNOWN, Vocabulary

type Memory = dict[
    str, Tensor
]  # (B, ...) each. "source" (B, L) is the word id at each position that can be copied
type State = tuple[Tensor, ...]  # (B, ...) each

TINY = 1e-20
FLOOR = 1e-30  # in the search, so that a saturated gate rules out no word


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
    """Add `p` to the `columns`, which may repeat, of log-probabilities. Only they leave the logarithm."""
    scores.scatter_(2, columns, scores.gather(2, columns).exp()).scatter_add_(2, columns, p)
    return scores.scatter_(2, columns, scores.gather(2, columns).clamp(min=FLOOR).log())


class QuestionModel(nn.Module):
    """A system implements `encode` and `decode`. Training and beam search need nothing else."""

    copies = True
    # If true, `decode` also takes one step of K beams for each row of memory, and gives them as its T axis.
    beams_share_memory = False

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        wanted = config.output_words if self.copies else config.output_words_without_copying
        self.output_words = min(wanted, len(vocabulary.words))
        self.words = Words(vocabulary, config.tuned_words, sparse=kernels.made_for(config))
        self.dropout = Dropout(config.dropout)

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        """What the decoder attends to, and its first state."""
        raise NotImplementedError

    def decode(self, memory: Memory, state: State, previous: Tensor) -> tuple[Mixture, State]:
        """The next word's distribution after each word of `previous` (B, T), and the last state."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Equation 8 with teacher forcing: each token's loss, and any penalty. (B, T), 0 on padding."""
        memory, state = self.encode(batch)
        previous, target = batch.question.word[:, :-1], batch.question.word[:, 1:]
        real = target != PAD
        loss, penalty = (torch.zeros(target.shape, device=target.device) for _ in range(2))
        least = kernels.STRETCH if kernels.in_use(self.config) else 1
        for rows, steps in stretches(real, least):  # to skip most of the padding
            memory, state = {name: t[rows] for name, t in memory.items()}, tuple(t[rows] for t in state)
            mixture, state = self.decode(memory, state, previous[rows, steps])
            loss[rows, steps] = -(
                self.probability(mixture, memory["source"], target[rows, steps]) + TINY
            ).log()
            penalty[rows, steps] = mixture.inner.get("penalty", 0)
        return loss * real, penalty * real

    def probability(self, mixture: Mixture, source: Tensor, target: Tensor) -> Tensor:
        """P(target), without building the whole distribution. A word out of all reach counts as <unk>."""
        holds = source[:, None, :] == target[:, :, None]  # (B, T, L)
        only_copied = (target >= self.output_words) & holds.any(-1)
        return self.generated(mixture, target) * ~only_copied + (mixture.copy * holds).sum(-1)

    def generated(self, mixture: Mixture, target: Tensor) -> Tensor:
        """The probability of generating `target` (B, T), or <unk> where the output layer lacks it."""
        column = target.masked_fill(target >= self.output_words, UNKNOWN)
        if kernels.in_use(self.config):
            chosen = kernels.Chosen.apply(mixture.logits.flatten(0, 1), column.reshape(-1, 1))
        else:
            chosen = (-cross_entropy(mixture.logits.flatten(0, 1), column.flatten(), reduction="none")).exp()
        return mixture.generate.squeeze(-1) * chosen.view_as(target)

    def columns(self, source: Tensor) -> Tensor:
        """Each source word's column in the distribution: its id, or else V + where it first occurs. (B, L)"""
        first = (source[:, :, None] == source[:, None, :]).byte().argmax(-1)
        return torch.where(source < self.output_words, source, self.output_words + first)

    def log_distribution(self, mixture: Mixture, columns: Tensor) -> Tensor:
        """log P over the output words and then the source positions. (B, T, V + L)"""
        generated = mixture.logits.float().log_softmax(-1).add_(mixture.generate.clamp(min=FLOOR).log())
        scores = torch.cat([generated, torch.full_like(mixture.copy, -torch.inf)], -1)
        return add_probability(scores, columns[:, None].expand_as(mixture.copy), mixture.copy)


class StepwiseModel(QuestionModel):
    """A decoder that feeds its context back, and so must go a word at a time."""

    def step(self, memory: Memory, state: State, word: Tensor) -> tuple[dict[str, Tensor], State]:
        """Read one word's vector (B, 1, D). Give what `read_out` needs (B, 1, ...), and the state."""
        raise NotImplementedError

    def read_out(self, memory: Memory, steps: dict[str, Tensor]) -> Mixture:
        """All steps' distributions at once."""
        raise NotImplementedError

    def embed(self, memory: Memory, previous: Tensor) -> Tensor:
        return self.words(previous)

    def decode(self, memory: Memory, state: State, previous: Tensor) -> tuple[Mixture, State]:
        steps = []
        for word in self.dropout(self.embed(memory, previous)).split(1, dim=1):
            step, state = self.step(memory, state, word)
            steps.append(step)
        return self.read_out(
            memory, {name: torch.cat([s[name] for s in steps], 1) for name in steps[0]}
        ), state
