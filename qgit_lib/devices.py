"""Where torch computes: finding the device that the user names, and staying within its memory."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from qgit_lib.errors import QgitError

_NO_CUDA = (
    "this is a CPU build of torch. For a CUDA build, install conda-forge's pytorch-gpu into this environment "
    "or, with pip, follow https://pytorch.org/get-started/locally/"
)


def find_device(name: str) -> torch.device:
    """`name` is "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one."""
    count = _usable_gpus()
    if name == "auto":
        name = "cuda" if count else "cpu"
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", str(name)):
        raise QgitError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= count:
        why = f"torch sees {count} GPUs. Check the driver, with nvidia-smi, and CUDA_VISIBLE_DEVICES."
        raise QgitError(f"The device {name} was asked for, but {why if torch.version.cuda else _NO_CUDA}")
    return device


def _usable_gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0  # the count ignores an old driver


def gpus(name: str) -> list[str]:
    """Each GPU that `name` allows: "cuda" and "auto" allow all."""
    device = find_device(name)
    if device.type == "cpu":
        return []
    return [name] if device.index is not None else [f"cuda:{i}" for i in range(_usable_gpus())]


def within_memory[Row, Result](
    work: Callable[[Sequence[Row]], list[Result]], rows: Sequence[Row]
) -> list[Result]:
    """`work(rows)`, which gives a result for each row. What does not fit the GPU's free memory is halved."""
    try:
        return work(rows)
    except torch.OutOfMemoryError as error:
        if len(rows) == 1:
            raise QgitError(
                "The GPU has too little free memory for one input. Use the device cpu."
            ) from error
    half = len(rows) // 2  # only out here are the failed attempt's tensors free
    return within_memory(work, rows[:half]) + within_memory(work, rows[half:])


def precision(device: torch.device) -> str:
    """The fastest matrix products that `device` has in hardware. Weights are float32 in every case."""
    if device.type == "cuda":
        return "tf32"
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"


@contextmanager
def tensor_cores(allowed: bool) -> Iterator[None]:
    """Allow or forbid TF32 on a GPU, in both passes."""
    before = torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = before
