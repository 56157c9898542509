import math
import operator

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, norm

from qgit_lib import stats
from qgit_lib.stats import NOT_RUN, Estimate

OPERATIONS = [operator.add, operator.sub, operator.mul, operator.truediv]


def of(*figures):
    """An estimate from its value and then its draws."""
    return Estimate(np.array(figures, float))


def figures(estimate):
    return estimate.value, estimate.low, estimate.high


def mean(values, clusters=None):
    total, count = stats.totals(pd.DataFrame({"total": values, "count": 1}), clusters)
    return total / count


def is_not_run(estimate):
    return np.isnan([*figures(estimate), estimate.p]).all() and f"{estimate:.1f}" == "not run"


@pytest.mark.parametrize("operation", OPERATIONS)
def test_arithmetic_goes_draw_by_draw_with_an_estimate_or_a_number_on_either_side(operation):
    a, b = of(6, 2, 12), of(3, 4, 1)
    assert operation(a, b).figures.tolist() == list(map(operation, (6, 2, 12), (3, 4, 1)))
    for number in (4, 4.0, np.float64(4), np.int64(4)):
        assert operation(a, number).figures.tolist() == [operation(x, 4) for x in (6, 2, 12)]
        assert operation(number, a).figures.tolist() == [operation(4, x) for x in (6, 2, 12)]
    with pytest.raises(TypeError):
        operation(a, None)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_arithmetic_works_inside_a_series(operation):
    a, b = of(6, 2, 12), of(3, 4, 1)
    series = pd.Series({"a": a, "b": b})
    for found, pairs in [
        (operation(series, b), [(a, b), (b, b)]),
        (operation(b, series), [(b, a), (b, b)]),
        (operation(series, 4), [(a, 4), (b, 4)]),
        (operation(series, pd.Series({"b": a, "a": b})), [(a, b), (b, a)]),
        (operation(pd.Series({"a": 1.0, "b": 2.0}), a), [(1, a), (2, a)]),
    ]:
        assert list(found.index) == ["a", "b"]
        assert [one.figures.tolist() for one in found] == [operation(*p).figures.tolist() for p in pairs]


def test_estimates_that_are_made_apart_on_the_same_items_are_paired():
    values = np.random.default_rng(0).normal(size=100)
    old, new = mean(values), mean(values + 0.01)
    assert new.low < old.value < new.high
    assert figures(new - old) == pytest.approx((0.01, 0.01, 0.01))
    assert (new - old).p == 2 / (stats.DRAWS + 1) and (old - old).p == 1


@pytest.mark.parametrize("operation", OPERATIONS)
def test_all_that_is_computed_from_a_missing_run_is_not_run(operation):
    for other in (of(6, 2, 12), 4, NOT_RUN):
        assert is_not_run(operation(NOT_RUN, other)) and is_not_run(operation(other, NOT_RUN))


def test_the_interval_of_a_share_is_the_binomial_one():
    share = mean(np.arange(400) < 120)
    assert share.value == 0.3
    assert (share.low, share.high) == pytest.approx(binom.ppf([0.025, 0.975], 400, 0.3) / 400, abs=0.004)


def test_the_interval_and_p_of_normal_draws():
    found = of(2, *norm.ppf((np.arange(20_000) + 0.5) / 20_000, loc=2))
    assert figures(found) == pytest.approx((2, 2 - 1.96, 2 + 1.96), abs=0.001)
    assert found.p == (-1 * found).p == pytest.approx(2 * norm.cdf(-2), abs=0.0002)


def test_whole_clusters_are_drawn_in_whatever_order_their_rows_come():
    generator = np.random.default_rng(0)
    values, clusters = generator.normal(size=50), generator.permutation(np.arange(450) % 50)
    assert mean(values[clusters], clusters).figures == pytest.approx(mean(values).figures)


def test_a_percentage_counts_only_the_rows_it_is_among():
    marked, among = pd.Series([True, False, False, False, True]), pd.Series([True] * 4 + [False])
    assert figures(stats.percent(marked, among, list("abbbc"))) == (25, 0, 100)
    assert figures(stats.percent(marked, among, list("aaaab"))) == (25, 25, 25)
    assert is_not_run(stats.percent(marked, among & False, list("abbbc")))


def test_the_largest_is_chosen_anew_in_each_draw():
    a, b = of(1, 5, -2), of(2, 3, 0)
    assert stats.largest(iter([a, b])).figures.tolist() == [2, 5, 0]


def test_the_largest_is_of_the_runs_that_there_are():
    assert stats.largest([NOT_RUN, of(1, 5, -2)]).figures.tolist() == [1, 5, -2]
    assert is_not_run(stats.largest([NOT_RUN, NOT_RUN]))


def test_no_rows_give_not_run():
    none = pd.Series([], dtype=bool)
    assert is_not_run(mean(none)) and is_not_run(stats.percent(none, none, []))
    assert stats.summary({}).shape == (0, 3)


def test_an_estimate_is_printed_and_tabled_with_its_interval():
    found = of(-0.001, *np.linspace(-1, 1, 41))
    assert (repr(found), f"{found:+.3f}") == ("0.00 (-0.95 to 0.95)", "-0.001 (-0.950 to +0.950)")
    table = stats.summary({"found": found, "missing": NOT_RUN}, p=True)
    assert table.loc["found"].to_dict() == pytest.approx(
        {"value": -0.001, "low": -0.95, "high": 0.95, "p": 1}
    )
    assert all(map(math.isnan, table.loc["missing"]))
