"""A report's folder: a page for each notebook, and the index and CSV files that are gathered from them."""

import base64
import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import isnan
from pathlib import Path

import jinja2
import pandas as pd
from bs4 import BeautifulSoup
from nbformat import NotebookNode

from qgit_lib import cache
from qgit_lib.errors import QgitError
from qgit_lib.report import claims, comparison, markup
from qgit_lib.report.published import PAPERS, title

VERDICTS_PAGE = "12_verdicts"  # shows the others' claims again, so it adds none
OWN_TEXT_PAGE = "11_your_own_text"  # its rows are the reader's, not a reproduction
SAMPLE_MARK = '<p class="banner" id="sample">'
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("qgit_lib.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


@dataclass(frozen=True)
class Carried:
    """A comparison or a list of claims, as a page shows it."""

    stem: str
    mime: str
    rows: pd.DataFrame
    html: str


@dataclass(frozen=True)
class Report:
    folder: Path
    stems: Sequence[str]
    sample: bool

    def check(self) -> None:
        """Refuse a folder in which the sample's pages and real ones would mix."""
        for page in filter(Path.is_file, map(self._page, self.stems)):
            if (SAMPLE_MARK in page.read_text("utf-8")) != self.sample:
                held = "the real corpora" if self.sample else "the sample"
                raise QgitError(f"{self.folder} holds pages from {held}. Name another folder with --out.")

    def write_page(self, stem: str, notebook: NotebookNode) -> None:
        files = {"index.html", "results.csv", "claims.csv", *(f"{other}.html" for other in self.stems)}
        self._render(self._page(stem), "page.html", body=markup.cells_html(notebook, files))

    def write_claims(self) -> bool:
        """Write claims.csv, and say whether it changed."""
        path = self.folder / "claims.csv"
        text = _joined(self._carried(), claims.MIME, [*claims.FIELDS, "verdict"]).to_csv(
            index=False, lineterminator="\n"
        )
        changed = not path.is_file() or path.read_text("utf-8") != text
        _write(path, text)
        return changed

    def write_index(self, failed: Collection[str]) -> None:
        """Write results.csv, verdicts.png and index.html, and a stand-in for each page never made."""
        carried = self._carried()
        results = _joined(carried, comparison.MIME, comparison.FIELDS)
        for label in ("table", "row", "column", "variant", "run"):
            # A spreadsheet would run a label that starts like a formula.
            results[label] = results[label].str.replace(r"^([=+@-])", r"'\1", regex=True)
        _write(self.folder / "results.csv", results.to_csv(index=False, lineterminator="\n"))
        for stem in self.stems:
            if not self._page(stem).is_file():
                self._render(self._page(stem), "page.html", body=None)

        listed = claims.read_claims(self.folder / "claims.csv")
        picture = listed.picture()
        with cache.atomic(self.folder / "verdicts.png") as scratch:
            scratch.write_bytes(picture)
        tables: dict[tuple[str, str], list[Carried]] = {}
        for item in carried:
            if item.mime == comparison.MIME and len(item.rows) and item.stem != OWN_TEXT_PAGE:
                tables.setdefault((item.rows["paper"][0], item.rows["table"][0]), []).append(item)
        order = sorted(tables, key=lambda key: (list(PAPERS).index(key[0]), key[1]))
        self._render(
            self.folder / "index.html",
            "index.html",
            failed=failed,
            rule=claims.RULE,
            marks=claims.VERDICTS,
            tally=listed.frame["verdict"].value_counts().to_dict(),
            unrun=sum(claim.verdict == "cannot tell" and isnan(claim.ours) for claim in listed.listed),
            picture=base64.b64encode(picture).decode() if listed.listed else None,
            tables={title(*key): tables[key] for key in order if key[1][:1].isdigit()},
            further={title(*key): tables[key][0].stem for key in order if not key[1][:1].isdigit()},
        )

    def _page(self, stem: str) -> Path:
        return self.folder / f"{stem}.html"

    def _render(self, path: Path, template: str, **values: object) -> None:
        common = {"stem": path.stem, "stems": self.stems, "sample": self.sample}
        _write(
            path, TEMPLATES.get_template(template).render(code_style=markup.code_style(), **common, **values)
        )

    def _carried(self) -> list[Carried]:
        found = []
        for stem in self.stems:
            if stem == VERDICTS_PAGE or not self._page(stem).is_file():
                continue
            page = BeautifulSoup(self._page(stem).read_text("utf-8"), "html.parser")
            for output in page.select("main > .output[data-rows]"):
                mime = str(output["data-type"])
                if mime not in (claims.MIME, comparison.MIME):
                    raise QgitError(f"{self._page(stem)} is from a newer qgit. Upgrade, or delete the page.")
                rows = pd.read_csv(io.StringIO(str(output["data-rows"])), dtype=str, keep_default_na=False)
                found.append(Carried(stem, mime, rows, output.decode_contents()))
        return found


def _joined(carried: Sequence[Carried], mime: str, fields: list[str]) -> pd.DataFrame:
    frames = [item.rows for item in carried if item.mime == mime]
    return pd.concat(frames or [pd.DataFrame(columns=fields, dtype=str)]).drop_duplicates()


def _write(path: Path, text: str) -> None:
    with cache.atomic(path) as scratch:
        scratch.write_text(text, "utf-8")
