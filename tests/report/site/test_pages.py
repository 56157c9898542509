import io
from math import nan
from urllib.parse import unquote

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from qgit_lib.errors import QgitError
from qgit_lib.report import Claim, claims
from qgit_lib.report.comparison import compare
from qgit_lib.report.site.pages import Report

STEMS = ["00_start_here", "01_a", "12_verdicts"]


def showing(*bundles):
    return new_code_cell("x < 1", outputs=[new_output("display_data", bundle) for bundle in bundles])


def written(folder, *cells, sample=False):
    report = Report(folder, STEMS, sample)
    for stem in STEMS[1:]:
        report.write_page(stem, new_notebook(cells=list(cells)))
    report.write_index([])
    return {path.stem: BeautifulSoup(path.read_text(), "html.parser") for path in folder.glob("*.html")}


def test_equations_become_mathml_and_pages_need_no_network(tmp_path):
    prose = (
        r"Let $a_i < b_i$."
        + "\n\n"
        + r"$$\begin{aligned} g &= \sigma(W c) \\ c &= g \odot s \end{aligned} \tag{3}$$"
    )
    page = written(tmp_path, new_markdown_cell(prose))["01_a"]
    assert len(page.select("math")) == 2 and len(page.select("mtr")) == 2
    assert "(3)" in page.main.text and not set("$\\&") & set(page.main.text)
    assert not page.select("script, link, [src]")
    assert (tmp_path / "01_a.html").stat().st_size < 15_000


def test_every_link_leads_somewhere(tmp_path):
    prose = "## A: b\n[v](12_verdicts.ipynb#A:-b), [r](../reports/results.csv), [d](../docs/gone.md)"
    pages = written(tmp_path, new_markdown_cell(prose))
    assert [a["href"] for a in pages["01_a"].select(".prose a")] == ["12_verdicts.html#A:-b", "results.csv"]
    assert pages["12_verdicts"].find(id="A:-b")
    for page in pages.values():
        assert all(
            (tmp_path / a["href"].partition("#")[0]).exists() for a in page.select("a:not([href^=https])")
        )
    assert "qgit reproduce 00_start_here" in pages["00_start_here"].text


def test_text_stays_text_in_a_page_and_a_spreadsheet(tmp_path):
    frame = pd.DataFrame({"row": ['=1+1"><u>'], "column": "Du B4", "ours": -1.5})
    cell = showing({"text/plain": "<u>mine</u>"}, compare("li2019", "4", frame)._repr_mimebundle_())
    pages = written(tmp_path, cell)
    assert "<u>mine</u>" in pages["01_a"].text
    assert not any(page.select("u") for page in pages.values())
    assert pd.read_csv(tmp_path / "results.csv")[["row", "ours"]].values.tolist() == [["'=1+1\"><u>", -1.5]]


def test_a_plain_tables_csv_keeps_its_numbers_and_holds_no_formula(tmp_path):
    bundle = {"text/html": "<table></table>", "text/csv": ",text,gain\n@a,=1+1,-0.5\nb,-x,1e-05\n"}
    link = written(tmp_path, showing(bundle))["01_a"].select_one("a[download]")["href"]
    assert unquote(link.partition(",")[2]) == ",text,gain\n'@a,'=1+1,-0.5\nb,'-x,1e-05\n"


def test_the_index_leads_with_the_answers_and_counts_each_claim_once(tmp_path):
    listed = claims(*(Claim("li2019", "1", f"effect {x}", "positive", ours=x) for x in (1, 2, -1, nan)))
    table = compare("lee2016", "3", pd.DataFrame({"row": ["M1"], "column": "evaluation ACC", "ours": 70}))
    index = written(tmp_path, showing(table._repr_mimebundle_(), listed._repr_mimebundle_()))["index"]
    tally = {row.th.text: row.td.text for row in index.select(".tally tbody tr") if row.td.text != "0"}
    assert tally == {"holds": "2", "not run": "1", "does not hold": "1"}
    assert len(index.select(".answer tbody tr")) == 10 and len(index.select("details .claims li")) == 4
    assert [link["href"] for link in index.select(".tables a")] == ["01_a.html#lee2016-3"]
    assert not index.select_one(".tables").find_next(class_="answer")


