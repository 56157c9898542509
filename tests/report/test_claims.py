import io
import random
import re
from math import nan
from pathlib import Path

import numpy as np
import pytest

from qgit_lib.errors import QgitError
from qgit_lib.report.claims import CLAIMS_MIME, Claim, read_claims, worst
from qgit_lib.report.papers import data_file
from qgit_lib.report.wording import claim, claims
from qgit_lib.stats import NOT_RUN, Estimate


@pytest.mark.parametrize(
    ("kind", "figures", "verdict"),
    [  # published, ours, low, high. Our threshold, where no size is published, is 0.5
        ("positive", (1, 1, 0.1, 2), "holds"),
        ("positive", (9, 1, 0.1, 2), "holds, but smaller"),
        ("positive", (nan, 0.2, 0.1, 0.3), "holds"),
        ("positive", (9, 1, 0, 2), "claimed size ruled out"),
        ("positive", (2, 1, 0, 2), "cannot tell"),
        ("positive", (nan, 0.1, -0.2, 0.4), "no effect found"),
        ("positive", (nan, 0.1, -0.2, 0.6), "cannot tell"),
        ("positive", (-1, 0.1, -0.2, 0.4), "no effect found"),
        ("positive", (0.3, 0.1, -0.2, 0.4), "cannot tell"),
        ("positive", (9, -1, -2, 0), "claimed size ruled out"),
        ("positive", (9, -1, -2, -0.1), "does not hold"),
        ("positive", (9, 0), "does not hold"),
        ("no effect", (nan, 0.2, 0.1, 0.4), "holds"),
        ("no effect", (nan, 0.2, -0.1, 0.6), "cannot tell"),
        ("no effect", (nan, 0.7, 0.6, 0.8), "does not hold"),
        ("at least", (100, 90, 80, 100), "reached"),
        ("at least", (100, 120, 110, 130), "reached"),
        ("at least", (100, 95, 91, 99.9), "nearly reached"),
        ("at least", (100, 94.9, 90, 99.9), "not reached"),
        ("at most", (100, 110, 100, 120), "reached"),
        ("at most", (100, 80, 70, 90), "reached"),
        ("at most", (100, 105, 101, 109), "nearly reached"),
        ("at most", (100, 105.1, 101, 109), "not reached"),
        ("at most", (0, 1, 0.5, 2), "not reached"),
        ("over", (35, 35.1), "holds"),
        ("over", (35, 35), "does not hold"),
        ("about", (100, 104), "holds"),
        ("about", (100, 94), "does not hold"),
        ("about", (-100, -101), "holds"),
        ("exactly", (300, 300), "holds"),
        ("exactly", (300, 301), "does not hold"),
        ("exactly", (300, nan), "not run"),
        ("not testable", (65.25,), "not testable"),
    ],
)
def test_the_rule(kind, figures, verdict):
    assert Claim("li2019", "4.1", "words", kind, *figures, note="why", claimed=0.5).verdict == verdict


def effect(low, high, **fields):
    return Claim(
        "li2019", "4.1", "words", "positive", nan, (low + high) / 2, low, high, claimed=0.5, **fields
    )


def test_an_open_claim_says_why():
    assert "More seeds" in effect(-0.2, 0.7, low_without_seeds=0.1, high_without_seeds=0.4).reason
    assert "too small" in effect(-0.2, 0.7, low_without_seeds=-0.15, high_without_seeds=0.65).reason
    assert "too small" in effect(-0.5, 0.52, low_without_seeds=-0.48, high_without_seeds=0.51).reason
    assert effect(1, 2).reason == ""


def test_a_level_has_its_gap_beside_it_and_a_missing_effect_its_largest_size():
    levels = [
        Claim("li2019", "4.1", "words", "at least", 100, ours, ours - 1, ours + 1) for ours in (90, 96.5, 102)
    ]
    html = claims(*levels, effect(-0.2, 0.4), effect(1, 2)).html()
    assert re.findall(r">. ([^<]*)</b>", html) == [
        "not reached (10 under)",
        "nearly reached (3.50 under)",
        "reached (2 over)",
        "no effect found (at most 0.40)",
        "holds",
    ]


def test_a_doubt_undoes_a_win_and_no_other_verdict():
    assert (effect(1, 2, doubt="A weak rival.").verdict, effect(1, 2, doubt="A weak rival.").reason) == (
        "cannot tell",
        "A weak rival.",
    )
    assert effect(-2, -1, doubt="A weak rival.").verdict == "does not hold"


def test_several_steps_take_the_worst_verdict():
    holds, open_, ruled_out, fails = effect(1, 2), effect(-1, 1), effect(-0.1, 0.1), effect(-2, -1)
    assert worst([holds, holds]).verdict == "holds"
    assert [worst([holds, *steps]) for steps in ([open_], [ruled_out, open_], [fails, ruled_out])] == [
        open_,
        ruled_out,
        fails,
    ]


def test_a_named_margin_replaces_the_default():
    assert Claim("li2019", "1", "words", "about", 100, 92, margin=10).verdict == "holds"


