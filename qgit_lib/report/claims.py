"""The papers' claims, and the one rule that gives each its verdict. `wording.py` reads their wording."""

import io
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from math import isnan, nan
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from qgit_lib.errors import QgitError
from qgit_lib.report import latex
from qgit_lib.report.markup import render, typeset_figure
from qgit_lib.report.papers import PAPERS, anchor, data_file, title

CLAIMS_MIME = "text/vnd.qgit.claims.v1+csv"
# Each verdict, from the best for a claim to the worst, with its mark and the colour of its badge.
VERDICTS = {
    "holds": ("✓", "#00639B"),
    "reached": ("✓", "#00639B"),
    "holds, but smaller": ("≈", "#00735A"),
    "nearly reached": ("≈", "#00735A"),
    "not testable": ("–", "#666666"),
    "not run": ("…", "#666666"),
    "cannot tell": ("?", "#7A6000"),
    "no effect found": ("○", "#9C3D78"),
    "claimed size ruled out": ("<", "#9C3D78"),
    "not reached": ("✗", "#B04700"),
    "does not hold": ("✗", "#B04700"),
}
MARGIN = 0.05  # the share of a published figure that a level or a count may be off by
SEEDS_SHARE = 0.1  # of an interval's width; under it, seeds are not what leaves a claim open
BEYOND = "and beyond"  # the section of a claim of ours, which must not read as the paper's

Kind = Literal["exactly", "about", "over", "at least", "at most", "positive", "no effect", "not testable"]


