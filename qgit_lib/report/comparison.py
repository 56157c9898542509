"""A table of the papers' beside ours."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from qgit_lib.errors import QgitError
from qgit_lib.report import latex
from qgit_lib.report.legend import Legend
from qgit_lib.report.markup import render
from qgit_lib.report.papers import printed, published, title
from qgit_lib.report.plots import plot_comparison
from qgit_lib.stats import Estimate

# A cell's output carries its rows under this type, and `qgit reproduce` gathers them into results.csv.
MIME = "text/vnd.qgit.results.v1+csv"
FIGURES = ["published", "ours", "low", "high"]
FIELDS = ["paper", "table", "row", "column", "variant", *FIGURES, "run"]
WIDEST = 8  # columns that fit a laptop's page


def compare(
    paper: str,
    table: str | int,
    ours: Any,
    run: str | None = None,
    beside: Mapping[tuple[str, str], float] | None = None,
    absent: str = "not run",
) -> "Comparison":
    """Put `ours` beside the published table. Labels are the paper's; any other has no published figure.

    `ours` is a dictionary of rows, or a list of such pairs. A key is a row's label, or (label, variant).
    A row is a dictionary or Series of estimates or numbers, by column. `run` says what they came from, and
    is by default the name of each Series. `ours` may also be a DataFrame laid out as the paper's table, or
    one with a line a figure: `row`, `column`, `ours` and optionally `variant`, `low`, `high` and `run`.

    For a table of our own, `beside` has figures from `published`, by our (row, column). `absent` is what a
    cell says if we have no figure for it.
    """
    table = str(table)
    if re.fullmatch(r"(table )?\d+[a-z]?", table, re.IGNORECASE):
        published(paper, table)  # refuses what reads as a table of the paper's but is none, such as "Table 4"
    frame = _one_line_a_figure(ours, run).assign(paper=paper, table=table)

    # The published figures stay text for now, as their decimal points tell a count from a measure.
    text = frame.merge(printed(paper, table), on=["row", "column"], how="left")["value"]
    if beside:
        figures = (beside.get(cell, math.nan) for cell in zip(frame["row"], frame["column"], strict=True))
        text = pd.Series([None if math.isnan(figure) else f"{figure:.2f}" for figure in figures], dtype="str")
    frame = frame.assign(published=text).astype(dict.fromkeys(FIGURES, float))
    frame["difference"] = frame["ours"] - frame["published"]
    frame["decimals"] = _decimals(frame, text)
    return Comparison(paper, table, frame, absent)


def _one_line_a_figure(ours: Any, run: str | None) -> pd.DataFrame:
    needed = ("row", "column", "ours")
    if not isinstance(ours, pd.DataFrame) or not any(name in ours for name in needed):
        ours = pd.DataFrame(_lines(ours, run), columns=FIELDS)
    if lacking := ", ".join(name for name in needed if name not in ours):
        raise QgitError(f"A comparison needs the columns row, column and ours; it lacks {lacking}.")
    frame = ours.reindex(columns=FIELDS).reset_index(drop=True)
    for name in ("row", "column", "variant", "run"):
        frame[name] = frame[name].astype(object).fillna("").astype(str)
    repeated = frame[frame.duplicated(["row", "column", "variant"])]
    if len(repeated):
        row, column = repeated.iloc[0][["row", "column"]]
        raise QgitError(f"Row {row!r}, column {column!r} is given twice. Tell the two apart with `variant`.")
    return frame


def _decimals(frame: pd.DataFrame, text: pd.Series) -> pd.Series:
    """None in a row or column of counts, three in a column of our own fractions, and otherwise two."""
    whole = (frame[FIGURES].fillna(0) % 1 == 0).all(axis=1) & ~text.str.contains(".", regex=False, na=False)
    count = whole.groupby(frame["row"]).transform("all") | whole.groupby(frame["column"]).transform("all")
    largest = frame["ours"].abs().fillna(0).groupby(frame["column"]).transform("max")
    fraction = text.isna() & (largest <= 1)
    return pd.Series(2, frame.index).mask(fraction, 3).mask(count, 0)


def _lines(rows: Any, run: str | None) -> Iterator[dict[str, object]]:
    if isinstance(rows, pd.DataFrame):
        rows = rows.to_dict("index")
    for key, cells in rows.items() if isinstance(rows, dict) else rows:
        row, variant = key if isinstance(key, tuple) else (key, "")
        line = {"row": row, "variant": variant, "run": getattr(cells, "name", None) if run is None else run}
        for column, ours in cells.items():
            if isinstance(ours, Estimate):
                yield line | {"column": column, "ours": ours.value, "low": ours.low, "high": ours.high}
            else:
                yield line | {"column": column, "ours": ours}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """`frame` has the fields of results.csv, with the `difference` and the `decimals` to show."""

    paper: str
    table: str
    frame: pd.DataFrame
    absent: str = "not run"

    @property
    def title(self) -> str:
        """The table's heading."""
        return title(self.paper, self.table)

    def plot(self, *columns: str) -> Figure:
        """Ours with intervals against the published marks: a panel for each of `columns`, or for all."""
        if unknown := set(columns) - set(self.frame["column"]):
            known = ", ".join(self.frame["column"].unique())
            raise QgitError(f"{self.title} has no column {min(unknown)!r}. It has: {known}.")
        frame = self.frame[self.frame["column"].isin(columns or self.frame["column"])]
        return plot_comparison(frame, self.title, self.absent)

    def to_latex(self) -> str:
        """The table as LaTeX for the booktabs package, with its key. A wide one is folded into several."""
        shown = self._shown()
        brackets = " Brackets hold our 95% interval." if shown["interval"].any() else ""
        caption = f"{Legend.of(self.paper, self.table, self.frame)}{brackets}"
        first, *others = map(_grid, _blocks(shown))
        continued = [latex.to_latex(grid, f"{self.title}, continued.") for grid in others]
        return "\n".join([latex.to_latex(first, caption), *continued])

    def __repr__(self) -> str:
        shown = self._shown()
        names = ["row", "column", "variant", "published", "ours", "difference", "interval"]
        lines = shown[[name for name in names if shown[name].any()]].to_csv(index=False, lineterminator="\n")
        return f"{self.title}\n{lines.rstrip()}"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        shown = self._shown(separator="").replace({"ours": {self.absent: ""}})
        rows = shown[FIELDS].to_csv(index=False, lineterminator="\n")
        return {
            "text/plain": repr(self),
            "text/html": self._html(),
            "text/latex": self.to_latex(),
            MIME: rows,
        }

    def _shown(self, separator: str = ",") -> pd.DataFrame:
        """The frame as rounded text, so that the last bits of a float never reach an output."""
        frame, shown = self.frame, self.frame.copy()
        for name in [*FIGURES, "difference"]:
            sign = "+" if name == "difference" else ""
            shown[name] = [
                "" if pd.isna(value) else f"{value:{sign}z{separator}.{decimals}f}"
                for value, decimals in zip(frame[name], frame["decimals"], strict=True)
            ]
        return shown.assign(
            ours=shown["ours"].replace("", self.absent),
            interval=(shown["low"] + " to " + shown["high"]).where(frame["low"].notna(), ""),
            equal=(shown["ours"] == shown["published"]) & frame["ours"].notna(),
            apart=(frame["published"] < frame["low"]) | (frame["published"] > frame["high"]),
        )

    def _html(self) -> str:
        shown, legend = self._shown(), Legend.of(self.paper, self.table, self.frame)
        return render(
            "inline/comparison.html", comparison=self, legend=legend, shown=shown, blocks=_blocks(shown)
        )


