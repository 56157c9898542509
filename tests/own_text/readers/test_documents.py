"""Documents of every format: their formulas, their structure, and files that cannot be read."""

import gzip
import http.server
import subprocess
import textwrap
import threading
import zipfile
from itertools import batched, pairwise

import pypandoc
import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.readers import converting, pdf
from qgit_lib.own_text.readers.files import read_rows

LESSON = """---
title: Lenses
---

## Learning Objectives

- Name the parts of a telescope

A **convex lens** bends light, which travels at 3 × 10^8^ metres a second. Why? The glass slows it.

## Mirrors

Mirrors have no chromatic aberration. Convex lenses are cast from SiO~2~.

Figure 2: A mirror in its tube.

## Review Questions

1. Which lens bends light?
2. Mirrors were first made in Peru. Say why.

## Glossary

**chromatic aberration**: a fringe of colour.
"""
TAUGHT = [
    (
        "A convex lens bends light, which travels at 3 × 10⁸ metres a second. Why? The glass slows it.",
        ("convex lens",),
    ),
    (
        "Mirrors have no chromatic aberration. Convex lenses are cast from SiO₂.",
        ("chromatic aberration", "Convex lenses"),
    ),
]
PROSE = "Glass is made from sand."

pytestmark = pytest.mark.filterwarnings("ignore:(These parts|Sentences) of")


