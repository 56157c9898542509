"""A table as LaTeX that pdfLaTeX compiles with the booktabs package alone."""

import re

import pandas as pd

GREEK = {"α": "alpha", "β": "beta", "Δ": "Delta", "η": "eta", "κ": "kappa", "λ": "lambda", "χ": "chi"}
# pdfLaTeX reads accented letters, dashes, § and ° as they are, but these only in a formula.
MATHS = {
    "−": "-",
    "<": "<",
    ">": ">",
    "|": r"|\allowbreak",  # so that a signature can wrap
    "²": "^2",
    "±": r"\pm",
    "×": r"\times",
    "·": r"\cdot",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "≠": r"\neq",
    "√": r"\surd",
    "✓": r"\surd",
    "✗": r"\times",
    "○": r"\circ",
}
SPELLINGS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {character: f"${formula}$" for character, formula in MATHS.items()}
    | {letter: f"$\\{name}$" for letter, name in GREEK.items()}
)


def escape(text: object) -> str:
    """Any text as LaTeX that prints it, on one line."""
    spelt = " ".join(str(text).split()).translate(SPELLINGS)
    return re.sub(r"^([\[*])", r"{\1}", spelt)  # the \\ that ends a row would take these as its arguments


def to_latex(table: pd.DataFrame, caption: str = "") -> str:
    """A table of text as a `tabular`. With a `caption`, that stands in a `table`.

    Cells, labels and the caption are escaped, and a missing cell is empty. Either axis may be a MultiIndex.
    """
    escaped = table.map(lambda cell: "" if pd.isna(cell) else escape(cell))
    escaped = escaped.rename(index=escape, columns=escape)
    for axis in (escaped.index, escaped.columns):
        axis.names = [name and escape(name) for name in axis.names]
    return escaped.style.to_latex(
        column_format="l" * table.index.nlevels + "r" * len(table.columns),
        caption=escape(caption) or None,
        position_float="centering" if caption else None,
        hrules=True,
        multicol_align="c",
        multirow_align="naive",  # the other choices need the multirow package
    )
