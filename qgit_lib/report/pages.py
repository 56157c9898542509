"""A report's folder: a page for each notebook, and the index and CSV files that are gathered from them."""

import base64
import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import sha256
from math import isnan
from pathlib import Path

import jinja2
import pandas as pd
from bs4 import BeautifulSoup
from nbformat import NotebookNode

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.report import claims, comparison, markup
from qgit_lib.report.published import PAPERS, title

VERDICTS_PAGE = "12_verdicts"  # shows the others' claims again, so it adds none
OWN_TEXT_PAGE = "11_your_own_text"  # its rows are the reader's, not a reproduction
SAMPLE_MARK = '<p class="banner" id="sample">'
PAGE_MARK, SEAL = b"<title>qgit: ", b"<!-- qgit checksum "
DATA_FILES = ("results.csv", "claims.csv", "verdicts.png")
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
        """Refuse a folder where a user's file would be lost, or sample pages would mix with real ones."""
        store.check_writable(self.folder)
        if foreign := self._foreign():
            raise QgitError(
                f"The report would overwrite {', '.join(foreign)} in {self.folder}, which qgit did not "
                "write or which you have edited. Move them, or name another folder with --out."
            )
        for page in filter(Path.is_file, map(self._page, self.stems)):
            if (SAMPLE_MARK in page.read_text("utf-8")) != self.sample:
                held = "the real corpora" if self.sample else "the sample"
                raise QgitError(f"{self.folder} holds pages from {held}. Name another folder with --out.")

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
        results = _joined(carried, comparison.MIME, comparison.FIELDS)
        for label in ("table", "row", "column", "variant", "run"):
            # A spreadsheet would run a label that starts like a formula.
            results[label] = results[label].str.replace(r"^([=+@-])", r"'\1", regex=True)
        tables = {
            "results.csv": results,
            "claims.csv": _joined(carried, claims.MIME, [*claims.FIELDS, "verdict"]),
        }
        return {
            name: table.to_csv(index=False, lineterminator="\n").encode() for name, table in tables.items()
        }

    def write_page(self, stem: str, notebook: NotebookNode) -> None:
        files = {"index.html", "results.csv", "claims.csv", *(f"{other}.html" for other in self.stems)}
        store.write(
            self._page(stem), self._render(stem, "page.html", body=markup.cells_html(notebook, files))
        )

    def write_index(self, failed: Collection[str]) -> bool:
        """Write index.html, the `DATA_FILES`, and a stand-in for each page never made.

        Says whether the claims have changed.
        """
        carried, files = self._carried(), self._tables()
        old = self.folder / "claims.csv"
        changed = not old.is_file() or _checksum(old.read_bytes()) != _checksum(files["claims.csv"])
        listed = claims.read_claims(io.StringIO(files["claims.csv"].decode()))
        files["verdicts.png"] = picture = listed.picture()
        for stem in self.stems:
            if not self._page(stem).is_file():
                store.write(self._page(stem), self._render(stem, "page.html", body=None))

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
            rule=claims.RULE,
            marks=claims.VERDICTS,
            tally=listed.frame["verdict"].value_counts().to_dict(),
            unrun=sum(claim.verdict == "cannot tell" and isnan(claim.ours) for claim in listed.listed),
            picture=base64.b64encode(picture).decode() if listed.listed else None,
            tables={title(*key): tables[key] for key in order if key[1][:1].isdigit()},
            further={title(*key): tables[key][0].stem for key in order if not key[1][:1].isdigit()},
        )
        store.write_together(self.folder, files | {"index.html": index})
        return changed

    def _page(self, stem: str) -> Path:
        return self.folder / f"{stem}.html"

    def _render(self, stem: str, template: str, **values: object) -> bytes:
        common = {"stem": stem, "stems": self.stems, "sample": self.sample, "code_style": markup.code_style()}
        page = TEMPLATES.get_template(template).render(**common, **values).encode() + b"\n"
        return page + SEAL + _checksum(page) + b" -->\n"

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


def _checksum(content: bytes) -> bytes:
    """Of a file's content, whichever line endings git has given it."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16].encode()
