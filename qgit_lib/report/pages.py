"""Writing a report: a page for each notebook, and the index and CSV files that are gathered from them."""

import base64
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from nbformat import NotebookNode

from qgit_lib import disk
from qgit_lib.report import answers, guard
from qgit_lib.report.carried import SUMMARY_PAGES, Carried, csv_files, joined, read_pages, read_rows
from qgit_lib.report.cells import CODE_STYLE, cells_html
from qgit_lib.report.central_finding import central_finding
from qgit_lib.report.claims import CLAIMS_MIME, Claims, read_claims
from qgit_lib.report.comparison import MIME
from qgit_lib.report.markup import render
from qgit_lib.report.papers import PAPERS

OWN_TEXT_PAGE = "11_your_own_text"  # its rows are the reader's, not a reproduction


@dataclass(frozen=True)
class Report:
    """The report in `folder`, with a page for each of the notebooks that `stems` name."""

    folder: Path
    stems: Sequence[str]
    sample: bool
    titles: Mapping[str, str] = field(default_factory=dict)  # by stem
    changed: Sequence[str] = ()  # the files of the corpora that match no known copy

    @property
    def data(self) -> str:
        """Which of `guard.DATA` the pages are made from."""
        if self.sample:
            return "sample"
        return "changed" if self.changed else "real"

    def check(self) -> None:
        """Refuse a folder that this report cannot safely be written to."""
        guard.check_folder(self.folder, self.stems, self.data)

    def gaps(self, stem: str, notebook: NotebookNode) -> int:
        """How many figures of a page the executed `notebook` would blank or leave out."""
        if stem in (*SUMMARY_PAGES, OWN_TEXT_PAGE):
            return 0
        carried = read_pages(self.folder, [stem])
        lost = 0
        for mime, key in ((MIME, ["table", "row", "column", "variant"]), (CLAIMS_MIME, ["claim"])):
            old = joined(carried, mime).query("ours != ''")
            new = pd.concat([old[:0], *map(read_rows, _outputs(notebook, mime))]).drop_duplicates()
            blanked = new.query("ours == ''")[key].merge(old[key])
            lost += max(len(blanked), len(old) - len(new.query("ours != ''")))
        return lost

    def write_page(self, stem: str, notebook: NotebookNode) -> None:
        """Write the page of an executed notebook. Its findings go under its title."""
        files = {"index.html", "results.csv", "claims.csv", *(f"{other}.html" for other in self.stems)}
        findings = "" if stem in SUMMARY_PAGES else _findings(notebook)
        page = self._render(stem, "page.html", body=cells_html(notebook, files), findings=findings)
        disk.write(self.folder / f"{stem}.html", page)

    def write_index(self, failed: Collection[str]) -> bool:
        """Write the index, its data files and a stand-in for each missing page. True if claims changed."""
        carried = read_pages(self.folder, self.stems)
        files = csv_files(carried)
        old = self.folder / "claims.csv"
        changed = not old.is_file() or guard.checksum(old.read_bytes()) != guard.checksum(files["claims.csv"])
        listed = read_claims(io.StringIO(files["claims.csv"].decode()))
        files["verdicts.png"], description = central_finding(joined(carried, MIME), listed)
        for stem in self.stems:
            page = self.folder / f"{stem}.html"
            if not page.is_file():
                disk.write(page, self._render(stem, "page.html", body=None))
        tables = _by_table(carried)
        index = self._render(
            "index",
            "index.html",
            checksums=[guard.checksum(content).decode() for content in files.values()],
            failed=failed,
            papers=PAPERS,
            questions={paper: answers.questions(listed, paper) for paper in PAPERS},
            claims={paper: answers.by_question(listed, paper) for paper in PAPERS},
            basis={paper: answers.basis(listed, paper) for paper in PAPERS},
            tally=listed.tally.to_html(border=0),
            picture=base64.b64encode(files["verdicts.png"]).decode(),
            description=description,
            tables={key: shown for key, shown in tables.items() if key[1][:1].isdigit()},
            further={key: shown[0].stem for key, shown in tables.items() if not key[1][:1].isdigit()},
        )
        disk.write_together(self.folder, files | {"index.html": index})
        return changed

    def _render(self, stem: str, template: str, **values: object) -> bytes:
        titles = {name: self.titles.get(name, name.replace("_", " ")) for name in self.stems}
        page = render(template, report=self, stem=stem, titles=titles, code_style=CODE_STYLE, **values)
        # An output's links lead to notebooks. In the report they lead to those notebooks' pages.
        page = re.sub(r'(<a href="[\w-]+)\.ipynb#', r"\1.html#", page)
        return guard.sealed(page.encode() + b"\n")


def _outputs(notebook: NotebookNode, mime: str) -> list[str]:
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return [output.data[mime] for output in outputs if mime in output.get("data", ())]


def _findings(notebook: NotebookNode) -> str:
    shown = [read_claims(io.StringIO(rows)) for rows in _outputs(notebook, CLAIMS_MIME)]
    listed = tuple(one for claims in shown for one in claims.listed)
    if not listed:
        return ""
    questions = [one for paper in PAPERS for one in answers.questions(Claims(listed), paper)]
    tested = Claims(tuple(one for one in listed if one.kind != "not testable"))
    return render("inline/findings.html", questions=questions, tested=tested)


def _by_table(carried: Sequence[Carried]) -> dict[tuple[str, str], list[Carried]]:
    """The comparisons by (paper, table), in the papers' order."""
    tables: dict[tuple[str, str], list[Carried]] = {}
    for item in carried:
        if item.mime == MIME and len(item.rows) and item.stem != OWN_TEXT_PAGE:
            tables.setdefault((item.rows["paper"][0], item.rows["table"][0]), []).append(item)
    order = sorted(tables, key=lambda key: (list(PAPERS).index(key[0]), key[1]))
    return {key: tables[key] for key in order}
