import re
from dataclasses import replace
from math import nan
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from bs4 import BeautifulSoup

from qgit_lib.errors import QgitError
from qgit_lib.report.claims import Claims
from qgit_lib.report.papers import data_file
from qgit_lib.report.site import answers
from qgit_lib.report.site.evidence import Evidence

ROOT = Path(__file__).resolve().parents[3]
COMMITTED = Evidence.read(ROOT / "reports")
WRITTEN = data_file("answers")
PAGES = {p.stem: BeautifulSoup(p.read_text("utf-8"), "html.parser") for p in ROOT.glob("reports/*.html")}


def rerun(text, **figures):
    """The committed evidence, with other figures for one claim."""
    listed = (replace(one, **figures) if one.claim == text else one for one in COMMITTED.claims.listed)
    return Evidence(Claims(tuple(listed)), COMMITTED.results)


def row_of(markdown, question):
    (line,) = [line for line in markdown.splitlines() if f"[{question}]" in line]
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_the_committed_results_have_every_verdict_that_the_answers_were_written_for():
    assert all(map(COMMITTED.find, WRITTEN["evidence"]))
    assert (
        COMMITTED.changed([name for name, entry in WRITTEN["evidence"].items() if "verdicts" in entry]) == []
    )
    for name, entry in WRITTEN["answers"].items():
        written = answers.answer(name, COMMITTED, "index")
        assert "Not run" not in written and "|  |" not in written
        for item in [*sum(entry["paragraphs"], []), *entry.get("notes", ())]:
            group = WRITTEN["sentences"][item] if isinstance(item, str) else [item]
            assert sum(max(re.split(r"\{.*?\}", one["text"]), key=len) in written for one in group) >= 1


def test_a_figure_follows_the_results():
    evidence = rerun("The relation helps on Du", ours=-0.125, low=-0.3, high=0.2)
    _, ours, reply = row_of(answers.answer("li2019", evidence, "index"), "Does the relation help?")
    assert "scores −0.12 BLEU-4" in ours and "(−0.30 to 0.20)" in ours and "A gain above 0.2 BLEU-4" in reply


@pytest.mark.parametrize(
    ("figures", "ours", "verdict"),
    [
        ((0.8, 0.6, 1), "(0.60 to 1)", "holds"),
        ((0.3, -0.2, 0.9), "(−0.20 to 0.90)", "cannot tell"),
        ((nan, nan, nan), "Not run", "not run"),
    ],
)
def test_a_changed_verdict_takes_its_sentences_out_keeps_the_row_and_says_why(figures, ours, verdict):
    evidence = rerun("The relation helps on Du", **dict(zip(["ours", "low", "high"], figures, strict=True)))
    written = answers.answer("li2019", evidence, "index")
    assert "no gain from its relation" not in written and "about as well" not in written
    assert "under the published score on Du" in written  # a sentence that does not assume it
    _, shown, reply = row_of(written, "Does the relation help?")
    assert ours in shown and reply == f"By our rule: *{verdict}*; *no effect found*"
    assert f"The relation helps on Du. We wrote for *no effect found*, and it is now *{verdict}*." in written
    assert "no gain from their main idea" not in answers.answer("in-short", evidence, "index")


@pytest.mark.parametrize(
    ("name", "intervals"),
    [
        ("full_gain", [(nan, nan), (0.1, 0.9), (-0.2, 0.4), (-0.2, 0.9), (-0.9, -0.1)]),
        ("full_level", [(nan, nan), (16, 17), (15.6, 16), (14, 15)]),
    ],
)
def test_each_verdict_at_full_size_has_one_sentence_and_deletes_no_other(name, intervals):
    group, seen = [one["text"].partition("{")[0] for one in WRITTEN["sentences"][name]], set()
    for low, high in intervals:
        evidence = rerun(WRITTEN["evidence"][name]["claim"], ours=(low + high) / 2, low=low, high=high)
        written = answers.answer("li2019", evidence, "index")
        (shown,) = [opening for opening in group if opening in written]
        seen.add(shown)
        assert "no gain from its relation" in written and "left out" not in written
    assert seen == set(group)


