"""Every picture that more than one notebook draws or that is too long for a cell, and one look for all."""

import textwrap
from collections.abc import Mapping, Sequence
from math import ceil, isfinite, isnan
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from qgit_lib import stats
from qgit_lib.report.claims import VERDICTS, Claim, number
from qgit_lib.report.comparison import PAPERS
from qgit_lib.stats import Estimate

if TYPE_CHECKING:
    from qgit_lib.questions.systems import Inspection

# Okabe and Ito's palette, which readers with the common kinds of colour blindness can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#666666", "#F0E442", "#000000"]

VERDICT_COLOURS = dict(zip(VERDICTS, ("#0072B2", "#C04F00", "#8A6D00", "#666666"), strict=True))
PUBLISHED: dict = {
    "marker": "D",
    "color": "black",
    "markerfacecolor": "none",
    "linestyle": "none",
    "zorder": 3,
}
CLAIMED = "#DCE9F3"

GATES_WIDTH = 9  # in columns of a heat map

SENTENCE, RELATION, SHARED = COLOURS[0], COLOURS[1], COLOURS[6]

# In `model_diagram`: each box's centre, text and colour.
BOXES = {
    "S": (1, 0, "sentence\nword, POS, NER, answer", SENTENCE),
    "W": (5, 0, "previous word\n$w_t$", SHARED),
    "M": (9, 0, "relation\nword, answer", RELATION),
    "hs": (1, 1, "BiLSTM encoder\n$h^s_i$", SENTENCE),
    "u": (5, 1, "LSTM decoder (Eq. 2)\n$u_t$", SHARED),
    "hm": (9, 1, "BiLSTM encoder\n$h^m_i$", RELATION),
    "as": (1, 2, "attention\n$a^s_t$, $c^s_t$", SENTENCE),
    "am": (9, 2, "attention\n$a^m_t$, $c^m_t$", RELATION),
    "c": (5, 2.5, "gate $g_t$ (Eq. 3 to 5)\n$c_t$, $h_t$", SHARED),
    "PS": (1, 3.6, "copy from the sentence\n$P_S$", SENTENCE),
    "PV": (5, 3.6, "generate (Eq. 6)\n$P_V$", SHARED),
    "PM": (9, 3.6, "copy from the relation\n$P_M$", RELATION),
    "P": (5, 4.7, "gates $g^v_t$ and $g^c_t$ (Eq. 7)\n$P(w)$", SHARED),
}
ARROWS = "S-hs W-u M-hm hs-as hm-am u-as u-am u-c as-c am-c as-PS c-PV am-PM PS-P PV-P PM-P"


def use_style() -> None:
    """Set matplotlib's defaults. Call it once in a notebook."""
    mpl.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.axisbelow": True,
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 10,
            "figure.constrained_layout.use": True,
            "figure.dpi": 90,
            "figure.figsize": (7.5, 3.5),
            "font.size": 9.5,
            "grid.color": "#E5E5E5",
            "image.cmap": "cividis",
            "legend.frameon": False,
        }
    )


def intervals(ax: Axes, estimates: Mapping[Any, Estimate], **style: Any) -> None:
    """A dot and a line for each estimate, from the top down."""
    table = stats.summary(estimates).rename(index=str)
    (dots,) = ax.plot(table["value"], table.index, "o", **style)
    ax.hlines(table.index, table["low"], table["high"], color=dots.get_color())
    ax.yaxis.set_inverted(True)


def curve(ax: Axes, estimates: Mapping[Any, Estimate], **style: Any) -> None:
    """Estimates as a line over their keys, in the band of their intervals."""
    table = stats.summary(estimates)
    (line,) = ax.plot(table.index, table["value"], **style)
    ax.fill_between(table.index, table["low"], table["high"], color=line.get_color(), alpha=0.13, linewidth=0)


def stacked_shares(counts: pd.DataFrame, decimals: int = 0, **labels: str) -> None:
    """A bar for each row of `counts`, divided among its columns in percent."""
    shares = 100 * counts.div(counts.sum(axis=1), axis=0)
    ax = shares.plot.barh(stacked=True, width=0.75, figsize=(7.5, 1.4 + 0.25 * len(counts)))
    for bars, ink in zip(ax.containers, ["white", "black", "black"], strict=False):
        ax.bar_label(bars, fmt=f"%.{decimals}f", label_type="center", color=ink)
    ax.set(xlim=(0, 100), **labels)
    ax.invert_yaxis()
    ax.legend(ncols=counts.shape[1], loc="lower center", bbox_to_anchor=(0.5, 1))


