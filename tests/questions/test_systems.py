"""What every recurrent system must do."""

from dataclasses import replace

import pytest
import torch

from qgit_lib.pretrained.generators import load_model, model_file
from qgit_lib.questions import batching
from qgit_lib.questions.batching import encode
from qgit_lib.questions.config import Search
from qgit_lib.questions.models import base
from qgit_lib.questions.models.to_the_point import negative_log_likelihood
from qgit_lib.questions.systems import SYSTEMS, build
from qgit_lib.questions.training import train
from qgit_lib.questions.vocabulary import SPECIAL, UNKNOWN

pytestmark = pytest.mark.parametrize("system", SYSTEMS)


def total_loss(model, batch):
    P, penalties = model(batch)
    return negative_log_likelihood(P) + penalties.sum()


def token_losses(model, batch):
    """Each token's loss and its penalty. (B, T, 2)"""
    P, penalties = model(batch)
    return torch.stack([-P.log(), penalties], -1)


@torch.no_grad()
def distributions(model, batch):
    memory, state = model.encode(batch)
    mixture, _ = model.decode(memory, state, batch.question.word[:, :-1])
    return model.log_distribution(mixture, model.columns(memory["source"])).exp()


@torch.no_grad()
def forced(model, batch):
    """The log probability that teacher forcing gives a batch's one question."""
    source, V = model.encode(batch)[0]["source"][0].tolist(), model.output_words
    columns = [word if word < V else V + source.index(word) for word in batch.question.word[0, 1:].tolist()]
    return distributions(model, batch)[0, range(len(columns)), columns].log().sum().item()


def test_it_learns(system, tiny_config, tiny_vocabulary, tiny_examples):
    # Example 3 has names that the output layer lacks, which only a system that copies can write.
    examples = [tiny_examples[i] for i in ((1, 3, 4) if SYSTEMS[system].copies else (1, 4))]
    data, repeated = encode(examples, tiny_vocabulary), encode(examples * 40, tiny_vocabulary)
    config = tiny_config(system, width=32, dropout=0.0, uniform_start=0.3, rate=0.015, epochs=2, batch_size=3)
    model = build(config, tiny_vocabulary)
    history = train(model, repeated, data, torch.device("cpu"))
    assert history.curve[-1]["dev_perplexity"] < 1.15
    assert [beam[0].text for beam in model.predict(data)] == [" ".join(e.question).lower() for e in examples]


def test_it_saves_and_reloads(system, tiny_model, tiny_data, tmp_path):
    model = tiny_model(system, seed=1)
    torch.nn.init.constant_(model.words.change, 0.3)  # a weight that building the model anew would not give
    (tmp_path / "model").write_bytes(model_file(model, model.round_to_stored()))
    loaded = load_model(tmp_path / "model")
    assert (type(loaded), loaded.config) == (type(model), model.config)
    assert loaded.predict(tiny_data) == model.predict(tiny_data)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_all_gradients_flow(system, bfloat16, tiny_model, batch_of, tiny_examples):
    model = tiny_model(system).train()
    # oneDNN's bfloat16 kernels need a processor that has the type. Torch's own run on any.
    with torch.random.fork_rng(devices=[]), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = total_loss(model, batch_of(tiny_examples))
        loss.backward()
    for name, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all() and parameter.grad.any(), name


def test_saturated_gates_leave_loss_and_gradients_finite(system, tiny_model, batch_of, tiny_examples):
    model = tiny_model(system, uniform_start=20.0)
    loss = total_loss(model, batch_of(tiny_examples))
    loss.backward()
    assert loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_a_training_step_never_reads_from_the_device(system, tiny_model, batch_of, tiny_examples):
    """The meta device holds no values, so whatever would wait for a GPU fails on it."""
    model = tiny_model(system, encoder_layers=1, decoder_layers=1).to("meta").train()
    total_loss(model, batch_of(tiny_examples[4:5], "meta")).backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


def test_probabilities_sum_to_one(system, tiny_model, batch_of, tiny_examples):
    p = distributions(tiny_model(system), batch_of(tiny_examples))
    assert p.min() >= 0
    torch.testing.assert_close(p.sum(-1), torch.ones(p.shape[:2]))


