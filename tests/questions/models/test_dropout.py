import pytest
import torch

from qgit_lib.questions.models.layers import Dropout


@pytest.mark.parametrize("p", [0.0, 0.2, 0.3, 0.9])
def test_it_drops_its_share_independently_and_keeps_the_mean(p):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        y = Dropout(p)(torch.ones(50_000, 4))  # a row's four choices come from one random number
    dropped = y == 0
    assert dropped.float().mean(0).tolist() == pytest.approx([p] * 4, abs=0.01)
    assert (dropped[:, :-1] & dropped[:, 1:]).float().mean().item() == pytest.approx(p * p, abs=0.01)
    assert y[~dropped].unique().tolist() == pytest.approx([1 / (1 - p)])


def test_it_keeps_any_shape_and_type_and_rests_outside_training():
    x = torch.ones(3, 5, 7, dtype=torch.bfloat16).mT
    y = Dropout(0.5)(x)
    assert (y.shape, y.dtype) == (x.shape, x.dtype)
    assert torch.equal(Dropout(0.5).eval()(x), x)
