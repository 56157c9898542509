"""What every recurrent system must do. `qgit check` runs these on a user's model, and the tests on qgit's.

A check's docstring is what the user is told. It fails by raising an exception.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from qgit_lib.experiments.training import tiny
from qgit_lib.pretrained.generators import load_model, model_file
from qgit_lib.pretrained.sources import Source
from qgit_lib.questions.batching import Batch, encode
from qgit_lib.questions.config import Search
from qgit_lib.questions.examples import Example
from qgit_lib.questions.models.base import Mixture, QuestionModel, State
from qgit_lib.questions.models.to_the_point import negative_log_likelihood
from qgit_lib.questions.search import Prediction
from qgit_lib.questions.training import train
from qgit_lib.questions.vocabulary import END, SPECIAL


class Subject:
    """The system under test, and the user's file if its class is in one."""

    def __init__(self, system: str, source: Source | None = None) -> None:
        self.source = source
        self.model = partial(tiny.model, system, source.model_class(system) if source else None)


def probabilities_sum_to_one(subject: Subject) -> None:
    """The next word's probabilities sum to one."""
    p = _distributions(subject.model(), tiny.batch())
    _require(p.min() >= 0, "A probability is negative or NaN.")
    _require_close(p.sum(-1), torch.ones(p.shape[:2]), "Their sum and 1", 1e-5)


def batched_loss_equals_single(subject: Subject) -> None:
    """An example has the same loss in a batch as alone, so padding is masked."""
    model = subject.model()
    for row, example in zip(_token_losses(model, tiny.batch()), tiny.EXAMPLES, strict=True):
        single = _token_losses(model, tiny.batch([example]))[0]
        _require_close(row[: len(single)], single, "The two losses")
        _require(not row[len(single) :].any(), "Padding has a loss.")


@torch.no_grad()
def stepwise_equals_teacher_forcing(subject: Subject) -> None:
    """Decoding a word at a time equals teacher forcing, so no step sees a later word."""
    model, batch = subject.model(), tiny.batch()
    memory, state = model.encode(batch)
    steps = []
    for previous in batch.question.word[:, :-1].split(1, 1):
        mixture, state = model.decode(memory, state, previous)
        steps.append(model.log_distribution(mixture, model.columns(memory["source"])).exp())
    _require_close(torch.cat(steps, 1), _distributions(model, batch), "The two distributions", 1e-5)


def question_does_not_reach_search(subject: Subject) -> None:
    """The reference question does not reach the search."""
    model = subject.model()
    hidden = encode([replace(example, question=()) for example in tiny.EXAMPLES], tiny.VOCABULARY)
    _require(model.predict(tiny.DATA) == model.predict(hidden), "Hiding it changes what the model writes.")


def batched_search_equals_single(subject: Subject) -> None:
    """An example gets the same questions in a batch as alone."""
    model = subject.model()
    for beam, example in zip(model.predict(tiny.DATA), tiny.EXAMPLES, strict=True):
        [single] = model.predict(encode([example], tiny.VOCABULARY))
        _require([one.words for one in beam] == [one.words for one in single], "The questions differ.")
        _require_close(_scores(beam), _scores(single), "Their log probabilities")


def beams_keep_apart(subject: Subject) -> None:
    """Each beam has the probability of its own question, so none reads another's memory or state."""
    model = subject.model()
    for size in (1, 3, 40):
        beams = model.predict(tiny.DATA, Search(size, length_penalty=1.0, no_repeat=2, max_words=8))
        for example, beam in zip(tiny.EXAMPLES, beams, strict=True):
            _require(len({one.text for one in beam}) == size, f"A beam of {size} repeats a question.")
            forced = torch.stack([_forced(model, _asking(example, one)) for one in beam])
            _require_close(_scores(beam), forced, "The search and teacher forcing")


@torch.no_grad()
def search_agrees_with_training(subject: Subject) -> None:
    """The search reports the probability that training uses."""
    model = subject.model()
    best = [beam[0] for beam in model.predict(tiny.DATA)]
    trained = model(tiny.batch(list(map(_asking, tiny.EXAMPLES, best))))[0].log().sum(1)
    if not model.copies or type(model).probability is not QuestionModel.probability:
        # Such a system may train on one route to each word, where the search adds up all routes.
        trained = trained.maximum(_scores(best))
    _require_close(_scores(best), trained, "The two log probabilities")


def never_writes_a_special_word(subject: Subject) -> None:
    """It never writes padding, <unk> or <s>."""
    model: Any = subject.model()
    decode = model.decode

    def tempted(*arguments: Any) -> tuple[Mixture, State]:
        mixture, state = decode(*arguments)
        mixture.logits[..., :END] += 30  # those three are now far the likeliest
        return mixture, state

    model.decode = tempted
    for beam in model.predict(tiny.DATA, Search(beam=4, max_words=5)):
        _require(len(beam) == 4, "The beam is not full.")
        for one in beam:
            _require(1 <= len(one.words) <= 5 and set(SPECIAL).isdisjoint(one.words), f"It wrote: {one.text}")


def all_gradients_flow(subject: Subject) -> None:
    """Every weight gets a gradient, in float32 and in bfloat16."""
    for bfloat16 in (False, True):
        model = subject.model().train()
        # oneDNN's bfloat16 kernels need a processor that has the type. Torch's own run on any.
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                loss = _total_loss(model, tiny.batch())
            loss.backward()
        for name, gradient in _gradients(model):
            _require(gradient.isfinite().all() and gradient.any(), f"That of {name} is zero or not finite.")


