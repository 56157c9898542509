"""Where torch computes: finding the device that the user names, and staying within its memory."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from qgit_lib.errors import QgitError

_NO_CUDA = (
    "this is a CPU build of torch. For a CUDA build, install conda-forge's pytorch-gpu into this environment "
    "or, with pip, follow https://pytorch.org/get-started/locally/"
)
_REBUILD = "For a build that has them, see https://pytorch.org/get-started/locally/"

log = logging.getLogger(__name__)


def find_device(name: str) -> torch.device:
    """`name` is "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one that this torch can run."""
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", str(name)):
        raise QgitError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu":
        return torch.device("cpu")
    seen = range(_gpu_count())
    named = [i for i in seen if name in ("auto", "cuda", f"cuda:{i}")]
    if usable := list(filter(_has_kernels, named)):
        return torch.device("cuda", usable[0])
    if named:
        why = f"this build of torch has no kernels for the {torch.cuda.get_device_name(named[0])}. {_REBUILD}"
    elif torch.version.cuda:
        why = f"torch sees {len(seen)} GPUs. Check the driver, with nvidia-smi, and CUDA_VISIBLE_DEVICES."
    else:
        why = _NO_CUDA
    if name != "auto":
        raise QgitError(f"The device {name} was asked for, but {why}")
    if named:
        _warn_once(f"Using the CPU, because {why}")
    return torch.device("cpu")


def _gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0  # the count ignores an old driver


def _has_kernels(gpu: int) -> bool:
    """A kernel for sm_XY runs on later cards of generation X, and one for compute_XY on all later cards."""
    card = torch.cuda.get_device_capability(gpu)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))  # none under ROCm
    fits = ((int(x), int(y)) <= card and (kind == "compute" or int(x) == card[0]) for kind, x, y in built)
    return not built or any(fits)


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def gpus(name: str) -> list[str]:
    """Each GPU that `name` allows: "cuda" and "auto" allow all that this torch can run."""
    if find_device(name).type == "cpu":
        return []
    return [name] if ":" in name else [f"cuda:{i}" for i in range(_gpu_count()) if _has_kernels(i)]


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
        return "tf32" if torch.cuda.get_device_capability(device) >= (8, 0) else "float32"
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"


@contextmanager
def tensor_cores(allowed: bool) -> Iterator[None]:
    """Allow or forbid TF32 on a GPU, in both passes."""
    backends: Any = torch.backends
    switches = backends.cuda.matmul, backends.cudnn.rnn, backends.cudnn.conv
    before = [switch.fp32_precision for switch in switches]
    for switch in switches:
        switch.fp32_precision = "tf32" if allowed else "ieee"
    try:
        yield
    finally:
        for switch, setting in zip(switches, before, strict=True):
            switch.fp32_precision = setting
