"""s2s+MP+GSA (Zhao et al. 2018, https://aclanthology.org/D18-1424/), on sentences.

It has gated self-attention, and a maxout pointer.
"""

import torch
from torch import Tensor, nn

from qgit_lib.questions.batching import Batch
from qgit_lib.questions.config import Config
from qgit_lib.questions.models.attention import Bilinear, attend
from qgit_lib.questions.models.base import Memory, Mixture, State, StepwiseModel
from qgit_lib.questions.models.recurrent import Decoder, Encoder, final
from qgit_lib.questions.vocabulary import PAD, Vocabulary


def maxout(scores: Tensor, source: Tensor) -> Tensor:
    """Give each word its highest score (B, T, S), at its first occurrence; -inf at every other position."""
    first = (source[:, :, None] == source[:, None, :]).byte().argmax(-1)  # (B, S)
    scores = torch.where(source[:, None] != PAD, scores, -torch.inf)
    return torch.full_like(scores, -torch.inf).scatter_reduce(
        2, first[:, None].expand_as(scores), scores, "amax"
    )


class MaxoutPointer(StepwiseModel):
    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width = config.width
        self.encoder = Encoder(self, ["bio"])
        self.self_score = Bilinear(width)
        self.fuse = nn.Linear(2 * width, 2 * width, bias=False)  # W_f and W_g
        self.input = nn.Linear(self.words.width + width, width)
        self.decoder = Decoder(config, width, summary=width)
        self.score = Bilinear(width)
        self.hidden = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), self.dropout)
        self.output = nn.Linear(width, self.output_words)

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        sentence = batch.sentence
        u = self.encoder(self.words, sentence)
        _, z = attend(self.self_score(u, u), u, sentence.mask)
        f, g = self.fuse(torch.cat([u, z], -1)).chunk(2, -1)
        h = g.sigmoid() * f.tanh() + (1 - g.sigmoid()) * u
        state = (torch.zeros_like(h[:, :1]), *self.decoder.start(final(u, sentence.mask)))
        return {"h": h, "mask": sentence.mask, "source": sentence.word}, state

    def step(self, memory: Memory, state: State, word: Tensor) -> tuple[dict[str, Tensor], State]:
        s, rnn = self.decoder(self.input(torch.cat([word, state[0]], -1)), state[1:])
        scores = self.score.step(s, memory["h"])
        a, c = attend(scores, memory["h"], memory["mask"])
        return {"s": s, "c": c, "a": a, "scores": scores}, (c, *rnn)

    def read_out(self, memory: Memory, steps: dict[str, Tensor]) -> Mixture:
        logits = self.output(self.hidden(torch.cat([steps["s"], steps["c"]], -1))).float()
        # One softmax over vocabulary and copy logits, with the whole vocabulary as its first entry.
        joint = torch.cat(
            [logits.logsumexp(-1, keepdim=True), maxout(steps["scores"].float(), memory["source"])], -1
        )
        shares = joint.softmax(-1)
        return Mixture(logits, shares[..., :1], shares[..., 1:], {"a_s": steps["a"]})
