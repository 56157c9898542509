"""The processor's top rate, in one large matrix product."""

from collections.abc import Callable

import torch

from timing import time_task

SIDE = 1536  # of the matrices


def top_rate(dtype: torch.dtype, seconds: float) -> float:
    """Operations a second, by the faster of oneDNN and torch's own choice, which for float32 is MKL."""
    a, b, product = torch.ones(3, SIDE, SIDE, dtype=dtype)
    ways: list[Callable[[None], int]] = [lambda _: torch.mm(a, b, out=product).numel()]
    if torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(b, SIDE)
        ways.append(lambda _: torch.ops.mkldnn._linear_pointwise(a, packed, None, "none", [], "").numel())
    return 2 * SIDE**3 / min(time_task(way, [None], seconds)["seconds"] for way in ways)
