"""Where a model runs, and in what precision it trains there."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from qgit_lib.errors import QgitError


def find_device(name: str) -> torch.device:
    """`name` is "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise QgitError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        why = (
            f"torch sees {torch.cuda.device_count()} GPUs" if torch.version.cuda else "this torch has no CUDA"
        )
        raise QgitError(f"The device {name} was asked for, but {why}. Use the device cpu.")
    return device


def precision(device: torch.device) -> str:
    """The fastest matrix products that `device` has in hardware. Weights are float32 in every case."""
    if device.type == "cuda":
        return "tf32"
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"


@contextmanager
def fast_products(device: torch.device) -> Iterator[None]:
    """Run a training step's forward pass in `precision(device)`."""
    with torch.autocast("cpu", torch.bfloat16, enabled=precision(device) == "bfloat16"):
        yield


@contextmanager
def tensor_cores(allowed: bool) -> Iterator[None]:
    """Allow or forbid TF32 on a GPU, in both passes."""
    before = torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = before


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    threads = torch.get_num_threads()
    return f"{named[1] if named else platform.machine()}, {threads} thread{'s' * (threads > 1)}"
