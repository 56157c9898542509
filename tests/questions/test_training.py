import math
import random
from itertools import count

import pytest
import torch

from qgit_lib.errors import QgitError
from qgit_lib.experiments.training import checkpoints
from qgit_lib.experiments.training.checkpoints import train_resumably
from qgit_lib.questions import training
from qgit_lib.questions.config import configure

CPU = torch.device("cpu")
SETTINGS = {"epochs": 3, "batch_size": 2, "dropout": 0.3}  # nine steps in all


class Killed(BaseException):
    pass


@pytest.fixture
def fit(tiny_model, tiny_data):
    def run(checkpoint, system="to-the-point", **changes):
        model = tiny_model(system, **SETTINGS | changes)
        return model, train_resumably(model, tiny_data, tiny_data, CPU, checkpoint)

    return run


def same_weights(a, b):
    return all(torch.equal(x, y) for x, y in zip(a.parameters(), b.parameters(), strict=True))


@pytest.mark.parametrize("system, optimiser", [("to-the-point", "adamw"), ("m2s-cp", "sgd")])
def test_training_killed_again_and_again_ends_the_same(
    system, optimiser, fit, tiny_data, tmp_path, monkeypatch
):
    whole, wanted = fit(tmp_path / "whole", system, optimiser=optimiser)
    chance, deaths = random.Random(optimiser), []

    def dying(module, name):
        function = getattr(module, name)

        def call(*arguments):
            result = function(*arguments)
            if chance.random() < 0.25 or name not in deaths:
                deaths.append(name)
                raise Killed
            return result

        monkeypatch.setattr(module, name, call)

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", -1)
    dying(training, "train_step")
    dying(training, "perplexity")
    dying(checkpoints, "write_checkpoint")
    dying(torch, "save")
    for attempt in count():
        assert attempt < 60, "training does not go on from its checkpoint"
        try:
            resumed, history = fit(tmp_path / "killed", system, optimiser=optimiser)
            break
        except Killed:
            continue

    assert len(set(deaths)) == 4
    assert (history.step, history.curve, history.best_epoch) == (9, wanted.curve, wanted.best_epoch)
    assert same_weights(resumed, whole)
    assert resumed.predict(tiny_data) == whole.predict(tiny_data)


def test_a_finished_checkpoint_needs_no_more_steps(fit, tmp_path, monkeypatch):
    first, _ = fit(tmp_path / "checkpoint")
    monkeypatch.setattr(training, "train_step", None)
    assert same_weights(fit(tmp_path / "checkpoint")[0], first)


def test_the_seed_decides_the_result_and_the_callers_generator_is_left_alone(fit, tmp_path):
    before = torch.get_rng_state()
    assert not same_weights(fit(tmp_path / "0")[0], fit(tmp_path / "1", seed=1)[0])
    assert torch.equal(torch.get_rng_state(), before)


def test_the_epoch_of_lowest_dev_perplexity_is_kept(fit, tmp_path, monkeypatch):
    seen = []

    def perplexity(model, _):
        seen.append(model.W_V.weight.detach().clone())
        return [9.0, 5.0, 7.0][len(seen) - 1]

    monkeypatch.setattr(training, "perplexity", perplexity)
    model, history = fit(tmp_path / "checkpoint")
    assert history.best_epoch == 2
    assert [torch.equal(model.W_V.weight, weight) for weight in seen] == [False, True, False]


def test_perplexity_counts_each_word_and_the_end(tiny_model, tiny_examples, tiny_data, batch_of):
    model = tiny_model(batch_size=4)
    loss = -sum(model(batch_of([example]))[0].log().sum().item() for example in tiny_examples)
    wanted = math.exp(loss / sum(len(example.question) + 1 for example in tiny_examples))
    assert training.perplexity(model, tiny_data) == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("bound", [3.0, 1000.0])
def test_a_step_of_sgd_follows_the_clipped_gradient_of_the_mean_question(
    bound, fit, tiny_model, tiny_examples, batch_of, tmp_path, monkeypatch
):
    monkeypatch.setattr("qgit_lib.devices.precision", lambda _: "float32")
    settings = {"optimiser": "sgd", "rate": 1.0, "weight_decay": 0.0, "dropout": 0.0, "gradient_norm": bound}
    after, _ = fit(tmp_path / "checkpoint", "m2s-cp", epochs=1, batch_size=6, **settings)
    before = tiny_model("m2s-cp")
    P, penalties = before(batch_of(tiny_examples))
    ((penalties - P.log()).sum() / 6).backward()
    norm = torch.cat([parameter.grad.flatten() for parameter in before.parameters()]).norm().item()
    assert 3 < norm < 1000
    for old, new in zip(before.parameters(), after.parameters(), strict=True):
        torch.testing.assert_close(new, old - old.grad * min(1, bound / norm), atol=1e-4, rtol=1e-4)


def test_adamw_warms_up_and_then_decays_to_nothing():
    config = configure()
    rates = [training.learning_rate(config, step, 500) for step in range(config.epochs * 500)]
    peak = rates.index(max(rates))
    assert peak / len(rates) == pytest.approx(training.WARM_UP, rel=0.1)
    assert rates[peak] == pytest.approx(config.rate, rel=0.05)
    assert rates[:peak] == sorted(rates[:peak]) and rates[peak:] == sorted(rates[peak:], reverse=True)
    assert 0 < rates[0] < config.rate / 100 and 0 < rates[-1] < config.rate / 100


def test_divergence_is_reported(tiny_model, tiny_data, tmp_path):
    model = tiny_model()
    model.W_V.bias.data[0] = torch.nan
    with pytest.raises(QgitError, match="diverged in epoch 1"):
        train_resumably(model, tiny_data, tiny_data, CPU, tmp_path / "checkpoint")