def test_a_page_links_to_its_table_from_the_top_folds_its_code_and_leaves_out_live_cells(tmp_path):
    live = new_markdown_cell("Edit the cell", metadata={"tags": ["live"]})
    table = compare("li2019", "4", {"s2s": {"Du B4": 9.0}})._repr_mimebundle_()
    page = written(tmp_path, new_markdown_cell("# Title\nProse"), live, showing(table))["01_a"]
    assert page.h1.find_next_sibling().a["href"] == "#li2019-4" and "Edit the cell" not in page.text
    assert page.select_one("details:not([open]) .input").text.strip() == "x < 1"
    assert [page.select_one(f"[rel={way}]")["href"] for way in ("prev", "next")] == [
        f"{s}.html" for s in STEMS[::2]
    ]


def test_a_table_can_be_read_alone(tmp_path):
    frame = pd.DataFrame({"row": ["Li et al.'s model", "=1"], "column": "Du B4", "ours": 15.5})
    output = written(tmp_path, showing(compare("li2019", "4", frame)._repr_mimebundle_()))["01_a"].select_one(
        ".output"
    )
    assert all(
        words in output.text for words in ("Li et al.'s model", "B4: BLEU-4", "OpenIE 5", "in percent")
    )
    assert "METEOR" not in output.text
    csv, tex = (unquote(link["href"].partition(",")[2]) for link in output.select("a[download]"))
    lines = pd.read_csv(io.StringIO(csv))
    pd.testing.assert_frame_equal(lines.drop(columns="note"), pd.read_csv(tmp_path / "results.csv"))
    assert tex == compare("li2019", "4", frame).to_latex()
    sizes = compare("lee2016", "2", pd.DataFrame({"row": ["0-20"], "column": "C1", "ours": 21}))
    page = written(tmp_path, showing(sizes._repr_mimebundle_()))["01_a"]
    downloads = [unquote(link["href"]) for link in page.select("a[download]")]
    assert all("C1: non-referential" in text for text in [page.text, *downloads]) and len(downloads) == 2


def test_a_plain_table_is_named_for_its_section(tmp_path):
    table = {"text/html": "<table></table>", "text/csv": "a\n1\n", "text/latex": "tabular"}
    cells = (
        new_markdown_cell("# Title\n## Seeds & more"),
        showing(table),
        new_markdown_cell("So."),
        showing(table),
    )
    links = written(tmp_path, *cells)["01_a"].select("a[download$=tex]")
    assert [link["download"] for link in links] == ["01-seeds-more.tex", "01-seeds-more-2.tex"]
    assert r"notebook 01: Seeds \& more" in unquote(links[1]["href"])


@pytest.mark.parametrize("sample", [True, False])
def test_every_page_of_the_sample_says_so_and_never_mixes_with_real_ones(tmp_path, sample):
    pages = written(tmp_path, sample=sample)
    assert ["reproduces nothing" in page.text for page in pages.values()] == [sample] * 4
    Report(tmp_path, STEMS, sample).check()
    with pytest.raises(QgitError, match="--out"):
        Report(tmp_path, STEMS, not sample).check()


def test_rows_in_a_newer_format_are_refused(tmp_path):
    with pytest.raises(QgitError, match="newer qgit"):
        written(tmp_path, showing({"text/plain": "", "text/vnd.qgit.results.v2+csv": "a\n1\n"}))


def test_a_second_table_of_one_name_gives_up_the_anchor(tmp_path):
    table = compare("li2019", "4", {"s2s": {"Du B4": 9.0}})._repr_mimebundle_()
    page = written(tmp_path, showing(table), showing(table))["01_a"]
    assert [table["id"] for table in page.select(".comparison")] == ["li2019-4", "li2019-4-2"]
