"""Checking a notebook's parameters, whether papermill gives them or they are typed in its first cell."""

import ast
import sys
from contextlib import suppress
from pathlib import PurePath
from typing import Union, get_args, get_origin

from qgit_lib.errors import QgitError

# What each type of parameter accepts, and its name in a message.
KINDS: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "True or False"),
    int: ((int,), "a whole number"),
    float: ((float, int), "a number"),
    str: ((str, PurePath), "text in quotes"),
    list: ((list, tuple), "a list in square brackets"),
    type(None): ((type(None),), "None"),
}


def check_parameters() -> None:
    """Refuse a misspelt parameter, or a value of the wrong type such as the text "false" for a bool.

    Papermill makes no such check. A parameter's type is its annotation, or else that of its default, which
    is found in the kernel's history beside the cell that papermill injected.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not shell:
        return
    history, kinds, given = shell.history_manager.input_hist_parsed[1:], {}, {}
    if len(history) > 1 and history[1].startswith("# Parameters\n"):
        declared, given = literals(history[0]), literals(history[1])
        if unknown := given.keys() - declared:
            raise QgitError(f"This notebook has no parameter {min(unknown)!r}. It has: {', '.join(declared)}")
        kinds = {name: type(declared[name]) for name in given if None not in (declared[name], given[name])}
    for name, kind in (kinds | shell.user_ns.get("__annotations__", {})).items():
        allowed = [
            KINDS[one] for one in (get_args(kind) if get_origin(kind) is Union else [kind]) if one in KINDS
        ]
        value = shell.user_ns.get(name)
        fits = (
            kind is bool if isinstance(value, bool) else any(isinstance(value, types) for types, _ in allowed)
        )
        if allowed and not fits:
            advice = (
                " Give it with -r, which keeps a value as text."
                if name in given and KINDS[str] in allowed
                else ""
            )
            wanted = " or ".join(noun for _, noun in allowed)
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
