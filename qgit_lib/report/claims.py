"""The papers' claims, and the one rule that gives each its verdict. Their wording is in `claims.toml`."""

import io
import re
import string
import tomllib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from html import escape
from math import isnan, nan
from pathlib import Path
from typing import Any, Literal, get_args

import pandas as pd

from qgit_lib.errors import QgitError
from qgit_lib.report import papers
from qgit_lib.report.papers import PAPERS
from qgit_lib.stats import Estimate

CLAIMS_MIME = "text/vnd.qgit.claims.v1+csv"
# Each verdict, from the best for a claim to the worst, with its mark and its colour.
VERDICTS = {
    "holds": ("✓", "#00639B"),
    "holds, but smaller": ("≈", "#00735A"),
    "not testable": ("–", "#666666"),
    "not run": ("…", "#666666"),
    "cannot tell": ("?", "#7A6000"),
    "claimed size ruled out": ("<", "#9C3D78"),
    "does not hold": ("✗", "#B04700"),
}
MARGIN = 0.05  # the share of a published figure that a level or a count may be off by
# The claimed size of an effect for which the paper gives none, by its unit.
SIZES = {"BLEU": 0.5, "relative BLEU": 2, "accuracy": 1, "share": 5, "Cramér's V": 0.05}
BEYOND = "and beyond"  # the section of a claim of ours, which must not read as the paper's

Kind = Literal["exactly", "about", "at least", "at most", "positive", "no effect", "not testable"]


