"""The papers' claims, and the one rule that gives each its verdict. Their wording is in `claims.toml`."""

import io
import tomllib
from dataclasses import asdict, dataclass, fields, replace
from html import escape
from math import inf, isnan, nan, nextafter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import pandas as pd

from qgit_lib.errors import QgitError
from qgit_lib.report import comparison
from qgit_lib.report.comparison import PAPERS
from qgit_lib.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIMS_MIME = "text/vnd.qgit.claims.v1+csv"
VERDICTS = {"holds": "✓", "does not hold": "✗", "cannot tell": "?", "not testable": "–"}
RULE = (
    "Each claim names a range of values. It holds if our whole 95% interval lies inside that range, and does "
    "not hold if the whole interval lies outside. If the interval straddles an edge, or the run is missing, "
    "we cannot tell. A figure with no interval, such as a count over a whole corpus, is its own interval."
)
MARGIN = 0.05  # "about" allows this share of the published figure either way, unless a claim names a margin
BEYOND = "and beyond"  # the section of a claim of ours, which must not read as the paper's
_LEFT = '<div style="text-align: left">{}</div>'  # JupyterLab sets a table's cells to the right

Kind = Literal["positive", "at least", "at most", "about", "exactly", "not testable"]


@dataclass(frozen=True)
class Claim:
    """One empirical claim, with our evidence. `claim` makes one from the wording in `claims.toml`.

    `kind` names the range of values that would bear the claim out:

    - "positive": above zero. `ours` is an effect, and `published`, if there is one, is only shown.
    - "at least", "at most": that side of `published`, itself included. "It does not help" is at most 0.
    - "about": `published`, give or take `margin` (by default 5% of it). Fix a margin before seeing ours.
    - "exactly": `published` alone, for counts.
    - "not testable": none; `note` says why.

    A NaN `ours` means that the run is missing. `note` may also hold a caveat on any other claim.
    """

    paper: str
    section: str
    claim: str
    kind: Kind
    published: float = nan
    ours: float = nan
    low: float = nan
    high: float = nan
    measure: str = ""
    margin: float = nan
    note: str = ""

    def __post_init__(self) -> None:
        for name in FIGURES:  # judged as stored, so that claims.csv gives the same verdict
            object.__setattr__(self, name, float(_stored(getattr(self, name))))
        for wrong, cause in (
            (self.paper not in PAPERS, f"`paper` is one of {', '.join(PAPERS)}"),
            (self.kind not in get_args(Kind), f"`kind` is one of {', '.join(get_args(Kind))}"),
            (self.kind == "not testable" and not self.note, "`note` must say why it is not testable"),
            (
                self.kind not in ("positive", "not testable") and isnan(self.published),
                "`published` is needed",
            ),
            (isnan(self.low) != isnan(self.high) or self.low > self.high, "`low` to `high` is no interval"),
        ):
            if wrong:
                raise QgitError(f"In the claim {self.claim!r}, {cause}.")

    @property
    def claimed(self) -> tuple[float, float]:
        """The least and the greatest value that bear the claim out."""
        margin = MARGIN * abs(self.published) if isnan(self.margin) else self.margin
        return {
            "positive": (nextafter(0, 1), inf),
            "at least": (self.published, inf),
            "at most": (-inf, self.published),
            "about": (self.published - margin, self.published + margin),
            "exactly": (self.published, self.published),
            "not testable": (nan, nan),
        }[self.kind]

    @property
    def verdict(self) -> str:
        """The verdict under `RULE`."""
        if self.kind == "not testable":
            return "not testable"
        if isnan(self.ours):
            return "cannot tell"
        least, greatest = self.claimed
        low, high = (self.ours, self.ours) if isnan(self.low) else (self.low, self.high)
        if least <= low and high <= greatest:
            return "holds"
        return "does not hold" if high < least or low > greatest else "cannot tell"

    def loosened(self, share: float) -> "Claim":
        """The claim if "about" allowed `share` of the published figure. One with its own margin keeps it."""
        return replace(self, margin=share * abs(self.published)) if isnan(self.margin) else self

    @property
    def source(self) -> str:
        """Where the claim is made, such as "Li §4.1"."""
        author = PAPERS[self.paper].split()[0]
        if self.section == BEYOND:
            return f"Beyond {author}"
        return f"{author} {'§' * self.section[:1].isdigit()}{self.section}"


CLAIM_FIELDS = [field.name for field in fields(Claim)]
FIGURES = ["published", "ours", "low", "high", "margin"]


