from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from qgit_lib.report import answers, claims
from qgit_lib.report.claims import Claim, read_claims
from qgit_lib.report.papers import PAPERS

ROOT = Path(__file__).resolve().parents[2]
COMMITTED = read_claims(ROOT / "reports/claims.csv")


def relation(low, high):
    figures = {"ours": (low + high) / 2, "low": low, "high": high, "claimed": 0.5}
    return claims(
        Claim("li2019", "4.1", "words", "positive", question="relation", answer="on <Du>", **figures)
    )


@pytest.mark.parametrize(
    ("low", "high", "reply"),
    [
        (0.1, 1, "Yes"),
        (-0.2, 0.4, "No effect found (at most 0.40)"),
        (-0.2, 1, "Cannot tell"),
        (-2, -1, "No"),
    ],
)
def test_an_answer_follows_its_verdict(low, high, reply, tmp_path):
    (readme := tmp_path / "README.md").write_text(
        "Mine\n<!-- answers -->\nold\n<!-- end of answers -->\nMine too"
    )
    answers.update_readme(readme, relation(low, high))
    text = readme.read_text()
    assert f"*Is the relation what helps?* **{reply}** on <Du>." in text
    assert text.startswith("Mine\n") and text.endswith("\nMine too") and "old" not in text
    assert f"<b>{reply}</b></a> on &lt;Du&gt;" in answers.Answers(relation(low, high))._repr_html_()


def test_the_readme_has_the_answers_of_the_committed_claims():
    assert repr(answers.Answers(COMMITTED)) in (ROOT / "README.md").read_text("utf-8")


def test_every_main_question_is_answered_and_every_claim_is_under_one():
    asked = [question for paper in PAPERS for question in answers.questions(COMMITTED, paper)]
    assert len(asked) == 9 and all(question.clauses() for question in asked)
    assert sum(len(question.claims.listed) for question in asked) == len(COMMITTED.listed)


def test_every_testable_claim_links_to_a_table_with_a_caption():
    pages = {
        path.stem: BeautifulSoup(path.read_text("utf-8"), "html.parser")
        for path in ROOT.glob("reports/*.html")
    }
    for one in (one for one in COMMITTED.listed if one.kind != "not testable"):
        stem, _, anchor = one.link.partition("#")
        assert pages[stem].select_one(f"#{anchor} table") and one.rests_on, one.claim
        assert pages["index"].find("a", href=f"{stem}.html#{anchor}", string=one.claim)
    for caption in (caption for page in pages.values() for caption in page.select(".caption")):
        assert len(caption.text) > len(caption.b.text) + 20, f"tables.toml lacks {caption.text}"


@pytest.mark.parametrize(
    ("low", "high", "reply"),
    [(99, 101, "Yes (1 under)"), (96, 98, "Nearly (4 under)"), (94, 96, "No (6 under)")],
)
def test_the_answer_on_a_level_gives_its_gap(low, high, reply):
    level = Claim("li2019", "4.1", "", "at least", 100, low, low, high, question="level", answer="on Du")
    assert answers.questions(claims(level), "li2019")[0].markdown().startswith(f"**{reply}")
