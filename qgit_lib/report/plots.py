"""The two pictures of published against ours."""

import textwrap
from collections.abc import Sequence
from math import ceil, isfinite, isnan

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from qgit_lib.report.claims import VERDICTS, Claim, number
from qgit_lib.report.published import PAPERS
from qgit_lib.report.style import COLOURS

VERDICT_COLOURS = dict(zip(VERDICTS, ("#0072B2", "#C04F00", "#8A6D00", "#666666"), strict=True))
PUBLISHED: dict = {
    "marker": "D",
    "color": "black",
    "markerfacecolor": "none",
    "linestyle": "none",
    "zorder": 3,
}
CLAIMED = "#DCE9F3"


def plot_comparison(frame: pd.DataFrame) -> Figure:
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
