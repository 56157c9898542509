"""NQG++ (Zhou et al. 2017, https://arxiv.org/abs/1704.01792).

It has GRUs over rich features, a maxout readout, and a supervised copy switch.
"""

import torch
from torch import Tensor, nn

from qgit_lib.questions.batching import Batch
from qgit_lib.questions.config import Config
from qgit_lib.questions.models.attention import Additive, attend
from qgit_lib.questions.models.base import Memory, Mixture, State, StepwiseModel
from qgit_lib.questions.models.recurrent import Encoder
from qgit_lib.questions.vocabulary import Vocabulary


class NQGPlusPlus(StepwiseModel):
    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width = config.width
        self.encoder = Encoder(self, ["pos", "ner", "case", "bio"], cell=nn.GRU)
        self.bridge = nn.Linear(width // 2, width)
        self.decoder = nn.GRUCell(self.words.width + width, width)
        self.score = Additive(width, width)
        self.readout = nn.Linear(self.words.width + 2 * width, 2 * width)
        self.output = nn.Linear(width, self.output_words)
        self.switch = nn.Linear(2 * width, 1)

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        h = self.encoder(self.words, batch.sentence)
        memory = {
            "h": h,
            "keys": self.score.keys(h),
            "mask": batch.sentence.mask,
            "source": batch.sentence.word,
        }
        backward = h[:, 0].chunk(2, -1)[1]
        return memory, (torch.zeros_like(h[:, :1]), self.bridge(backward).tanh())

    def step(self, memory: Memory, state: State, word: Tensor) -> tuple[dict[str, Tensor], State]:
        s = self.decoder(torch.cat([word, state[0]], -1)[:, 0], state[1])[:, None]
        a, c = attend(self.score(s, memory["keys"]), memory["h"], memory["mask"])
        return {"w": word, "s": s, "c": c, "a": a}, (c, s[:, 0])

    def read_out(self, memory: Memory, steps: dict[str, Tensor]) -> Mixture:
        both = torch.cat([steps["s"], steps["c"]], -1)
        maxout = torch.maximum(*self.readout(torch.cat([steps["w"], both], -1)).chunk(2, -1))
        p = self.switch(both).float().sigmoid()
        return Mixture(self.output(self.dropout(maxout)), 1 - p, p * steps["a"], {"a_s": steps["a"]})

    def probability(self, mixture: Mixture, source: Tensor, target: Tensor) -> Tensor:
        """A word that the output layer lacks is copied from its first occurrence. Any other is generated."""
        holds = source[:, None, :] == target[:, :, None]
        copied = mixture.copy.gather(2, holds.byte().argmax(-1, keepdim=True)).squeeze(-1)
        return torch.where(
            (target >= self.output_words) & holds.any(-1), copied, self.generated(mixture, target)
        )