def _grid(shown: pd.DataFrame) -> pd.DataFrame:
    """Figures as text in the paper's layout. A row has a line for the published ones, and then for ours."""
    lines: dict[tuple[str, str], pd.Series] = {}
    for row, cells in shown.set_index("column").groupby("row", sort=False):
        if cells["published"].any():
            lines[row, "published"] = cells["published"].groupby(level=0).first()
        for variant, ours in cells.groupby("variant", sort=False):
            intervals = (" (" + ours["interval"].str.replace(" ", latex.NO_BREAK) + ")").where(
                ours["interval"] != "", ""
            )
            lines[row, f"ours, {variant}" if variant else "ours"] = ours["ours"] + intervals
    grid = pd.DataFrame(lines).T.reindex(columns=shown["column"].unique())
    return grid.replace(r"(?<![\w,])-(?=\d)", "−", regex=True).rename_axis(columns=None)


def _blocks(shown: pd.DataFrame) -> list[pd.DataFrame]:
    """Fold a wide table where its headings change their first word, as from "Du B4" to "Zhou B1"."""
    blocks: list[list[str]] = [[]]
    columns = pd.Series(shown["column"].unique())
    if len(columns) <= WIDEST:
        return [shown]
    for _, group in columns.groupby(columns.str.split(" ").str[0], sort=False):
        if blocks[-1] and len(blocks[-1]) + len(group) > WIDEST - 1:
            blocks.append([])
        blocks[-1] += list(group)
    return [shown[shown["column"].isin(block)] for block in blocks]