def test_a_report_of_one_notebook_says_so_in_one_line():
    only = [one for one in COMMITTED.claims.listed if one.link.startswith("07")]
    written = answers.answer("in-short", Evidence(Claims(tuple(only)), COMMITTED.results[:0]), "index")
    assert (
        written == "*Some answers are left out, since only these notebooks have given verdicts here: 07.*\n"
    )


def test_with_no_results_nothing_is_claimed():
    nothing = Evidence(Claims(()), COMMITTED.results[:0])
    for name in WRITTEN["answers"]:
        written = answers.answer(name, nothing, "index")
        assert not re.search(r"What we found|The answer:|\*\*(Yes|No|Nearly)|\bnan\b", written), name


def test_only_what_stands_between_the_markers_is_rewritten(tmp_path):
    (readme := tmp_path / "README.md").write_text(
        "A\n<!-- answer: lee2016 -->\nstale\n<!-- end of answer -->\nZ"
    )
    answers.update_readme(readme, COMMITTED)
    text = readme.read_text()
    assert text.startswith("A\n") and text.endswith("\nZ") and "stale" not in text and "103,797" in text
    with pytest.raises(QgitError, match="no answer 'lee'.*lee2016"):
        answers.fill("<!-- answer: lee -->\n<!-- end of answer -->", COMMITTED, "readme")


def test_the_readme_and_the_notebooks_open_with_todays_answers():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [name for _, name, _ in answers.BLOCK.findall(readme)] == ["in-short", "li2019", "lee2016"]
    assert answers.fill(readme, COMMITTED, "readme") == readme
    for path in ROOT.glob("notebooks/[01]*.ipynb"):
        opening = nbformat.read(path, 4).cells[0].source
        assert answers.fill(opening, COMMITTED, "notebook") == opening
        assert path.stem not in WRITTEN["answers"] or f"<!-- answer: {path.stem} -->" in opening


def test_the_readmes_links_work_on_github():
    readme = (ROOT / "README.md").read_text("utf-8")
    paths = [link.partition("#")[0] for link in re.findall(r"\]\((?!https:)(\S+?)\)", readme)]
    assert len(paths) > 20 and all((ROOT / path).exists() and not path.endswith(".html") for path in paths)


def test_every_link_of_the_report_leads_to_its_place():
    for stem, page in PAGES.items():
        for link in page.select("a[href*='#']:not([href^=http], [download])"):
            name, _, place = link["href"].partition("#")
            assert PAGES[Path(name).stem or stem].find(id=unquote(place)), f"{stem}: {link}"


def test_every_claim_is_under_a_main_question_and_links_to_a_table_with_a_title_and_a_caption():
    grouped = COMMITTED.claims.by_question()
    assert len(grouped) == 9 and sum(len(one.listed) for one in grouped.values()) == len(
        COMMITTED.claims.listed
    )
    for one in (one for one in COMMITTED.claims.listed if one.kind != "not testable"):
        stem, _, anchor = one.link.partition("#")
        assert PAGES[stem].select_one(f"#{anchor} table") and one.rests_on, one.claim
        assert PAGES["index"].find("a", href=f"{stem}.html#{anchor}", string=one.claim)
    for caption in (caption for page in PAGES.values() for caption in page.select(".caption")):
        assert len(caption.text) > len(caption.b.text) + 20, f"tables.toml lacks {caption.text}"
        assert not caption.text.startswith("Our table on"), f"tables.toml has no title for {caption.text}"


def test_a_page_has_no_text_for_a_live_notebook_and_no_departure_that_may_not_apply():
    for stem, page in PAGES.items():
        prose = " ".join(part.text for part in page.select(".prose, .comparison p, .output > pre"))
        for live in (
            "first (code )?cell",
            "Run time|in seconds",
            "run is recorded|is not run:",
            r"qgit \w+ -|\['",
        ):
            assert not re.search(f"{live}|JupyterLab|Otherwise they", prose), stem
