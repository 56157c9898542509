import pandas as pd
import pytest

from qgit_lib.report.latex import escape, to_latex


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
        r"\centering",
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