def plot_comparison(frame: pd.DataFrame) -> Figure:
    """A panel for each column of a comparison: our intervals against the published marks."""
    rows, columns, variants = (list(frame[name].unique()) for name in ("row", "column", "variant"))
    down = ceil(len(columns) / 4)
    across = ceil(len(columns) / down)
    height = down * (0.8 + len(rows) * (0.14 + 0.1 * len(variants))) + 0.4
    size = (min(9, 4.5 + 1.5 * across), height)
    figure, axes = plt.subplots(down, across, sharey=True, squeeze=False, figsize=size, layout="constrained")
    colours = {variant: COLOURS[i % len(COLOURS)] for i, variant in enumerate(variants)}
    for column, panel in zip(columns, axes.flat, strict=False):
        cells = frame[frame["column"] == column]
        place = cells["row"].map(rows.index)
        y = place + (cells["variant"].map(variants.index) - (len(variants) - 1) / 2) * 0.7 / len(variants)
        panel.hlines(y, cells["low"], cells["high"], colors=list(cells["variant"].map(colours)))
        panel.scatter(cells["ours"], y, s=22, c=list(cells["variant"].map(colours)))
        panel.plot(cells["published"], place, **PUBLISHED)
        if cells["low"].min() < 0 < cells["high"].max():  # a difference, whose sign is the point
            panel.axvline(0, color="black", linewidth=0.8)
        for absent in set(place) - set(place[cells["ours"].notna()]):
            where = panel.get_yaxis_transform()
            panel.text(0.02, absent - 0.12, "not run", transform=where, color="#666666", size=7.5)
        panel.set(xlabel=column, yticks=range(len(rows)), yticklabels=rows, ylim=(len(rows) - 0.4, -0.6))
        panel.grid(axis="y")
        if cells[["ours", "published"]].isna().all(axis=None):
            panel.set_xticks([])
    for panel in axes.flat[len(columns) :]:
        panel.remove()
    key = [
        Line2D([], [], marker="o", color=colours[v], label=f"ours, {v}" if v else "ours") for v in variants
    ]
    if frame["published"].notna().any():
        key.append(Line2D([], [], label="published", **PUBLISHED))
    figure.legend(handles=key, loc="outside upper center", ncols=min(3, len(key)))
    plt.close(figure)  # a notebook shows the returned figure, and would otherwise show it twice
    return figure


