"""The answers to the main questions, put together from the claims so that no wording outlives its verdict."""

import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

from qgit_lib import disk
from qgit_lib.report.claims import VERDICTS, Claim, Claims
from qgit_lib.report.papers import PAPERS
from qgit_lib.report.wording import wording

REPLIES = {
    "holds": "yes",
    "reached": "yes ({extent})",
    "holds, but smaller": "yes, but by less",
    "nearly reached": "nearly ({extent})",
    "not testable": "not testable",
    "not run": "not run",
    "cannot tell": "cannot tell",
    "no effect found": "no effect found ({extent})",
    "claimed size ruled out": "no sign of it, and {size:g} is ruled out",
    "not reached": "no ({extent})",
    "does not hold": "no",
}
_README_BLOCK = re.compile(r"(?<=<!-- answers -->\n).*(?=<!-- end of answers -->)", re.DOTALL)


@dataclass(frozen=True)
class MainQuestion:
    """A main question about a paper, with the claims that belong under it."""

    key: str
    paper: str
    text: str
    claims: Claims

    def clauses(self) -> list[tuple[str, Claim]]:
        """The parts of the answer: each claim that answers the question, after its "yes" or "no"."""
        found: list[tuple[str, Claim]] = []
        for one in (one for one in self.claims.listed if one.answer):
            reply = REPLIES[one.verdict].format(size=one.target, extent=one.extent)
            found.append((reply if found else reply.capitalize(), one))
        return found

    @property
    def rests_on(self) -> str:
        """The runs and tools behind the answer, less the count of seeds."""
        return next((one.rests_on.partition("; seeds")[0] for _, one in self.clauses()), "")

    def markdown(self) -> str:
        """The answer, as one sentence."""
        return ("; ".join(f"**{reply}** {one.answer}" for reply, one in self.clauses()) or "Not run") + "."

    def html(self) -> str:
        """The question and its answer, in which each "yes" or "no" links to the table that decides it."""
        clauses = (
            f'<a href="{escape(one.href)}" style="color:{VERDICTS[one.verdict][1]}"><b>{reply}</b></a> '
            + escape(one.answer)
            for reply, one in self.clauses()
        )
        return f'<p class="answer"><b>{escape(self.text)}</b><br>{"; ".join(clauses) or "Not run"}.</p>'


def questions(claims: Claims, paper: str) -> list[MainQuestion]:
    """The main questions about `paper`, each with its share of `claims`."""
    return [
        MainQuestion(
            key, paper, text, Claims(tuple(c for c in claims.listed if (c.paper, c.question) == (paper, key)))
        )
        for key, text in wording()["questions"][paper].items()
    ]


def basis(claims: Claims, paper: str) -> str:
    """What the answer on a paper's published score rests on, as the end of a sentence."""
    found = (one.rests_on for one in questions(claims, paper) if one.key in ("level", "accuracy"))
    return next((f", with {text}." for text in found if text), ".")


def by_question(claims: Claims, paper: str) -> list[MainQuestion]:
    """The `questions` that have claims, and then any claims that name none of them."""
    main = questions(claims, paper)
    rest = tuple(c for c in claims.listed if c.paper == paper and c.question not in [q.key for q in main])
    other = MainQuestion("other", paper, "Other claims", Claims(rest))
    return [one for one in (*main, other) if one.claims.listed]


@dataclass(frozen=True, repr=False)
class Answers:
    """The answers to all the main questions. With `listed`, every claim follows under its question."""

    claims: Claims
    listed: bool = False

    def __repr__(self) -> str:
        """As Markdown."""
        return "\n".join(
            f"**{name}**, re-implemented{basis(self.claims, paper)}\n\n"
            + "".join(f"- *{q.text}* {q.markdown()}\n" for q in questions(self.claims, paper))
            for paper, name in PAPERS.items()
        )

    def _repr_html_(self) -> str:
        parts = []
        for paper, name in PAPERS.items():
            parts.append(f"<h3>{name}</h3><p>Re-implemented{escape(basis(self.claims, paper))}</p>")
            for one in (by_question if self.listed else questions)(self.claims, paper):
                parts.append(one.html() if one.clauses() or not self.listed else f"<p><b>{one.text}</b></p>")
                parts.append(one.claims.html() * self.listed)
        return "".join(parts)


def update_readme(readme: Path, claims: Claims) -> None:
    """Rewrite the answers between the README's two markers, and nothing else."""
    if readme.is_file():
        old = readme.read_text("utf-8")
        new = _README_BLOCK.sub(lambda _: repr(Answers(claims)), old)
        if new != old:
            disk.write(readme, new.encode())