def claim(key: str, ours: Estimate | float = nan, published: float | None = None, **words: object) -> Claim:
    """The claim that `claims.toml` has under `key`, with our evidence. `words` fill the braces in its texts.

    Give `published` only for a figure that the file cannot name, such as the least of several.
    """
    wording = tomllib.loads(Path(__file__).with_name("claims.toml").read_text("utf-8"))
    if key not in wording:
        raise QgitError(f"claims.toml has no claim {key!r}. It has: {', '.join(wording)}.")
    entry = wording[key]

    def filled(text: str) -> str:
        try:
            return text.format(published=published, **words)
        except KeyError as error:
            raise QgitError(f"The claim {key!r} needs a value for {{{error.args[0]}}}.") from error

    def figure(source: float | list[str]) -> float:
        if not isinstance(source, list):
            return source
        table, row, column = map(filled, source)
        figures = comparison.published(entry["paper"], table)
        if (
            row not in figures.index and source[1] != row
        ):  # a row that the notebook chose, and the paper lacks
            return nan
        if row not in figures.index or column not in figures:
            raise QgitError(f"The claim {key!r} names {row!r}, {column!r}, which table {table} lacks.")
        return figures.loc[row, column]

    if published is None:
        published = figure(entry.get("published", nan)) - figure(entry.get("minus", 0))
    given: dict[str, Any] = {
        name: filled(v) if isinstance(v, str) else v for name, v in entry.items() if name != "minus"
    }
    value, low, high = (ours.value, ours.low, ours.high) if isinstance(ours, Estimate) else (ours, nan, nan)
    given |= {"published": published, "ours": value, "low": low, "high": high}
    return Claim(**given)


def claims(*listed: Claim) -> "Claims":
    """As a notebook's closing output, show each claim with its verdict and carry it to `12_verdicts`."""
    return Claims(listed)


def read_claims(source: Path | io.StringIO) -> "Claims":
    """The claims in a claims.csv. Their verdicts are computed again, never read."""
    try:
        frame = pd.read_csv(source, dtype=str, keep_default_na=False)[CLAIM_FIELDS]
        frame[FIGURES] = frame[FIGURES].replace("", "nan").astype(float)
    except (OSError, KeyError, ValueError) as error:
        raise QgitError(f"The claims cannot be read ({error}). `qgit reproduce` writes them.") from error
    return Claims(tuple(Claim(**row) for row in frame.to_dict("records")))


@dataclass(frozen=True, repr=False)
class Claims:
    """Some claims, which show as a table of verdicts."""

    listed: tuple[Claim, ...]

    @property
    def frame(self) -> pd.DataFrame:
        """One row a claim, with its verdict."""
        rows = [asdict(claim) | {"verdict": claim.verdict} for claim in self.listed]
        return pd.DataFrame(rows, columns=[*CLAIM_FIELDS, "verdict"]).astype(dict.fromkeys(FIGURES, float))

    def plot(self) -> "Figure":
        """Every claim's interval against the range that it names, each on a scale of its own."""
        from qgit_lib.report.plots import plot_claims

        return plot_claims(self.listed)

    def picture(self) -> bytes:
        """The plot as a PNG of few colours, a third of the usual size."""
        from PIL import Image

        full, small = io.BytesIO(), io.BytesIO()
        self.plot().savefig(full, format="png", dpi=100)
        Image.open(full).convert("RGB").quantize(96, Image.Quantize.MAXCOVERAGE).save(small, "png")
        return small.getvalue()

    def __repr__(self) -> str:
        return "\n".join(f"{c.verdict}: {c.source}, {c.claim} | ours {_ours(c, ', ')}" for c in self.listed)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        rows = self.frame.to_csv(index=False, lineterminator="\n", float_format=_stored)
        return {"text/plain": repr(self), "text/html": self._html(), CLAIMS_MIME: rows}

    def _html(self) -> str:
        names = ("Verdict", _LEFT.format("Claim"), "Published", "Ours (95% interval)", "Holds if")
        lines = []
        for claim in self.listed:
            remarks = ". ".join(text.rstrip(".") for text in (claim.measure, claim.note) if text)
            cells = (
                f'<b class="{claim.verdict.replace(" ", "-")}">{VERDICTS[claim.verdict]} {claim.verdict}</b>',
                _LEFT.format(
                    f"{escape(claim.source)}: {escape(claim.claim)}<br><small>{escape(remarks)}</small>"
                ),
                number(claim.published),
                _ours(claim, "<br>"),
                _range(claim),
            )
            lines.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
        head = "".join(f"<th>{name}</th>" for name in names)
        return f'<table class="claims"><thead><tr>{head}</tr></thead><tbody>{"".join(lines)}</tbody></table>'


def number(value: float) -> str:
    """A count as an integer, a small figure to two significant digits, and any other to two decimals."""
    if isnan(value):
        return ""
    if value % 1 == 0:
        return f"{value:z,.0f}"
    return f"{value:.2g}" if abs(value) < 0.1 else f"{value:,.2f}"


def _stored(value: float) -> str:
    # Significant digits keep the sign of a bound close to zero, on which a verdict turns.
    return f"{value:z.0f}" if value % 1 == 0 else f"{value:.4g}" if abs(value) < 1 else f"{value:.4f}"


def _ours(claim: Claim, separator: str) -> str:
    if isnan(claim.ours):
        return "" if claim.kind == "not testable" else "not run"
    interval = "" if isnan(claim.low) else f"{separator}{number(claim.low)} to {number(claim.high)}"
    return number(claim.ours) + interval


def _range(claim: Claim) -> str:
    if claim.kind == "about":
        return " to ".join(map(number, claim.claimed))
    return {"positive": "above 0", "not testable": ""}.get(
        claim.kind, f"{claim.kind} {number(claim.published)}"
    )
