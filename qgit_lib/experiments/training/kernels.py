"""Fast paths at §3.3's sizes on a CPU with bfloat16: an LSTM, an output layer, SGD, and decoding's products.

They compute what the plain code does, which spends a third of a step on rearranging and widening numbers.
`applied` and `decoding` swap them in, so no model knows of them.

Axes: T steps, D directions, B examples, H the width of one direction, I the width of the input.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from qgit_lib.devices import precision
from qgit_lib.experiments.training import allocator
from qgit_lib.questions import training
from qgit_lib.questions.batching import Batch, Encoded, Step
from qgit_lib.questions.config import AnyConfig, Config
from qgit_lib.questions.models.attention import Bilinear
from qgit_lib.questions.models.base import CPU_BATCH, Mixture, QuestionModel, State
from qgit_lib.questions.models.layers import Words
from qgit_lib.questions.models.recurrent import Bidirectional, Decoder
from qgit_lib.questions.models.to_the_point import ToThePoint, negative_log_likelihood
from qgit_lib.questions.vocabulary import PAD, UNKNOWN

WIDE = 512  # narrower models are faster with torch's own
TILE = 32  # the processor multiplies this many numbers at a time
SHUT = -1e4  # closes a gate
MINUS_ONE = torch.tensor(-1.0)

type Swaps = list[tuple[nn.Module, str, object]]  # a module, one of its methods, and what stands in for that
type Map = Callable[[Tensor], Tensor]


def made_for(config: AnyConfig, device: torch.device) -> bool:
    """Whether the kernels are faster than the plain code here."""
    suited = isinstance(config, Config) and config.width >= WIDE and not config.weight_decay
    return suited and config.optimiser == "sgd" and precision(device) == "bfloat16"


def train_step(model: QuestionModel, _: torch.optim.Optimizer, step: Step, rate: float) -> Tensor:
    """As `training.train_step`."""
    (batch,) = step.pieces
    with torch.autocast("cpu", torch.bfloat16), applied(model):
        P, penalty = model(batch)
    loss = negative_log_likelihood(P)
    ((loss + penalty.sum()) / step.divisor).backward()
    sgd_step(list(model.parameters()), rate, model.config.gradient_norm)
    model.zero_grad()
    return loss.detach()


def perplexity(model: QuestionModel, data: Encoded) -> float:
    """As `training.perplexity`, with the products of training."""
    allocator.return_freed_memory()  # this is called once an epoch
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16), applied(model):
        return training.perplexity(model, data)


STEPS = training.Steps(train_step, perplexity)


def applied(model: QuestionModel) -> AbstractContextManager[None]:
    """In this block, `model` runs through the kernels. Only `sgd_step` can apply the gradients of that."""
    swaps: Swaps = [(model, "generated", partial(_generated, model))]
    if isinstance(model, ToThePoint):  # its "logits" are then h, and `_generated` multiplies
        swaps += [(model, "forward", partial(_in_one_piece, model)), (model.W_V, "forward", lambda h: h)]
    for module in model.modules():
        if isinstance(module, Bidirectional) and module.cell is nn.LSTM:
            swaps.append((module, "forward", partial(_encoder, module)))
        elif isinstance(module, Decoder):
            swaps.append((module, "forward", partial(_decoder, module)))
        elif isinstance(module, Words) and len(module.change) == module.size:
            swaps.append((module, "forward", partial(_sparse_words, module)))
    return _swapped(swaps)


def decoding(model: nn.Module) -> AbstractContextManager[None]:
    """In this block, oneDNN makes the float32 products with `model`'s weights, which must not change.

    On an AMD processor it is twice as fast as MKL, which torch would choose.
    """
    swaps: Swaps = []
    for module in model.modules():
        if isinstance(module, nn.Linear):
            swaps.append((module, "forward", _packed(module.weight, module.bias)))
        elif isinstance(module, Bilinear):
            swaps.append((module, "forward", partial(_bilinear, _packed(module.W.weight.T))))
        elif isinstance(module, Decoder):
            weights = (layer.parameters() for layer in module.layers)
            maps = [_packed(torch.cat([w_x, w_h], 1), b_x + b_h) for w_x, w_h, b_x, b_h in weights]
            swaps.append((module, "forward", partial(_one_word, maps)))
        elif isinstance(module, Words) and len(module.change) == module.size:
            swaps.append((module, "forward", partial(_sparse_words, module)))
    return _swapped(swaps)


@contextmanager
def _swapped(swaps: Swaps) -> Iterator[None]:
    for module, name, fast in swaps:
        setattr(module, name, fast)
    try:
        yield
    finally:
        for module, name, _ in swaps:
            delattr(module, name)


def _packed(weight: Tensor, bias: Tensor | None = None) -> Map:
    """x -> x @ weight.T + bias, with the weight put into oneDNN's layout once."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), CPU_BATCH)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


