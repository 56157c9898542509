"""A table as LaTeX that fits a page, and that pdfLaTeX compiles with the booktabs package alone."""

import re
import textwrap
from collections.abc import Iterable, Iterator

import pandas as pd

# What A4 with margins of 2 cm holds in \footnotesize, less the room for a long caption.
PAGE_WIDTH, PAGE_LINES = 104, 46  # characters, and lines
# The widths at which cells and headings wrap. The first pair under which a table fits is taken.
WRAPS = [(100, 100), (60, 24), (44, 16), (30, 12), (19, 10)]
NO_BREAK = "\N{NO-BREAK SPACE}"
SMALL = r"\footnotesize\setlength{\tabcolsep}{3pt}"

_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau"
)
_NAMES += " upsilon phi chi psi omega"
# LaTeX has no command for a Greek letter that looks like a Latin one.
GREEK = {chr(ord("α") + i): f"\\{name}" for i, name in enumerate(_NAMES.split())} | {"ο": "o", "µ": r"\mu"}
GREEK |= {letter: f"\\{GREEK[letter.lower()][1:].title()}" for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"}
GREEK |= {
    letter: rf"\mathrm{{{latin}}}" for letter, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)
}
# pdfLaTeX reads accented letters, dashes, § and ° as they are, but these only in a formula.
MATHS = {
    "−": "-",
    "<": "<",
    ">": ">",
    "|": r"|\allowbreak",  # so that a signature can wrap
    "ϵ": r"\epsilon",
    "ϕ": r"\phi",
    "ϑ": r"\vartheta",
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
MATHS |= {raised: f"^{digit}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
MATHS |= {lowered: f"_{digit}" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")}
SPELLINGS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': "''"}
    | {character: f"${formula}$" for character, formula in (MATHS | GREEK).items()}
)


def escape(text: object) -> str:
    """Any text as LaTeX that prints it, on one line."""
    spelt = " ".join(str(text).split()).translate(SPELLINGS)
    return re.sub(r"^([\[*])", r"{\1}", spelt)  # the \\ that ends a row would take these as its arguments


def to_latex(table: pd.DataFrame, caption: str = "") -> str:
    """A table of text as a `tabular`, or several if one would not fit. With a `caption`, each is a `table`.

    Cells, labels and the caption are escaped, and a missing cell is empty. Either axis may be a MultiIndex.
    """
    parts: list[str] = []
    for tabular in _tabulars(table.map(lambda cell: "" if pd.isna(cell) else str(cell))):
        if caption:
            heading = f"\\caption{{{'Continued.' if parts else escape(caption)}}}"
            parts.append(f"\\begin{{table}}\n\\centering{SMALL}\n{heading}\n{tabular}\\end{{table}}\n")
        else:
            parts.append(f"{{\\noindent{SMALL}%\n{tabular}\\par}}\n")
    return "\n".join(parts)


def _tabulars(table: pd.DataFrame) -> Iterator[str]:
    """The table with its text wrapped. One that still does not fit is halved, by its columns or its rows."""
    (rows, columns), labels = table.shape, table.index.to_frame().to_numpy()
    fitting = next((wraps for wraps in WRAPS if _width(table, *wraps) <= PAGE_WIDTH), None)
    cell_wrap, heading_wrap = fitting or WRAPS[-1]
    lines = sum(
        max(len(_wrapped(text, cell_wrap)) for text in [*label, *cells])
        for label, cells in zip(labels, table.to_numpy(), strict=True)
    )
    if not fitting and columns > 1:
        yield from _tabulars(table.iloc[:, : columns // 2])
        yield from _tabulars(table.iloc[:, columns // 2 :])
    elif lines > PAGE_LINES and rows > 1:
        yield from _tabulars(table.iloc[: rows // 2])
        yield from _tabulars(table.iloc[rows // 2 :])
    else:
        yield _tabular(table, cell_wrap, heading_wrap)


def _wrapped(text: object, width: int) -> list[str]:
    return textwrap.wrap(str(text), width, break_long_words=width >= WRAPS[-1][0]) or [""]


def _width(table: pd.DataFrame, cell_wrap: int, heading_wrap: int) -> int:
    """In characters, with two between columns."""

    def widest(texts: Iterable[object], wrap: int) -> int:
        return max((len(line) for text in texts for line in _wrapped(text, wrap)), default=0)

    names = [name or "" for name in [*table.index.names, *table.columns.names]]
    labels = [widest([*level, *names], cell_wrap) for level in table.index.to_frame().to_numpy().T]
    headings = [widest(heading, heading_wrap) for heading in table.columns.to_frame().to_numpy()]
    cells = [widest(column, cell_wrap) for column in table.to_numpy().T]
    return sum(width + 2 for width in [*labels, *map(max, headings, cells)])


def _tabular(table: pd.DataFrame, cell_wrap: int, heading_wrap: int) -> str:
    def stacked(text: object, wrap: int, side: str, baseline: str = "t") -> str:
        first, *others = lines = list(map(escape, _wrapped(text, wrap)))
        body = r"\\".join(lines)
        return rf"\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}" if others else first

    sides = ["r" if _is_figures(column) else "l" for column in table.to_numpy().T]
    escaped = table.astype(object)
    for at, side in enumerate(sides):
        escaped.iloc[:, at] = [stacked(cell, cell_wrap, side) for cell in table.iloc[:, at]]
    escaped = escaped.rename(index=lambda label: stacked(label, cell_wrap, "l"))
    escaped = escaped.rename(columns=lambda heading: stacked(heading, heading_wrap, "r", "b"))
    for axis in (escaped.index, escaped.columns):
        axis.names = [name and stacked(name, cell_wrap, "l", "b") for name in axis.names]
    return escaped.style.to_latex(
        column_format="l" * table.index.nlevels + "".join(sides),
        hrules=True,
        multicol_align="c",
        multirow_align="naive",  # the other choices need the multirow package
    )


def _is_figures(column: Iterable[str]) -> bool:
    return not any(re.search(r"[a-z]{4}", cell) for cell in column)
