"""Keeping text from running as a formula in a spreadsheet."""

import re

# A spreadsheet runs a cell that starts so. Where the locale has decimal commas, a semicolon starts a cell.
_FORMULA = re.compile(r"^(?='*\s*[=+\-@])|(?<=[;\t\r\n])(?='*[=+\-@])")
_GUARD = re.compile(r"^'(?='*\s*[=+\-@])|(?<=[;\t\r\n])'(?='*[=+\-@])")


def guarded(cell: str) -> str:
    """`cell` with a ' wherever a formula would start."""
    return _FORMULA.sub("'", cell)


def unguarded(cell: str) -> str:
    """The text that `guarded` was given."""
    return _GUARD.sub("", cell)