def _bilinear(W: Map, u: Tensor, states: Tensor) -> Tensor:
    return W(u) @ states.mT


def _one_word(layers: Sequence[Map], x: Tensor, state: State) -> tuple[Tensor, State]:
    """As `Decoder.forward` in the search, where x is (B, 1, I)."""
    x, after = x.squeeze(1), []
    for gates, h, c in zip(layers, state[::2], state[1::2], strict=True):
        i, f, g, o = gates(torch.cat([x, h], -1)).chunk(4, -1)
        c = f.sigmoid() * c + i.sigmoid() * _tanh(g, out=g)
        x = o.sigmoid() * _tanh(c, out=g)
        after += [x, c]
    return x[:, None], tuple(after)


def _in_one_piece(model: QuestionModel, batch: Batch) -> tuple[Tensor, Tensor]:
    """One call of the decoder, so that each wide weight is cast once and has one gradient."""
    memory, state = model.encode(batch)
    previous, target = batch.question.word[:, :-1], batch.question.word[:, 1:]
    mixture, _ = model.decode(memory, state, previous)
    P = model.probability(mixture, memory["source"], target)
    return torch.where(target != PAD, P, 1), torch.zeros_like(P)


def _generated(model: QuestionModel, mixture: Mixture, target: Tensor) -> Tensor:
    column = target.masked_fill(target >= model.output_words, UNKNOWN).flatten()
    logits, rows = mixture.logits.flatten(0, 1), torch.arange(len(column))
    if isinstance(model, ToThePoint):
        # The real words, and padding up to a whole tile, since each new shape compiles a kernel.
        rows = (column == PAD).argsort(stable=True)[: _tiled(int(column.count_nonzero()))]
        logits = _output(model.W_V, logits.index_select(0, rows))
    chosen = torch.zeros(len(column)).index_copy(0, rows, _Chosen.apply(logits, column[rows]))
    return mixture.generate.squeeze(-1) * chosen.view_as(target)


