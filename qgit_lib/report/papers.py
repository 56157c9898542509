"""The figures that the two papers print, and the names of their tables.

`published.csv` copies them as printed, slips included, under the papers' own row and column labels. The one
exception is Li et al.'s "Our model", which is "Li et al.'s model". Figures from the running text are the
table "text". Li's Table 1 has a first row known only through Table 5a. "share" is the percentage of test
questions, "gain" is Table 5's relative improvement, and "C2+C3" is the merged class of Lee's M3 and M4. Li's
"Figure 2" holds OpenIE 5's confidences, by sentence and by the relation's place.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib.errors import QgitError

PAPERS = {"li2019": "Li et al. 2019", "lee2016": "Lee et al. 2016"}


def data_file(name: str) -> dict[str, Any]:
    """The content of `claims.toml`, `answers.toml` or `tables.toml`, as it is saved now. Do not change it."""
    path = Path(__file__).with_name(f"{name}.toml")
    return _parsed(path, path.stat().st_mtime_ns)


@cache
def _parsed(path: Path, modified: int) -> dict[str, Any]:
    return tomllib.loads(path.read_text("utf-8"))


def printed(paper: str, table: str | int) -> pd.DataFrame:
    """A table's `row`, `column` and `value`, all as text. It is empty if the paper has no such table."""
    figures = _figures(paper)
    return figures.loc[figures["table"] == str(table), ["row", "column", "value"]]


def _figures(paper: str) -> pd.DataFrame:
    if paper not in PAPERS:
        raise QgitError(f"There is no paper {paper!r}. Choose from: {', '.join(PAPERS)}")
    figures = pd.read_csv(Path(__file__).with_name("published.csv"), dtype=str)
    return figures[figures["paper"] == paper]


def published(paper: str, table: str | int) -> pd.DataFrame:
    """A table as the paper lays it out, with NaN where it prints no figure."""
    cells = printed(paper, table)
    if cells.empty:
        known = ", ".join(sorted(_figures(paper)["table"].unique()))
        raise QgitError(f"There are no figures for table {table!r} of {PAPERS[paper]}. Choose from: {known}.")
    cells = cells.assign(value=pd.to_numeric(cells["value"]))
    grid = cells.pivot(index="row", columns="column", values="value")
    # The fullest row has the paper's order of columns, which a sparse first row would hide.
    fullest_first = cells.iloc[(-cells.groupby("row")["row"].transform("size")).argsort(kind="stable")]
    return grid.loc[cells["row"].unique(), fullest_first["column"].unique()]


def title(paper: str, table: str) -> str:
    """A table's heading, such as "Li et al. 2019, Table 4"."""
    if table == "text":
        return f"{PAPERS[paper]}, figures in the text"
    if table[:1].isdigit():
        return f"{PAPERS[paper]}, Table {table}"
    return data_file("tables")[paper].get(table, {}).get("title", f"Our table on {PAPERS[paper]}: {table}")


def subject(paper: str, table: str) -> str:
    """A few words on what one of the papers' tables shows."""
    return data_file("tables")[paper].get(table, {}).get("subject", "")


def anchor(*names: str) -> str:
    """The id of a table on its page, and the name of its files, as from a paper and its table."""
    return re.sub(r"[^a-z0-9]+", "-", " ".join(names).lower()).strip("-")