@pytest.fixture
def rows(tmp_path):
    def read(name, content=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [row for row in read_rows(tmp_path / name, **options) if not row.heading]

    return read


@pytest.fixture
def texts(rows):
    return lambda *arguments, **options: [row.text for row in rows(*arguments, **options)]


@pytest.mark.parametrize("suffix", ["md", "html", "docx", "odt", "rtf", "epub", "tex", "ipynb"])
def test_a_lesson_reads_the_same_in_every_format(rows, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    if suffix == "md":
        path.write_text(LESSON, "utf-8")
    else:
        command = [pypandoc.get_pandoc_path(), "--standalone", "--output", path]
        subprocess.run(command, input=LESSON.encode(), check=True)
    found = rows(path.name)
    assert [(row.text, row.terms) for row in found] == TAUGHT
    assert found[0].title == ("" if suffix == "ipynb" else "Lenses")


def test_a_document_may_be_gzipped_or_misnamed(texts):
    rich = rb"{\rtf1\ansi Glass is made from sand.\par}"
    assert texts("a.txt", rich) == texts("a.RTF.gz", gzip.compress(rich)) == [PROSE]


def test_the_whole_text_has_the_exercises_too(texts):
    assert "Mirrors were first made in Peru. Say why." in texts("a.md", LESSON, whole=True)


@pytest.mark.parametrize(
    ("name", "written", "read"),
    [
        ("a.html", "<math><mi>π</mi><msup><mi>r</mi><mn>3</mn></msup></math>", "πr³"),
        ("a.html", "2 <math><mo>×</mo></math> 10<sup>−7</sup>", "2 × 10⁻⁷"),
        ("a.html", "CO<sub>3</sub><sup>2−</sup>", "CO₃²⁻"),
        ("a.html", "3<sup>k+1</sup> or (x + 1)<sup>3</sup>", "3^(k+1) or (x + 1)³"),
        ("a.html", "9 feet<sup>2</sup> on the 4<sup>th</sup>", "9 feet² on the 4th"),
        ("a.html", 'glass<sup><a href="#n">2</a></sup> in Jena,<sup>3</sup>', "glass in Jena,"),
        ("a.html", '<span style="display:none"><math><mi>z</mi></math></span><img class="mwe-math">', "z"),
        ("a.md", r"$\frac{a+b}{2}h$", "((a + b)/2)h"),
        ("a.md", r"$\sqrt{x+1}$ or \(y^2\)", "√(x + 1) or y²"),
        ("a.md", "$a*b*c$, x^2 + y^2", "a*b*c, x^2 + y^2"),
        ("a.md", "$5 or $6-$7, or US$7 to US$8", "$5 or $6-$7, or US$7 to US$8"),
        ("a.md", "marks[2][1] of a Set<Integer>", "marks[2][1] of a Set<Integer>"),
        ("a.md", "**flint**{: .term} *glass*{: #g} [@abbe, p. 3]", "flint glass"),
        ("a.md", r"[[Lens|lenses]] ([\[link\]](#f))", "lenses"),
        ("a.tex", r"$v_0^2$ \cite{abbe}", "v₀²"),
    ],
)
def test_formulas_keep_their_meaning_and_markup_goes(texts, name, written, read):
    assert texts(name, f"We take {written} here.") == [f"We take {read} here."]


@pytest.mark.parametrize(
    "other",
    [
        "<nav>Home is here.</nav>",
        "<footer>We own this page.</footer>",
        '<div class="cookie-notice">We use cookies.</div>',
        "<p hidden>Glass is a metal.",
        '<p style="DISPLAY: none">Glass is a metal.</p>',
        '<style>.key{display:none}</style><p class="key">Glass is a metal.</p>',
        "<figure><img src=a><figcaption>A kiln is hot.</figcaption></figure>",
        '<div data-type="exercise"><div data-type="solution">Glass is a metal.</div></div>',
        '<p>Watch <a href="v">this film</a> about a kiln in Murano.</p>',
        '<ul><li><a href="b">The next chapter</a></ul>',
        "<details><summary>Answer</summary><p>Glass is a metal.</p></details>",
        "<p>By the end of this section, you will be able to:</p><ul><li>Melt sand.</ul>",
        "<p><b>Exercises</b></p><p>1. Glass is a metal.</p>",
        "<div><div><h2>3.1 Self-Check Questions</h2></div><p>Glass is a metal.</p></div>",
        "<h2>Problems</h2><ol><li>Melt sand.</ol><h2>Solutions</h2><p>It is hot.</p><h2>Sand</h2>",
    ],
)
def test_what_does_not_teach_is_left_out_and_takes_no_prose_with_it(texts, other):
    assert texts("a.html", f"<p>It melts.</p>{other}<p>{PROSE}</p>") == ["It melts.", PROSE]


@pytest.mark.parametrize(
    "source",
    [
        f"# Solutions\n\n{PROSE}",
        f"# Exercise\n\n{PROSE}",
        f"## Problems\n\n- {PROSE}",
        f"# Cookies\n\n{PROSE}",
        f'!!! tip "Sand"\n\n    {PROSE}\n\n!!! question\n    Glass is a metal.\n',
        '<div class="note" markdown="1">\n*Glass* is made from sand.\n</div>\n',
        f"::: {{.callout-note}}\n{PROSE}\n:::",
        f"{PROSE}\n\n::: notes\nSam failed.\n:::\n\n::: {{.notes}}\nAsk Sam.\n:::",
    ],
)
def test_prose_is_read_under_any_heading_and_in_any_note(texts, source):
    assert texts("a.md", source) == [PROSE]


@pytest.mark.parametrize(
    "marking",
    [
        "<p>A <dfn>focal point</dfn> is <b>not</b> large. <b>Note:</b> it is hot.</p>",
        '<p>A <span data-type="term">focal point</span> is small.</p>',
        "<dl><dt>Focal point (F)<dd>Where rays meet.</dl>",
        "<h2>Key Terms</h2><ul><li>focal point – where rays meet</ul>",
        "<h2>Vocabulary</h2><table><tr><td>Focal point<td>rays</table>",
        '<div class="glossary"><p>Focal point: where rays meet.</p></div>',
    ],
)
def test_a_term_is_found_wherever_it_was_marked(rows, marking):
    first, *_ = rows("a.html", f"<p>Note that rays do not miss the focal points.</p>{marking}")
    assert first.terms == ("focal points",)


def write_pdf(path, *pages):
    """Each page is a list of (points from the left, points from the top, text, its style)."""
    with rc_context({"pdf.fonttype": 42}), PdfPages(path) as file:
        for page in pages:
            figure = Figure(figsize=(500 / 72, 700 / 72))
            for x, y, text, style in page:
                figure.text(x / 500, 1 - y / 700, text, **style)
            if not page:
                figure.figimage([[0, 1], [1, 0]])
            file.savefig(figure)


def test_a_pdf_gives_whole_sentences_with_their_powers_and_terms(rows, tmp_path):
    head = (50, 60, "A Book of Optics", {})
    write_pdf(
        tmp_path / "a.pdf",
        [
            head,
            (50, 150, "Lenses", {"size": 18}),
            (50, 200, "Light covers 10", {}),
            (127, 196, "8", {"size": 7}),
            (135, 200, "metres in a third of a second. A", {}),
            (294, 200, "lens", {"weight": "bold"}),
            (50, 212, "slows it. The first was ground by a maker of spec-", {}),
            (50, 224, "tacles, who had come to the Netherlands from", {}),
            (250, 580, "7", {}),
        ],
        [head, (50, 150, "Westphalia in 1594.", {}), (250, 660, "8", {})],
    )
    (row,) = rows("a.pdf")
    assert (row.title, row.terms) == ("Lenses", ("lens",))
    assert row.text == (
        "Light covers 10⁸ metres in a third of a second. A lens slows it. The first was ground by a maker of "
        "spectacles, who had come to the Netherlands from Westphalia in 1594."
    )


def test_a_bold_word_that_a_pdf_splits_is_whole(texts, tmp_path):
    mono, bold = {"family": "monospace"}, {"family": "monospace", "weight": "bold"}
    above = [(50, 200, "Glass is ground for ", mono), (50 + 6.02 * 20, 200, "spec-", bold)]
    write_pdf(tmp_path / "a.pdf", [*above, (50, 212, "tacles", bold), (50 + 6.02 * 7, 212, "in Jena.", mono)])
    assert texts("a.pdf") == ["Glass is ground for spectacles in Jena."]


FULL_LINE = "In the far north, the air on a winter night can fall to"


@pytest.mark.parametrize(
    "below", ["- 15 degrees.", "– or near – the point where oil sets.", "15. No lens survives that."]
)
def test_a_dash_or_a_number_that_starts_a_wrapped_line_of_a_pdf_is_kept(texts, tmp_path, below):
    write_pdf(tmp_path / "a.pdf", [(50, 200, FULL_LINE, {}), (50, 212, below, {})])
    assert texts("a.pdf") == [f"{FULL_LINE} {below}"]


@pytest.mark.parametrize(
    ("above", "marks"),
    [(FULL_LINE, ["-", "-"]), (FULL_LINE, ["9.", "10."]), (FULL_LINE, ["•"]), (f"{FULL_LINE}:", ["-"])],
)
def test_a_list_under_a_full_line_of_a_pdf_keeps_its_items(texts, tmp_path, above, marks):
    items = [(50, 212 + 12 * at, f"{mark} {FULL_LINE} zero", {}) for at, mark in enumerate(marks)]
    write_pdf(tmp_path / "a.pdf", [(50, 200, above, {}), *items])
    assert texts("a.pdf") == [above, *[f"{FULL_LINE} zero"] * len(marks)]


@pytest.mark.parametrize(
    ("marks", "below"), [("-", "- 15 degrees."), ("–", "– 15 degrees."), ("{}.", "15. No lens survives.")]
)
def test_a_dash_or_a_number_that_hangs_under_an_item_of_a_pdf_is_kept(texts, tmp_path, marks, below):
    first, second = f"{marks.format(1)} {FULL_LINE}", f"{marks.format(2)} The coast is mild."
    write_pdf(tmp_path / "a.pdf", [(50, 200, first, {}), (62, 212, below, {}), (50, 224, second, {})])
    assert texts("a.pdf") == [f"{FULL_LINE} {below}", "The coast is mild."]


@pytest.mark.parametrize("places", [[(62, 212), (62, 224)], [(260, 100)]], ids=["nested", "next column"])
def test_an_item_of_a_pdf_need_not_stand_under_the_one_before(texts, tmp_path, places):
    items = [(*place, "- The coast is mild.", {}) for place in places]
    write_pdf(tmp_path / "a.pdf", [(50, 200, f"- {FULL_LINE} zero", {}), *items])
    assert texts("a.pdf") == [f"{FULL_LINE} zero", *["The coast is mild."] * len(places)]


def test_half_a_fraction_in_a_pdf_is_no_fact(texts, tmp_path):
    pieces = [(50, 200, f"{PROSE} Its share of the whole is"), (310, 192, "3"), (310, 212, "4")]
    pieces += [(330, 200, "by weight. It melts.")]
    write_pdf(tmp_path / "a.pdf", [(*piece, {}) for piece in pieces])
    assert " ".join(texts("a.pdf")) == f"{PROSE} It melts."


def placed(*pieces):
    """Pieces of one line, each as (text, points above the line, size), with no space between them."""
    x = 50
    for text, rise, size in pieces:
        yield x, 200 - rise, text, {"size": size, "family": "monospace"}
        x += 0.602 * size * len(text)


def test_a_raised_number_in_a_pdf_is_a_power_unless_a_footnote_has_it(texts, tmp_path):
    line = list(placed(("The kiln fired 4,500", 0, 10), ("3", 4, 7), (f" panes. {PROSE}", 0, 10)))
    write_pdf(tmp_path / "a.pdf", line)
    assert texts("a.pdf") == [f"The kiln fired 4,500³ panes. {PROSE}"]
    write_pdf(tmp_path / "a.pdf", [*line, (50, 560, "3 Ask Roe.", {"size": 8})])
    with pytest.warns(QgitWarning, match="1 with a raised number"):
        assert texts("a.pdf") == [PROSE, "Ask Roe."]


def test_signs_printed_in_one_place_are_an_accented_letter_or_are_unreadable(texts, tmp_path):
    mono = {"family": "monospace"}
    line = [(50, 200, "Glass came from K¨", mono), (50 + 6.02 * 17, 200, "oln.", mono)]
    line += [(50, 212, "Its mass is /", mono), (50 + 6.02 * 12, 212, "= 5.", mono)]
    write_pdf(tmp_path / "a.pdf", line)
    with pytest.warns(QgitWarning, match="1 with a character"):
        assert texts("a.pdf") == ["Glass came from Köln."]


def test_a_letter_under_a_rule_in_a_pdf_is_a_formula_and_one_above_a_rule_is_not(texts, tmp_path):
    with rc_context({"pdf.fonttype": 42}):
        figure = Figure(figsize=(500 / 72, 700 / 72))
        for y, text, rule in ((500, "The mean x is small.", 508), (400, PROSE, 398.5)):
            figure.text(0.1, y / 700, text, family="monospace")
            figure.add_artist(Line2D([104 / 500, 110 / 500], [rule / 700] * 2, linewidth=0.4))
        figure.savefig(tmp_path / "a.pdf")
    with pytest.warns(QgitWarning, match="1 with a formula"):
        assert texts("a.pdf") == [PROSE]


@pytest.mark.parametrize("width", [24, 29, 34, 41])
def test_narrow_columns_give_every_sentence_whole(texts, tmp_path, width):
    towns = ["Saint Petersburg", "Jena", "Murano", "Newcastle Upon Tyne", "Graz", "San Sebastian", "Bath"]
    prose = " ".join(
        f"Glassmakers of {one} sent Ana Roe of Northumberland Street to {other} in spring."
        for one, other in pairwise(towns * 2)
    )
    lines = textwrap.wrap(prose, width)
    columns = [
        [(30 + 240 * (at % 2), 150 + 13 * row, line, {}) for row, line in enumerate(column)]
        for at, column in enumerate(batched(lines, 7))
    ]
    write_pdf(tmp_path / "a.pdf", *(sum(page, []) for page in batched(columns, 2)))
    assert " ".join(found := texts("a.pdf")) == prose
    assert all(text.endswith("spring.") for text in found)


def test_a_pdf_is_read_in_the_order_in_which_it_was_drawn(texts, tmp_path):
    left = [
        (30, 400, "The first lens of flint glass that was", {}),
        (30, 413, "sold in the north was made by", {}),
    ]
    right = [(260, 100, "Ana Roe, who worked in Jena.", {})]
    write_pdf(tmp_path / "a.pdf", [*left, *right, (30, 250, "12 Lenses broke.", {"size": 7})])
    assert texts("a.pdf") == [" ".join(piece[2] for piece in left + right), "12 Lenses broke."]


def test_front_matter_gives_only_the_title(rows):
    (row,) = rows("a.md", f"--- \r\ntitle: 'Sand: a <story>' \r\nlayout: page\r\n--- \r\n{PROSE}")
    assert (row.title, row.text) == ("Sand: a <story>", PROSE)


def test_a_scan_is_refused_and_a_scanned_page_is_named(texts, tmp_path, monkeypatch):
    write_pdf(tmp_path / "scan.pdf", [])
    with pytest.raises(QgitError, match="a scan"):
        texts("scan.pdf")
    write_pdf(tmp_path / "a.pdf", [(50, 200, PROSE, {})], [])
    with pytest.warns(QgitWarning, match="not read: 2"):
        assert texts("a.pdf") == [PROSE]
    with pytest.raises(QgitError, match="is damaged"):
        texts("cut.pdf", (tmp_path / "a.pdf").read_bytes()[:300])
    monkeypatch.setattr(pdf, "MOST_PAGES", 1)
    with pytest.raises(QgitError, match="past the limit"):
        texts("a.pdf")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.DOCX", b"PK\x03\x04\xff", "is damaged, has a password, or is not Word"),
        ("a.epub", b"PK\x05\x06" + bytes(18), "is damaged, or is not EPUB"),
        ("a.pdf", PROSE, "is damaged, or is not PDF"),
        ("a.ipynb", '{"cells": [', "is damaged"),
        ("a.tex", r"\begin{itemize} \item {a", "is damaged, or is not LaTeX"),
        ("a.tex", "Caf\xe9".encode("latin-1"), "not UTF-8"),
        ("a.md", "## Exercises\n\n1. Why?", "no prose"),
        ("a.html", "", "no prose"),
        pytest.param("a.html", "<div>Glass. " * 300, "inside one another", id="deep"),
        ("missing.odt", None, "cannot be read"),
    ],
)
def test_an_unusable_document_names_the_cause(texts, name, content, message):
    with pytest.raises(QgitError, match=message):
        texts(name, content)


