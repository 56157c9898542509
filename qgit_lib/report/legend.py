"""What lets a table be read alone, on its page or as a download. `tables.toml` has the wording."""

import re
from dataclasses import dataclass
from typing import Self

import pandas as pd

from qgit_lib.report.papers import data_file, title


@dataclass(frozen=True)
class Legend:
    """A table's title and caption, the terms in its labels, its runs, and its departures from the paper."""

    title: str
    caption: str
    terms: list[str]
    runs: list[str]
    departures: list[str]

    @classmethod
    def of(cls, paper: str, table: str, lines: pd.DataFrame) -> Self:
        """The legend of a table that has these lines of results.csv."""
        written = data_file("tables")
        about = written[paper].get(table, {})
        labels = " ".join(lines[["row", "column", "variant"]].to_numpy().ravel())
        terms = [
            f"{term}: {meaning}."
            for term, meaning in (written["key"] | about.get("key", {})).items()
            if re.search(rf"(?<![\w+-]){re.escape(term)}(?![\w+-])", labels)
        ]
        made = pd.to_numeric(lines["ours"], errors="coerce").notna()
        runs = [run for run in lines.loc[made, "run"].unique() if run]
        lifted = [name for name, lifting in written["lifted"].items() if set(lifting) & set(runs)]
        departures = [
            written["departures"][name] for name in about.get("departures", ()) if name not in lifted
        ]
        return cls(title(paper, table), about.get("caption", ""), terms, runs, departures)

    def __str__(self) -> str:
        departures = ["Departures from the paper:", *self.departures] if self.departures else []
        return " ".join(filter(None, [f"{self.title}.", self.caption, *self.terms, *departures]))
