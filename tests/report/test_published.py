"""The papers' tables repeat themselves in sums, means and ratios, which catch a miscopied figure."""

import numpy as np
import pandas as pd
import pytest

from qgit_lib.errors import QgitError
from qgit_lib.report.comparison import compare
from qgit_lib.report.papers import published

CLASSES = ["C1", "C2", "C3", "C4"]


def test_lees_counts_add_up():
    genres, sizes, split = (published("lee2016", table) for table in "124")
    total = genres.loc["Total"]
    assert genres.drop("Total").sum().equals(total)
    assert (split.sum() == total[split.columns]).all()
    for table in (genres, sizes):
        assert (table[CLASSES].sum(axis=1) == table["C*"]).all()
    assert list(sizes[["C2", "C3", "C1", "C4"]].sum()) == list(total[CLASSES])  # as printed, slip included


@pytest.mark.parametrize(("part", "row"), [("development", "DEV"), ("evaluation", "TST")])
def test_lees_accuracies_are_shares_of_the_split(part, row):
    counts = published("lee2016", "4").loc[row]
    sizes = counts[CLASSES].sum() - counts["C4"] * np.array([0, 0, 1, 1, 1])
    right = published("lee2016", "3")[f"{part} ACC"] / 100 * sizes
    assert np.allclose(right, right.round(), atol=0.03)


@pytest.mark.parametrize("table", ["5a", "5b"])
@pytest.mark.parametrize("metric", ["BLEU", "MET", "R-L"])
def test_lis_gains_follow_from_the_scores(table, metric):
    scores = published("li2019", table)
    gain = 100 * (scores[f"Li et al.'s model {metric}"] / scores[f"Hybrid {metric}"] - 1)
    assert np.allclose(gain, scores[f"gain {metric}"], atol=0.03)


def test_lis_other_tables_agree():
    far = published("li2019", "1").loc[">10", ["B1", "B2", "B3", "B4"]].mean()
    assert far == pytest.approx(published("li2019", "5a").loc[">10", "Hybrid BLEU"], abs=0.01)
    overlap = published("li2019", "2").T
    assert np.allclose(
        100 * overlap["# overlapped words"] / overlap["Avg. length"], overlap["Copy ratio"], atol=0.02
    )
    assert published("li2019", "4").shape == (7, 12)


@pytest.mark.parametrize(
    ("paper", "table", "cause"), [("li", "4", "li2019"), ("li2019", "9", "Choose from: 1, 2, 3")]
)
def test_an_unknown_table_is_named(paper, table, cause):
    ours = pd.DataFrame({"row": ["M1"], "column": "evaluation ACC", "ours": 70})
    for call in (lambda: published(paper, table), lambda: compare(paper, f"Table {table}", ours)):
        with pytest.raises(QgitError, match=cause):
            call()
    assert published("lee2016", 3).equals(published("lee2016", "3"))
    assert compare("lee2016", 3, ours).frame["published"].tolist() == [74.68]
