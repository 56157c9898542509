"""Every picture that more than one notebook draws or that is too long for a cell, and one look for all."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
from cycler import cycler
from IPython.core.getipython import get_ipython
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qgit_lib import stats
from qgit_lib.stats import Estimate

# Okabe and Ito's palette, which readers with the common kinds of colour blindness can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#666666", "#F0E442", "#000000"]

STYLE: dict = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.dpi": 90,
    "figure.figsize": (7.5, 3.5),
    "figure.titlesize": 10.5,
    "font.size": 9.5,
    "grid.color": "#E5E5E5",
    "image.cmap": "cividis",
    "legend.frameon": False,
}
# Publishers refuse a PDF with Type 3 fonts, which are matplotlib's default. Type 42 is TrueType.
FONTS: dict = {"pdf.fonttype": 42, "ps.fonttype": 42}

PUBLISHED: dict = {
    "marker": "D",
    "color": "black",
    "markerfacecolor": "none",
    "linestyle": "none",
    "zorder": 3,
}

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
    mpl.rcParams.update(STYLE | FONTS)
    shell = get_ipython()
    if shell and shell.display_formatter:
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


def plot_comparison(frame: pd.DataFrame, title: str, absent: str = "not run") -> Figure:
    """A panel for each column of a comparison: our intervals against the published marks."""
    mpl.rcParams.update(FONTS)  # they are read when the figure is saved, which may be outside a notebook
    rows, columns, variants = (list(frame[name].unique()) for name in ("row", "column", "variant"))
    down = ceil(len(columns) / 4)
    across = ceil(len(columns) / down)
    height = down * (0.8 + len(rows) * (0.14 + 0.1 * len(variants))) + 0.4
    size = (min(9, 4.5 + 1.5 * across), height)
    figure, axes = plt.subplots(down, across, sharey=True, squeeze=False, figsize=size, layout="constrained")
    colours = {variant: COLOURS[i % len(COLOURS)] for i, variant in enumerate(variants)}
    for column, panel in zip(columns, axes.flat, strict=False):
        _comparison_panel(panel, frame[frame["column"] == column], rows, colours, absent)
        panel.set_xlabel(column)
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


def _comparison_panel(
    panel: Axes, cells: pd.DataFrame, rows: list[str], colours: dict[str, str], absent: str
) -> None:
    variants = list(colours)
    place = cells["row"].map(rows.index)
    y = place + (cells["variant"].map(variants.index) - (len(variants) - 1) / 2) * 0.7 / len(variants)
    panel.hlines(y, cells["low"], cells["high"], colors=list(cells["variant"].map(colours)))
    panel.scatter(cells["ours"], y, s=22, c=list(cells["variant"].map(colours)))
    panel.plot(cells["published"], place, **PUBLISHED)
    if cells["low"].min() < 0 < cells["high"].max():  # a difference, whose sign is the point
        panel.axvline(0, color="black", linewidth=0.8)
    for blank in set(place) - set(place[cells["ours"].notna()]):
        where = panel.get_yaxis_transform()
        panel.text(0.02, blank - 0.12, absent, transform=where, color="#666666", size=7.5)
    panel.set(yticks=range(len(rows)), yticklabels=rows, ylim=(len(rows) - 0.4, -0.6))
    panel.grid(axis="y")
    if cells[["ours", "published"]].isna().all(axis=None):
        panel.set_xticks([])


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
