"""The rows of results.csv and claims.csv, which a cell's output carries and its page then keeps.

The pages are their only store. That is how a page's rows outlive a run that fails or leaves it out.
"""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from bs4 import BeautifulSoup
from nbformat import NotebookNode

from qgit_lib.errors import QgitError
from qgit_lib.experiments.execution import tagged
from qgit_lib.own_text.spreadsheets import guarded
from qgit_lib.report.claims import CLAIM_FIELDS, CLAIMS_MIME, read_claims
from qgit_lib.report.comparison import FIELDS, MIME
from qgit_lib.report.site.evidence import Evidence

MIME_PREFIX = "text/vnd.qgit."
COLUMNS = {MIME: FIELDS, CLAIMS_MIME: CLAIM_FIELDS}
LIVE = "live"  # the tag of a cell that makes sense only in a running notebook, and is left out of its page
SUMMARY_PAGES = ("00_start_here", "12_verdicts")  # they show the others' claims again, so they add none


@dataclass(frozen=True)
class Carried:
    """A comparison or a list of claims, and the page that shows it."""

    stem: str
    mime: str
    rows: pd.DataFrame


def read_pages(folder: Path, stems: Sequence[str]) -> list[Carried]:
    """What the pages of these notebooks keep, in the form that `templates/inline/output.html` gives it."""
    found = []
    for stem in stems:
        page = folder / f"{stem}.html"
        if stem in SUMMARY_PAGES or not page.is_file():
            continue
        parsed = BeautifulSoup(page.read_text("utf-8"), "html.parser")
        for output in parsed.select("main > .output[data-rows]"):
            mime = str(output["data-type"])
            if mime not in COLUMNS:
                raise QgitError(f"{page} is from a newer qgit. Upgrade, or delete the page.")
            found.append(Carried(stem, mime, read_rows(str(output["data-rows"]))))
    return found


def read_outputs(stem: str, notebook: NotebookNode) -> list[Carried]:
    """What an executed notebook carries to its page."""
    shown = (cell for cell in notebook.cells if not tagged(cell, LIVE))
    bundles = [output.get("data", {}) for cell in shown for output in cell.get("outputs", ())]
    return [
        Carried(stem, mime, read_rows(data[mime])) for data in bundles for mime in COLUMNS if mime in data
    ]


def read_rows(text: str) -> pd.DataFrame:
    """Carried rows, with every figure as the text that it was stored as."""
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def joined(carried: Sequence[Carried], mime: str) -> pd.DataFrame:
    """All the rows of one kind, each once."""
    frames = [item.rows for item in carried if item.mime == mime]
    return pd.concat(frames or [pd.DataFrame(columns=COLUMNS[mime], dtype=str)]).drop_duplicates()


def evidence_of(carried: Sequence[Carried]) -> Evidence:
    """All the claims and results."""
    claims = read_claims(io.StringIO(joined(carried, CLAIMS_MIME).to_csv(index=False)))
    return Evidence(claims, joined(carried, MIME))


def results_csv(results: pd.DataFrame) -> str:
    """Lines of results.csv. A label that starts like a formula is marked, or a spreadsheet would run it."""
    labels = ("table", "row", "column", "variant", "run")
    marked = {name: results[name].map(guarded) for name in labels}
    return results.assign(**marked).to_csv(index=False, lineterminator="\n")


def table_csv(text: str) -> str:
    """Any other table's CSV, marked in the same way wherever a cell is no number."""
    cells = pd.read_csv(io.StringIO(text), header=None, dtype=str, keep_default_na=False)
    marked = cells.map(lambda cell: cell if re.fullmatch(r"[\d.e+-]+", cell) else guarded(cell))
    return marked.to_csv(index=False, header=False, lineterminator="\n")


def csv_files(carried: Sequence[Carried]) -> dict[str, bytes]:
    """results.csv and claims.csv, by name."""
    return {
        "results.csv": results_csv(joined(carried, MIME)).encode(),
        "claims.csv": joined(carried, CLAIMS_MIME).to_csv(index=False, lineterminator="\n").encode(),
    }
