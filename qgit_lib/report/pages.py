"""A report's folder: a page for each notebook, and the index and CSV files that are gathered from them.

The pages need no script and no network.
"""

import base64
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

import jinja2
import pandas as pd
from bs4 import BeautifulSoup
from nbformat import NotebookNode

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.report import answers, central_finding, comparison
from qgit_lib.report.cells import cells_html, code_style, for_spreadsheets, read_rows
from qgit_lib.report.claims import CLAIM_FIELDS, CLAIMS_MIME, Claims, read_claims
from qgit_lib.report.papers import PAPERS, anchor, title

SUMMARY_PAGES = ("00_start_here", "12_verdicts")  # they show the others' claims again, so they add none
OWN_TEXT_PAGE = "11_your_own_text"  # its rows are the reader's, not a reproduction
BANNER = re.compile(r'<p class="banner" id="(sample|changed)">')
DATA = {"real": "the real corpora", "sample": "the sample", "changed": "changed corpora"}
PAGE_MARK, SEAL = b"<title>qgit: ", b"<!-- qgit checksum "
DATA_FILES = ("results.csv", "claims.csv", "verdicts.png")
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("qgit_lib.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.globals |= {"anchor": anchor, "title": title}


@dataclass(frozen=True)
class Carried:
    """A comparison or a list of claims, as a page shows it."""

    stem: str
    mime: str
    rows: pd.DataFrame
    html: str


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
        """Which of `DATA` the pages are made from."""
        return "sample" if self.sample else "changed" if self.changed else "real"

    def check(self) -> None:
        """Refuse a folder where a user's file would be lost, or pages from different `DATA` would mix."""
        disk.check_writable(self.folder)
        if foreign := self._foreign():
            raise QgitError(
                f"The report would overwrite {', '.join(foreign)} in {self.folder}, which qgit did not "
                "write or which you have edited. Move them, or name another folder with --out."
            )
        for page in filter(Path.is_file, map(self._page, self.stems)):
            banner = BANNER.search(page.read_text("utf-8"))
            held = banner[1] if banner else "real"
            if held != self.data:
                raise QgitError(
                    f"{self.folder} holds pages from {DATA[held]}. Name another folder with --out."
                )

    def gaps(self, stem: str, notebook: NotebookNode) -> int:
        """How many figures of a page the executed `notebook` would blank or leave out."""
        if stem in (*SUMMARY_PAGES, OWN_TEXT_PAGE):
            return 0
        lost = 0
        for mime, key in ((comparison.MIME, ["table", "row", "column", "variant"]), (CLAIMS_MIME, ["claim"])):
            old = _joined(self._carried([stem]), mime, [*key, "ours"]).query("ours != ''")
            tables = [read_rows(text) for cell in notebook.cells for text in _carried_by(cell, mime)]
            new = pd.concat([old[:0], *tables]).drop_duplicates()
            blanked = new.query("ours == ''")[key].merge(old[key])
            lost += max(len(blanked), len(old) - len(new.query("ours != ''")))
        return lost

    def _foreign(self) -> list[str]:
        """The report's files that are in the folder, but not as qgit wrote them.

        Each page ends with its own checksum, and the index also has those of the `DATA_FILES`. In a report
        of version 1, which has none, a page is known by its title and a CSV file by the pages' rows.
        """
        names = (*(f"{stem}.html" for stem in ("index", *self.stems)), *DATA_FILES)
        found = {name: path.read_bytes() for name in names if (path := self.folder / name).exists()}
        index = found.get("index.html", b"")

        def ours(name: str, content: bytes) -> bool:
            if name not in DATA_FILES:
                page, mark, seal = content.rpartition(SEAL)
                return (
                    seal.split()[1:] == [b"-->"] and _checksum(page) in seal if mark else PAGE_MARK in content
                )
            if SEAL in index or PAGE_MARK not in index:
                return _checksum(content) in index
            return not name.endswith(".csv") or _checksum(content) == _checksum(self._tables()[name])

        return [name for name, content in found.items() if not ours(name, content)]

    def _tables(self) -> dict[str, bytes]:
        """results.csv and claims.csv, gathered from the pages."""
        carried = self._carried()
        tables = {
            "results.csv": for_spreadsheets(_joined(carried, comparison.MIME, comparison.FIELDS)),
            "claims.csv": _joined(carried, CLAIMS_MIME, CLAIM_FIELDS),
        }
        return {
            name: table.to_csv(index=False, lineterminator="\n").encode() for name, table in tables.items()
        }

    def write_page(self, stem: str, notebook: NotebookNode) -> None:
        """Write the page of an executed notebook. Its findings go under its title."""
        files = {"index.html", "results.csv", "claims.csv", *(f"{other}.html" for other in self.stems)}
        page = BeautifulSoup(cells_html(notebook, files), "html.parser")
        shown = [rows for cell in notebook.cells for rows in _carried_by(cell, CLAIMS_MIME)]
        listed = Claims(tuple(one for rows in shown for one in read_claims(io.StringIO(rows)).listed))
        if listed.listed and stem not in SUMMARY_PAGES and (heading := page.find("h1")):
            heading.insert_after(BeautifulSoup(_findings(listed), "html.parser"))
        seen: set[object] = set()
        for table in page.select(".comparison[id]"):  # a second table of one name gives up the anchor
            table["id"] = f"{table['id']}-{len(seen)}" if table["id"] in seen else table["id"]
            seen.add(table["id"])
        disk.write(self._page(stem), self._render(stem, "page.html", body=page.decode()))

    def write_index(self, failed: Collection[str]) -> bool:
        """Write index.html, the `DATA_FILES`, and a stand-in for each page never made.

        Says whether the claims have changed.
        """
        carried, files = self._carried(), self._tables()
        old = self.folder / "claims.csv"
        changed = not old.is_file() or _checksum(old.read_bytes()) != _checksum(files["claims.csv"])
        listed = read_claims(io.StringIO(files["claims.csv"].decode()))
        results = _joined(carried, comparison.MIME, comparison.FIELDS)
        files["verdicts.png"], description = central_finding.central_finding(results, listed)
        for stem in self.stems:
            if not self._page(stem).is_file():
                disk.write(self._page(stem), self._render(stem, "page.html", body=None))
        tables: dict[tuple[str, str], list[Carried]] = {}
        for item in carried:
            if item.mime == comparison.MIME and len(item.rows) and item.stem != OWN_TEXT_PAGE:
                tables.setdefault((item.rows["paper"][0], item.rows["table"][0]), []).append(item)
        order = sorted(tables, key=lambda key: (list(PAPERS).index(key[0]), key[1]))
        index = self._render(
            "index",
            "index.html",
            checksums=[_checksum(content).decode() for content in files.values()],
            failed=failed,
            papers=PAPERS,
            questions={paper: answers.questions(listed, paper) for paper in PAPERS},
            claims={paper: answers.by_question(listed, paper) for paper in PAPERS},
            basis={paper: answers.basis(listed, paper) for paper in PAPERS},
            tally=listed.tally.to_html(border=0),
            picture=base64.b64encode(files["verdicts.png"]).decode(),
            description=description,
            tables={key: tables[key] for key in order if key[1][:1].isdigit()},
            further={key: tables[key][0].stem for key in order if not key[1][:1].isdigit()},
        )
        disk.write_together(self.folder, files | {"index.html": index})
        return changed

    def _page(self, stem: str) -> Path:
        return self.folder / f"{stem}.html"

    def _render(self, stem: str, template: str, **values: object) -> bytes:
        common: dict[str, object] = {
            "stem": stem,
            "stems": self.stems,
            "sample": self.sample,
            "changed": self.changed,
            "code_style": code_style(),
        }
        common["titles"] = {name: name.replace("_", " ") for name in self.stems} | dict(self.titles)
        page = _to_pages(TEMPLATES.get_template(template).render(**common, **values)).encode() + b"\n"
        return page + SEAL + _checksum(page) + b" -->\n"

    def _carried(self, stems: Sequence[str] = ()) -> list[Carried]:
        found = []
        for stem in stems or self.stems:
            if stem in SUMMARY_PAGES or not self._page(stem).is_file():
                continue
            page = BeautifulSoup(self._page(stem).read_text("utf-8"), "html.parser")
            for output in page.select("main > .output[data-rows]"):
                mime = str(output["data-type"])
                if mime not in (CLAIMS_MIME, comparison.MIME):
                    raise QgitError(f"{self._page(stem)} is from a newer qgit. Upgrade, or delete the page.")
                found.append(
                    Carried(stem, mime, read_rows(str(output["data-rows"])), output.decode_contents())
                )
        return found


def _joined(carried: Sequence[Carried], mime: str, fields: list[str]) -> pd.DataFrame:
    frames = [item.rows for item in carried if item.mime == mime]
    return pd.concat(frames or [pd.DataFrame(columns=fields, dtype=str)]).drop_duplicates()


def _carried_by(cell: NotebookNode, mime: str) -> list[str]:
    return [output.data[mime] for output in cell.get("outputs", ()) if mime in output.get("data", ())]


def _findings(listed: Claims) -> str:
    """The answers that a page gives to the main questions, and the verdict of each claim that it tests."""
    asked = (one for paper in PAPERS for one in answers.questions(listed, paper) if one.clauses())
    tested = Claims(tuple(one for one in listed.listed if one.kind != "not testable"))
    return f'<div class="findings">{"".join(one.html() for one in asked)}{tested.html(brief=True)}</div>'


def _to_pages(html: str) -> str:
    """An output's links lead to notebooks. In the report they lead to those notebooks' pages."""
    return re.sub(r'(<a href="[\w-]+)\.ipynb#', r"\1.html#", html)


def _checksum(content: bytes) -> bytes:
    """Of a file's content, whichever line endings git has given it."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16].encode()
