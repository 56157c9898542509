"""What a notebook needs to set its results beside a paper's. `site/` makes the report from them.

A notebook starts with `set_up`, shows tables with `compare`, and ends with `claims`.
"""

from pathlib import Path

import pandas as pd
from IPython.core.getipython import get_ipython

from qgit_lib import corpora, store
from qgit_lib.experiments.parameters import check_parameters
from qgit_lib.report import latex
from qgit_lib.report.claims import Claim, worst
from qgit_lib.report.comparison import compare
from qgit_lib.report.papers import published
from qgit_lib.report.plots import use_style
from qgit_lib.report.wording import claim, claims

__all__ = [
    "Claim",
    "check_parameters",
    "claim",
    "claims",
    "compare",
    "not_run",
    "published",
    "set_up",
    "worst",
]


def set_up(sample: bool) -> None:
    """Check the notebook's parameters, choose the real corpora or the sample, and set the look of outputs."""
    check_parameters()
    corpora.use_sample(sample)
    use_style()
    pd.set_option("display.max_colwidth", None)
    shell = get_ipython()
    if shell and shell.display_formatter:
        shell.display_formatter.mimebundle_formatter.for_type(pd.DataFrame, _for_download)


def _for_download(table: pd.DataFrame) -> dict[str, str]:
    """The CSV and LaTeX that a table's page links to. A table too long to be shown whole has neither."""
    if len(table) > pd.get_option("display.max_rows"):
        return {}
    text = table.map(lambda cell: f"{cell:.6g}" if isinstance(cell, float) else cell, na_action="ignore")
    return {"text/csv": text.to_csv(lineterminator="\n"), "text/latex": latex.to_latex(text)}


def not_run(*missing: dict[str, str]) -> None:
    """Print the command for each run in these results of `Evaluation.missing` or `catalogue.missing`."""
    commands = {name: command for group in missing for name, command in group.items()}
    lines = [f"{name} is not run: {command}" for name, command in commands.items()]
    print(*lines or ["Every run is recorded."], sep="\n")


def report_folder(name: str = "reports") -> Path:
    """Where `qgit reproduce` writes unless it is given `--out`."""
    return (store.checkout() or Path.cwd()) / ("reports-sample" if corpora.on_sample() else name)
