import io
import random
import re
import tomllib
from math import nan
from pathlib import Path

import numpy as np
import pytest

from qgit_lib.errors import QgitError
from qgit_lib.report.claims import CLAIMS_MIME, Claim, claim, claims, read_claims
from qgit_lib.stats import NOT_RUN, Estimate


@pytest.mark.parametrize(
    ("kind", "figures", "verdict"),
    [  # published, ours, low, high
        ("positive", (9, 1, 0.1, 2), "holds"),
        ("positive", (9, 1, 0, 2), "cannot tell"),
        ("positive", (9, -1, -2, 0), "does not hold"),
        ("positive", (9, 0), "does not hold"),
        ("at least", (10, 11, 10, 12), "holds"),
        ("at least", (10, 9, 8, 10), "cannot tell"),
        ("at least", (10, 9, 8, 9.9), "does not hold"),
        ("at most", (0, -1, -2, 0), "holds"),
        ("at most", (0, 1, 0.5, 2), "does not hold"),
        ("about", (100, 101, 96, 104), "holds"),
        ("about", (100, 100, 90, 110), "cannot tell"),
        ("about", (100, 90, 86, 94), "does not hold"),
        ("about", (-100, -101), "holds"),
        ("exactly", (300, 300), "holds"),
        ("exactly", (300, 301), "does not hold"),
        ("exactly", (300, nan), "cannot tell"),
        ("not testable", (65.25,), "not testable"),
    ],
)
def test_the_rule(kind, figures, verdict):
    assert Claim("li2019", "4.1", "words", kind, *figures, note="why").verdict == verdict


def test_a_named_margin_replaces_the_default():
    assert Claim("li2019", "1", "words", "about", 100, 92, margin=10).verdict == "holds"


def test_a_looser_reading_never_refutes_what_held():
    own_margin = Claim("li2019", "3.1", "words", "about", 0, 0.7, margin=5)
    assert own_margin.loosened(0.1).verdict == own_margin.verdict == "holds"
    near_miss = Claim("li2019", "1", "words", "about", 100, 92)
    assert (near_miss.verdict, near_miss.loosened(0.1).verdict) == ("does not hold", "holds")


def test_our_own_claims_are_not_credited_to_a_paper():
    sources = [Claim("li2019", place, "words", "positive").source for place in ("4.1", "and beyond")]
    assert sources == ["Li §4.1", "Beyond Li"]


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
    assert again.frame["verdict"].nunique() == 3


def test_the_picture_and_the_table_name_every_claim():
    shown = claims(
        Claim("li2019", "4.1", "<b>costs $5 or $6", "positive", ours=1, low=0.5, high=2),
        Claim("lee2016", "Table 1", "a count", "exactly", 900),
        Claim("lee2016", "5.2", "kappa", "not testable", note="one label each"),
    )
    texts = {text.get_text() for text in shown.plot().axes[0].texts}
    assert {"✓ holds", "Li §4.1: <b>costs $5 or $6", "Lee Table 1: a count", "not run"} <= texts
    html = shown._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;costs" in html and "one label each" in html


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
    words = {"row": "s2s", "split": "Du", "metric": "B4", "preset": "compact", "over": "articles"}
    found = claim("beats-baseline", lead, **words)
    assert found.claim == "The model beats s2s on Du"
    assert (found.published, found.ours, found.low, found.high) == (3.99, 1, 0.525, 1.475)  # 16.27 - 12.28
    assert claim("beats-baseline", NOT_RUN, **words).verdict == "cannot tell"


def test_an_unknown_claim_or_a_missing_word_is_named():
    with pytest.raises(QgitError, match="no claim 'gate'.*gate-helps"):
        claim("gate")
    with pytest.raises(QgitError, match="needs a value for {metric}"):
        claim("gate-helps", 1.0)


def test_every_claim_in_the_file_is_tested_by_a_notebook():
    root = Path(__file__).resolve().parents[2]
    keys = tomllib.loads((root / "qgit_lib/report/claims.toml").read_text("utf-8"))
    code = "".join(path.read_text("utf-8") for path in root.glob("notebooks/*.ipynb"))
    assert set(keys) - set(re.findall(r'\(\\"([\w-]+)\\"', code)) == set()