@dataclass(frozen=True)
class Claim:
    """One empirical claim, with our evidence. `claim` makes one from the wording in `claims.toml`.

    `kind` says how `ours`, with its 95% interval from `low` to `high`, is held against the `target`:

    - "exactly", "about", "over": a count, which must equal it, lie within the margin of it, or exceed it.
    - "at least", "at most": a level, such as a score on the paper's own test set.
    - "positive": an effect, such as a lead over a baseline.
    - "no effect": that an effect is under the target.
    - "not testable": not at all, and `note` says why.

    A NaN `ours` means that the run is missing. Notebook 12 states the rule in full.
    """

    paper: str
    section: str
    claim: str
    kind: Kind
    published: float = nan  # only what the paper prints, or the difference between two such figures
    ours: float = nan
    low: float = nan
    high: float = nan
    measure: str = ""
    margin: float = nan  # in place of `MARGIN`, in the figure's own unit
    note: str = ""
    claimed: float = nan  # the target where the paper prints none; for an effect, our own threshold
    low_without_seeds: float = nan  # the interval if seeds made no difference
    high_without_seeds: float = nan
    doubt: str = ""  # why a win would say nothing
    rests_on: str = ""  # the runs and tools behind our figure
    question: str = ""  # the main question that the claim belongs under
    link: str = ""  # the notebook and the table that decide it, as NOTEBOOK#ANCHOR

    def __post_init__(self) -> None:
        for name in NUMERIC_FIELDS:  # judged as stored, so that claims.csv gives the same verdict
            object.__setattr__(self, name, float(_stored(getattr(self, name))))
        for wrong, cause in (
            (self.paper not in PAPERS, f"`paper` is one of {', '.join(PAPERS)}"),
            (self.kind not in get_args(Kind), f"`kind` is one of {', '.join(get_args(Kind))}"),
            (self.kind == "not testable" and not self.note, "`note` must say why it is not testable"),
            (self.kind not in ("positive", "not testable") and isnan(self.target), "`published` is needed"),
            (isnan(self.low) != isnan(self.high) or self.low > self.high, "`low` to `high` is no interval"),
        ):
            if wrong:
                raise QgitError(f"In the claim {self.claim!r}, {cause}.")

    @property
    def target(self) -> float:
        """The published figure, or else `claimed`. For an effect it is a size above zero."""
        unusable = isnan(self.published) or (self.kind in ("positive", "no effect") and self.published <= 0)
        return self.claimed if unusable else self.published

    @property
    def verdict(self) -> str:
        """One of `VERDICTS`."""
        if self.kind == "not testable":
            return "not testable"
        if isnan(self.ours):
            return "not run"
        if self.doubt and isnan(self.low):
            return "cannot tell"
        low, high = (self.ours, self.ours) if isnan(self.low) else (self.low, self.high)
        found = self._judge(low, high)
        return "cannot tell" if self.doubt and found.startswith("holds") else found

    def _judge(self, low: float, high: float) -> str:
        target = self.target
        margin = MARGIN * abs(target) if isnan(self.margin) else self.margin
        match self.kind:  # the first verdict whose condition is met
            case "exactly" | "about":
                if self.kind == "exactly":
                    margin = 0
                rules = {
                    "holds": target - margin <= low and high <= target + margin,
                    "does not hold": high < target - margin or low > target + margin,
                }
            case "over":
                rules = {"holds": low > target, "does not hold": high <= target}
            case "at least" | "at most":
                rules = {
                    "reached": high >= target if self.kind == "at least" else low <= target,
                    "nearly reached": self.gap <= margin,
                    "not reached": True,
                }
            case "positive":
                rules = {
                    "holds, but smaller": low > 0 and high < self.published,
                    "holds": low > 0,
                    "does not hold": high < 0 or (high == 0 and isnan(self.low)),
                    "claimed size ruled out": high < self.published,
                    "no effect found": high < target,
                }
            case _:
                rules = {"holds": high < target, "does not hold": low > target}
        return next((verdict for verdict, met in rules.items() if met), "cannot tell")

    @property
    def reason(self) -> str:
        """Why we cannot tell, if that is the verdict."""
        if self.verdict != "cannot tell":
            return ""
        if self.doubt and replace(self, doubt="").verdict != "cannot tell":
            return self.doubt
        # More seeds would narrow the interval to its width without them, and could move it within its ends.
        width = self.high_without_seeds - self.low_without_seeds
        narrowed = self._judge(self.low, self.low + width), self._judge(self.high - width, self.high)
        if set(narrowed) != {"cannot tell"} and width < (1 - SEEDS_SHARE) * (self.high - self.low):
            return "More seeds may decide it."
        return "The data set is too small to decide it."

    @property
    def gap(self) -> float:
        """How far our figure is from the target, either way."""
        return abs(self.ours - self.target)

    @property
    def extent(self) -> str:
        """What must stand beside the verdict: a level's gap, or the largest effect that is still possible."""
        if self.verdict in ("reached", "nearly reached", "not reached"):
            return f"{number(self.gap)} {'under' if self.ours < self.target else 'over'}"
        return f"at most {number(self.high)}" if self.verdict == "no effect found" else ""

    def loosened(self, share: float) -> "Claim":
        """The claim if `MARGIN` were `share`. One with its own margin keeps it."""
        return replace(self, margin=share * abs(self.target)) if isnan(self.margin) else self

    @property
    def is_ours(self) -> bool:
        """Whether the claim is our own, and not a paper's."""
        return self.section == BEYOND

    @property
    def source(self) -> str:
        """Where the claim is made, such as "Li §4.1"."""
        author = PAPERS[self.paper].split()[0]
        if self.is_ours:
            return f"Beyond {author}"
        return f"{author} §{self.section}" if self.section[:1].isdigit() else f"{author} {self.section}"

    @property
    def interval(self) -> str:
        """Our 95% interval, or nothing if there is none."""
        return "" if isnan(self.low) else f"{number(self.low)} to {number(self.high)}"

    @property
    def evidence(self) -> str:
        """Our figure, with its interval if it has one."""
        if isnan(self.ours):
            return "not run"
        return f"{number(self.ours)} ({self.interval})" if self.interval else number(self.ours)

    @property
    def remarks(self) -> str:
        """The figures and the caveats, as sentences."""
        figures = []
        if not isnan(self.ours):
            figures.append(f"ours {self.evidence}")
        if not isnan(self.published):
            figures.append(f"published {number(self.published)}")
        if self.target == self.claimed:
            effect = self.kind in ("positive", "no effect")
            figures.append(f"{'our own threshold' if effect else 'expected'} {number(self.target)}")
        shown = ", ".join(figures)
        remarks = [f"{self.measure}: {shown}" if self.measure and shown else shown, self.reason, self.note]
        if self.rests_on and not isnan(self.ours):
            remarks.append(f"Rests on {self.rests_on}")
        return " ".join(text[0].upper() + text[1:].rstrip(".") + "." for text in remarks if text)

    @property
    def where(self) -> str:
        """`link` in words, since JupyterLab opens another notebook at its top."""
        stem, _, name = self.link.partition("#")
        table = next(
            (one for one in data_file("tables")[self.paper] if anchor(self.paper, one) == name), None
        )
        return (
            f"See notebook {stem[:2]}, “{title(self.paper, table)}”."
            if table
            else f"See notebook {stem[:2]}."
        )

    @property
    def href(self) -> str:
        """`link`, as an address from another notebook."""
        return self.link.replace("#", ".ipynb#", 1)


