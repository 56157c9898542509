"""The committed report and notebooks, as Chromium shows them."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
PAGES = sorted(ROOT.glob("reports/*.html"))
CLIPPED = """[...document.querySelectorAll("html, main, main *")]
    .filter(e => e.checkVisibility() && e.scrollWidth > e.clientWidth + 1 && e.clientWidth)
    .filter(e => e.tagName == "HTML" || getComputedStyle(e).overflowX != "visible")
    .map(e => e.innerText.slice(0, 60))"""


@pytest.fixture
def opened(browser):
    """Open a page at a width. It must ask for nothing but its own file."""
    pages, requests = [], []

    def open_page(path, width):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert all(url.startswith(("file:", "data:")) for url in requests)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_nothing_is_clipped_on_a_laptop(opened, path):
    page = opened(path, 1280)
    assert page.evaluate(CLIPPED) == []
    assert "_" not in page.title() and not page.locator(".input").first.is_visible()
    for image in page.locator("img").all():
        assert len(image.get_attribute("alt")) > 40 and not image.get_attribute("alt").startswith("<Figure")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_a_phone_can_read_the_verdicts_plots_and_tables(opened, path):
    page = opened(path, 390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for edge, size in page.eval_on_selector_all(
        ".claims li, .claims small, .answer",
        "all => all.map(e => [e.getBoundingClientRect().right, parseFloat(getComputedStyle(e).fontSize)])",
    ):
        assert edge <= 390 and size >= 12
    for shown, natural in page.eval_on_selector_all(
        ".output img", "all => all.map(e => [e.width, e.naturalWidth])"
    ):
        assert shown >= 0.7 * natural  # a wider plot scrolls, and its lettering does not shrink
    labels = page.eval_on_selector_all(
        "table.dataframe, .comparison table",
        """tables => tables.map(table => {
            table.closest(".scroll, .output").scrollLeft = 1e4;
            const box = table.querySelector("tbody th")?.getBoundingClientRect();
            return box ? [box.left, box.right] : [0, 0];
        })""",
    )
    assert all(left >= 0 and right < 260 for left, right in labels)


def test_the_index_opens_with_both_bottom_lines_and_leads_to_the_deciding_table(opened):
    page = opened(ROOT / "reports/index.html", 1280)
    lines = [one.bounding_box() for one in page.locator(".in-short p").all()]
    assert len(lines) == 3 and max(box["y"] + box["height"] for box in lines) <= 800
    page.locator(".main-claims").get_by_role("link", name="The relation helps on Du").click()
    assert "no-relation" in page.locator(":target").inner_text()
    assert 0 <= page.locator(":target").bounding_box()["y"] + 1 < 800
    for name, wanted in [("CSV", "li2019,gains over the ablations,over no-relation"), ("LaTeX", "\\toprule")]:
        with page.expect_download() as saved:
            page.locator(":target").locator("..").get_by_role("link", name=name).click()
        assert wanted in Path(saved.value.path()).read_text("utf-8")


def test_on_a_phone_table_4_shows_bleu_4_first_and_hides_no_system_below(opened):
    table = opened(ROOT / "reports/04_du_zhou_results.html", 390).locator("#li2019-4 .scroll").first
    b4, b1 = (table.get_by_text(heading).bounding_box() for heading in ("Du B4", "Du B1"))
    assert b4["x"] + b4["width"] <= b1["x"] + 1 <= 390
    assert table.evaluate("table => table.scrollHeight <= table.clientHeight + 1")
    assert "more columns" in table.evaluate("table => getComputedStyle(table, '::before').content")


def test_each_answer_on_the_index_lands_within_a_screen_of_its_table(opened):
    index = opened(ROOT / "reports/index.html", 1280)
    links = index.eval_on_selector_all(".answer td a", "all => all.map(link => link.href)")
    assert len(links) >= 10
    for link in links:
        index.goto(link)
        tops = index.eval_on_selector_all(
            ".comparison table", "all => all.map(e => e.getBoundingClientRect().top)"
        )
        assert min(top for top in tops if top > 0) < 700, link
