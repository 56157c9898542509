"""Li et al.'s model with one part taken away. The paper has no such experiment."""

import torch
from torch import Tensor, nn

from qgit_lib.questions.batching import OUTSIDE, Batch
from qgit_lib.questions.models.attention import Bilinear, attend
from qgit_lib.questions.models.base import Memory, Mixture, State, by_example
from qgit_lib.questions.models.recurrent import Encoder, mean
from qgit_lib.questions.models.to_the_point import ToThePoint
from qgit_lib.questions.vocabulary import PAD


class NoRelation(ToThePoint):
    """Without the relation: one attention, and copying from the sentence."""

    def relation_layers(self, width: int) -> dict[str, nn.Module]:
        return {}

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        sentence = batch.sentence
        h_s = self.encoder(self.words, sentence)
        summary = torch.cat([mean(h_s, sentence.bio != OUTSIDE), mean(h_s, sentence.mask)], -1)
        return {"h_s": h_s, "mask_s": sentence.mask, "source": sentence.word}, self.decoder.start(summary)

    def decode(self, memory: Memory, state: State, previous: Tensor) -> tuple[Mixture, State]:
        u, state = self.decoder(self.dropout(self.words(previous)), state)
        u = by_example(u, memory)
        a_s, c_s = attend(self.score(u, memory["h_s"]), memory["h_s"], memory["mask_s"])
        h = self.dropout(self.W_h(torch.cat([u, c_s], -1)).tanh())
        g_v = self.w_v(h).float().sigmoid()
        return Mixture(self.W_V(h), 1 - g_v, g_v * a_s, {"a_s": a_s, "g_v": g_v}), state


class Fixed(nn.Module):
    """Stands where a gate's layer would, and holds the gate at `value`."""

    def __init__(self, value: float) -> None:
        super().__init__()
        self.value = value

    def forward(self, x: Tensor) -> Tensor:
        return torch.full_like(x[..., :1], self.value).logit()


class NoGate(ToThePoint):
    """The two contexts are averaged: Equation 4 with g = 1/2."""

    def relation_layers(self, width: int) -> dict[str, nn.Module]:
        attention = {"encoder": Encoder(self, ["bio"]), "score": Bilinear(width)}
        return attention | {"W_g": Fixed(0.5), "w_c": nn.Linear(2 * width, 1)}


class NoRelationCopy(ToThePoint):
    """The relation is attended to but never copied from: Equation 7 with g_c = 1."""

    def relation_layers(self, width: int) -> dict[str, nn.Module]:
        attention = {"encoder": Encoder(self, ["bio"]), "score": Bilinear(width)}
        return attention | {"W_g": nn.Linear(2 * width, width, bias=False), "w_c": Fixed(1.0)}

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        memory, state = super().encode(batch)
        # A rare word that only the relation has is out of reach, and so must count as <unk>.
        source = torch.cat([batch.sentence.word, torch.full_like(batch.relation.word, PAD)], 1)
        return memory | {"source": source}, state


class SentenceAsRelation(ToThePoint):
    """The second encoder reads the sentence again, to tell a relation's gain from an encoder's."""

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        return super().encode(batch._replace(relation=batch.sentence))
