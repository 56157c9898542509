"""M2S+cp (Song et al. 2018, https://aclanthology.org/N18-2090/).

Each word is matched against the answer, and the decoder is a pointer-generator with coverage.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from qgit_lib.questions.batching import Batch
from qgit_lib.questions.config import Config
from qgit_lib.questions.models.attention import Additive, attend
from qgit_lib.questions.models.base import Memory, Mixture, State, StepwiseModel
from qgit_lib.questions.models.recurrent import Bidirectional, Decoder, final
from qgit_lib.questions.vocabulary import Vocabulary

PERSPECTIVES = 5
COVERAGE_WEIGHT = 0.1


class Matching(nn.Module):
    """Full, attentive and max-attentive matching in one direction: a plain and five weighted cosines each."""

    width = 3 * (PERSPECTIVES + 1)

    def __init__(self, width: int) -> None:
        super().__init__()
        self.W = nn.Parameter(torch.rand(3, width, PERSPECTIVES))

    def forward(self, h: Tensor, g: Tensor, last: Tensor, mask: Tensor) -> Tensor:
        """Match the sentence's states `h` (B, S, D) with the answer's, `g` (B, A, D) and `last`."""
        cosines = normalize(h, dim=-1) @ normalize(g, dim=-1).mT  # (B, S, A)
        closest = torch.where(mask[:, None], cosines, -2).argmax(-1, keepdim=True)
        # A cosine ignores length, so the weighted sum serves for the weighted mean.
        partners = [last[:, None], (cosines * mask[:, None]) @ g, g.gather(1, closest.expand_as(h))]
        matches = []
        for v, W in zip(partners, self.W, strict=True):
            squares = torch.cat([torch.ones_like(W[:, :1]), W * W], -1)
            lengths = ((h * h) @ squares).float() * ((v * v) @ squares).float()
            matches.append(((h * v) @ squares) * (lengths + 1e-8).rsqrt())
        return torch.cat(matches, -1)


class M2SCopy(StepwiseModel):
    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width, memory = config.width, 2 * config.width + 2 * Matching.width
        self.encoder = Bidirectional(config, self.words.width)
        self.matching = nn.ModuleList(Matching(width // 2) for _ in range(2))
        self.aggregator = Bidirectional(config, 2 * Matching.width, layers=1)
        self.input = nn.Linear(self.words.width + memory, width)
        self.decoder = Decoder(config, width, summary=2 * width)
        self.score = Additive(width, memory)
        self.coverage = nn.Linear(1, self.score.width, bias=False)
        self.switch = nn.Linear(memory + 3 * width, 1)
        self.output = nn.Sequential(
            nn.Linear(width + memory, width), self.dropout, nn.Linear(width, self.output_words)
        )

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        sentence, answer = batch.sentence, batch.answer
        h = self.encoder(self.words(sentence.word), sentence.mask)
        g = self.encoder(self.words(answer.word), answer.mask)
        last = final(g, answer.mask)
        directions = zip(self.matching, h.chunk(2, -1), g.chunk(2, -1), last.chunk(2, -1), strict=True)
        matches = torch.cat([match(*states, answer.mask) for match, *states in directions], -1)
        states = torch.cat([self.aggregator(matches, sentence.mask), matches.to(h.dtype), h], -1)
        memory = {
            "h": states,
            "keys": self.score.keys(states),
            "mask": sentence.mask,
            "source": sentence.word,
        }
        rnn = self.decoder.start(torch.cat([final(h, sentence.mask), last], -1))
        return memory, (torch.zeros_like(states[:, :1]), torch.zeros_like(matches[:, None, :, 0]), *rnn)

    def step(self, memory: Memory, state: State, word: Tensor) -> tuple[dict[str, Tensor], State]:
        context, covered = state[:2]  # covered (B, 1, S) is the sum of earlier attention
        x = self.input(torch.cat([word, context], -1))
        s, rnn = self.decoder(x, state[2:])
        a, c = attend(self.score(s, memory["keys"] + self.coverage(covered.mT)), memory["h"], memory["mask"])
        step = {"x": x, "s": s, "cell": rnn[-1][:, None], "c": c, "a": a, "covered": covered}
        return step, (c, covered + a, *rnn)

    def read_out(self, memory: Memory, steps: dict[str, Tensor]) -> Mixture:
        a = steps["a"]
        g = self.switch(torch.cat([steps[name] for name in ("c", "cell", "s", "x")], -1)).float().sigmoid()
        logits = self.output(torch.cat([steps["s"], steps["c"]], -1))
        penalty = COVERAGE_WEIGHT * torch.minimum(a, steps["covered"]).sum(-1)
        return Mixture(logits, g, (1 - g) * a, {"a_s": a, "penalty": penalty})