def _encoder(rnn: Bidirectional, x: Tensor, mask: Tensor) -> Tensor:
    x = examples_last(x)
    zero = x.new_zeros(2, rnn.config.width // 2, len(mask))
    for directions in zip(rnn.ahead, rnn.back, strict=True):
        x, _ = lstm(directions, rnn.dropout(x), zero, zero, ~mask.T)
    return examples_first(x)


def _decoder(decoder: Decoder, x: Tensor, state: State) -> tuple[Tensor, State]:
    if x.size(1) == 1:
        return Decoder.forward(decoder, x, state)
    x, after = examples_last(x), []
    for depth, layer in enumerate(decoder.layers):
        h, c = (examples_last(part)[None] for part in state[2 * depth : 2 * depth + 2])
        x, c = lstm([layer], decoder.dropout(x) if depth else x, h, c)
        after += [x[-1].T, c[0].T]
    return examples_first(x), tuple(after)


def _sparse_words(words: Words, ids: Tensor) -> Tensor:
    """The gradient holds only the words that were read."""
    ids = ids.masked_fill(ids >= words.size, UNKNOWN)
    return embedding(ids, words.pretrained) + embedding(ids, words.change, sparse=True)


def _output(layer: nn.Linear, x: Tensor) -> Tensor:
    """The three products of a layer onto many words are twice as fast if it is stored by column."""
    layer.weight.data = layer.weight.data.T.contiguous().T  # copies only the first time
    return _Product.apply(x, layer.weight.T, layer.bias)


@torch.no_grad()
def sgd_step(parameters: Sequence[Tensor], rate: float, limit: float) -> None:
    """SGD with the gradient's norm clipped at `limit`. A gradient may be sparse, or stored by column."""
    found = [(p, p.grad.coalesce() if p.grad.is_sparse else p.grad) for p in parameters if p.grad is not None]
    numbers = [g.values() if g.is_sparse else g if g.is_contiguous() else g.T for _, g in found]
    norm = math.sqrt(sum(float(g.flatten() @ g.flatten()) for g in numbers))
    for parameter, gradient in found:
        parameter.add_(gradient, alpha=-rate * limit / max(norm, limit))


def examples_last(x: Tensor) -> Tensor:
    """(B, ...) -> (..., B), the layout in which no product has to repack the weights."""
    return x.to(torch.get_autocast_dtype("cpu")).movedim(0, -1).contiguous()


def examples_first(x: Tensor) -> Tensor:
    """(..., B) -> (B, ...)"""
    return x.flatten(0, -2).T.contiguous().view(-1, *x.shape[:-1])


def lstm(
    directions: Sequence[nn.Module], x: Tensor, h: Tensor, c: Tensor, padding: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Read x (T, I, B) with a one-layer `nn.LSTM`, and from its end with a second, if there is one.

    Starts from h and c (D, H, B), and gives all the states (T, D * H, B) and the last c.
    No input enters where `padding` (T, B) is true, so a state of zero stays zero there.
    """
    padding = x.new_zeros(len(x), x.size(-1)) if padding is None else padding
    return _Layer.apply(x, h, c, padding, *(p for one in directions for p in one.parameters()))


def _in_order(x: Tensor, direction: int) -> Tensor:
    return x.flip(0) if direction else x


def _tiled(size: int) -> int:
    return -(-size // TILE) * TILE


def _tanh(x: Tensor, out: Tensor) -> Tensor:
    """2 sigmoid(2 x) - 1, in float32. Torch's own tanh takes three times as long."""
    y = x.to(torch.float32, copy=True)
    y.add_(y).sigmoid_()
    return out.copy_(torch.add(MINUS_ONE, y, alpha=2, out=y))


class _Layer(torch.autograd.Function):
    """Each step is one product, of [recurrent weights, input weights, bias, SHUT] with [h; x; 1; padding]."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, h: Tensor, c: Tensor, padding: Tensor, *parameters: Tensor
    ) -> tuple[Tensor, Tensor]:
        (T, _, B), (D, H, _) = x.shape, h.shape
        one = H + x.size(1)
        weights, read = x.new_empty(D, 4 * H, _tiled(one + 2)), x.new_empty(T + 1, D, _tiled(one + 2), B)
        weights[..., one:], weights[:, :H, one + 1], read[:, :, one:], read[0, :, :H] = 0, SHUT, 1, h
        for d in range(D):
            w_x, w_h, b_x, b_h = parameters[4 * d : 4 * d + 4]
            weights[d, :, :H], weights[d, :, H:one], weights[d, :, one] = w_h, w_x, b_x + b_h
            read[:T, d, H:one], read[:T, d, one + 1] = _in_order(x, d), _in_order(padding, d)
        gates, cs, squashed = (
            x.new_empty(T, D, 4, H, B),
            x.new_empty(T + 1, *c.shape),
            x.new_empty(T, *c.shape),
        )
        hs, cs[0] = read[1:, :, :H], c
        for t, step in enumerate(gates):
            torch.bmm(weights, read[t], out=step.view(D, -1, B))
            i, f, g, o = step.unbind(1)
            step[:, :2].sigmoid_()
            c = torch.mul(f, cs[t], out=cs[t + 1]).addcmul_(i, _tanh(g, out=g))
            torch.mul(o.sigmoid_(), _tanh(c, out=squashed[t]), out=hs[t])
        ctx.save_for_backward(weights, read, gates, cs, squashed)
        ctx.one = one
        return torch.cat([_in_order(hs[:, d], d) for d in range(D)], 1), cs[-1]

    @staticmethod
    def backward(ctx: Any, d_states: Tensor, d_c: Tensor) -> tuple[Tensor | None, ...]:
        (weights, read, gates, cs, squashed), one = ctx.saved_tensors, ctx.one
        T, D, _, H, B = gates.shape
        sigmoid, tanh = torch.ops.aten.sigmoid_backward.grad_input, torch.ops.aten.tanh_backward
        turned = weights.mT.contiguous()
        d_hs = torch.stack(
            [_in_order(part, d) for d, part in enumerate(d_states.contiguous().chunk(D, 1))], 1
        )
        d_gates, d_read = torch.empty_like(gates), torch.empty_like(read)
        d_read[T], d_c = 0, d_c.clone()
        for t in reversed(range(T)):
            (i, f, g, o), (d_i, d_f, d_g, d_o) = gates[t].unbind(1), d_gates[t].unbind(1)
            d_h = d_hs[t].add_(d_read[t + 1, :, :H])
            d_c += tanh(d_h * o, squashed[t])
            sigmoid(d_h.mul_(squashed[t]), o, grad_input=d_o)
            sigmoid(d_c * g, i, grad_input=d_i)
            sigmoid(d_c * cs[t], f, grad_input=d_f)
            tanh.grad_input(d_c * i, g, grad_input=d_g)
            d_c *= f
            torch.bmm(turned, d_gates[t].view(D, -1, B), out=d_read[t])
        d_parameters: list[Tensor] = []
        for d in range(D):
            left, right = (part[:T, d].movedim(0, -2).reshape(-1, T * B) for part in (d_gates, read))
            d_w = left @ right.T
            d_parameters += [d_w[:, H:one], d_w[:, :H], d_w[:, one], d_w[:, one]]
        d_x = d_read[:T, 0, H:one] + d_read[:T, 1, H:one].flip(0) if D == 2 else d_read[:T, 0, H:one]
        return d_x, d_read[0, :, :H], d_c, None, *d_parameters


class _Product(torch.autograd.Function):
    """[x, 1] times [weights; bias]."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        ctx.one = one = len(weights)
        both = x.new_empty(_tiled(one + 1), len(bias))
        both[:one], both[one], both[one + 1 :] = weights, bias, 0
        x = nn.functional.pad(x, (0, len(both) - one), value=1)
        ctx.save_for_backward(x, both)
        return x @ both

    @staticmethod
    def backward(ctx: Any, d: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, both = ctx.saved_tensors
        d_both = x.T.contiguous() @ d
        return (both @ d.T)[: ctx.one].T.contiguous(), d_both[: ctx.one], d_both[ctx.one]


class _Chosen(torch.autograd.Function):
    """softmax(logits)[column], for logits (N, V) and columns (N,), with no copy in float32."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, column: Tensor) -> Tensor:
        p = logits.softmax(-1)
        ctx.save_for_backward(p, column[:, None])
        return p.gather(1, column[:, None])[:, 0].float()

    @staticmethod
    def backward(ctx: Any, d_chosen: Tensor) -> tuple[Tensor, None]:
        p, column = ctx.saved_tensors
        chosen = p.gather(1, column)
        scale = (d_chosen[:, None] * chosen).to(p.dtype)
        p.mul_(-scale)[torch.arange(len(p))[:, None], column] = scale * (1 - chosen)
        return p, None