FIELDS = [field.name for field in fields(Claim)]
NUMERIC_FIELDS = [field.name for field in fields(Claim) if field.type is float]
# The columns of claims.csv. The verdict and its reason are computed again on reading.
CLAIM_FIELDS = [*FIELDS[: FIELDS.index("claimed")], "verdict", "reason", *FIELDS[FIELDS.index("claimed") :]]


def worst(steps: Iterable[Claim]) -> Claim:
    """A claim of several steps takes the verdict of its worst step. Of equals, the least figure is shown."""
    return max(steps, key=lambda step: (list(VERDICTS).index(step.verdict), -step.ours))


def read_claims(source: Path | io.StringIO) -> "Claims":
    """The claims in a claims.csv. Their verdicts are computed again, never read."""
    try:
        frame = pd.read_csv(source, dtype=str, keep_default_na=False).reindex(columns=FIELDS, fill_value="")
        frame[NUMERIC_FIELDS] = frame[NUMERIC_FIELDS].replace("", "nan").astype(float)
    except (OSError, ValueError) as error:
        raise QgitError(f"The claims cannot be read ({error}). `qgit reproduce` writes them.") from error
    return Claims(tuple(Claim(**row) for row in frame.to_dict("records")))


@dataclass(frozen=True, repr=False)
class Claims:
    """Some claims, which show as a list of verdicts."""

    listed: tuple[Claim, ...]

    @property
    def frame(self) -> pd.DataFrame:
        """One row a claim, with its verdict."""
        rows = [asdict(one) | {"verdict": one.verdict, "reason": one.reason} for one in self.listed]
        return pd.DataFrame(rows, columns=CLAIM_FIELDS).astype(dict.fromkeys(NUMERIC_FIELDS, float))

    @property
    def tally(self) -> pd.DataFrame:
        """How many claims have each verdict: a column for each paper, and one for our own."""
        whose = ["Our own claims" if one.is_ours else PAPERS[one.paper] for one in self.listed]
        counts = pd.crosstab(self.frame["verdict"], pd.Series(whose)).rename_axis(index=None, columns=None)
        return counts.reindex(
            index=list(VERDICTS), columns=[*PAPERS.values(), "Our own claims"], fill_value=0
        )

    def by_question(self) -> dict[str, "Claims"]:
        """The claims under the heading of each main question in `claims.toml`, and then any others."""
        questions = data_file("claims")["questions"]
        grouped = {}
        for paper, name in PAPERS.items():
            headings = {key: f"{name}: {text}" for key, text in questions[paper].items()}
            other = f"{name}: other claims"
            own = sorted((one for one in self.listed if one.paper == paper), key=_weightiest_first)
            for heading in [*headings.values(), other]:
                grouped[heading] = tuple(one for one in own if headings.get(one.question, other) == heading)
        return {heading: Claims(listed) for heading, listed in grouped.items() if listed}

    def html(self) -> str:
        """Each verdict and its claim, linked to its table, with its remarks."""
        return render("inline/claims.html", claims=self.listed, verdicts=VERDICTS)

    def to_latex(self) -> str:
        """Each claim with its figures and verdict, as a LaTeX table."""
        rows = [(one.claim, number(one.published), one.evidence, one.verdict) for one in self.listed]
        table = pd.DataFrame(rows, columns=["claim", "published", "ours", "verdict"])
        caption = "Claims and their verdicts. Brackets hold our 95% interval."
        return latex.to_latex(table.set_index("claim").rename_axis(None), caption)

    def __repr__(self) -> str:
        return "\n".join(f"{c.verdict}: {c.source}, {c.claim} | ours {c.evidence}" for c in self.listed)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        rows = self.frame.to_csv(index=False, lineterminator="\n", float_format=_stored)
        return {"text/plain": repr(self), "text/html": self.html(), CLAIMS_MIME: rows}


def _weightiest_first(claim: Claim) -> tuple[bool, ...]:
    """A paper's scores and effects come before its counts, our own claims, and whatever is untested."""
    return isnan(claim.ours), claim.is_ours, claim.kind in ("exactly", "about", "over")


def number(value: float) -> str:
    """A count as an integer, a small figure to two significant digits, and any other to two decimals."""
    if isnan(value):
        return ""
    if value % 1 == 0:
        return typeset_figure(value, ",.0f")
    return typeset_figure(value, ".2g" if abs(value) < 0.095 else ",.2f")


def _stored(value: float) -> str:
    if value % 1 == 0:
        return f"{value:z.0f}"
    # Significant digits keep the sign of a bound close to zero, on which a verdict turns.
    return f"{value:.4g}" if abs(value) < 1 else f"{value:.4f}"
