import random
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from qgit_lib.report.latex import escape, to_latex

REPORTS = Path(__file__).resolve().parents[2] / "reports"
PREAMBLE = r"\documentclass[11pt,a4paper]{article}\usepackage[margin=2cm]{geometry}\usepackage{booktabs}"


def overruns(tables, folder):
    """What pdfLaTeX says runs off the page, when each table is set on A4 with margins of 2 cm."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    body = "".join(f"\\typeout{{TABLE {name}}}\n{table}\n\\clearpage\n" for name, table in tables.items())
    (folder / "all.tex").write_text(f"{PREAMBLE}\\begin{{document}}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    # A caption's line may be a little too long, and stays far inside the margin.
    fault = r"Overfull \\[hv]box \((?:[2-9]\d|\d{3,})\..*|Float too large.*"
    return [
        (part.split()[0], found) for part in done.stdout.split("TABLE ") for found in re.findall(fault, part)
    ]


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("a_b & 50%", r"a\_b \& 50\%"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("−0.5 ± 1 ≤ 2", r"$-$0.5 $\pm$ 1 $\leq$ 2"),
        ("[1] and\n\nχ²", r"{[}1] and $\chi$$^2$"),
        ("Kovač, §4", "Kovač, §4"),
    ],
)
def test_text_stays_text(text, spelt):
    assert escape(text) == spelt


def test_every_label_of_a_table_with_levels_is_escaped_and_the_table_is_left_as_it_was():
    rows = pd.MultiIndex.from_tuples([("a_b", "<10"), ("a_b", "≥10")], names=["my_system", None])
    columns = pd.MultiIndex.from_tuples([("50%", "B#1"), ("50%", "B#4")], names=["R&D", None])
    table = pd.DataFrame([["−1", None], ["2 → 3", "4"]], rows, columns)
    before = table.copy()
    lines = [" ".join(line.split()) for line in to_latex(table, "100% ours").splitlines()]
    assert lines == [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        r"\caption{100\% ours}",
        r"\begin{tabular}{llrr}",
        r"\toprule",
        r"& R\&D & \multicolumn{2}{c}{50\%} \\",
        r"& & B\#1 & B\#4 \\",
        r"my\_system & & & \\",
        r"\midrule",
        r"a\_b & $<$10 & $-$1 & \\",
        r"& $\geq$10 & 2 $\rightarrow$ 3 & 4 \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    pd.testing.assert_frame_equal(table, before)


def test_every_table_of_the_report_fits_a_page_and_has_a_name_of_its_own(tmp_path):
    pages = [BeautifulSoup(path.read_text("utf-8"), "html.parser") for path in REPORTS.glob("*.html")]
    links = [link for page in pages for link in page.select("a[download$=tex]")]
    tables = {link["download"]: unquote(link["href"].partition(",")[2]) for link in links}
    assert len(tables) == len({(link["download"], link["href"]) for link in links}) > 80
    assert overruns(tables, tmp_path) == []


def test_any_table_fits_and_keeps_every_cell(tmp_path):
    generator, tables = random.Random(0), {}
    for number in range(12):
        rows, columns = generator.choice([(2, 1), (2, 20), (90, 1), (20, 5)])
        cells = [
            [f"{row}x{column}" + " word" * generator.choice([0, 0, 30]) for column in range(columns)]
            for row in range(rows)
        ]
        labels = [f"{row}{'n' * generator.choice([1, 150])}" for row in range(rows)]
        tables[number] = to_latex(pd.DataFrame(cells, labels).add_prefix("a long heading "), "A caption")
        assert len(set(re.findall(r"\d+x\d+", tables[number]))) == rows * columns
    assert overruns(tables, tmp_path) == []
    assert overruns({"wide": r"\mbox{" + "wide " * 50 + "}"}, tmp_path)


def test_every_greek_letter_compiles(tmp_path):
    letters = [
        chr(code)
        for code in [*range(ord("Α"), ord("Ω") + 1), *range(ord("α"), ord("ω") + 1)]
        if code != 0x3A2
    ]
    assert escape("λΩΑ") == r"$\lambda$$\Omega$$\mathrm{A}$"
    assert overruns({"greek": to_latex(pd.DataFrame({"µ ϵ ϕ ϑ β₂ x⁴": letters}))}, tmp_path) == []
