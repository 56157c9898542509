"""What the written answers rest on: claims and figures, under their names in `answers.toml`."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from qgit_lib.report.claims import BEYOND, Claim, Claims, read_claims
from qgit_lib.report.comparison import FIGURES
from qgit_lib.report.papers import data_file, title


@dataclass(frozen=True)
class Evidence:
    """A report's claims, and its lines of results.csv as text."""

    claims: Claims
    results: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> "Evidence":
        """The evidence of the report in `folder`."""
        claims = read_claims(folder / "claims.csv")
        return cls(claims, pd.read_csv(folder / "results.csv", dtype=str, keep_default_na=False))

    def __getitem__(self, name: str) -> Claim:
        """The claim that has this name. One that the report lacks is not run."""
        return self.find(name) or Claim("li2019", BEYOND, name, "positive")

    def find(self, name: str) -> Claim | None:
        """The claim that has this name, or None if its notebook has not given it."""
        entry = data_file("answers")["evidence"][name]
        if "figure" in entry:
            return self._above_zero(*entry["figure"])
        return next((claim for claim in self.claims.listed if claim.claim == entry["claim"]), None)

    def changed(self, names: list[str]) -> list[str]:
        """Those of `names` whose verdict is not one that the answers were written for."""
        written_for = data_file("answers")["evidence"]
        return [name for name in names if self[name].verdict not in written_for[name]["verdicts"]]

    def gives(self, verdicts: dict[str, list[str]]) -> bool:
        """Whether the report has each named claim, with one of its `verdicts`."""
        return all(self.find(name) and self[name].verdict in wanted for name, wanted in verdicts.items())

    def table(self, paper: str, table: str) -> pd.DataFrame:
        """One table's lines, with the figures as numbers."""
        lines = self.results[(self.results["paper"] == paper) & (self.results["table"] == table)]
        return lines.assign(**{name: pd.to_numeric(lines[name], errors="coerce") for name in FIGURES})

    def _above_zero(self, paper: str, table: str, row: str, column: str, variant: str = "") -> Claim | None:
        lines = self.table(paper, table)
        lines = lines[
            (lines["row"] == row) & (lines["column"] == column) & lines["variant"].str.endswith(variant)
        ]
        text = f"{title(paper, table)}: {row}, {column}, is above zero"
        return Claim(paper, BEYOND, text, "positive", **lines.iloc[0][FIGURES]) if len(lines) else None
