"""From a tuned T5 and prompts to questions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from qgit_lib.progress import progress
from qgit_lib.questions.config import Search
from qgit_lib.questions.search import Context, Hypothesis, State, beam_search
from qgit_lib.questions.t5.model import TunedT5
from qgit_lib.questions.t5.prompts import Prompt

BATCH_TOKENS = {"cpu": 4_000, "cuda": 40_000}


class Written(NamedTuple):
    text: str
    log_probability: float
    length: int  # in T5's tokens, with the end


def predict(
    model: TunedT5, prompts: Sequence[Prompt], search: Search | None = None, label: str = ""
) -> list[list[Written]]:
    """The beam of each prompt, best first. With a `label`, a progress bar is drawn."""
    inputs = model.inputs(prompts)
    plan: list[list[int]] = []
    for row in sorted(range(len(inputs)), key=lambda row: len(inputs[row])):
        # A short input still needs room for its question.
        if (
            not plan
            or (len(plan[-1]) + 1) * max(len(inputs[row]), 40) > BATCH_TOKENS[model.network.device.type]
        ):
            plan.append([])
        plan[-1].append(row)
    beams: list[list[Written]] = [[] for _ in inputs]
    for rows in progress(plan, label, unit="batch") if label else plan:
        found = _search(model, [inputs[row] for row in rows], search or model.config.search)
        for row, beam in zip(rows, found, strict=True):
            source = " ".join(prompts[row])
            beams[row] = [one._replace(text=model.spelling.restore(one.text, source)) for one in beam]
    return beams


@torch.inference_mode()
def _search(model: TunedT5, inputs: list[list[int]], search: Search) -> list[list[Written]]:
    from transformers import DynamicCache, EncoderDecoderCache

    tokeniser, network = model.tokeniser, model.network
    special = {*tokeniser.all_special_ids, *tokeniser.get_added_vocab().values()} - {tokeniser.eos_token_id}
    banned = torch.tensor(
        [*special, *range(len(tokeniser), network.config.vocab_size)], device=network.device
    )

    # The state is the decoder's keys and values, layer by layer. Those of the input join the context.
    def pack(tensors: Sequence[Tensor]) -> Any:
        pairs = list(zip(tensors[::2], tensors[1::2], strict=True))
        cache: Any = DynamicCache([(keys[:, :, :0], values[:, :, :0]) for keys, values in pairs])
        for layer, pair in zip(cache.layers, pairs, strict=True):
            layer.keys, layer.values = pair  # the constructor would copy them, at every step
        return cache

    def unpack(cache: Any) -> State:
        return tuple(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    def step(context: Context, state: State, previous: Tensor) -> tuple[Tensor, State]:
        encoded, mask, *attended = context.values()
        output = network(
            encoder_outputs=(encoded,),
            attention_mask=mask,
            decoder_input_ids=previous[:, None],
            past_key_values=EncoderDecoderCache(pack(state), pack(attended)),
            use_cache=True,
        )
        scores = output.logits[:, 0].log_softmax(-1).index_fill_(1, banned, -torch.inf)
        return scores, unpack(output.past_key_values.self_attention_cache)

    batch, start = model.batch(inputs), tokeniser.pad_token_id
    first = network(
        **batch, decoder_input_ids=torch.full_like(batch["input_ids"][:, :1], start), use_cache=True
    )
    context = {"encoded": first.encoder_last_hidden_state, "mask": batch["attention_mask"]}
    context |= {
        str(i): tensor for i, tensor in enumerate(unpack(first.past_key_values.cross_attention_cache))
    }
    empty = tuple(tensor[:, :, :0] for tensor in unpack(first.past_key_values.self_attention_cache))

    def written(found: Hypothesis) -> Written:
        text = tokeniser.decode(found.columns, clean_up_tokenization_spaces=False)
        return Written(" ".join(text.split()), found.log_probability, len(found.columns) + 1)

    beams = beam_search(step, context, empty, start, tokeniser.eos_token_id, search, patient=True)
    return [list(map(written, beam)) for beam in beams]
