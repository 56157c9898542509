"""Every picture that more than one notebook draws or that is too long for a cell, and one look for all."""

import io
from collections.abc import Mapping
from math import ceil, isnan
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cycler import cycler
from IPython.core.getipython import get_ipython
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from qgit_lib import stats
from qgit_lib.report.claims import Claims
from qgit_lib.report.comparison import plain_label
from qgit_lib.stats import Estimate

if TYPE_CHECKING:
    from qgit_lib.questions.systems import Inspection

# Okabe and Ito's palette, which readers with the common kinds of colour blindness can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#666666", "#F0E442", "#000000"]

PUBLISHED: dict = {
    "marker": "D",
    "color": "black",
    "markerfacecolor": "none",
    "linestyle": "none",
    "zorder": 3,
}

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
    """Set matplotlib's defaults, and let a figure's label be its text in a notebook."""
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
    if (shell := get_ipython()) and shell.display_formatter:
        plt.close(plt.figure())  # the first figure resets how figures are shown
        as_text = shell.display_formatter.formatters["text/plain"]
        as_text.for_type(Figure, lambda figure, printer, _: printer.text(figure.get_label() or "A plot."))


def show(description: str) -> None:
    """Show the current figure. `description` stands for it wherever it cannot be seen, as its alt text."""
    plt.gcf().set_label(description)
    plt.show()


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


def plot_comparison(frame: pd.DataFrame, title: str) -> Figure:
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
    values = ", ".join(
        " ".join(f"{cell.row} {cell.variant} {cell.column} {cell.ours:.2f}".split())
        for cell in frame.dropna(subset="ours").head(6).itertuples()
    )
    figure.set_label(
        f"{title}, as dots with 95% intervals, for {' and '.join(columns)}. It starts: {values}."
    )
    plt.close(figure)  # a notebook shows the returned figure, and would otherwise show it twice
    return figure


def central_finding(results: pd.DataFrame, claims: Claims) -> tuple[bytes, str]:
    """Table 4's BLEU-4 beside ours, over the gain from the relation: a PNG, and its description.

    `results` has the lines of results.csv, as text.
    """
    scores = results.query("paper == 'li2019' and table == '4' and row != 's2s'")
    scores = scores[scores["variant"].str.endswith("per question")].drop_duplicates(["row", "column"])
    scores = scores.assign(**{name: pd.to_numeric(scores[name]) for name in ("ours", "published")})
    gains = [
        one for one in claims.listed if one.question == "relation" and one.answer and not isnan(one.ours)
    ]
    with mpl.rc_context({"font.size": 10, "axes.spines.right": False, "axes.spines.top": False}):
        figure = Figure((4.9, 4.3), layout="constrained")
        rows_of_figure = figure.add_gridspec(2, height_ratios=[5, 3])
        upper, lower = (figure.add_subfigure(rows_of_figure[i]) for i in range(2))
        upper.suptitle("BLEU-4 when all systems are trained alike", weight="bold", size=10)
        for ax, split in zip(upper.subplots(1, 2, sharey=True, sharex=True), ("Du", "Zhou"), strict=True):
            cells = scores[scores["column"] == f"{split} B4"]
            rows = cells["row"].map(plain_label).tolist()
            ax.plot(cells["ours"], rows, "o", color=COLOURS[0], label="ours")
            ax.plot(cells["published"], rows, label="published", **PUBLISHED)
            ax.grid(axis="y", color="#E5E5E5")
            ax.set(xlabel=f"{split} split", axisbelow=True)
        upper.legend(
            *ax.get_legend_handles_labels(), loc="lower left", fontsize=9, frameon=False, labelspacing=0.1
        )
        lower.suptitle("Gain in BLEU-4 from the relation, with 95% interval", weight="bold", size=10)
        ax = lower.subplots()
        for one in gains:
            label = one.answer.partition(",")[0]
            ax.errorbar(
                one.ours,
                label,
                xerr=[[max(one.ours - one.low, 0)], [max(one.high - one.ours, 0)]],
                fmt="o",
                color=COLOURS[0],
            )
            ax.axvline(one.target, color=COLOURS[3], linestyle="--")
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set(ylim=(len(gains) - 0.4, -0.6), xlabel="dashed: our own threshold")
        full, small = io.BytesIO(), io.BytesIO()
        figure.savefig(full, format="png", dpi=170)
    Image.open(full).convert("RGB").quantize(96, Image.Quantize.MAXCOVERAGE).save(
        small, "png"
    )  # a third the size
    ours = scores.dropna(subset="ours")
    levels = ", ".join(
        f"{plain_label(c.row)} {c.ours:.1f}" for c in ours[ours["column"] == "Du B4"].itertuples()
    )
    answers = "; ".join(one.answer for one in gains)
    return (
        small.getvalue(),
        f"Our BLEU-4 beside the published. On Du: {levels}. Below, the relation's effect {answers}.",
    )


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
    figure.set_label(f"Heat maps of attention, and the gates, at each word of: {' '.join(seen.question)}")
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
    figure.set_label(
        "A diagram of the model. The sentence and the relation each pass an encoder and an attention. One "
        "gate mixes their contexts, and two more choose between generating a word and copying it."
    )
    plt.close(figure)
    return figure