@dataclass(frozen=True)
class Claim:
    """One empirical claim, with our evidence. `claim` makes one from the wording in `claims.toml`.

    `kind` says how `ours`, with its 95% interval from `low` to `high`, is held against the `target`:

    - "exactly", "about": a count, which must equal it or lie within the margin of it.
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
    claimed: float = nan  # the target where the paper prints none
    low_without_seeds: float = nan  # the interval if seeds made no difference
    high_without_seeds: float = nan
    doubt: str = ""  # why a win would say nothing
    rests_on: str = ""  # the runs and tools behind our figure
    question: str = ""  # the main question that the claim belongs under
    answer: str = ""  # if the claim answers that question: the words that follow "Yes" or "No"
    link: str = ""  # the notebook and the table that decide it, as NOTEBOOK#ANCHOR

    def __post_init__(self) -> None:
        for name in FIGURES:  # judged as stored, so that claims.csv gives the same verdict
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
        """The published figure, or else `claimed`. For an effect it is the claimed size, above zero."""
        unusable = isnan(self.published) or (self.kind in ("positive", "no effect") and self.published <= 0)
        return self.claimed if unusable else self.published

    @property
    def verdict(self) -> str:
        """One of `VERDICTS`."""
        if self.kind == "not testable" or isnan(self.ours):
            return "not testable" if self.kind == "not testable" else "not run"
        if self.doubt and isnan(self.low):
            return "cannot tell"
        found = self._judge(self.ours, self.ours) if isnan(self.low) else self._judge(self.low, self.high)
        return "cannot tell" if self.doubt and found.startswith("holds") else found

    def _judge(self, low: float, high: float) -> str:
        target = self.target
        margin = MARGIN * abs(target) if isnan(self.margin) else self.margin
        if self.kind == "at most":  # the mirror image of "at least"
            low, high, target = -high, -low, -target
        match self.kind:  # the first verdict whose condition is met
            case "exactly" | "about":
                margin *= self.kind == "about"
                rules = {
                    "holds": target - margin <= low and high <= target + margin,
                    "does not hold": high < target - margin or low > target + margin,
                }
            case "at least" | "at most":
                rules = {
                    "holds": high >= target,
                    "holds, but smaller": low >= target - margin,
                    "does not hold": high < target - margin,
                }
            case "positive":
                rules = {
                    "holds, but smaller": low > 0 and high < self.published,
                    "holds": low > 0,
                    "does not hold": high < 0 or (high == 0 and isnan(self.low)),
                    "claimed size ruled out": high < target,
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
        if self.kind in ("at least", "at most") or set(narrowed) != {"cannot tell"}:
            return "More seeds may decide it."
        return "The data set is too small to decide it."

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
        return (
            f"Beyond {author}"
            if self.is_ours
            else f"{author} {'§' * self.section[:1].isdigit()}{self.section}"
        )

    @property
    def evidence(self) -> str:
        """Our figure, with its interval if it has one."""
        interval = "" if isnan(self.low) else f" ({number(self.low)} to {number(self.high)})"
        return "not run" if isnan(self.ours) else number(self.ours) + interval

    def html(self, brief: bool = False) -> str:
        """The verdict and the claim, linked to its table. Unless `brief`, the figures and caveats follow."""
        mark, colour = VERDICTS[self.verdict]
        text = f'<a href="{escape(self.href)}">{escape(self.claim)}</a>' if self.link else escape(self.claim)
        line = f'<b class="verdict" style="color:{colour}">{escape(mark)} {self.verdict}</b> {text} '
        line += f"<small>{escape(self.source)}</small>"
        if brief:
            return line
        figures = [
            f"ours {self.evidence}" * (not isnan(self.ours)),
            f"published {number(self.published)}" * (not isnan(self.published)),
            f"held against {number(self.target)}" * (self.target == self.claimed),
        ]
        shown = ", ".join(filter(None, figures))
        rests_on = f"Rests on {self.rests_on}" if self.rests_on and not isnan(self.ours) else ""
        remarks = (
            f"{self.measure}: {shown}" if self.measure and shown else shown,
            self.reason,
            self.note,
            rests_on,
        )
        sentences = (text[0].upper() + text[1:].rstrip(".") + "." for text in remarks if text)
        return f"{line}<br><small>{escape(' '.join(sentences))}</small>"

    @property
    def href(self) -> str:
        """`link`, as an address from another notebook."""
        return self.link.replace("#", ".ipynb#", 1)


FIELDS = [field.name for field in fields(Claim)]
FIGURES = [field.name for field in fields(Claim) if field.type is float]
# The columns of claims.csv. The verdict and its reason are computed again on reading.
CLAIM_FIELDS = [*FIELDS[: FIELDS.index("claimed")], "verdict", "reason", *FIELDS[FIELDS.index("claimed") :]]


def wording() -> dict[str, Any]:
    """The content of `claims.toml`."""
    return tomllib.loads(Path(__file__).with_name("claims.toml").read_text("utf-8"))


def claim(
    key: str,
    ours: Estimate | float = nan,
    without_seeds: Estimate | None = None,
    answers: bool = True,
    **words: object,
) -> Claim:
    """The claim that `claims.toml` has under `key`, with our evidence. `words` fill the braces in its texts.

    `without_seeds` is `ours` with no allowance for seeds, which tells whether more of them would help. If
    `answers` is false, the claim is left out of the answer to its main question.
    """
    notebooks = {stem: entries for stem, entries in wording().items() if stem[0].isdigit()}
    known = {
        name: stem
        for stem, entries in notebooks.items()
        for name, v in entries.items()
        if isinstance(v, dict)
    }
    if key not in known:
        raise QgitError(f"claims.toml has no claim {key!r}. It has: {', '.join(known)}.")
    shared = {name: value for name, value in notebooks[known[key]].items() if name not in known}
    entry = shared | notebooks[known[key]][key]

    def filled(text: str) -> str:
        try:
            return _Filler().format(text, **words)
        except KeyError as error:
            raise QgitError(f"The claim {key!r} needs a value for {{{error.args[0]}}}.") from error

    def figure(source: list[str] | None) -> float:
        if source is None:
            return nan
        table, row, column = map(filled, source)
        figures = papers.published(entry["paper"], table)
        if (
            row not in figures.index and source[1] != row
        ):  # a row that the notebook chose, and the paper lacks
            return nan
        if row not in figures.index or column not in figures:
            raise QgitError(f"The claim {key!r} names {row!r}, {column!r}, which table {table} lacks.")
        return figures.loc[row, column]

    given: dict[str, Any] = {"published": figure(entry.pop("published", None)), "ours": ours}
    if "minus" in entry:
        given["published"] -= figure(entry.pop("minus"))
    rival = entry.pop("rival", None)
    if rival and filled(rival) not in papers.published(entry["paper"], "4").index:
        entry["section"] = BEYOND  # the paper claims nothing about a baseline that a reader has added
    if "unit" in entry:
        given["claimed"] = SIZES[entry.pop("unit")]
    if "table" in entry:
        given["link"] = f"{known[key]}#{papers.anchor(entry['paper'], filled(entry.pop('table')))}"
    if isinstance(ours, Estimate):
        given |= {"ours": ours.value, "low": ours.low, "high": ours.high}
        if isnan(ours.low) and not isnan(ours.value):
            entry["doubt"] = "No system has a second seed, so there is no interval."
    if without_seeds is not None:
        given |= {"low_without_seeds": without_seeds.low, "high_without_seeds": without_seeds.high}
    if unknown := entry.keys() - FIELDS:
        raise QgitError(
            f"The claim {key!r} has the unknown field {min(unknown)!r}. See the top of claims.toml."
        )
    if entry["kind"] == "not testable":
        entry.pop("rests_on", None)
    found = Claim(**entry | given)
    words |= {"ours": found.evidence, "published": number(found.published) or "unstated figure"}
    texts: dict[str, Any] = {
        name: filled(text).strip() for name, text in entry.items() if isinstance(text, str)
    }
    if isnan(found.ours):  # an answer says where it applies, and after a comma gives its figures
        texts["answer"] = texts.get("answer", "").partition(",")[0]
    texts["answer"] = re.sub(r"( \(\S+ to \S+\))%", r"%\1", texts.get("answer", "")) * answers  # 5% (4 to 6)
    return replace(found, **texts)


class _Filler(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return "not run" if isinstance(value, float) and isnan(value) else format(value, format_spec)


def worst(steps: Iterable[Claim]) -> Claim:
    """A claim of several steps takes the verdict of its worst step. Of equals, the least figure is shown."""
    return max(steps, key=lambda step: (list(VERDICTS).index(step.verdict), -step.ours))


def claims(*listed: Claim, **settings: object) -> "Claims | None":
    """As a notebook's closing output, show each claim with its verdict and carry it to the report.

    `settings` are the notebook's parameters that the claims rest on. Unless they are the report's, which
    `claims.toml` lists, there is no verdict.
    """
    reported = wording()["settings"]
    for name, value in settings.items():
        if value != reported[name]:
            print(f"No verdicts: they rest on {name} = {reported[name]!r}, and here it is {value!r}.")
            return None
    return Claims(listed)


def read_claims(source: Path | io.StringIO) -> "Claims":
    """The claims in a claims.csv. Their verdicts are computed again, never read."""
    try:
        frame = pd.read_csv(source, dtype=str, keep_default_na=False).reindex(columns=FIELDS, fill_value="")
        frame[FIGURES] = frame[FIGURES].replace("", "nan").astype(float)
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
        return pd.DataFrame(rows, columns=CLAIM_FIELDS).astype(dict.fromkeys(FIGURES, float))

    @property
    def tally(self) -> pd.DataFrame:
        """How many claims have each verdict: a column for each paper, and one for our own."""
        whose = ["Our own claims" if one.is_ours else PAPERS[one.paper] for one in self.listed]
        counts = pd.crosstab(self.frame["verdict"], pd.Series(whose)).rename_axis(index=None, columns=None)
        return counts.reindex(
            index=list(VERDICTS), columns=[*PAPERS.values(), "Our own claims"], fill_value=0
        )

    def html(self, brief: bool = False) -> str:
        """The claims as a list."""
        return '<ul class="claims">' + "".join(f"<li>{one.html(brief)}</li>" for one in self.listed) + "</ul>"

    def __repr__(self) -> str:
        return "\n".join(f"{c.verdict}: {c.source}, {c.claim} | ours {c.evidence}" for c in self.listed)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        rows = self.frame.to_csv(index=False, lineterminator="\n", float_format=_stored)
        return {"text/plain": repr(self), "text/html": self.html(), CLAIMS_MIME: rows}


def number(value: float) -> str:
    """A count as an integer, a small figure to two significant digits, and any other to two decimals."""
    if isnan(value):
        return ""
    text = f"{value:z,.0f}" if value % 1 == 0 else f"{value:.2g}" if abs(value) < 0.095 else f"{value:,.2f}"
    return text.replace("-", "−")


def _stored(value: float) -> str:
    # Significant digits keep the sign of a bound close to zero, on which a verdict turns.
    return f"{value:z.0f}" if value % 1 == 0 else f"{value:.4g}" if abs(value) < 1 else f"{value:.4f}"
