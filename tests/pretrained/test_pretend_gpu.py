"""Every torch model on a pretend GPU, which computes on the CPU and refuses tensors on the wrong device.

It tests no kernel, no precision and no memory. It lies here for the fixtures of both kinds of question model.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import qgit_lib
from qgit_lib import devices
from qgit_lib.errors import QgitError
from qgit_lib.experiments.training import recording
from qgit_lib.pretrained import named, reader, roberta
from qgit_lib.questions import systems, training
from qgit_lib.questions.config import OWN_PRESETS, configure

GPU = torch.device("cuda", 0)
# CUDA allows these to take tensors from both sides.
CROSSING = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "__getitem__", "__setitem__"}


class WrongDevice(Exception):
    pass


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


class PretendGPU(TorchFunctionMode):
    """Marks the storage of each tensor that is on "cuda", and counts the calls that compute there."""

    calls = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, dict(kwargs or {})
        if name == "__get__":
            name = func.__self__.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        there = any(map(on_gpu, tensors))
        if there and name == "device":
            return GPU
        if there and name in ("numpy", "__array__"):
            raise WrongDevice("a tensor on the GPU went to NumPy")
        if name in ("to", "cpu"):
            device, dtype, *_ = torch._C._nn._parse_to(
                *args[1:] or ["cpu"] * (name == "cpu"), **{k: v for k, v in kwargs.items() if k != "copy"}
            )
            gpu = (
                (there if device is None else device.type == "cuda")
                if len(tensors) == 1
                else on_gpu(tensors[1])
            )
            result = args[0].to(
                dtype or args[0].dtype, copy=gpu != on_gpu(args[0]) or kwargs.get("copy", False)
            )
        elif name == "_parse_to":
            return func(*args, **kwargs)
        else:
            crossing = name in CROSSING and (not name.endswith("item__") or on_gpu(args[0]))
            if there and not crossing and any(t.ndim and not on_gpu(t) for t in tensors):
                raise WrongDevice(f"{name} got tensors from both devices")
            gpu = there and (name != "copy_" or on_gpu(args[0]))
            if kwargs.get("device") is not None and torch.device(kwargs["device"]).type != "meta":
                gpu, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", "cpu"
            result = func(*args, **kwargs)
        self.calls += gpu
        for leaf in tree_leaves(result) if gpu else ():
            if isinstance(leaf, torch.Tensor):
                leaf.untyped_storage().on_gpu = True
        return result


@pytest.fixture
def cards(monkeypatch):
    """cards(capabilities, built): the GPUs that torch sees, and the kernels that it was built with."""

    def install(capabilities, built="sm_75 sm_80 sm_90"):
        def capability(device):
            return capabilities[getattr(device, "index", device)]

        monkeypatch.setattr(torch.cuda, "get_device_capability", capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Pretend")
        monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
        monkeypatch.setattr(devices, "_gpu_count", lambda: len(capabilities))

    return install


@pytest.fixture
def gpu(cards, monkeypatch):
    """Enter it with `with`. No model that was loaded under it outlives the test."""
    cards([(7, 5)])
    monkeypatch.setattr(torch.cuda, "max_memory_reserved", lambda _: 7 * 2**20)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", torch.default_generator.manual_seed)
    monkeypatch.setattr(
        torch.random, "fork_rng", lambda devices=(), fork=torch.random.fork_rng: fork(devices=[])
    )
    yield PretendGPU()
    for loader in (named._loaded, roberta.load_roberta, reader.load_reader):
        loader.cache_clear()


@pytest.mark.parametrize(
    "slip",
    [
        lambda there: there + torch.ones(2),
        lambda there: torch.cat([there, torch.arange(2)]),
        lambda there: (2 * there).numpy(),
        lambda there: np.asarray(there[:1]),
        lambda there: torch.nn.Linear(2, 2)(there),
        lambda there: torch.ones(2)[there.long()],
    ],
)
def test_the_pretend_gpu_catches_a_slip(slip, gpu):
    with gpu:
        there = torch.ones(2).to("cuda")
        assert (there * torch.tensor(2)).device == GPU and there.cpu().numpy().tolist() == [1, 1]
        with pytest.raises(WrongDevice):
            slip(there)


@pytest.mark.parametrize("system", [*systems.SYSTEMS, *OWN_PRESETS])
def test_a_system_trains_resumes_decodes_and_asks(system, gpu, request, tmp_path, monkeypatch, caplog):
    if system in OWN_PRESETS:
        config = replace(
            configure(system, "smoke"), base=request.getfixturevalue("t5_config").base, batch_size=1
        )
        pack = request.getfixturevalue("text_pack")
        origin = pack.origin | config.pack_origin
        pack = replace(pack, train=pack.dev, origin=origin)
    else:
        config = request.getfixturevalue("tiny_config")(system, epochs=1, batch_size=3)
        pack = request.getfixturevalue("tiny_pack")

    def cut_off(steps, *_):
        yield from islice(steps, 1)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, gpu, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_SECONDS", -1)
        patch.setattr(training, "progress", cut_off)
        recording.record_run(config, pack, "cuda", tmp_path)
    with gpu, caplog.at_level("INFO", "qgit_lib"):
        run = recording.record_run(config, pack, "cuda", tmp_path)
    assert "Resuming after step 1" in caplog.text and run.record["hardware"] == "Pretend"
    assert (run.record["precision"], run.record["peak_memory_mib"]) == ("float32", 7)
    assert len(run.predictions()) == len(pack.test)

    here, before = qgit_lib.ask("Ada left in 1901.", "1901", model=run.folder, device="cpu"), gpu.calls
    with gpu:
        assert qgit_lib.ask("Ada left in 1901.", "1901", model=run.folder, device="cuda") == here
    assert gpu.calls > before


@pytest.mark.parametrize(
    "call",
    [
        lambda device: qgit_lib.classify_it("Is it hard to fix it?", model="roberta", device=device),
        lambda device: reader.replies(["When did Ada leave?"], ["Ada left in 1901."], device),
    ],
)
def test_roberta_and_the_qa_model_follow_the_device(call, gpu):
    here = call("cpu")
    with gpu:
        assert call("cuda") == here and gpu.calls


def test_a_batch_that_does_not_fit_is_halved(tiny_model, tiny_data, monkeypatch):
    model, search, room = tiny_model(), systems.SYSTEMS["to-the-point"].encode, [2]
    wanted = [beam[0].words for beam in model.predict(tiny_data)]

    def cramped(self, batch, *rest):
        if len(batch.sentence.word) > room[0]:
            raise torch.OutOfMemoryError
        return search(self, batch, *rest)

    monkeypatch.setattr(type(model), "encode", cramped)
    assert [beam[0].words for beam in model.predict(tiny_data)] == wanted
    room[0] = 0
    with pytest.raises(QgitError, match="too little free memory"):
        model.predict(tiny_data)


def test_cuda_means_every_gpu_and_a_cpu_build_says_what_to_install(cards, monkeypatch):
    cards([(8, 0), (9, 0)])
    found = {name: devices.gpus(name) for name in ("auto", "cuda", "cuda:1", "cpu")}
    assert found == {
        "auto": ["cuda:0", "cuda:1"],
        "cuda": ["cuda:0", "cuda:1"],
        "cuda:1": ["cuda:1"],
        "cpu": [],
    }
    cards([])
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(QgitError, match="CPU build of torch.*pytorch-gpu"):
        qgit_lib.ask("Ada left.", device="cuda")


@pytest.mark.parametrize(
    "card, built, runs",
    [
        ((7, 0), "sm_75 sm_80 compute_80", False),
        ((7, 5), "sm_75 sm_80", True),
        ((8, 9), "sm_75 sm_86", True),
        ((12, 0), "sm_80 sm_90 sm_100", False),
        ((12, 0), "sm_80 sm_90 compute_90", True),
        ((12, 1), "sm_90a sm_120", True),
        ((9, 4), "gfx90a gfx942", True),
    ],
)
def test_auto_takes_only_a_gpu_that_torch_has_kernels_for(card, built, runs, cards, caplog):
    cards([card], built)
    devices._warn_once.cache_clear()
    assert (devices.find_device("auto").type, devices.gpus("auto")) == (
        ("cuda", ["cuda:0"]) if runs else ("cpu", [])
    )
    assert caplog.text.count("Using the CPU, because this build of torch has no kernels") == (not runs)


def test_an_old_gpu_beside_a_new_one_is_passed_over_and_refused_by_name(cards):
    cards([(6, 1), (8, 6)])
    assert devices.find_device("cuda") == devices.find_device("auto") == torch.device("cuda:1")
    assert devices.gpus("cuda") == ["cuda:1"] and devices.precision(torch.device("cuda:1")) == "tf32"
    with pytest.raises(QgitError, match="cuda:0 was asked for, but .* no kernels for the Pretend"):
        devices.find_device("cuda:0")


def test_any_decoding_forbids_tf32_and_then_allows_it_again(tiny_model, tiny_data):
    def settings():
        return torch.backends.cudnn.rnn.fp32_precision, torch.backends.cuda.matmul.fp32_precision

    model, seen = tiny_model(), set()
    for part in (model.encoder, model.W_V):
        part.register_forward_hook(lambda *_: seen.add(settings()))
    with devices.tensor_cores(True):
        model.predict(tiny_data)
        assert (seen, settings()) == ({("ieee", "ieee")}, ("tf32", "tf32"))
