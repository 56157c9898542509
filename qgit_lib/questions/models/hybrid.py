"""Hybrid (Sun et al. 2018, https://aclanthology.org/D18-1427/), a reconstruction.

It has a mode for question words, and attention that knows each word's distance from the answer.
"""

import torch
from torch import Tensor, nn

from qgit_lib.questions.batching import BEGIN, OUTSIDE, Batch
from qgit_lib.questions.config import Config
from qgit_lib.questions.models.attention import Additive, Bilinear, attend
from qgit_lib.questions.models.base import Memory, Mixture, QuestionModel, State, by_example
from qgit_lib.questions.models.recurrent import Decoder, Encoder, final, mean
from qgit_lib.questions.models.to_the_point import dual_copy
from qgit_lib.questions.vocabulary import Vocabulary

QUESTION_WORDS = ("what", "which", "who", "whom", "whose", "when", "where", "why", "how")
FARTHEST = 50


def distances(bio: Tensor) -> Tensor:
    """Each token's signed distance from the answer: 0 inside it, and at most FARTHEST. (B, S)"""
    positions = torch.arange(bio.size(1), device=bio.device)
    first = (bio == BEGIN).byte().argmax(1, keepdim=True)
    last = first + (bio != OUTSIDE).sum(1, keepdim=True) - 1
    return ((positions - first).clamp(max=0) + (positions - last).clamp(min=0)).clamp(-FARTHEST, FARTHEST)


class Hybrid(QuestionModel):
    """A switch chooses between generating, copying and writing a question word."""

    beams_share_memory = True
    question_words: Tensor

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width = config.width
        ids = [vocabulary.words.index(word) for word in QUESTION_WORDS if word in vocabulary.words]
        self.register_buffer("question_words", torch.tensor(ids or [0]), persistent=False)
        self.encoder = Encoder(self, ["pos", "ner", "case", "bio"])
        self.decoder = Decoder(config, self.words.width, summary=2 * width)
        self.score = Additive(width, width)
        self.distance = nn.Sequential(
            nn.Embedding(2 * FARTHEST + 1, 32), nn.Linear(32, self.score.width, bias=False)
        )
        self.hidden = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), self.dropout)
        self.output = nn.Linear(width, self.output_words)
        self.ask = nn.Sequential(
            nn.Linear(3 * width, width), nn.Tanh(), nn.Linear(width, len(self.question_words))
        )
        self.switch = nn.Linear(2 * width + self.words.width, 3)

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        sentence = batch.sentence
        h = self.encoder(self.words, sentence)
        keys = self.score.keys(h)
        memory = {
            "h": h,
            "mask": sentence.mask,
            "keys": keys,
            "placed_keys": keys + self.distance(distances(sentence.bio) + FARTHEST),
            "answer": mean(h, sentence.bio == BEGIN),
            # Choosing a question word is copying from a short fixed list.
            "source": torch.cat([self.question_words.expand(len(h), -1), sentence.word], 1),
        }
        return memory, self.decoder.start(torch.cat([memory["answer"], final(h, sentence.mask)], -1))

    def decode(self, memory: Memory, state: State, previous: Tensor) -> tuple[Mixture, State]:
        w = self.dropout(self.words(previous))
        s, state = self.decoder(w, state)
        w, s = by_example(w, memory), by_example(s, memory)
        _, plain = attend(self.score(s, memory["keys"]), memory["h"], memory["mask"])
        a, c = attend(self.score(s, memory["placed_keys"]), memory["h"], memory["mask"])
        c, pointer, inner = self.context_and_pointer(memory, s, a, c)
        P_Q = self.ask(torch.cat([s, plain, memory["answer"][:, None].expand_as(s)], -1)).float().softmax(-1)
        p_V, p_C, p_Q = self.switch(torch.cat([plain, s, w], -1)).float().softmax(-1).split(1, -1)
        logits = self.output(self.hidden(torch.cat([s, c], -1)))
        return Mixture(logits, p_V, torch.cat([p_Q * P_Q, p_C * pointer], -1), inner | {"a_s": a}), state

    def context_and_pointer(
        self, memory: Memory, s: Tensor, a: Tensor, c: Tensor
    ) -> tuple[Tensor, Tensor, Memory]:
        """The context (B, T, H), where to copy from (B, T, L), and any further attentions and gates."""
        return c, a, {}


class HybridRelation(Hybrid):
    """Hybrid inside Li et al.'s framework (§4.1): with the relation encoder, the gate and dual copy."""

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width = config.width
        attention = {"encoder": Encoder(self, ["bio"]), "score": Bilinear(width)}
        gates = {"W_g": nn.Linear(2 * width, width, bias=False), "w_c": nn.Linear(2 * width, 1)}
        self.relation = nn.ModuleDict(attention | gates)

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        memory, state = super().encode(batch)
        h_m = self.relation["encoder"](self.words, batch.relation)
        source = torch.cat([memory["source"], batch.relation.word], 1)
        return memory | {"h_m": h_m, "mask_m": batch.relation.mask, "source": source}, state

    def context_and_pointer(
        self, memory: Memory, s: Tensor, a: Tensor, c: Tensor
    ) -> tuple[Tensor, Tensor, Memory]:
        a_m, c_m = attend(self.relation["score"](s, memory["h_m"]), memory["h_m"], memory["mask_m"])
        both = torch.cat([c, c_m], -1)
        g, g_c = self.relation["W_g"](both).sigmoid(), self.relation["w_c"](both).float().sigmoid()
        _, pointer = dual_copy(torch.ones_like(g_c), g_c, a, a_m)  # Hybrid's own switch stands for g_v
        return g * c + (1 - g) * c_m, pointer, {"a_m": a_m, "g": g, "g_c": g_c}
