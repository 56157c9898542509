"""Every recurrent system passes the checks of `qgit check`."""

import pytest
import torch

from qgit_lib.experiments.training.model_checks import CHECKS, Subject, failure
from qgit_lib.questions import batching
from qgit_lib.questions.models import base
from qgit_lib.questions.systems import SYSTEMS

pytestmark = pytest.mark.parametrize("system", SYSTEMS)


@pytest.mark.parametrize("check", CHECKS)
def test_it_passes(system, check):
    assert failure(check, Subject(system)) is None


def test_skipping_padding_leaves_losses_and_gradients_as_they_are(
    system, tiny_model, batch_of, tiny_examples, monkeypatch
):
    model, batch = tiny_model(system), batch_of(tiny_examples)

    def learn():
        P, penalties = model(batch)
        losses = torch.stack([-P.log(), penalties], -1)
        return losses, *torch.autograd.grad(losses.sum(), list(model.parameters()))

    assert len(batching.length_chunks(batch.question.mask[:, 1:])) == 2
    skipping = learn()
    monkeypatch.setattr(base, "length_chunks", lambda *_: [(slice(None), slice(None))])
    torch.testing.assert_close(skipping, learn(), atol=1e-4, rtol=1e-4)
