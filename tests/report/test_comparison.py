import io
from math import nan

import matplotlib
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from qgit_lib.errors import QgitError
from qgit_lib.report.comparison import MIME, compare
from qgit_lib.report.papers import published
from qgit_lib.stats import NOT_RUN, Estimate


def ours(*lines, columns=("row", "column", "ours")):
    return pd.DataFrame(lines, columns=list(columns))


def cells(comparison):
    page = BeautifulSoup(comparison._repr_mimebundle_()["text/html"], "html.parser")
    return [cell.get_text("|", strip=True) for cell in page.select("td")]


def test_a_cell_has_ours_the_interval_the_paper_and_the_difference():
    frame = ours(("M1", "evaluation ACC", 70.004), ("M0", "evaluation ACC", 74)).assign(
        low=[66, 70], high=[74, 78]
    )
    comparison = compare("lee2016", "3", frame.assign(run="seed 1"))
    assert cells(comparison) == [
        "70.00|(-4.68*)|66.00 to 74.00|published 74.68",
        "74.00|(-0.05)|70.00 to 78.00|published 74.05",
    ]
    assert comparison._repr_mimebundle_()[MIME].splitlines()[:2] == [
        "paper,table,row,column,variant,published,ours,low,high,run",
        "lee2016,3,M1,evaluation ACC,,74.68,70.00,66.00,74.00,seed 1",
    ]


def test_a_table_is_credited_only_to_runs_that_were_made():
    frame = ours(("s2s", "Du B4", 9.0), ("ASs2s", "Du B4", nan)).assign(run=["made", "missing"])
    assert "<small>made</small>" in compare("li2019", "4", frame)._repr_mimebundle_()["text/html"]


def test_counts_are_integers_beside_averages():
    frame = ours(
        ("# pairs (Test)", "Du Split", 11600),
        ("# pairs (Test)", "Zhou Split", 8964),
        ("Sentence avg. tokens", "Du Split", 33),
    )
    assert cells(compare("li2019", "3", frame))[:3] == [
        "11,600|(-9)|published 11,609",
        "8,964|✓",
        "33.00|(+0.44)|published 32.56",
    ]


def test_the_published_figure_never_stands_in_for_a_missing_run():
    comparison = compare(
        "li2019", "4", ours(("s2s", "Du B4", nan), ("mine", "Du B4", 9.5), ("x", "Du B4", nan))
    )
    assert cells(comparison) == ["not run|published 12.28", "9.50", "not run"]
    rows = pd.read_csv(io.StringIO(comparison._repr_mimebundle_()[MIME]))
    assert list(rows["ours"].isna()) == [True, False, True]
    assert list(rows["published"].isna()) == [False, True, True]


def test_the_last_bits_of_a_float_change_no_output():
    above, below = (compare("li2019", "4", ours(("s2s", "Du B4", 12.28 + error))) for error in (1e-9, -1e-9))
    assert above._repr_mimebundle_() == below._repr_mimebundle_()


def test_a_wide_table_folds_and_keeps_every_figure():
    frame = published("li2019", "4").fillna(1).stack().rename("ours").reset_index()
    comparison = compare("li2019", "4", pd.concat([frame.assign(variant=name) for name in "ab"]))
    assert comparison._repr_mimebundle_()["text/html"].count("<table>") == 2
    assert (
        len([cell for cell in cells(comparison) if cell])
        == 2 * 7 * 12 + published("li2019", "4").count().sum()
    )


def test_the_plot_puts_both_figures_where_they_belong():
    frame = ours(("s2s", "Du B4", 9.0), ("s2s", "Du B1", 30.0)).assign(low=8, high=40)
    (panel,) = compare("li2019", "4", frame).plot("Du B4").axes
    assert list(panel.lines[0].get_xdata()) == [12.28]
    assert panel.collections[1].get_offsets()[0, 0] == 9


def test_markup_in_a_label_stays_text():
    frame = ours(("<i>r", "<i>c", 1.5)).assign(variant="<i>v", run="<i>run")
    assert "<i>" not in compare("li2019", "<i>t", frame)._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (ours(("a", "b", 1), ("a", "b", 2)), "twice"),
        (ours(("a", "b"), columns=["row", "column"]), "lacks ours"),
    ],
)
def test_an_ambiguous_frame_is_refused(frame, cause):
    with pytest.raises(QgitError, match=cause):
        compare("li2019", "4", frame)


def test_rows_of_estimates_give_the_same_lines_as_a_long_frame():
    score = Estimate(np.r_[9.0, np.linspace(8, 10, 1001)])
    rows = {("s2s", "mine"): pd.Series({"Du B4": score, "Du B1": NOT_RUN, "items": 7}, name="a-run")}
    frame = ours(("s2s", "Du B4", 9), ("s2s", "Du B1", nan), ("s2s", "items", 7))
    frame = frame.assign(variant="mine", run="a-run", low=[8.05, nan, nan], high=[9.95, nan, nan])
    wanted = compare("li2019", "4", frame)._repr_mimebundle_()
    assert compare("li2019", "4", rows)._repr_mimebundle_() == wanted
    assert compare("li2019", "4", list(rows.items()))._repr_mimebundle_() == wanted
    assert compare("li2019", "4", pd.DataFrame(rows).T, run="a-run")._repr_mimebundle_() == wanted


def test_latex_has_the_published_figures_over_ours_and_escapes_labels():
    frame = ours(("Li et al.'s model", "Du B4", 15.5), ("a_b & 50%", "Du B4", -1.5)).assign(
        low=[15, nan], high=[16, nan]
    )
    lines = compare("li2019", "4", frame).to_latex().splitlines()
    assert lines[lines.index(r"\midrule") + 1 : lines.index(r"\bottomrule")] == [
        r"Li et al.'s model & published & 16.27 \\",
        r" & ours & 15.50 (15.00 to 16.00) \\",
        r"a\_b \& 50\% & ours & $-$1.50 \\",
    ]


def test_a_plot_saves_as_pdf_and_svg_with_no_type_3_font(tmp_path):
    with matplotlib.rc_context({"pdf.fonttype": 3}):
        figure = compare("li2019", "4", ours(("s2s", "Du B4", 9.0))).plot()
        for name in ("plot.pdf", "plot.svg"):
            figure.savefig(tmp_path / name)
    pdf = (tmp_path / "plot.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and "<svg" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(("run", "departs"), [("it-nlp4j", False), ("", True)])
def test_a_departure_is_stated_only_where_it_applies(run, departs):
    html = compare("lee2016", "3", {"M1": {"evaluation ACC": 70.0}}, run=run)._repr_mimebundle_()["text/html"]
    assert ("parses are spaCy" in html) == departs
