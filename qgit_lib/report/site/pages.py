"""Writing a report: a page for each notebook, and the index and CSV files that are gathered from them."""

import base64
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode

from qgit_lib import disk
from qgit_lib.report.claims import CLAIMS_MIME, VERDICTS, number
from qgit_lib.report.comparison import MIME
from qgit_lib.report.markup import render
from qgit_lib.report.papers import PAPERS
from qgit_lib.report.site import answers, guard, summary_plots
from qgit_lib.report.site.carried import (
    SUMMARY_PAGES,
    Carried,
    csv_files,
    evidence_of,
    joined,
    read_outputs,
    read_pages,
)
from qgit_lib.report.site.cells import CODE_STYLE, cells_html, prose_html
from qgit_lib.report.site.evidence import Evidence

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
        before, after = read_pages(self.folder, [stem]), read_outputs(stem, notebook)
        lost = 0
        for mime, key in ((MIME, ["table", "row", "column", "variant"]), (CLAIMS_MIME, ["claim"])):
            old, new = joined(before, mime).query("ours != ''"), joined(after, mime)
            blanked = new.query("ours == ''")[key].merge(old[key])
            lost += max(len(blanked), len(old) - len(new.query("ours != ''")))
        return lost

    def write_answers(self, stem: str, notebook: NotebookNode) -> None:
        """Fill in the answers in an executed notebook's prose, from its own results or else the report's."""
        if stem in SUMMARY_PAGES:
            evidence = Evidence.read(self.folder)
        else:
            evidence = evidence_of(read_outputs(stem, notebook))
        answers.fill_notebook(notebook, evidence)

    def write_page(self, stem: str, notebook: NotebookNode) -> None:
        """Write the page of an executed notebook."""
        tables, _ = _tables(read_outputs(stem, notebook))
        page = self._render(stem, "page.html", body=cells_html(stem, notebook, self._files), tables=tables)
        disk.write(self.folder / f"{stem}.html", page)

    def write_index(self, failed: Collection[str]) -> bool:
        """Write the index, its data files and a stand-in for each missing page. True if results changed."""
        carried = read_pages(self.folder, self.stems)
        files, evidence = csv_files(carried), evidence_of(carried)
        changed = not all(_holds(self.folder / name, content) for name, content in files.items())
        pictures = {}
        for paper, name in summary_plots.FILES.items():
            figure = summary_plots.summary_plot(paper, evidence)
            files[name] = summary_plots.small_png(figure)
            pictures[paper] = {"png": base64.b64encode(files[name]).decode(), "alt": figure.get_label()}
        for stem in self.stems:
            page = self.folder / f"{stem}.html"
            if not page.is_file():
                disk.write(page, self._render(stem, "page.html", body=None))
        tables, further = _tables(carried)
        index = self._render(
            "index",
            "index.html",
            checksums=[guard.checksum(content).decode() for content in files.values()],
            failed=failed,
            papers=PAPERS,
            answer=lambda name: prose_html(answers.answer(name, evidence, "index"), self._files),
            pictures=pictures,
            main_claims={paper: answers.main_claims(paper, evidence) for paper in PAPERS},
            claims=evidence.claims,
            verdicts=VERDICTS,
            number=number,
            tables=tables,
            further=further,
        )
        disk.write_together(self.folder, files | {"index.html": index})
        return changed

    @property
    def _files(self) -> set[str]:
        return {"index.html", "results.csv", "claims.csv", *(f"{stem}.html" for stem in self.stems)}

    def _render(self, stem: str, template: str, **values: object) -> bytes:
        titles = {name: self.titles.get(name, name.replace("_", " ")) for name in self.stems}
        page = render(template, report=self, stem=stem, titles=titles, code_style=CODE_STYLE, **values)
        # An output's links lead to notebooks. In the report they lead to those notebooks' pages.
        page = re.sub(r'(<a href="[\w-]+)\.ipynb#', r"\1.html#", page)
        return guard.sealed(page.encode() + b"\n")


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and guard.checksum(path.read_bytes()) == guard.checksum(content)


type Tables = dict[tuple[str, str], str]  # the page that shows each (paper, table)


def _tables(carried: Sequence[Carried]) -> tuple[Tables, Tables]:
    """The papers' tables in their order, and our own in the order of the pages."""
    pages: Tables = {}
    for item in carried:
        if item.mime == MIME and len(item.rows) and item.stem != OWN_TEXT_PAGE:
            pages.setdefault((item.rows["paper"][0], item.rows["table"][0]), item.stem)
    numbered = [key for key in pages if key[1][:1].isdigit()]
    numbered.sort(key=lambda key: (list(PAPERS).index(key[0]), key[1][0]))
    return {key: pages[key] for key in numbered}, {key: pages[key] for key in pages if key not in numbered}
