"""The written answers of `answers.toml` as Markdown, with no sentence that outlives its verdict."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from nbformat import NotebookNode

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.report.claims import Claim, number
from qgit_lib.report.markup import typeset_figure
from qgit_lib.report.papers import data_file
from qgit_lib.report.site.evidence import Evidence

BLOCK = re.compile(r"(<!-- answer: (\S+) -->\n).*?(<!-- end of answer -->)", re.DOTALL)

# Where an answer is shown, which decides how its rows link to the notebooks.
Place = Literal["readme", "index", "notebook"]


def answer(name: str, evidence: Evidence, place: Place) -> str:
    """One answer: its paragraphs, its table, the notes under that, and why anything is left out."""
    written = data_file("answers")
    if name not in written["answers"]:
        raise QgitError(f"answers.toml has no answer {name!r}. It has: {', '.join(written['answers'])}.")
    entry = written["answers"][name]
    rows = _rows(name, evidence)
    *paragraphs, notes = map(_sentences, [*entry["paragraphs"], entry.get("notes", [])])

    blocks = [_paragraph(sentences, evidence) for sentences in paragraphs]
    if rows:
        lines = [_row(row, _linked(row, name, place), evidence) for row in rows]
        blocks.append("\n".join(["| Question | Published | Ours | Answer |", "|:--|:--|:--|:--|", *lines]))
    blocks.append(_paragraph(notes, evidence))

    parts = [*(sentence for sentences in paragraphs for sentence in sentences), *rows, *notes]
    assumed = dict.fromkeys(name for part in parts for name in part.get("assumes", ()))
    blocks += _why_left_out(evidence.changed(list(assumed)), evidence)
    return "\n\n".join(filter(None, blocks)) + "\n"


def main_claims(paper: str, evidence: Evidence) -> list[Claim]:
    """The paper's claims that decide the rows of its answer."""
    names = [name for row in _rows(paper, evidence) for name in _rests_on(row)]
    found = filter(None, map(evidence.find, names))
    return [claim for claim in found if not claim.is_ours]


def _rows(name: str, evidence: Evidence) -> list[dict[str, Any]]:
    written = data_file("answers")
    rows = [written["rows"][key] for key in written["answers"][name].get("rows", ())]
    return [row for row in rows if evidence.gives(row.get("when", {}))]


def _rests_on(row: dict[str, Any]) -> list[str]:
    """What a row's written answer assumes or, if it has none, the claims whose verdicts it gives."""
    return row.get("assumes", []) if "answer" in row else list(row["when"])


def fill(markdown: str, evidence: Evidence, place: Place) -> str:
    """Rewrite what stands between each pair of markers, and nothing else."""
    return BLOCK.sub(lambda found: found[1] + answer(found[2], evidence, place) + found[3], markdown)


def fill_notebook(notebook: NotebookNode, evidence: Evidence) -> None:
    """Rewrite the answers in a notebook's prose."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = fill(cell.source, evidence, "notebook")


def update_readme(readme: Path, evidence: Evidence) -> None:
    """Rewrite the answers in the README."""
    if readme.is_file():
        old = readme.read_text("utf-8")
        new = fill(old, evidence, "readme")
        if new != old:
            disk.write(readme, new.encode())


def _sentences(listed: list[str | dict[str, Any]]) -> list[dict[str, Any]]:
    """A paragraph's sentences, with the name of a shared group replaced by that group's."""
    shared = data_file("answers")["sentences"]
    return [one for item in listed for one in (shared[item] if isinstance(item, str) else [item])]


def _paragraph(sentences: list[dict[str, Any]], evidence: Evidence) -> str:
    chosen = [one for one in sentences if evidence.gives(one.get("when", {}))]
    standing = [one for one in chosen if not evidence.changed(one.get("assumes", []))]
    return " ".join(filter(None, (_with_figures(one["text"], evidence) for one in standing)))


def _linked(row: dict[str, Any], shown_in: str, place: Place) -> str:
    """A row's question, with a link to the section that decides it."""
    question = row["question"]
    stem, _, section = row["link"].partition("#")
    fragment = "#" + quote(section.replace(" ", "-"), safe="?:,'")
    if place != "notebook":
        folder = "notebooks/" if place == "readme" else ""
        return f"[{question}]({folder}{stem}.ipynb{fragment})"
    if stem == shown_in:
        return f"[{question}]({fragment})"
    # JupyterLab opens another notebook at its top, so this link names its section.
    return f"{question}<br><small>[Notebook {stem[:2]}, “{section}”]({stem}.ipynb{fragment})</small>"


def _row(row: dict[str, Any], question: str, evidence: Evidence) -> str:
    if "answer" not in row or evidence.changed(_rests_on(row)):
        verdicts = dict.fromkeys(evidence[name].verdict for name in _rests_on(row))
        reply = f"By our rule: *{'*; *'.join(verdicts)}*"
    else:
        reply = _with_figures(row["answer"], evidence)
    published = _with_figures(row["published"], evidence)
    ours = _with_figures(row["ours"], evidence) or "Not run"
    return f"| {question} | {published} | {ours} | {reply} |"


def _why_left_out(changed: list[str], evidence: Evidence) -> Iterator[str]:
    found = {name: claim for name in changed if (claim := evidence.find(name))}
    if len(found) < len(changed):
        ran = ", ".join(sorted({claim.link[:2] for claim in evidence.claims.listed if claim.link})) or "none"
        yield f"*Some answers are left out, since only these notebooks have given verdicts here: {ran}.*"
    if found:
        yield "*Some of our written answer is left out, because it was written for other verdicts.*"
        written_for = {name: data_file("answers")["evidence"][name]["verdicts"][0] for name in found}
        yield "\n".join(
            f"- {claim.claim}. We wrote for *{written_for[name]}*, and it is now *{claim.verdict}*."
            for name, claim in found.items()
        )


def _with_figures(text: str, evidence: Evidence) -> str:
    """The text with its braces filled, or nothing if one of its figures is missing."""
    figures = _Figures(evidence)
    filled = figures.format(text)
    return "" if figures.missing else filled


@dataclass
class _Figures(string.Formatter):
    evidence: Evidence
    missing: bool = False

    def get_value(self, key: Any, *_: Any) -> Claim:
        return self.evidence[key]

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, str):  # an interval, which is empty if there is none
            self.missing |= not value
            return value
        self.missing |= isnan(value)
        return typeset_figure(value, format_spec) if format_spec else number(value)
