"""Making a claim from its wording in `claims.toml` and a notebook's evidence."""

import string
from dataclasses import dataclass, replace
from math import isnan, nan
from typing import Any

from qgit_lib.errors import QgitError
from qgit_lib.report.claims import BEYOND, FIELDS, Claim, Claims, number
from qgit_lib.report.papers import anchor, data_file, published
from qgit_lib.stats import Estimate

# Our own threshold for an effect of which the paper prints no size, by its unit.
SIZES = {"BLEU": 0.5, "relative BLEU": 2, "accuracy": 1, "share": 5, "Cramér's V": 0.05}


def claims(*listed: Claim, **settings: object) -> Claims | None:
    """As a notebook's closing output, show each claim with its verdict and carry it to the report.

    `settings` are the notebook's parameters that the claims rest on. Unless they are the report's, which
    `claims.toml` lists, there is no verdict.
    """
    reported = data_file("claims")["settings"]
    for name, value in settings.items():
        if value != reported[name]:
            print(f"No verdicts: they rest on {name} = {reported[name]!r}, and here it is {value!r}.")
            return None
    return Claims(listed)


def claim(
    key: str, ours: Estimate | float = nan, without_seeds: Estimate | None = None, **words: object
) -> Claim:
    """The claim that `claims.toml` has under `key`, with our evidence. `words` fill the braces in its texts.

    `without_seeds` is `ours` with no allowance for seeds, which tells whether more of them would help.
    """
    fill = _Filler(key, words)
    fields = _fields(key, fill) | _evidence(ours, without_seeds)
    found = Claim(**fields)

    # The texts come last, as they may quote the claim's own figures.
    fill.words |= {"ours": found.evidence, "published": number(found.published) or "unstated figure"}
    texts: dict[str, Any] = {
        name: fill(text).strip() for name, text in fields.items() if isinstance(text, str)
    }
    return replace(found, **texts)


@dataclass
class _Filler(string.Formatter):
    """Fills the braces in the texts of the claim `key`."""

    key: str
    words: dict[str, object]

    def __call__(self, text: str) -> str:
        try:
            return self.format(text, **self.words)
        except KeyError as error:
            raise QgitError(f"The claim {self.key!r} needs a value for {{{error.args[0]}}}.") from error

    def format_field(self, value: Any, format_spec: str) -> str:
        return "not run" if isinstance(value, float) and isnan(value) else format(value, format_spec)


def _entry(key: str) -> tuple[str, dict[str, Any]]:
    """The notebook that tests a claim, and the claim's entry with the fields at the head of that notebook."""
    known: dict[str, tuple[str, dict[str, Any]]] = {}
    for notebook, section in data_file("claims").items():
        if notebook[0].isdigit():
            shared = {name: value for name, value in section.items() if not isinstance(value, dict)}
            known |= {
                name: (notebook, shared | entry) for name, entry in section.items() if name not in shared
            }
    if key not in known:
        raise QgitError(f"claims.toml has no claim {key!r}. It has: {', '.join(known)}.")
    return known[key]


def _fields(key: str, fill: _Filler) -> dict[str, Any]:
    """A claim's entry as fields of `Claim`. The top of claims.toml explains the keys that are replaced."""
    notebook, entry = _entry(key)
    paper = entry["paper"]
    if "published" in entry:
        entry["published"] = _figure(paper, entry["published"], fill)
    if "minus" in entry:
        entry["published"] = entry.get("published", nan) - _figure(paper, entry.pop("minus"), fill)
    if entry.pop("ours_unless_published", False) and isnan(entry["published"]):
        entry["section"] = BEYOND
    if "unit" in entry:
        entry["claimed"] = SIZES[entry.pop("unit")]
    if "table" in entry:
        entry["link"] = f"{notebook}#{anchor(paper, fill(entry.pop('table')))}"
    if unknown := entry.keys() - FIELDS:
        raise QgitError(
            f"The claim {key!r} has the unknown field {min(unknown)!r}. See the top of claims.toml."
        )
    if entry["kind"] == "not testable":
        entry.pop("rests_on", None)
    return entry


def _figure(paper: str, cell: list[str], fill: _Filler) -> float:
    """The published figure at [table, row, column]."""
    table, row, column = map(fill, cell)
    figures = published(paper, table)
    chosen_by_notebook = row != cell[1]
    if chosen_by_notebook and row not in figures.index:
        return nan
    if row not in figures.index or column not in figures:
        raise QgitError(f"The claim {fill.key!r} names {row!r}, {column!r}, which table {table} lacks.")
    return figures.loc[row, column]


def _evidence(ours: Estimate | float, without_seeds: Estimate | None) -> dict[str, Any]:
    fields: dict[str, Any] = {"ours": ours}
    if isinstance(ours, Estimate):
        fields = {"ours": ours.value, "low": ours.low, "high": ours.high}
        if isnan(ours.low) and not isnan(ours.value):
            fields["doubt"] = "No system has a second seed, so there is no interval."
    if without_seeds is not None:
        fields |= {"low_without_seeds": without_seeds.low, "high_without_seeds": without_seeds.high}
    return fields
