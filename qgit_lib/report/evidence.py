"""What the written answers rest on: claims and figures, under their names in `answers.toml`."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from qgit_lib.report.claims import BEYOND, Claim, Claims, read_claims
from qgit_lib.report.papers import data_file, plain_label, title

FIGURES = ["published", "ours", "low", "high"]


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
        entry = data_file("answers")["evidence"][name]
        if "figure" in entry:
            return self._above_zero(*entry["figure"])
        listed = {claim.claim: claim for claim in self.claims.listed}
        found = [listed[text] for text in entry["claims"] if text in listed]
        for claim in found:
            if claim.verdict != "not run":
                return claim
        return found[-1] if found else Claim("li2019", BEYOND, entry["claims"][-1], "positive")

    def changed(self, names: list[str]) -> list[str]:
        """Those of `names` whose verdict is not one that the answers were written for."""
        written_for = data_file("answers")["evidence"]
        return [name for name in names if self[name].verdict not in written_for[name]["verdicts"]]

    def table(self, paper: str, table: str) -> pd.DataFrame:
        """One table's lines, with the figures as numbers."""
        lines = self.results[(self.results["paper"] == paper) & (self.results["table"] == table)]
        return lines.assign(**{name: pd.to_numeric(lines[name], errors="coerce") for name in FIGURES})

    def _above_zero(self, paper: str, table: str, row: str, column: str) -> Claim:
        lines = self.table(paper, table)
        lines = lines[(lines["row"] == row) & (lines["column"] == column)]
        figures = lines.iloc[0][FIGURES].to_dict() if len(lines) else {}
        text = f"{title(paper, table)}: {plain_label(row)}, {column}, is above zero"
        return Claim(paper, BEYOND, text, "positive", **figures)
