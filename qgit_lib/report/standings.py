"""A user's system beside its baselines, as a table for a terminal, a notebook or a paper."""

import re
import textwrap
from dataclasses import dataclass, replace

import pandas as pd

from qgit_lib import corpora, stats
from qgit_lib.own_text.comparing import Standings
from qgit_lib.own_text.highlights import aside, html_table
from qgit_lib.questions.evaluation import check_metric
from qgit_lib.report import latex


@dataclass(frozen=True, repr=False, eq=False)
class ScoreTable:
    """`frame` has a row of text for each system. `caption` says how it was scored and tested."""

    frame: pd.DataFrame
    caption: str
    signature: str

    def __repr__(self) -> str:
        caption = textwrap.fill(self.caption, 100, break_on_hyphens=False, break_long_words=False)
        return "\n".join([self.frame.to_string(col_space=6), "", caption, self.signature])

    def _repr_html_(self) -> str:
        heading, *rows = self._rows()
        return html_table(heading, rows) + aside(f"{self.caption} Scorer: {self.signature}")

    def _rows(self) -> list[list[str]]:
        return [["System", *self.frame.columns], *map(list, self.frame.itertuples())]

    def to_latex(self) -> str:
        """A `table*`, which spans a paper's two columns. It needs the booktabs package."""
        text = latex.to_latex(self.frame, f"{self.caption} Scorer: {self.signature}")
        text = text.replace("\\centering", "\\centering\\footnotesize\\setlength{\\tabcolsep}{3pt}")
        return re.sub(r"(\\begin|\\end)\{table\}", r"\1{table*}", text).rstrip()

    def to_markdown(self) -> str:
        """A table as GitHub reads it, with the caption below."""
        heading, *rows = ([_markdown(cell) for cell in row] for row in self._rows())
        rule = ["---"] + ["--:"] * len(self.frame.columns)
        lines = [f"| {' | '.join(row)} |" for row in [heading, rule, *rows]]
        return "\n".join([*lines, "", f"{_markdown(self.caption)} Scorer: `{self.signature}`"])


def score_table(standings: Standings, metric: str = "B4") -> ScoreTable:
    """Each system's means, and in each baseline's row your lead over it on `metric`."""
    check_metric(metric)
    rows = {}
    for entry in standings.entries:
        means = {name: _figure(mean.value) for name, mean in standings.mean(entry).items()}
        rows[entry.name] = {"Seeds": str(len(entry.seeds))} | means
    for baseline in standings.baselines:
        lead = standings.difference(baseline)[metric]
        rows[baseline.name] |= {
            f"Δ{metric}": _figure(lead.value, "+z.2f"),
            "95% interval": f"{_figure(lead.low)} to {_figure(lead.high)}",
            "p": _figure(lead.p, ".3f"),
        }
    frame = pd.DataFrame(list(rows.values()), list(rows)).fillna("")
    caption = _scored(standings) + (_tested(standings, metric) if standings.baselines else [])
    return ScoreTable(frame, " ".join(caption), standings.signature)


def protocol_table(standings: Standings) -> str:
    """Your own means under each protocol, on all rows and on those that the paper's filter keeps."""
    rows = {}
    for filtered in (False, True) if standings.evaluation else (False,):
        for protocol, own in replace(standings, filtered=filtered, baselines=[]).protocols().items():
            label = protocol.replace("_", " ") + (", filtered" if filtered else "")
            means = {name: _figure(mean.value) for name, mean in own.mean(own.yours).items()}
            rows[label] = {"items": f"{len(own.statistics):,}"} | means
    return pd.DataFrame(rows).T.to_string(col_space=6)


def _scored(standings: Standings) -> list[str]:
    protocol = "grouped by sentence" if standings.grouped else "per question"
    items = f"{len(standings.statistics):,} {'sentences' if standings.grouped else 'questions'}"
    if standings.evaluation:
        rows = "after Li et al.'s filter" if standings.filtered else "unfiltered"
        items += f" of the {standings.evaluation.split.title()} test set, {rows}"
    sentences = [f"BLEU-1 to 4, METEOR and ROUGE-L, {protocol}, on {items}.", "Scores are means over seeds."]
    if standings.evaluation and corpora.on_sample():
        sentences.append("These figures are from the bundled sample, and reproduce nothing.")
    recorded = [entry.name for entry in standings.entries if entry.recorded]
    if standings.evaluation and recorded:
        preset = standings.evaluation.preset
        sentences.append(f"Rows from qgit's own {preset} runs, not from a paper: {', '.join(recorded)}.")
    return sentences


def _tested(standings: Standings, metric: str) -> list[str]:
    units = "source sentences" if "sentence" in standings.test else "lines"
    if standings.evaluation:
        units = "articles"
    sentences = [
        f"Δ{metric} is the first row's score less that row's.",
        f"Its interval and two-sided p come from a paired bootstrap with {stats.DRAWS:,} draws of {units}.",
    ]
    without = [entry.name for entry in standings.baselines if not standings.covers_seeds(entry)]
    if without:
        sentences.append(f"They do not allow for training seeds against {', '.join(without)}.")
    elif standings.borrows_spread:
        sentences.append(
            "They also allow for training seeds, by the spread of qgit's repeated runs, or by that of a new "
            "system's own seeds if it is larger."
        )
    else:
        sentences.append("They also allow for training seeds, by the spread of the seeds that were given.")
    return sentences


def _figure(value: float, form: str = "z.2f") -> str:
    return "n/a" if pd.isna(value) else format(value, form).replace("-", "−")


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
