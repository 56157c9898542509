"""Li et al.'s model, Equations 2 to 7. Names follow the paper: s is the sentence, m the relation."""

import torch
from torch import Tensor, nn

from qgit_lib.questions.batching import Batch, Tokens
from qgit_lib.questions.config import Config
from qgit_lib.questions.encoding import OUTSIDE
from qgit_lib.questions.models.attention import Bilinear, attend
from qgit_lib.questions.models.base import Memory, Mixture, QuestionModel, State, by_example
from qgit_lib.questions.models.kernels import Output
from qgit_lib.questions.models.recurrent import Decoder, Encoder, mean
from qgit_lib.questions.vocabulary import Vocabulary


class RelationReader(nn.Module):
    """All that the paper adds to a sentence-only model: a second encoder and attention, and two gates."""

    def __init__(self, model: QuestionModel, gated: bool = True, copied: bool = True) -> None:
        super().__init__()
        width = model.config.width
        self.encoder = Encoder(model, ["bio"])
        self.score = Bilinear(width)
        self.W_g = nn.Linear(2 * width, width, bias=False) if gated else None
        self.w_c = nn.Linear(2 * width, 1) if copied else None

    def encode(self, model: QuestionModel, relation: Tokens, memory: Memory) -> Memory:
        source = torch.cat([memory["source"], relation.word], 1) if self.w_c else memory["source"]
        return memory | {
            "h_m": self.encoder(model.words, relation),
            "mask_m": relation.mask,
            "source": source,
        }

    def forward(self, memory: Memory, u: Tensor, a_s: Tensor, c_s: Tensor) -> tuple[Tensor, Tensor, Memory]:
        """The joint context, where to copy from if a word is copied, and the parts of both."""
        a_m, c_m = attend(self.score(u, memory["h_m"]), memory["h_m"], memory["mask_m"])
        both = torch.cat([c_s, c_m], -1)
        g = self.W_g(both).sigmoid() if self.W_g else torch.full_like(c_s, 0.5)  # Equation 3
        c = g * c_s + (1 - g) * c_m  # Equation 4
        if not self.w_c:
            return c, a_s, {"a_m": a_m, "g": g}
        g_c = self.w_c(both).float().sigmoid()
        return c, torch.cat([g_c * a_s, (1 - g_c) * a_m], -1), {"a_m": a_m, "g": g, "g_c": g_c}


class ToThePoint(QuestionModel):
    beams_share_memory = True

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width = config.width
        self.encoder = Encoder(self, ["pos", "ner", "case", "bio"])
        self.decoder = Decoder(config, self.words.width, summary=2 * width)
        self.score = Bilinear(width)
        self.W_h = nn.Linear(2 * width, width, bias=False)
        self.W_V = Output(config, self.output_words)
        self.w_v = nn.Linear(width, 1)
        self.relation = self.relation_reader()

    def relation_reader(self) -> RelationReader | None:
        return RelationReader(self)

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        sentence = batch.sentence
        h_s = self.encoder(self.words, sentence)  # (B, S, H)
        memory = {"h_s": h_s, "mask_s": sentence.mask, "source": sentence.word}
        if self.relation:
            memory = self.relation.encode(self, batch.relation, memory)
        # The paper does not give the decoder's first state.
        summary = torch.cat([mean(h_s, sentence.bio != OUTSIDE), mean(h_s, sentence.mask)], -1)
        return memory, self.decoder.start(summary)

    def decode(self, memory: Memory, state: State, previous: Tensor) -> tuple[Mixture, State]:
        u, state = self.decoder(self.dropout(self.words(previous)), state)  # Equation 2
        u = by_example(u, memory)  # (B, T, H)
        a_s, c_s = attend(self.score(u, memory["h_s"]), memory["h_s"], memory["mask_s"])
        c, pointer, inner = self.relation(memory, u, a_s, c_s) if self.relation else (c_s, a_s, {})
        h = self.dropout(self.W_h(torch.cat([u, c], -1)).tanh())  # Equation 5
        g_v = self.w_v(h).float().sigmoid()
        inner |= {"a_s": a_s, "g_v": g_v}
        return Mixture(self.W_V(h), 1 - g_v, g_v * pointer, inner), state  # Equations 6 and 7
