"""Checking the parameters that papermill gives a notebook."""

import ast
import sys
from contextlib import suppress

from qgit_lib.errors import QgitError

ACCEPTED: dict[type, tuple[type, ...]] = {float: (float, int), list: (list, tuple), tuple: (list, tuple)}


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