def test_batched_loss_equals_single(system, tiny_model, batch_of, tiny_examples):
    model = tiny_model(system)
    batched = token_losses(model, batch_of(tiny_examples))
    for row, example in zip(batched, tiny_examples, strict=True):
        single = token_losses(model, batch_of([example]))[0]
        torch.testing.assert_close(row[: len(single)], single, atol=1e-4, rtol=1e-4)
        assert not row[len(single) :].any()


def test_batched_search_equals_single(system, tiny_model, tiny_examples, tiny_data):
    model = tiny_model(system)
    for beam, example in zip(model.predict(tiny_data), tiny_examples, strict=True):
        [single] = model.predict(encode([example], model.vocabulary))
        assert [found.words for found in beam] == [found.words for found in single]
        assert [f.log_probability for f in beam] == pytest.approx([f.log_probability for f in single], 1e-4)


def test_skipping_padding_leaves_losses_and_gradients_as_they_are(
    system, tiny_model, batch_of, tiny_examples, monkeypatch
):
    model, batch = tiny_model(system), batch_of(tiny_examples)

    def learn():
        losses = token_losses(model, batch)
        return losses, *torch.autograd.grad(losses.sum(), list(model.parameters()))

    assert len(batching.length_chunks(batch.question.mask[:, 1:])) == 2
    skipping = learn()
    monkeypatch.setattr(base, "length_chunks", lambda *_: [(slice(None), slice(None))])
    torch.testing.assert_close(skipping, learn(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("beam", [1, 3, 40])
def test_every_beam_has_the_probability_of_its_own_question(
    system, beam, tiny_model, batch_of, tiny_examples
):
    """So no beam reads another's memory or state, whether or not the system's beams share their memory."""
    model, search = tiny_model(system), Search(beam, length_penalty=1.0, no_repeat=2, max_words=8)
    beams = model.predict(encode(tiny_examples, model.vocabulary), search)
    for example, found in zip(tiny_examples, beams, strict=True):
        assert len({one.text for one in found}) == beam
        wanted = [forced(model, batch_of([replace(example, question=tuple(one.words))])) for one in found]
        assert [one.log_probability for one in found] == pytest.approx(wanted, 1e-4)


@torch.no_grad()
def test_stepwise_decoding_equals_teacher_forcing(system, tiny_model, batch_of, tiny_examples):
    """So no step can see a later word of the question."""
    model, batch = tiny_model(system), batch_of(tiny_examples)
    memory, state = model.encode(batch)
    steps = []
    for previous in batch.question.word[:, :-1].split(1, 1):
        mixture, state = model.decode(memory, state, previous)
        steps.append(model.log_distribution(mixture, model.columns(memory["source"])).exp())
    torch.testing.assert_close(torch.cat(steps, 1), distributions(model, batch))


def test_the_question_does_not_reach_the_search(system, tiny_model, tiny_pack):
    model = tiny_model(system)
    assert model.predict(tiny_pack.dev) == model.predict(tiny_pack.test)


def test_search_reports_the_probability_that_training_uses(system, tiny_model, batch_of, tiny_examples):
    model = tiny_model(system)
    best = [beam[0] for beam in model.predict(encode(tiny_examples, model.vocabulary))]
    asked = [replace(e, question=tuple(found.words)) for e, found in zip(tiny_examples, best, strict=True)]
    trained = model(batch_of(asked))[0].log().sum(1).tolist()
    searched = [found.log_probability for found in best]
    if system in ("nqg-pp", "s2s"):  # trained on one way to each word, where the search adds up all ways
        assert all(s >= t - 1e-4 for s, t in zip(searched, trained, strict=True))
    else:
        assert searched == pytest.approx(trained, 1e-4)


def test_it_never_writes_a_special_word(system, tiny_model, tiny_data):
    model = tiny_model(system)
    outside_cells = (weight for name, weight in model.named_parameters() if ".bias_" not in name)
    biases = [weight for weight in outside_cells if weight.shape == (model.output_words,)]
    assert len(biases) == 1, "the output layer should have one bias for each of `output_words`"
    (bias,) = biases
    bias.data[: UNKNOWN + 2] = 30  # padding, <unk> and <s> are now far the likeliest
    for beam in model.predict(tiny_data, Search(beam=4, max_words=5)):
        assert len(beam) == 4
        assert all(1 <= len(found.words) <= 5 and not set(found.words) & set(SPECIAL) for found in beam)
