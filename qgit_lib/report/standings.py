"""A user's system beside its baselines, as a table for a terminal, a notebook or a paper, and as a figure."""

import re
import textwrap
from dataclasses import dataclass

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from qgit_lib import corpora, stats
from qgit_lib.own_text.comparing import Standings
from qgit_lib.own_text.highlights import aside, html_table
from qgit_lib.questions.evaluation import check_metric
from qgit_lib.report import latex, plots
from qgit_lib.report.markup import typeset_figure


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
        means = {name: typeset_figure(mean.value) for name, mean in standings.mean(entry).items()}
        rows[entry.name] = {"Seeds": str(len(entry.seeds))} | means
    for baseline in standings.baselines:
        lead = standings.difference(baseline)[metric]
        rows[baseline.name] |= {
            f"Δ{metric}": typeset_figure(lead.value, "+.2f"),
            "95% interval": f"{typeset_figure(lead.low)} to {typeset_figure(lead.high)}",
            "p": typeset_figure(lead.p, ".3f"),
        }
    frame = pd.DataFrame(list(rows.values()), list(rows)).fillna("")
    caption = _scored(standings) + (_tested(standings, metric) if standings.baselines else [])
    return ScoreTable(frame, " ".join(caption), standings.signature)


def score_figure(standings: Standings, metric: str = "B4") -> Figure:
    """Each system's mean on the left and, if there are baselines, your lead over each on the right."""
    means = {entry.name: standings.mean(entry)[metric] for entry in standings.entries}
    leads = {entry.name: standings.difference(entry)[metric] for entry in standings.baselines}
    plt.rcParams.update(plots.FONTS)  # they are read when the figure is saved
    with plt.rc_context(plots.STYLE | {"text.parse_math": False}):  # a system's name is no formula
        names = [textwrap.fill(name, 32) for name in means]
        size = 7.5, 1 + len(names) * (0.3 + 0.14 * max(name.count("\n") for name in names))
        figure, (axes,) = plt.subplots(1, 2 if leads else 1, sharey=True, squeeze=False, figsize=size)
        plots.intervals(axes[0], means, color=plots.COLOURS[0])
        plots.intervals(axes[0], {standings.yours.name: means[standings.yours.name]}, color=plots.COLOURS[3])
        axes[0].set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
        axes[0].set_xlabel(f"{re.sub('^B', 'BLEU-', metric)}, with its 95% interval\nover {standings.units}")
        if leads:
            plots.intervals(axes[1], leads, color=plots.COLOURS[0])
            axes[1].axvline(0, color="black", linewidth=0.8)
            axes[1].set_xlabel("The first row's lead, with its\npaired 95% interval")
    figure.set_label("Each system's score, and your lead over it. The table has the figures.")
    plt.close(figure)  # a notebook shows the returned figure, and would otherwise show it twice
    return figure


def protocol_table(standings: Standings) -> str:
    """Your own means under each protocol, on all rows and on those that the paper's filter keeps."""
    rows = {}
    for filtered in (False, True) if standings.evaluation else (False,):
        for protocol, (items, means) in standings.own_means(filtered).items():
            label = protocol.replace("_", " ") + (", filtered" if filtered else "")
            rows[label] = {"items": f"{items:,}", **means.map(typeset_figure)}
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
    sentences = [
        f"Δ{metric} is the first row's score less that row's.",
        f"Its interval and two-sided p come from a paired bootstrap with {stats.DRAWS:,} draws of "
        f"{standings.units}.",
    ]
    covered = [entry for entry in standings.entries if standings.covers_seeds(entry)]
    if without := "; ".join(entry.name for entry in standings.entries if entry not in covered):
        sentences.append(
            f"They do not allow for the training seeds of {without}, and so hold for those very outputs, "
            "not for the methods behind them."
        )
    if own := "; ".join(entry.name for entry in covered if not standings.borrows_spread(entry)):
        sentences.append(f"They allow for the spread between the given seeds of {own}.")
    if any(map(standings.borrows_spread, covered)):
        sentences.append("For qgit's own rows, they allow for the spread between seeds of its repeated runs.")
    return sentences


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
