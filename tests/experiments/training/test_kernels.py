"""The written-out kernels against torch's own LSTM, softmax and SGD."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing import assert_close

from qgit_lib import devices
from qgit_lib.experiments.training import kernels
from qgit_lib.experiments.training.checkpoints import train_resumably
from qgit_lib.questions import training
from qgit_lib.questions.batching import Step
from qgit_lib.questions.config import PRESETS
from qgit_lib.questions.models.base import Mixture
from qgit_lib.questions.systems import SYSTEMS
from qgit_lib.questions.vocabulary import PAD

RECURRENT = list(SYSTEMS)
CPU = torch.device("cpu")
SGD = {"optimiser": "sgd", "weight_decay": 0.0, "tuned_words": 1000, "dropout": 0.0}
EXACT = {"atol": 1e-5, "rtol": 1e-4}


@pytest.fixture(autouse=True)
def gradients():
    with torch.enable_grad(), torch.random.fork_rng():
        yield


def with_gradients(outputs, inputs):
    return outputs, torch.autograd.grad(sum((3 * output).sin().sum() for output in outputs), inputs)


def take_step(model, batch, float32=False):
    step = Step([batch], len(batch.question.word))
    arguments = model, training.make_optimiser(model), step, 1
    return training.train_step(*arguments, float32=True) if float32 else kernels.train_step(*arguments)


def sizes(seed):
    torch.manual_seed(seed)
    return torch.randint(1, 20, (4,)).tolist()


@pytest.mark.parametrize("seed", range(8))
def test_both_directions_are_those_of_a_packed_lstm(seed):
    steps, examples, inputs, width = sizes(seed)
    whole = nn.LSTM(inputs, width, bidirectional=True)
    directions = [nn.LSTM(inputs, width) for _ in range(2)]
    for direction, suffix in zip(directions, ["", "_reverse"], strict=True):
        direction.load_state_dict({name: getattr(whole, name + suffix) for name in direction.state_dict()})
    x = torch.randn(steps, examples, inputs, requires_grad=True)
    lengths = torch.randint(1, steps + 1, (examples,))
    padding = torch.arange(steps)[:, None] >= lengths

    packed, _ = whole(pack_padded_sequence(x, lengths, enforce_sorted=False))
    wanted, _ = pad_packed_sequence(packed, total_length=steps)
    zero = torch.zeros(2, width, examples)
    found = kernels.lstm(directions, x.mT, zero, zero, padding)[0].mT * ~padding[..., None]
    assert_close(
        with_gradients([found], [x, *nn.ModuleList(directions).parameters()]),
        with_gradients([wanted], [x, *whole.parameters()]),
        **EXACT,
    )


@pytest.mark.parametrize("seed", range(8))
def test_one_direction_goes_on_from_a_state(seed):
    steps, examples, inputs, width = sizes(seed)
    layer, x = nn.LSTM(inputs, width), torch.randn(steps, examples, inputs, requires_grad=True)
    h, c = (torch.randn(1, examples, width, requires_grad=True) for _ in range(2))
    states, (_, last) = layer(x, (h, c))
    found = [part.mT for part in kernels.lstm([layer], x.mT, h.mT, c.mT)]
    leaves = [x, h, c, *layer.parameters()]
    assert_close(with_gradients(found, leaves), with_gradients([states, last], leaves), **EXACT)


@pytest.mark.parametrize("seed", range(8))
def test_the_probability_of_each_real_word(seed, tiny_model):
    steps, examples, _, _ = sizes(seed)
    model = tiny_model()
    layer, target = model.W_V, torch.randint(model.output_words + 3, (examples, steps))
    target[:, 1:].masked_fill_(torch.rand(examples, steps - 1) < 0.4, PAD)
    x = torch.randn(examples, steps, layer.in_features, requires_grad=True)

    def chosen():
        mixture = Mixture(layer(x), torch.ones(examples, steps, 1), None, {})
        return with_gradients([model.generated(mixture, target)[target != PAD]], [x, *layer.parameters()])

    wanted = chosen()
    with kernels.applied(model):
        assert_close(chosen(), wanted, **EXACT)
    assert layer.weight.T.is_contiguous()


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("system", RECURRENT)
def test_decoding_gives_plain_torchs_beams(system, tiny_model, tiny_data, monkeypatch):
    def beams():
        found = [one for beam in model.predict(tiny_data) for one in beam]
        return [one.words for one in found], [one.log_probability for one in found]

    model = tiny_model(system, **SGD)
    words, scores = beams()
    with kernels.decoding(model), monkeypatch.context() as patch:
        patch.delattr(torch, "lstm_cell")  # so the steps must be the kernels'
        assert beams() == (words, pytest.approx(scores, abs=1e-4))
    assert beams() == (words, scores)


@pytest.mark.parametrize("limit", [0.1, 1000.0])
@pytest.mark.parametrize("system", RECURRENT)
def test_a_step_moves_every_weight_as_torch_does_in_float32(
    system, limit, tiny_model, tiny_examples, batch_of, monkeypatch
):
    def step(float32):
        model = tiny_model(system, **SGD, gradient_norm=limit).train()
        before = {name: weight.clone() for name, weight in model.state_dict().items()}
        loss = take_step(model, batch_of(tiny_examples), float32)
        return loss, {name: weight - before[name] for name, weight in model.state_dict().items()}

    wanted_loss, wanted = step(float32=True)
    monkeypatch.delattr(torch.nn.utils, "clip_grad_norm_")  # so the next step must be the kernels'
    loss, found = step(float32=False)
    assert_close(loss, wanted_loss, rtol=0.01, atol=0)
    for name, change in wanted.items():  # each against its own change, so that a small one cannot go missing
        assert (found[name] - change).norm() < 0.15 * change.norm(), name


def test_resuming_changes_nothing_and_needs_no_bfloat16(tiny_model, tiny_data, tmp_path, monkeypatch):
    def fit(name, epochs, fast=kernels.STEPS):
        model = tiny_model(**SGD | {"dropout": 0.3}, rate=0.3, batch_size=2, epochs=epochs)
        return train_resumably(
            model, tiny_data, tiny_data, CPU, tmp_path / name, fast=fast
        ).curve, model.state_dict()

    fit("broken", 2)
    whole = fit("whole", 4)
    assert_close(fit("broken", 4), whole, atol=0, rtol=0)
    monkeypatch.setattr(devices, "precision", lambda _: "float32")
    assert fit("broken", 12, None)[0][-1]["dev_perplexity"] < whole[0][-1]["dev_perplexity"]


def test_only_the_papers_recipe_takes_them(monkeypatch):
    monkeypatch.setattr(kernels, "precision", lambda _: "float32")
    assert not kernels.made_for(PRESETS["paper"], CPU)
    monkeypatch.setattr(kernels, "precision", lambda _: "bfloat16")
    assert [name for name, config in PRESETS.items() if kernels.made_for(config, CPU)] == [
        "paper",
        "paper-openie",
        "paper-partial",
    ]
    assert not kernels.made_for(replace(PRESETS["paper"], optimiser="adamw"), CPU)
    assert not kernels.made_for(replace(PRESETS["paper"], weight_decay=0.1), CPU)


def test_a_step_in_float32_may_follow_one_through_the_kernels(tiny_model, tiny_examples, batch_of):
    used, fresh, batch = tiny_model(**SGD).train(), tiny_model(**SGD).train(), batch_of(tiny_examples)
    take_step(used, batch)
    fresh.load_state_dict(used.state_dict())
    assert fresh.W_V.weight.is_contiguous() and not used.W_V.weight.is_contiguous()
    for model in (used, fresh):
        take_step(model, batch, float32=True)
    assert_close(used.state_dict(), fresh.state_dict(), **EXACT)


@pytest.mark.parametrize("system", RECURRENT)
def test_applying_them_leaves_the_model_as_it_was_even_after_a_failure(
    system, tiny_model, tiny_examples, batch_of
):
    model, fresh, batch = tiny_model(system, **SGD), tiny_model(system, **SGD), batch_of(tiny_examples)

    def attributes(model):
        return {name: set(vars(module)) for name, module in model.named_modules()}

    def run():
        # oneDNN's bfloat16 kernels need a processor that has the type. Torch's own run on any.
        with (
            torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
            torch.autocast("cpu", torch.bfloat16),
        ):
            model(batch)

    with kernels.applied(model):
        assert attributes(model) != attributes(fresh)
        run()
    assert attributes(model) == attributes(fresh)
    with pytest.raises(ZeroDivisionError), kernels.applied(model):
        raise ZeroDivisionError
    assert attributes(model) == attributes(fresh)
    assert_close(model.state_dict(), fresh.state_dict(), atol=0, rtol=0)
    assert_close(model(batch), fresh(batch))