def saturation_stays_finite(subject: Subject) -> None:
    """Saturated gates leave the loss and the gradients finite."""
    model = subject.model(uniform_start=20.0)
    loss = _total_loss(model, tiny.batch())
    loss.backward()
    _require(loss.isfinite(), "The loss is not finite.")
    for name, gradient in _gradients(model):
        _require(gradient.isfinite().all(), f"The gradient of {name} is not finite.")


def stays_on_the_device(subject: Subject) -> None:
    """A training step makes its tensors on the model's device, and never waits to read one."""
    # The meta device holds no values, so whatever would wait for a GPU fails on it.
    model = subject.model(encoder_layers=1, decoder_layers=1).to("meta").train()
    _total_loss(model, tiny.batch(tiny.EXAMPLES[4:5], "meta")).backward()
    for name, gradient in _gradients(model):
        _require(gradient.is_meta, f"The gradient of {name} is on another device.")


def saves_and_reloads(subject: Subject) -> None:
    """It writes the same questions after it is saved and loaded."""
    model = subject.model(seed=1)
    torch.nn.init.constant_(model.words.change, 0.3)  # a weight that building the model anew would not give
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(model_file(model, model.round_to_stored()))
        loaded = load_model(path, source=subject.source)
    _require((type(loaded), loaded.config) == (type(model), model.config), "Its class or settings changed.")
    _require(loaded.predict(tiny.DATA) == model.predict(tiny.DATA), "The questions differ.")


def learns(subject: Subject) -> None:
    """It learns a few questions by heart."""
    sizes = {"width": 32, "encoder_layers": 1, "decoder_layers": 1, "batch_size": 3}
    for epochs in (2, 10):  # a model that learns slowly gets a second, longer try
        model = subject.model(**sizes, dropout=0.0, uniform_start=0.3, rate=0.015, epochs=epochs)
        # Example 3 has names that the output layer lacks, which only a system that copies can write.
        examples = [tiny.EXAMPLES[i] for i in ((1, 3, 4) if model.copies else (1, 4))]
        data, repeated = encode(examples, tiny.VOCABULARY), encode(examples * 40, tiny.VOCABULARY)
        perplexity = train(model, repeated, data, torch.device("cpu")).curve[-1]["dev_perplexity"]
        written = [beam[0].text for beam in model.predict(data)]
        if perplexity < 1.15 and written == data.questions(tiny.VOCABULARY):
            return
    raise AssertionError(f"At a perplexity of {perplexity:.2f} on them, it writes: {' | '.join(written)}")


type Check = Callable[[Subject], None]

CHECKS: list[Check] = [
    probabilities_sum_to_one,
    batched_loss_equals_single,
    stepwise_equals_teacher_forcing,
    question_does_not_reach_search,
    batched_search_equals_single,
    beams_keep_apart,
    search_agrees_with_training,
    never_writes_a_special_word,
    all_gradients_flow,
    saturation_stays_finite,
    stays_on_the_device,
    saves_and_reloads,
    learns,
]


def failure(check: Check, subject: Subject) -> str | None:
    """Why the system fails a check, or None if it passes."""
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            check(subject)
    except Exception as error:  # the user's code may raise anything
        return subject.source.describe(error) if subject.source else repr(error)
    return None


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise AssertionError(otherwise)


def _require_close(first: Tensor, second: Tensor, both: str, tolerance: float = 1e-4) -> None:
    close = torch.allclose(first, second, rtol=tolerance, atol=tolerance)
    _require(close, f"{both} differ by up to {(first - second).abs().max():.2g}.")


def _total_loss(model: QuestionModel, batch: Batch) -> Tensor:
    P, penalties = model(batch)
    return negative_log_likelihood(P) + penalties.sum()


@torch.no_grad()
def _token_losses(model: QuestionModel, batch: Batch) -> Tensor:
    """Each token's loss and its penalty. (B, T, 2)"""
    P, penalties = model(batch)
    return torch.stack([-P.log(), penalties], -1)


@torch.no_grad()
def _distributions(model: QuestionModel, batch: Batch) -> Tensor:
    """With teacher forcing, the probability of each output word and source position. (B, T, V + L)"""
    memory, state = model.encode(batch)
    mixture, _ = model.decode(memory, state, batch.question.word[:, :-1])
    return model.log_distribution(mixture, model.columns(memory["source"])).exp()


@torch.no_grad()
def _forced(model: QuestionModel, example: Example) -> Tensor:
    """The log probability that teacher forcing gives an example's question."""
    batch = tiny.batch([example])
    source, V = model.encode(batch)[0]["source"][0].tolist(), model.output_words
    columns = [word if word < V else V + source.index(word) for word in batch.question.word[0, 1:].tolist()]
    return _distributions(model, batch)[0, range(len(columns)), columns].log().sum()


def _asking(example: Example, found: Prediction) -> Example:
    return replace(example, question=tuple(found.words))


def _scores(beam: list[Prediction]) -> Tensor:
    return torch.tensor([one.log_probability for one in beam])


def _gradients(model: QuestionModel) -> Iterator[tuple[str, Tensor]]:
    """Of each weight that is learnt. One that the loss does not depend on has zeros."""
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            yield name, torch.zeros_like(weight) if weight.grad is None else weight.grad
