"""The one picture of the report's index and of the README."""

import io
from math import isnan

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from qgit_lib.report.claims import Claims
from qgit_lib.report.papers import plain_label
from qgit_lib.report.plots import COLOURS, PUBLISHED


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