def plot_claims(claims: Sequence[Claim]) -> Figure:
    """One row a claim, by paper, with the untestable last. The evidence lies between x = 0 and 1."""
    figure, panel = plt.subplots(layout="constrained")
    panel.axis("off")
    top, paper = 0.0, None
    for claim in sorted(claims, key=lambda c: (list(PAPERS).index(c.paper), c.kind == "not testable")):
        if claim.paper != paper:
            top, paper = top + 1.2, claim.paper
            panel.text(-2.75, top - 0.25, PAPERS[paper], weight="bold", size=12)
        tested = claim.kind != "not testable"
        words = f"{claim.source}: {claim.claim}"
        words = textwrap.fill(words, 76 if tested else 115, max_lines=2 if tested else 1, placeholder="…")
        height = 1 if tested else 0.62
        y, colour = top + height / 2, VERDICT_COLOURS[claim.verdict]
        verdict = f"{VERDICTS[claim.verdict]} {claim.verdict}"
        panel.axhline(top, color="#E5E5E5", linewidth=0.6)
        panel.text(-2.75, y, verdict, color=colour, va="center", weight="bold", size=9)
        panel.text(-2.2, y, words, va="center", size=8.5, parse_math=False)
        if tested and isnan(claim.ours):
            panel.text(0.5, y, "not run", ha="center", va="center", color="#666666", size=8.5)
        elif tested:
            _draw_evidence(panel, y, claim, colour)
        top += height
    panel.set(xlim=(-2.75, 1.02), ylim=(top + 0.1, 0))
    figure.set_size_inches(9.5, 0.5 + 0.33 * top)
    key = [
        Line2D([], [], marker="o", color="#666666", label="ours, with its 95% interval"),
        Line2D([], [], label="published", **PUBLISHED),
        Patch(color=CLAIMED, label="the range claimed (each row has its own scale)"),
    ]
    figure.legend(handles=key, loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    plt.close(figure)
    return figure


def _draw_evidence(panel: Axes, y: float, claim: Claim, colour: str) -> None:
    """Draw one claim between x = 0 and 1, scaled so that all its figures fit."""
    marks = [v for v in (claim.ours, claim.low, claim.high, claim.published, *claim.claimed) if isfinite(v)]
    middle, span = (min(marks) + max(marks)) / 2, (max(marks) - min(marks)) or 1

    def x(*values: float) -> np.ndarray:
        return np.clip(0.5 + 0.76 * (np.array(values) - middle) / span, 0, 1)

    panel.fill_between(
        x(*claim.claimed), y - 0.44, y + 0.44, color=CLAIMED, linewidth=4 * (claim.kind == "exactly")
    )
    panel.plot(x(claim.low, claim.high), [y + 0.15] * 2, color=colour)
    panel.plot(x(claim.ours), y + 0.15, "o", color=colour, markersize=5)
    panel.plot(x(claim.published), y + 0.15, **PUBLISHED)
    panel.text(x(claim.ours)[0], y - 0.1, number(claim.ours), color=colour, ha="center", size=7.5)


def plot_inspection(seen: "Inspection | None") -> None:
    """Draw whichever attentions and gates the system has. The answer's words are bold and orange."""
    if seen is None:
        return print("This model has no such maps or gates.")
    example = seen.example
    in_sentence = [i in example.answer for i in range(len(example.words))]
    in_relation = [piece in example.answer for piece in example.relation.pieces]
    if seen.relation != example.relation_words:
        in_relation = in_sentence
    maps = [
        (weights, list(words), marked, label)
        for weights, words, marked, label in (
            (seen.a_s, example.words, in_sentence, "sentence, attention $a^s$"),
            (seen.a_m, seen.relation, in_relation, "relation, attention $a^m$"),
        )
        if weights is not None
    ]
    widths = [max(len(words), 8) for _, words, _, _ in maps] + [GATES_WIDTH]
    size = min(2.5 + 0.17 * sum(widths), 40), 2.4 + 0.2 * len(seen.steps)
    figure, axes = plt.subplots(
        1, len(widths), figsize=size, width_ratios=widths, sharey=True, squeeze=False, layout="constrained"
    )
    *panels, gates = axes[0]
    for panel, (weights, words, marked, label) in zip(panels, maps, strict=True):
        image = panel.imshow(weights, vmin=0, vmax=1, cmap="Blues", aspect="auto")
        # Without parse_math, a user's "$5 or $6" would be read as TeX.
        panel.set_xticks(range(len(words)), words, rotation=90, parse_math=False)
        for tick, is_answer in zip(panel.get_xticklabels(), marked, strict=True):
            if is_answer:
                tick.set(color=COLOURS[3], fontweight="bold")
        panel.set_xlabel(label)
    if panels:
        figure.colorbar(image, ax=panels, location="top", shrink=0.4, aspect=30, label="attention")
    _gates(gates, seen)
    axes[0, 0].set_yticks(range(len(seen.steps)), seen.steps, parse_math=False)
    axes[0, 0].set(ylabel="question word", ylim=(len(seen.steps) - 0.5, -0.5))


def _gates(axes: Axes, seen: "Inspection") -> None:
    steps = np.arange(len(seen.steps))
    axes.plot(seen.g_v, steps, "o-", color=COLOURS[0], markersize=4, label="$g^v$: copy")
    if seen.g_c is not None:
        axes.plot(seen.g_c, steps, "s-", color=COLOURS[1], markersize=4, label="$g^c$: from sentence")
    if seen.g is not None:
        axes.plot(seen.g.mean(1), steps, "^-", color=COLOURS[2], markersize=4, label="$g$: sentence, mean")
    axes.set(xlim=(-0.05, 1.05), xticks=[0, 0.5, 1], xlabel="gate")
    axes.grid(axis="y")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), fontsize="small", borderaxespad=0.1)


def model_diagram() -> Figure:
    """Li et al.'s Figure 3, redrawn."""
    figure, ax = plt.subplots(figsize=(7.5, 4.8))
    ax.set(xlim=(-0.8, 10.8), ylim=(-0.45, 5.15))
    ax.axis("off")
    frames = {}
    for name, (x, y, text, colour) in BOXES.items():
        style = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": colour, "lw": 2}
        frames[name] = ax.text(x, y, text, ha="center", va="center", bbox=style).get_bbox_patch()
    figure.draw_without_rendering()  # the arrows stop at the boxes, which have no size until they are drawn
    for start, end in (arrow.split("-") for arrow in ARROWS.split()):
        arrow = {"arrowstyle": "-|>", "color": SHARED, "patchA": frames[start], "patchB": frames[end]}
        ax.annotate("", BOXES[end][:2], BOXES[start][:2], arrowprops=arrow, zorder=4)
    plt.close(figure)
    return figure
