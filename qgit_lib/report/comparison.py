"""A table of the papers' beside ours."""

import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from qgit_lib.errors import QgitError
from qgit_lib.report.papers import anchor, check_table, plain_label, printed, title
from qgit_lib.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


# A cell's output carries its rows under this type, and `qgit reproduce` gathers them into results.csv.
MIME = "text/vnd.qgit.results.v1+csv"
FIGURES = ["published", "ours", "low", "high"]
FIELDS = ["paper", "table", "row", "column", "variant", *FIGURES, "run"]
WIDEST = 8  # columns that fit a laptop's page


@cache
def _captions() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("tables.toml").read_text("utf-8"))


def compare(
    paper: str,
    table: str | int,
    ours: Any,
    run: str | None = None,
    beside: Mapping[tuple[str, str], float] | None = None,
) -> "Comparison":
    """Put `ours` beside the published table. Labels are the paper's; any other has no published figure.

    `ours` is a dictionary of rows, or a list of such pairs. A key is a row's label, or (label, variant).
    A row is a dictionary or Series of estimates or numbers, by column. `run` says what they came from, and
    is by default the name of each Series. `ours` may also be a DataFrame laid out as the paper's table, or
    one with a line a figure: `row`, `column`, `ours` and optionally `variant`, `low`, `high` and `run`.

    For a table of our own, `beside` has figures from `published`, by our (row, column).
    """
    check_table(paper, table := str(table))
    if not isinstance(ours, pd.DataFrame) or not {"row", "column", "ours"} & set(ours.columns):
        ours = pd.DataFrame(_lines(ours, run), columns=FIELDS)
    if lacking := [name for name in ("row", "column", "ours") if name not in ours]:
        raise QgitError(
            f"A comparison needs the columns row, column and ours; it lacks {', '.join(lacking)}."
        )
    frame = ours.assign(paper=paper, table=table).reindex(columns=FIELDS).reset_index(drop=True)
    for name in ("row", "column", "variant", "run"):
        frame[name] = frame[name].astype(object).fillna("").astype(str)
    repeated = frame[frame.duplicated(["row", "column", "variant"])]
    if len(repeated):
        row, column = repeated.iloc[0][["row", "column"]]
        raise QgitError(f"Row {row!r}, column {column!r} is given twice. Tell the two apart with `variant`.")
    text = frame.merge(printed(paper, table), on=["row", "column"], how="left")["value"]
    if beside:
        figures = (beside.get(cell, math.nan) for cell in zip(frame["row"], frame["column"], strict=True))
        text = pd.Series([None if math.isnan(figure) else f"{figure:.2f}" for figure in figures], dtype="str")
    frame = frame.assign(published=text).astype(dict.fromkeys(FIGURES, float))

    whole = (frame[FIGURES].fillna(0) % 1 == 0).all(axis=1) & ~text.str.contains(".", regex=False, na=False)
    count = whole.groupby(frame["row"]).transform("all") | whole.groupby(frame["column"]).transform("all")
    fraction = text.isna() & (frame["ours"].abs().fillna(0).groupby(frame["column"]).transform("max") <= 1)
    frame["difference"] = frame["ours"] - frame["published"]
    frame["decimals"] = (2 + fraction).mask(count, 0)
    return Comparison(paper, table, frame)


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

    @property
    def title(self) -> str:
        return title(self.paper, self.table)

    def plot(self, *columns: str) -> "Figure":
        """Ours with intervals against the published marks: a panel for each of `columns`, or for all."""
        from qgit_lib.report.plots import plot_comparison

        if unknown := set(columns) - set(self.frame["column"]):
            known = ", ".join(self.frame["column"].unique())
            raise QgitError(f"{self.title} has no column {min(unknown)!r}. It has: {known}.")
        frame = self.frame[self.frame["column"].isin(columns or self.frame["column"])]
        labels = {name: frame[name].map(plain_label) for name in ("row", "column")}
        return plot_comparison(frame.assign(**labels), self.title)

    def __repr__(self) -> str:
        shown = self._shown()
        names = ["row", "column", "variant", "published", "ours", "difference", "interval"]
        lines = shown[[name for name in names if shown[name].any()]].to_csv(index=False, lineterminator="\n")
        return f"{self.title}\n{lines.rstrip()}"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        rows = self._shown(separator="", absent="")[FIELDS].to_csv(index=False, lineterminator="\n")
        return {"text/plain": repr(self), "text/html": self._html(), MIME: rows}

    def _shown(self, separator: str = ",", absent: str = "not run") -> pd.DataFrame:
        """The frame as rounded text, so that the last bits of a float never reach an output."""
        frame, shown = self.frame, self.frame.copy()
        for name in [*FIGURES, "difference"]:
            sign = "+" if name == "difference" else ""
            shown[name] = [
                "" if pd.isna(value) else f"{value:{sign}z{separator}.{decimals}f}"
                for value, decimals in zip(frame[name], frame["decimals"], strict=True)
            ]
        return shown.assign(
            ours=shown["ours"].replace("", absent),
            interval=(shown["low"] + " to " + shown["high"]).where(frame["low"].notna(), ""),
            equal=(shown["ours"] == shown["published"]) & frame["ours"].notna(),
            apart=(frame["published"] < frame["low"]) | (frame["published"] > frame["high"]),
        )

    def _html(self) -> str:
        shown = self._shown()
        shown[["row", "column"]] = shown[["row", "column"]].map(plain_label)
        remarks = {
            "Ours is in bold.": True,
            "In brackets: ours minus the paper's (✓ where equal).": shown["difference"].any(),
            "Below: our 95% interval.": shown["interval"].any(),
            "* The paper's figure lies outside it.": shown["apart"].any(),
        }
        note = " ".join(remark for remark, applies in remarks.items() if applies)
        if runs := [run for run in shown.loc[self.frame["ours"].notna(), "run"].unique() if run]:
            note += f" From: {', '.join(runs)}."
        about = _captions()[self.paper].get(self.table, {})
        labels = " ".join(shown[["row", "column", "variant"]].to_numpy().ravel())
        terms = (_captions()["key"] | about.get("key", {})).items()
        key = [
            f"{term}: {meaning}."
            for term, meaning in terms
            if re.search(rf"(?<![\w+-]){re.escape(term)}(?![\w+-])", labels)
        ]
        departures = [_captions()["departures"][name] for name in about.get("departures", ())]
        notes = {"Key": " ".join([*key, note]), "Departures from the paper": " ".join(departures)}
        return "".join(
            [
                f'<div class="comparison" id="{anchor(self.paper, self.table)}">',
                f'<p class="caption"><b>{escape(self.title)}.</b> {escape(about.get("caption", ""))}</p>',
                *(f'<div class="scroll">{_grid(block)}</div>' for block in _blocks(shown)),
                *(
                    f"<p><small><b>{name}.</b> {escape(text)}</small></p>"
                    for name, text in notes.items()
                    if text
                ),
                "</div>",
            ]
        )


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


