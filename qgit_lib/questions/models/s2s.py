"""s2s (Du et al. 2017, https://aclanthology.org/P17-1123/).

It never sees the answer and cannot copy. An <unk> in its question becomes the most attended word.
"""

import torch
from torch import Tensor, nn

from qgit_lib.questions.batching import Batch
from qgit_lib.questions.config import Config
from qgit_lib.questions.models.attention import Bilinear, attend
from qgit_lib.questions.models.base import Memory, Mixture, State, StepwiseModel, add_probability
from qgit_lib.questions.models.recurrent import Bidirectional, Decoder, final
from qgit_lib.questions.vocabulary import UNKNOWN, Vocabulary


class S2S(StepwiseModel):
    copies = False

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width = config.width
        self.encoder = Bidirectional(config, self.words.width)
        self.decoder = Decoder(config, self.words.width + width, summary=width)
        self.score = Bilinear(width)
        self.W_o = nn.Linear(2 * width, width, bias=False)
        self.output = nn.Linear(width, self.output_words)

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        sentence = batch.sentence
        h = self.encoder(self.words(sentence.word), sentence.mask)
        state = (torch.zeros_like(h[:, :1]), *self.decoder.start(final(h, sentence.mask)))
        return {"h": h, "mask": sentence.mask, "source": sentence.word}, state

    def step(self, memory: Memory, state: State, word: Tensor) -> tuple[dict[str, Tensor], State]:
        s, rnn = self.decoder(torch.cat([word, state[0]], -1), state[1:])
        a, c = attend(self.score(s, memory["h"]), memory["h"], memory["mask"])
        o = self.W_o(torch.cat([c, s], -1)).tanh()
        return {"o": o, "a": a}, (o, *rnn)

    def read_out(self, memory: Memory, steps: dict[str, Tensor]) -> Mixture:
        a = steps["a"]
        logits = self.output(self.dropout(steps["o"]))
        return Mixture(logits, torch.ones_like(a[..., :1]), torch.zeros_like(a), {"a_s": a})

    def log_distribution(self, mixture: Mixture, columns: Tensor) -> Tensor:
        scores = super().log_distribution(mixture, columns)
        unknown = scores[..., UNKNOWN, None].exp()
        scores[..., UNKNOWN] = -torch.inf
        return add_probability(scores, columns.gather(1, mixture.inner["a_s"].argmax(-1))[..., None], unknown)
