"""One picture for each paper, which the README, the index and notebook 00 show beside its answers."""

import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from PIL import Image

from qgit_lib.report.comparison import FIGURES
from qgit_lib.report.plots import COLOURS, PUBLISHED, STYLE
from qgit_lib.report.site.evidence import Evidence

FILES = {"li2019": "verdicts.png", "lee2016": "verdicts-lee2016.png"}
GAINS = {"Du, our extractor": "du_gain", "Du, Open IE 4": "openie_gain", "Zhou, our extractor": "zhou_gain"}
FULL_SIZE_GAINS = {
    "Du, Open IE 4, full size": "full_gain",
    "Zhou, our extractor, full size": "full_zhou_gain",
}
FULL_SIZE: dict = {"marker": "s", "color": COLOURS[3], "linestyle": "none", "label": "ours, full size"}
STEPS = {
    "M1 over M0": "M1: adds positions",
    "M2 over M1": "M2: drops errors",
    "M3 over M2": "M3: two classes",
    "M4 over M3": "M4: merges later",
}


def summary_plot(paper: str, evidence: Evidence) -> Figure:
    """Our scores beside the published ones, over the gains that the paper argues from."""
    with mpl.rc_context(STYLE):
        figure = plt.figure(figsize=(5.4, 4.9))
        rows = figure.add_gridspec(2, height_ratios=[4, 3])
        upper, lower = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
        draw = _li if paper == "li2019" else _lee
        figure.set_label(draw(evidence, upper, lower))
        upper.legend(*upper.axes[0].get_legend_handles_labels(), loc="outside lower right", ncols=3)
    plt.close(figure)
    return figure


def small_png(figure: Figure) -> bytes:
    """A figure in few colours, which takes a third of the space."""
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=170)
    Image.open(full).convert("RGB").quantize(96, Image.Quantize.MAXCOVERAGE).save(small, "png")
    return small.getvalue()


def _li(evidence: Evidence, upper: SubFigure, lower: SubFigure) -> str:
    scores = evidence.table("li2019", "4").query("row != 's2s' and variant.str.endswith('per question')")
    at_full_size = scores["variant"].str.startswith("full size")
    small, large = scores[~at_full_size].set_index("row"), scores[at_full_size].set_index("row")
    upper.suptitle("Li et al.: the BLEU-4 of our copies, and the published", weight="bold")
    for ax, split in zip(upper.subplots(1, 2, sharey=True, sharex=True), ("Du", "Zhou"), strict=True):
        _dots(ax, small[small["column"] == f"{split} B4"], "ours, small")
        if len(large):
            ours = large.loc[large["column"] == f"{split} B4", "ours"]
            places = small.index.unique().get_indexer(ours.index) + 0.3  # under the dots, to hide none
            ax.plot(ours, places, **FULL_SIZE)
        ax.set_xlabel(f"SQuAD, {split} split")

    full = {label: name for label, name in FULL_SIZE_GAINS.items() if evidence[name].verdict != "not run"}
    if "full_gain" not in full.values() and evidence["pair_gain"].verdict != "not run":
        full["Du, Open IE 4, full size\n(one pair of runs: no verdict)"] = "pair_gain"
    named = {f"{label}, small": name for label, name in GAINS.items()} | full
    found = {label: [getattr(evidence[name], field) for field in FIGURES] for label, name in named.items()}
    gains = pd.DataFrame(found, FIGURES).T
    lower.suptitle("What the relation (the extracted fact) adds", weight="bold")
    _gains(ax := lower.subplots(), gains, "gain in BLEU-4, with its 95% interval")
    marked, lines = gains.loc[list(full)], range(len(GAINS), len(gains))
    ax.hlines(lines, marked["low"], marked["high"], color=FULL_SIZE["color"])
    ax.plot(marked["ours"], lines, **FULL_SIZE)
    ax.locator_params(axis="x", nbins=5)
    small_du, large_du = (_listed(size[size["column"] == "Du B4"]) for size in (small, large))
    return (
        f"Our BLEU-4 beside the published. On Du, our small copies: {small_du}. At full size: {large_du}. "
        f"The relation's gain: {' '.join(_listed(gains).splitlines())}."
    )


def _lee(evidence: Evidence, upper: SubFigure, lower: SubFigure) -> str:
    scores = evidence.table("lee2016", "3").query("column == 'evaluation ACC'").set_index("row")
    upper.suptitle("Lee et al.: accuracy of the five classifiers", weight="bold")
    ax = upper.subplots()
    _dots(ax, scores[["published", "ours"]])
    ax.set_xlabel("accuracy on the evaluation set, %")

    steps = evidence.table("lee2016", "steps").query("column == 'evaluation'").set_index("row")
    steps = steps.reindex(list(STEPS)).rename(STEPS)
    lower.suptitle("What each classifier gains over the one before", weight="bold")
    _gains(lower.subplots(), steps, "points of accuracy, with 95% interval")
    return f"Our accuracy beside the published: {_listed(scores)}. Below, each step's gain: {_listed(steps)}."


def _dots(ax: Axes, figures: pd.DataFrame, ours: str = "ours") -> None:
    labels = list(figures.index)
    ax.plot(figures["ours"], labels, "o", color=COLOURS[0], label=ours)
    ax.plot(figures["published"], labels, label="published", **PUBLISHED)
    ax.grid(axis="y")
    ax.set_ylim(len(labels) - 0.4, -0.6)


def _gains(ax: Axes, figures: pd.DataFrame, label: str) -> None:
    _dots(ax, figures)
    ax.hlines(range(len(figures)), figures["low"], figures["high"], color=COLOURS[0])
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_xlabel(label)


def _listed(figures: pd.DataFrame) -> str:
    return "; ".join(f"{label} {value:.1f}" for label, value in figures["ours"].dropna().items()) or "not run"
