"""Each check catches the mistake that it is there for."""

from pathlib import Path

import pytest

from qgit_lib.experiments.training import model_checks
from qgit_lib.pretrained.sources import Source

MODEL = """
import random

import torch

from qgit_lib.questions.models.ablations import NoRelation


class Faulty(NoRelation):
    def __init__(self, config, vocabulary):
        super().__init__(config, vocabulary)
        {init}

    def encode(self, batch):
        memory, state = super().encode(batch)
        {encode}
        return memory, state

    def decode(self, memory, state, previous):
        mixture, state = super().decode(memory, state, previous)
        {decode}
        return mixture, state

    def unknown_allowed(self, *arguments):
        scores, state = super().next_scores(*arguments)
        return scores.index_fill(1, torch.tensor([1]), 0.0), state
"""
UNMASKED = "encode", "memory['mask_s'] = torch.ones_like(memory['mask_s'])"
FAULTS = {
    "probabilities_sum_to_one": ("decode", "mixture = mixture._replace(copy=mixture.copy / 2)"),
    "batched_loss_equals_single": UNMASKED,
    "stepwise_equals_teacher_forcing": (
        "decode",
        "mixture = mixture._replace(logits=mixture.logits.flip(1))",
    ),
    "question_does_not_reach_search": (
        "encode",
        "memory['h_s'] = memory['h_s'] * batch.question.mask.sum(1)[:, None, None]",
    ),
    "batched_search_equals_single": UNMASKED,
    "beams_keep_apart": ("decode", "state = tuple(part.flip(0) for part in state)"),
    "search_agrees_with_training": ("init", "self.generated = lambda *a: NoRelation.generated(self, *a) / 2"),
    "never_writes_a_special_word": (
        "init",
        "self.next_scores = self.unknown_allowed",
    ),
    "all_gradients_flow": ("init", "self.unused = torch.nn.Linear(2, 2)"),
    "saturation_stays_finite": ("decode", "mixture = mixture._replace(logits=mixture.logits.exp().log())"),
    "stays_on_the_device": ("decode", "mixture.logits.add_(torch.zeros(self.output_words) + mixture.logits)"),
    "saves_and_reloads": ("init", "self.W_V.register_forward_hook(lambda *a, k=random.random(): k * a[2])"),
    "learns": ("decode", "mixture = mixture._replace(logits=0 * mixture.logits)"),
}


@pytest.mark.parametrize("check", model_checks.CHECKS)
def test_a_check_fails_on_its_fault(check):
    place, line = FAULTS[check.__name__]
    text = MODEL.format(**{"init": "", "encode": "", "decode": "", place: line})
    source = Source(Path("faulty.py"), text.encode())
    cause = model_checks.failure(check, model_checks.Subject(source.system("Faulty"), source))
    assert cause.startswith("RuntimeError" if check is model_checks.stays_on_the_device else "AssertionError")
