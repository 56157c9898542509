"""The measurements as Markdown."""

from collections.abc import Iterator
from typing import Any

import torch

from measuring import FULL_SIZE, OURS, PEERS, PLAIN, Measured
from qgit_lib.experiments.recorded.provenance import hardware

TASKS = ("training", "decoding")
STEPS = {
    "parsing": ("Parsing", "tokens"),
    "extraction": ("Extraction by the rules", "sentences"),
    "overlap": ("Scoring: BLEU and ROUGE-L", "questions"),
    "meteor": ("Scoring: with METEOR", "questions"),
}


def report(job: dict[str, Any], found: dict[str, Measured]) -> str:
    """`found` has "pipeline", "defaults" and each of `OURS` and `PEERS`."""
    setting = f"{hardware(torch.device('cpu'))}, float32, the `{job['config']['preset']}` preset."
    tables = [
        _systems(job, found),
        _ratios(found),
        _products(found),
        _bfloat16(job, found),
        _steps(found["pipeline"]),
        _defaults(found["defaults"]),
    ]
    return _page(setting, tables, found)


def full_size_report(job: dict[str, Any], found: dict[str, Measured]) -> str:
    """`found` has each of `FULL_SIZE`."""
    setting = f"{hardware(torch.device('cpu'))}, `to-the-point` at width {job['config']['width']}."
    return _page(setting, [_full_size(job, found)], found)


def _page(setting: str, tables: list[Iterator[list[str]]], found: dict[str, Measured]) -> str:
    notes = [f"{name}: {one.why_not}" for name, one in found.items() if one.why_not]
    return "\n\n".join([setting, *filter(None, map(_markdown, tables)), *notes])


def _systems(job: dict[str, Any], found: dict[str, Measured]) -> Iterator[list[str]]:
    decoding = f"Beam-{job['config']['search']['beam']} questions/s"
    yield ["System", "Torch", "Training pairs/s", decoding, "Peak MiB", "Cores busy"]
    for name in (*OURS, *PEERS):
        if tasks := (one := found[name]).tasks:
            yield [
                f"`{name}`" if name in OURS else f"{name} {one.version}",
                one.torch,
                *(f"{sum(map(len, job[task])) / tasks[task]['seconds']:,.1f}" for task in TASKS),
                _mib(one),
                ", ".join(f"{tasks[task]['cores']:.1f}" for task in TASKS),
            ]


def _ratios(found: dict[str, Measured]) -> Iterator[list[str]]:
    yield ["Times as fast", "Training", "Decoding"]
    for name in OURS:
        for peer in PEERS:
            if (ours := found[name].tasks) and (theirs := found[peer].tasks):
                ratios = (theirs[task]["seconds"] / ours[task]["seconds"] for task in TASKS)
                yield [f"`{name}` against {peer}", *(f"{ratio:.1f}" for ratio in ratios)]


def _products(found: dict[str, Measured]) -> Iterator[list[str]]:
    yield ["GFLOP/s", "Top rate", "Training", "Decoding"]
    for name in OURS:
        if (one := found[name]).tasks:
            top = one.rates["float32"]
            shares = (_share(one.operations[task] / one.tasks[task]["seconds"], top) for task in TASKS)
            yield [f"`{name}`", f"{top / 1e9:,.0f}", *shares]


def _full_size(job: dict[str, Any], found: dict[str, Measured]) -> Iterator[list[str]]:
    yield ["Full size", "Seconds a step", "GFLOP/s, bfloat16", "Questions/s", "GFLOP/s, float32", "Peak MiB"]
    plain = found[PLAIN]
    if not plain.tasks:
        return
    for name in FULL_SIZE:
        if tasks := found[name].tasks:
            training, decoding = tasks["bfloat16"]["seconds"], tasks["decoding"]["seconds"]
            yield [
                name,
                f"{training / len(job['training']):.2f}",
                _share(plain.operations["training"] / training, plain.rates["bfloat16"]),
                f"{sum(map(len, job['decoding'])) / decoding:,.1f}",
                _share(plain.operations["decoding"] / decoding, plain.rates["float32"]),
                _mib(found[name]),
            ]
    yield [
        "Top rate",
        "",
        f"{plain.rates['bfloat16'] / 1e9:,.0f}",
        "",
        f"{plain.rates['float32'] / 1e9:,.0f}",
        "",
    ]


def _share(rate: float, top: float) -> str:
    return f"{rate / 1e9:,.0f} ({rate / top:.0%})"


def _bfloat16(job: dict[str, Any], found: dict[str, Measured]) -> Iterator[list[str]]:
    yield ["With bfloat16", "Training pairs/s", "Times as fast as in float32"]
    for name in OURS:
        if timed := found[name].tasks.get("bfloat16"):
            rate = sum(map(len, job["training"])) / timed["seconds"]
            yield [
                f"`{name}`",
                f"{rate:,.1f}",
                f"{found[name].tasks['training']['seconds'] / timed['seconds']:.1f}",
            ]


def _defaults(defaults: Measured) -> Iterator[list[str]]:
    yield ["By default", "Rate"]
    for task, timed in defaults.tasks.items():
        command, model = task.split()
        unit = {"ask": "checked questions", "it": "labels"}[command]
        yield [f"`qgit {command}`, by `{model}`", f"{sum(timed['last']) / timed['seconds']:,.1f} {unit}/s"]


def _steps(pipeline: Measured) -> Iterator[list[str]]:
    yield ["Step", "Rate"]
    for task, timed in pipeline.tasks.items():
        (label, unit), done = STEPS[task], sum(timed["last"])
        yield [label, f"{done / timed['seconds']:,.0f} {unit}/s" if done else "METEOR is unavailable"]
    if pipeline.tasks:
        yield ["Peak memory of these, without Java", f"{_mib(pipeline)} MiB"]


def _mib(one: Measured) -> str:
    return "unknown" if one.mib is None else f"{one.mib:,.0f}"


def _markdown(table: Iterator[list[str]]) -> str:
    """Padded, so that it also reads in a terminal. A table with no rows is nothing."""
    rows = list(table)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    lines = [" | ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return "\n".join(f"| {line} |" for line in lines) if len(rows) > 2 else ""
