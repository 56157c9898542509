"""The recurrent encoders and decoder that the systems share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from qgit_lib.questions.batching import Tokens
from qgit_lib.questions.config import Config
from qgit_lib.questions.models.base import QuestionModel, State
from qgit_lib.questions.models.layers import Dropout, Tags, Words


class Bidirectional(nn.Module):
    """Each direction runs as a plain padded RNN, which is several times faster than a packed sequence."""

    def __init__(self, config: Config, inputs: int, layers: int = 0, cell: type[nn.Module] = nn.LSTM) -> None:
        super().__init__()
        widths = [inputs] + [config.width] * ((layers or config.encoder_layers) - 1)
        self.ahead = nn.ModuleList(cell(width, config.width // 2, batch_first=True) for width in widths)
        self.back = nn.ModuleList(cell(width, config.width // 2, batch_first=True) for width in widths)
        self.config, self.cell, self.dropout = config, cell, Dropout(config.dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """(B, S, inputs) -> (B, S, H), with the two directions side by side."""
        positions = torch.arange(mask.size(1), device=mask.device)
        mirror = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)  # padding stays last
        rows = (mirror + mask.size(1) * torch.arange(len(mask), device=mask.device)[:, None]).flatten()

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, rows).view(states.shape)

        for ahead, back in zip(self.ahead, self.back, strict=True):
            x = self.dropout(x)
            x = torch.cat([ahead(x)[0], reverse(back(reverse(x))[0])], -1)
        return x  # (B, S, H)


class Encoder(nn.Module):
    """A bidirectional RNN over [word; the named features]."""

    def __init__(
        self, model: QuestionModel, features: Sequence[str], cell: type[nn.Module] = nn.LSTM
    ) -> None:
        super().__init__()
        self.tags = Tags(model.config, model.vocabulary, features)
        self.rnn = Bidirectional(model.config, model.words.width + self.tags.width, cell=cell)

    def forward(self, words: Words, tokens: Tokens) -> Tensor:
        return self.rnn(torch.cat([words(tokens.word), self.tags(tokens)], -1), tokens.mask)


class Decoder(nn.Module):
    """A stack of LSTMs whose state is (h, c) for each layer in turn."""

    def __init__(self, config: Config, inputs: int, summary: int) -> None:
        super().__init__()
        widths = [inputs] + [config.width] * (config.decoder_layers - 1)
        self.layers = nn.ModuleList(nn.LSTM(width, config.width, batch_first=True) for width in widths)
        self.bridge = nn.Linear(summary, 2 * config.decoder_layers * config.width)
        self.dropout = Dropout(config.dropout)

    def start(self, summary: Tensor) -> State:
        """The first state, from a summary (B, `summary`) of the input."""
        return self.bridge(summary).tanh().chunk(2 * len(self.layers), -1)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        """(B, T, inputs) -> the top layer's states (B, T, H), and the state after the last step."""
        after: list[Tensor] = []
        for depth, layer in enumerate(self.layers):
            h, c = (part.contiguous() for part in state[2 * depth : 2 * depth + 2])
            x = self.dropout(x) if depth else x
            if x.size(1) == 1:  # the fused kernels cost more to set up than one step takes
                h, c = torch.lstm_cell(x[:, 0], (h, c), *layer.parameters())
                x = h[:, None]
            else:
                x, (h, c) = layer(x, (h[None], c[None]))
                h, c = h[0], c[0]
            after += [h, c]
        return x, tuple(after)  # (B, T, H)


def mean(states: Tensor, mask: Tensor) -> Tensor:
    """The mean of `states` (B, S, H) where `mask` (B, S) is true."""
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def final(states: Tensor, mask: Tensor) -> Tensor:
    """Each direction's last state. (B, H)"""
    ahead, back = states.chunk(2, -1)
    last = (mask.sum(1) - 1)[:, None, None].expand(-1, 1, ahead.size(-1))
    return torch.cat([ahead.gather(1, last)[:, 0], back[:, 0]], -1)
