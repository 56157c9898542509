"""What a notebook needs to set its results beside a paper's, and the running of notebooks into a report.

A notebook starts with `set_up`, shows tables with `compare`, and ends with `claims`.
"""

import ast
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd

from qgit_lib import corpora, store
from qgit_lib.errors import QgitError
from qgit_lib.report.claims import Claim, claim, claims, worst
from qgit_lib.report.comparison import compare, published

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

ACCEPTED: dict[type, tuple[type, ...]] = {float: (float, int), list: (list, tuple), tuple: (list, tuple)}


def set_up(sample: bool) -> None:
    """Check the notebook's parameters, choose the real corpora or the sample, and set the look of outputs."""
    from qgit_lib.report.plots import use_style

    check_parameters()
    corpora.use_sample(sample)
    use_style()
    pd.set_option("display.max_colwidth", None)


def not_run() -> None:
    """Print the command for each run that this notebook looked for and found missing or stale."""
    lines = [f"{name} is not run: {command}" for name, command in store.MISSING_RUNS.items()]
    print(*lines or ["Every run is recorded."], sep="\n")


def report_folder(name: str = "reports") -> Path:
    """Where `qgit reproduce` writes unless it is given `--out`."""
    return (store.checkout() or Path.cwd()) / ("reports-sample" if corpora.on_sample() else name)


def check_parameters() -> None:
    """Refuse a misspelt parameter, or a value of the wrong type such as the text "false" for a bool.

    Papermill makes no such check. This finds the cell that it injected in the kernel's history, and compares
    that with the cell before. Where nothing was injected it does nothing.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    history = shell.history_manager.input_hist_parsed[1:] if shell else []
    if len(history) < 2 or not history[1].startswith("# Parameters\n"):
        return
    declared, given = literals(history[0]), literals(history[1])
    for name, value in given.items():
        if name not in declared:
            raise QgitError(f"This notebook has no parameter {name!r}. It has: {', '.join(declared)}")
        kind = type(declared[name])
        if None not in (declared[name], value) and type(value) not in ACCEPTED.get(kind, (kind,)):
            wanted = "True or False" if kind is bool else f"of type {kind.__name__}, like {declared[name]!r}"
            advice = " Give it with -r, which keeps a value as text, in place of -p." if kind is str else ""
            raise QgitError(f"The parameter {name} must be {wanted}, not {value!r}.{advice}")


def literals(source: str) -> dict[str, object]:
    """The names that a cell assigns, with their values. One that is not a plain literal is None."""
    found: dict[str, object] = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                found[name] = None
                with suppress(ValueError):
                    found[name] = ast.literal_eval(value)
    return found
