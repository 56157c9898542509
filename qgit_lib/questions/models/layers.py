"""The embeddings of words and tags, and the dropout, that every system shares."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear, pad

from qgit_lib.questions.batching import (
    CASES,
    INSIDE,
    Tokens,
)
from qgit_lib.questions.config import Config
from qgit_lib.questions.vocabulary import UNKNOWN, Vocabulary


class Words(nn.Module):
    """Pretrained vectors, plus a learnt change for the first `tuned` words. Only the change is stored."""

    pretrained: Tensor

    def __init__(self, vocabulary: Vocabulary, tuned: int) -> None:
        super().__init__()
        self.register_buffer("pretrained", torch.from_numpy(vocabulary.vectors).float(), persistent=False)
        self.size, self.width = vocabulary.vectors.shape
        self.change = nn.Parameter(torch.zeros(min(tuned, self.size), self.width))

    def forward(self, ids: Tensor) -> Tensor:
        ids = ids.masked_fill(ids >= self.size, UNKNOWN)
        tuned = len(self.change)
        change = embedding(ids.clamp(max=tuned), pad(self.change, (0, 0, 0, 1)), padding_idx=tuned)
        return embedding(ids, self.pretrained) + change

    def scores(self, queries: Tensor, bias: Tensor) -> Tensor:
        """Each query's product with the first `len(bias)` words. Only the tuned ones cost a gradient."""
        change = self.change[: len(bias)]
        scores = linear(queries.flatten(0, -2), self.pretrained[: len(bias)], bias)
        scores[:, : len(change)] += linear(queries.flatten(0, -2), change)
        return scores.unflatten(0, queries.shape[:-1])


class Tags(nn.Module):
    """The embeddings of the named token features, side by side. "case" counts only if the preset has it."""

    def __init__(self, config: Config, vocabulary: Vocabulary, names: Sequence[str]) -> None:
        super().__init__()
        sizes = {"pos": len(vocabulary.pos), "ner": len(vocabulary.ner), "case": CASES, "bio": INSIDE + 1}
        used = [name for name in names if name != "case" or config.case_feature]
        self.tables = nn.ModuleDict({name: nn.Embedding(sizes[name], config.feature_width) for name in used})
        self.width = len(used) * config.feature_width

    def forward(self, tokens: Tokens) -> Tensor:
        return torch.cat([table(getattr(tokens, name)) for name, table in self.tables.items()], -1)


class Dropout(nn.Dropout):
    """Decides four units from each random number. One number a unit would cost a twelfth of a step."""

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or not self.training:
            return super().forward(x)
        random = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = random.view(torch.int16)[: x.numel()].view(x.shape)  # uniform from -2**15 to 2**15
        kept = draws >= round(self.p * 2**16) - 2**15
        return x * kept.to(x.dtype).div_(1 - self.p)