def test_the_limit_counts_what_a_file_unpacks_to(texts, tmp_path, monkeypatch):
    monkeypatch.setattr(converting, "LARGEST_FILE", 1000)
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("word/document.xml", " " * 2000)
    with pytest.raises(QgitError, match="1,000 bytes unpacked"):
        texts("a.docx")


@pytest.mark.parametrize(("limit", "value"), [("SECONDS", 0), ("GIGABYTES", 0.005)])
def test_pandoc_is_stopped_at_its_limits(texts, monkeypatch, limit, value):
    monkeypatch.setattr(converting, limit, value)
    with pytest.raises(QgitError, match=f"past the limit of {value} "):
        texts("a.md", f"{PROSE}\n\n" * 20_000)


def test_no_included_file_and_no_address_is_read(texts, tmp_path):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    (other := tmp_path / "other.tex").write_text("This is private.")
    with pytest.warns(QgitWarning, match="other.tex, which is not read"):
        assert texts("a.tex", f"{PROSE}\n\n\\input{{{other}}}\n") == [PROSE]
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/a"
        page = f'<p>{PROSE}</p><iframe src="{address}"></iframe><img src="{address}">'
        found = [texts(name, page) for name in ("a.html", "a.md")]
        server.shutdown()
    assert (found, requests) == ([[PROSE], [PROSE]], [])


def test_a_number_between_paragraphs_is_kept(texts):
    lines = ["The number of lenses that he ground was", "42", "in all, and each went to Graz."]
    assert texts("a.txt", "\n\n".join(lines)) == lines
