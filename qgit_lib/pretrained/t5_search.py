"""One step of T5's decoder, under our own beam search."""

from typing import Any

import torch
from torch import Tensor

from qgit_lib.questions.config import Search
from qgit_lib.questions.search import Allowed, Hypothesis, Memory, State, beam_search


@torch.inference_mode()
def t5_search(
    network: Any, tokeniser: Any, batch: dict[str, Tensor], search: Search, allowed: Allowed[int] | None
) -> list[list[Hypothesis]]:
    """The beam of each input of `batch`. No special token is written.

    The decoder's step is written out so that an input's beams share its keys and values. The library's own
    step copies those for each beam, and reading the copies takes longer than the arithmetic.

    Axes: B inputs, K beams, H heads, S input tokens, T tokens written, D the model's width, E a head's.
    """
    config, decoder = network.config, network.decoder
    special = {*tokeniser.all_special_ids, *tokeniser.get_added_vocab().values()} - {tokeniser.eos_token_id}
    banned = torch.tensor([*special, *range(len(tokeniser), config.vocab_size)], device=network.device)

    def heads(x: Tensor) -> Tensor:
        return x.unflatten(-1, (config.num_heads, -1)).transpose(1, 2)  # (B, S, H * E) -> (B, H, S, E)

    def attend(layer: Any, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        weights = (heads(layer.q(x)) @ keys.mT + bias).softmax(-1)  # T5 does not scale them
        return layer.o((weights @ values).transpose(1, 2).flatten(2))

    def step(memory: Memory, state: State, previous: Tensor) -> tuple[Tensor, State]:
        x, length = decoder.embed_tokens(previous)[:, None], state[0].size(2) + 1  # (B * K, 1, D)
        positions = decoder.block[0].layer[0].SelfAttention.compute_bias(length, length)[:, :, -1:]
        written: list[Tensor] = []
        for i, (own, cross, feed_forward) in enumerate(block.layer for block in decoder.block):
            layer, normed = own.SelfAttention, own.layer_norm(x)
            for past, project in zip(state[2 * i : 2 * i + 2], (layer.k, layer.v), strict=True):
                written.append(torch.cat([past, heads(project(normed))], 2))  # (B * K, H, T, E)
            x = x + attend(layer, normed, written[-2], written[-1], positions)
            beams = cross.layer_norm(x).view(len(memory["padding"]), -1, config.d_model)  # (B, K, D)
            keys, values = memory[f"keys {i}"], memory[f"values {i}"]
            x = feed_forward(
                x + attend(cross.EncDecAttention, beams, keys, values, memory["padding"]).view_as(x)
            )
        x = decoder.final_layer_norm(x[:, 0]) * (config.d_model**-0.5 if config.scale_decoder_outputs else 1)
        return network.lm_head(x).log_softmax(-1).index_fill_(1, banned, -torch.inf), tuple(written)

    encoded = network.encoder(**batch).last_hidden_state  # (B, S, D)
    memory = {"padding": batch["attention_mask"].float().log()[:, None, None]}  # (B, 1, 1, S)
    for i, block in enumerate(decoder.block):
        layer = block.layer[1].EncDecAttention
        memory[f"keys {i}"], memory[f"values {i}"] = (
            heads(f(encoded)).contiguous() for f in (layer.k, layer.v)
        )
    empty = (memory["keys 0"][:, :, :0],) * 2 * len(decoder.block)
    start, end = tokeniser.pad_token_id, tokeniser.eos_token_id
    return beam_search(step, memory, empty, start, end, search, patient=True, shared=True, allowed=allowed)
