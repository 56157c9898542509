"""Li et al.'s model (https://aclanthology.org/D19-1317/): Equations 2 to 8, in order.

Names follow the paper: s is the sentence, and m is the relation. Axes: B examples, T question positions,
S sentence positions, M relation positions, V output words, H the width. Equation 9 is in `search.py`.
"""

import torch
from torch import Tensor, nn

from qgit_lib.questions.batching import OUTSIDE, Batch
from qgit_lib.questions.config import Config
from qgit_lib.questions.models.attention import Bilinear, attend
from qgit_lib.questions.models.base import Memory, Mixture, QuestionModel, State, by_example
from qgit_lib.questions.models.recurrent import Decoder, Encoder, mean
from qgit_lib.questions.vocabulary import Vocabulary

TINY = 1e-20  # keeps a logarithm finite


class ToThePoint(QuestionModel):
    """The paper's model: two encoders, gated attention and dual copy."""

    beams_share_memory = True

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width = config.width
        self.encoder = Encoder(self, ["pos", "ner", "case", "bio"])
        self.decoder = Decoder(config, self.words.width, summary=2 * width)
        self.score = Bilinear(width)
        self.W_h = nn.Linear(2 * width, width, bias=False)
        self.W_V = nn.Linear(width, self.output_words)
        self.w_v = nn.Linear(width, 1)
        self.relation = nn.ModuleDict(self.relation_layers(width))

    def relation_layers(self, width: int) -> dict[str, nn.Module]:
        """All that the paper adds to a sentence-only model: a second encoder and attention, and two gates."""
        return {
            "encoder": Encoder(self, ["bio"]),
            "score": Bilinear(width),
            "W_g": nn.Linear(2 * width, width, bias=False),
            "w_c": nn.Linear(2 * width, 1),
        }

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        sentence, relation = batch.sentence, batch.relation
        h_s = self.encoder(self.words, sentence)  # (B, S, H)
        # The paper does not give the decoder's first state. Ours sums up the answer and the sentence.
        summary = torch.cat([mean(h_s, sentence.bio != OUTSIDE), mean(h_s, sentence.mask)], -1)  # (B, 2H)
        state = self.decoder.start(summary)

        h_m = self.relation["encoder"](self.words, relation)  # (B, M, H)
        source = torch.cat([sentence.word, relation.word], 1)  # the words that can be copied: (B, S + M)
        memory = {"h_s": h_s, "mask_s": sentence.mask, "h_m": h_m, "mask_m": relation.mask, "source": source}
        return memory, state

    def decode(self, memory: Memory, state: State, previous: Tensor) -> tuple[Mixture, State]:
        h_s, h_m, relation = memory["h_s"], memory["h_m"], self.relation

        u, state = self.decoder(self.dropout(self.words(previous)), state)  # Equation 2
        u = by_example(u, memory)  # (B, T, H)

        a_s, c_s = attend(self.score(u, h_s), h_s, memory["mask_s"])  # (B, T, S) and (B, T, H)
        a_m, c_m = attend(relation["score"](u, h_m), h_m, memory["mask_m"])  # (B, T, M) and (B, T, H)
        both = torch.cat([c_s, c_m], -1)  # (B, T, 2H)

        g = relation["W_g"](both).sigmoid()  # Equation 3: (B, T, H)
        c = g * c_s + (1 - g) * c_m  # Equation 4: (B, T, H)
        h = self.dropout(self.W_h(torch.cat([u, c], -1)).tanh())  # Equation 5: (B, T, H)
        logits = self.W_V(h)  # Equation 6, with P_V = softmax(logits): (B, T, V)

        g_v = self.w_v(h).float().sigmoid()  # copy, or generate? (B, T, 1)
        g_c = relation["w_c"](both).float().sigmoid()  # from the sentence, or the relation? (B, T, 1)
        inner = {"a_s": a_s, "a_m": a_m, "g": g, "g_v": g_v, "g_c": g_c}
        return Mixture(logits, *dual_copy(g_v, g_c, a_s, a_m), inner), state


def dual_copy(g_v: Tensor, g_c: Tensor, a_s: Tensor, a_m: Tensor) -> tuple[Tensor, Tensor]:
    """Equation 7: P(w) = (1 - g_v) P_V(w) + g_v g_c P_S(w) + g_v (1 - g_c) P_M(w).

    P_S(w) is the attention `a_s` on the sentence's positions that hold w, and P_M(w) is `a_m` on the
    relation's. So this gives the weight of P_V, and the probability of copying each position. `probability`
    in base.py adds them up for one w, which spares training from spreading P over the whole vocabulary.
    """
    from_vocabulary = 1 - g_v  # (B, T, 1)
    from_sentence = g_v * (g_c * a_s)  # (B, T, S)
    from_relation = g_v * ((1 - g_c) * a_m)  # (B, T, M)
    return from_vocabulary, torch.cat([from_sentence, from_relation], -1)


def negative_log_likelihood(P: Tensor) -> Tensor:
    """Equation 8, which `training.train_step` minimises for every system.

    `P` (B, T) is Equation 7 at each word of the reference questions, as a model's `forward` gives it.
    """
    return -(P + TINY).log().sum()