def _grid(shown: pd.DataFrame) -> str:
    """The paper's own grid. A row with variants has a line for each, under one for the paper's figures."""
    columns = list(shown["column"].unique())
    varied = bool(shown["variant"].any())
    body = ""
    for row, cells in shown.groupby("row", sort=False):
        lines = []
        if varied and cells["published"].any():
            paper = {
                cell.column: f'<span class="paper">{cell.published}</span>' for cell in cells.itertuples()
            }
            lines.append(("published", paper))
        for variant, line in cells.groupby("variant", sort=False):
            lines.append(
                (str(variant) or "ours", {c.column: _cell(c, not varied) for c in line.itertuples()})
            )
        for at, (label, by_column) in enumerate(lines):
            names = [escape(str(row))] * (at == 0) + [f"<small>{escape(label)}</small>"] * varied
            figures = "".join(f"<td>{by_column.get(column, '')}</td>" for column in columns)
            opening = '<tr class="first">' if at == 0 else "<tr>"
            body += f'{opening}<th scope="row">{"<br>".join(names)}</th>{figures}</tr>'
    heading = '<th scope="row"></th>' + "".join(f"<th>{escape(column)}</th>" for column in columns)
    return f"<table><thead><tr>{heading}</tr></thead><tbody>{body}</tbody></table>"


def _cell(cell: Any, with_paper: bool) -> str:
    if cell.equal and not cell.interval:
        return f"<b>{cell.ours}</b> ✓"
    html = "<i>not run</i>" if cell.ours == "not run" else f"<b>{cell.ours}</b>"
    if cell.difference:
        html += f' <small class="paper">({cell.difference}{"*" * cell.apart})</small>'
    if cell.interval:
        html += f"<br><small>{cell.interval}</small>"
    if cell.published and with_paper:
        html += f'<br><small class="paper">paper {cell.published}</small>'
    return html