def test_a_looser_reading_never_refutes_what_held():
    own_margin = Claim("li2019", "3.1", "words", "about", 0, 0.7, margin=5)
    assert own_margin.loosened(0.1).verdict == own_margin.verdict == "holds"
    near_miss = Claim("li2019", "1", "words", "at least", 100, 92)
    assert (near_miss.verdict, near_miss.loosened(0.1).verdict) == ("not reached", "nearly reached")


def test_our_own_claims_are_not_credited_to_a_paper():
    both = claims(*(Claim("li2019", place, "words", "positive", ours=1) for place in ("4.1", "and beyond")))
    assert [one.source for one in both.listed] == ["Li §4.1", "Beyond Li"]
    assert both.tally.loc["holds"].to_dict() == {
        "Li et al. 2019": 1,
        "Lee et al. 2016": 0,
        "Our own claims": 1,
    }


def test_verdicts_survive_the_csv_even_close_to_an_edge():
    draw = random.Random(0)
    listed = []
    for _ in range(300):
        published = draw.choice([0, 16.27, 74689])
        low, ours, high = sorted(published + draw.gauss() * 10 ** draw.randint(-7, 1) for _ in range(3))
        kind = draw.choice(["positive", "at least", "at most", "about", "exactly"])
        listed.append(Claim("lee2016", "6.10", 'a, "b"\nNA', kind, published, ours, low, high))
    shown = claims(*listed)
    again = read_claims(io.StringIO(shown._repr_mimebundle_()[CLAIMS_MIME]))
    texts = ["section", "claim", "verdict"]
    assert again.frame[texts].equals(shown.frame[texts])
    assert again.frame["verdict"].nunique() >= 5


def test_the_list_names_every_claim():
    shown = claims(
        Claim("li2019", "4.1", "<b>costs $5 or $6", "positive", ours=1, low=0.5, high=2),
        Claim("lee2016", "Table 1", "a count", "exactly", 900),
        Claim("lee2016", "5.2", "kappa", "not testable", note="one label each"),
    )
    html = shown._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;costs" in html and "One label each" in html and "not run" in html


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kind": "roughly"}, "`kind`"),
        ({"kind": "about"}, "`published`"),
        ({"kind": "not testable"}, "why"),
        ({"kind": "positive", "low": 2, "high": 1}, "no interval"),
    ],
)
def test_a_claim_that_the_rule_cannot_judge_is_refused(fields, cause):
    with pytest.raises(QgitError, match=cause):
        Claim("li2019", "1", "words", **fields)


def test_missing_claims_name_the_command(tmp_path):
    with pytest.raises(QgitError, match="qgit reproduce"):
        read_claims(tmp_path / "claims.csv")


def test_a_claim_takes_its_wording_and_published_figure_from_the_data_files():
    lead = Estimate(np.r_[1.0, np.linspace(0.5, 1.5, 1001)])
    words = {"row": "s2s", "split": "Du", "basis": "a narrow model", "weak": "", "doubt": ""}
    found = claim("beats-baseline", lead, **words)
    assert found.claim == "The model beats s2s on Du"
    assert (found.published, found.ours, found.low, found.high) == (3.99, 1, 0.525, 1.475)  # 16.27 - 12.28
    assert claim("beats-baseline", NOT_RUN, **words).verdict == "not run"
    assert found.link == "04_du_zhou_results#li2019-gains-over-the-baselines"
    comparisons = [("s2s", "Du"), ("NQG++", "Zhou"), ("NQG++", "Du"), ("Hybrid model", "Du"), ("Mine", "Du")]
    ours = [
        claim("beats-baseline", lead, **words | {"row": row, "split": on}).is_ours for row, on in comparisons
    ]
    assert ours == [False, False, True, True, True]  # Table 4 has no figure for the last three


def test_an_unknown_claim_or_a_missing_word_is_named():
    with pytest.raises(QgitError, match="no claim 'gate'.*gate-helps"):
        claim("gate")
    with pytest.raises(QgitError, match="needs a value for {"):
        claim("gate-helps", 1.0)


def test_every_claim_in_the_file_is_tested_by_a_notebook():
    root = Path(__file__).resolve().parents[2]
    notebooks = [entries for stem, entries in data_file("claims").items() if stem != "questions"]
    keys = [key for entries in notebooks for key, entry in entries.items() if isinstance(entry, dict)]
    code = "".join(path.read_text("utf-8") for path in root.glob("notebooks/*.ipynb"))
    assert set(keys) - set(re.findall(r'\\"([\w-]+)\\"', code)) == set()


def test_a_claims_file_with_only_the_first_columns_is_read():
    header = "paper,section,claim,kind,published,ours,low,high,measure,margin,note,verdict\n"
    (found,) = read_claims(io.StringIO(header + "li2019,1,words,positive,,2,1,3,,,,cannot tell\n")).listed
    assert found.verdict == "holds"


def test_a_figure_with_no_interval_decides_nothing_and_a_missing_one_prints_no_nan():
    words = {"seeds": 1, "parses": "spaCy"}
    found = claim("m4-level", Estimate(np.array([60, np.nan])), **words)
    assert found.verdict == "cannot tell" and "second seed" in found.reason
    assert "nan" not in claim("relations-vary-questions", NOT_RUN, preset="compact", beam=NOT_RUN).remarks
