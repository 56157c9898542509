"""A notebook's cells as HTML that needs no script and no network."""

import base64
import html
import io
import re
from collections.abc import Collection
from functools import partial
from itertools import chain, count
from urllib.parse import quote, urlsplit

from latex2mathml.converter import convert
from nbconvert.filters.ansi import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from qgit_lib.experiments.execution import tagged
from qgit_lib.report import latex
from qgit_lib.report.comparison import MIME
from qgit_lib.report.legend import Legend
from qgit_lib.report.markup import render
from qgit_lib.report.papers import anchor
from qgit_lib.report.site.carried import LIVE, MIME_PREFIX, read_rows, results_csv, table_csv

CODE_STYLE = "\n".join(HtmlFormatter().get_token_style_defs(".highlight")).replace(" */\n", " */")
TABLE_ANCHOR = re.compile(r'(?<=<div class="comparison" id=")[^"]*')
# TeX that Jupyter draws but latex2mathml or a browser does not, and the same thing in other words.
TEX_REWRITES = {
    r"\\tag\{.*?\}": "",
    r"\{aligned\}": "{align*}",
    r"\\arg\b": r"\\operatorname{arg}",
    r"\\(math(?:bf|rm|cal)) +(\w)": r"\\\1{\2}",
}


def cells_html(stem: str, notebook: NotebookNode, pages: Collection[str]) -> str:
    """The body of a notebook's page, with its code folded. `pages` are the files that a link may lead to."""
    markdown = MarkdownWithMath(renderer=_Renderer(pages))
    cells = [cell for cell in notebook.cells if not (tagged(cell, LIVE) or tagged(cell, "navigation"))]
    sections, heading = [], ""
    for cell in cells:
        if cell.cell_type == "markdown":
            heading = [heading, *re.findall(r"(?m)^#+ (.+)", cell.source)][-1]
        sections.append((stem[:2], heading))
    return render(
        "cells.html",
        cells=zip(cells, sections, strict=True),
        prose=markdown.render,
        code=partial(highlight, lexer=PythonLexer(), formatter=HtmlFormatter(cssclass="highlight input")),
        output=partial(_output_html, markdown=markdown, anchors=set(), files=set()),
    )


def prose_html(markdown: str, pages: Collection[str]) -> str:
    """Markdown as HTML, with its links to notebooks leading to their `pages`."""
    return MarkdownWithMath(renderer=_Renderer(pages)).render(markdown)


def mathml(tex: str, display: str = "block") -> str:
    """TeX as MathML, which browsers draw by themselves."""
    number = re.search(r"\\tag\{(.*?)\}", tex)
    plain = tex
    for pattern, replacement in TEX_REWRITES.items():
        plain = re.sub(pattern, replacement, plain)
    try:
        formula = convert(plain, display=display)
    except Exception:  # its errors share no base class, and one bad formula should not cost the page
        formula = None
    return render("inline/formula.html", formula=formula, tex=tex, display=display, number=number)


def _output_html(
    output: NotebookNode,
    section: tuple[str, str],
    markdown: MarkdownWithMath,
    anchors: set[str],
    files: set[str],
) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    shown: dict[str, object] = {"text": strip_ansi(data.get("text/plain", ""))}
    if "text/html" in data:
        unstyled = re.sub(r"<style scoped>.*?</style>", "", data["text/html"], flags=re.DOTALL)
        shown["html"] = TABLE_ANCHOR.sub(lambda found: _free_name(found[0], anchors), unstyled)
    elif "image/svg+xml" in data:
        shown["html"] = data["image/svg+xml"]
    elif "image/png" in data:
        png = data["image/png"].strip()
        shown |= {"png": png, "width": Image.open(io.BytesIO(base64.b64decode(png))).width}
    elif text := data.get("text/markdown", data.get("text/latex")):
        shown["html"] = markdown.render(text)

    if MIME in data or "text/csv" in data:
        name, csv, tex = _downloads(data, *section)
        shown |= {"name": _free_name(name, files), "csv": quote(csv, safe=","), "latex": quote(tex)}
    mime = next((mime for mime in data if mime.startswith(MIME_PREFIX)), None)
    return render("inline/output.html", data=data, mime=mime, **shown)


def _downloads(data: NotebookNode, number: str, heading: str) -> tuple[str, str, str]:
    """A table's name, CSV and LaTeX. One with no title of its own is known by its notebook and section."""
    tex = data.get("text/latex", "")
    if MIME not in data or (rows := read_rows(data[MIME])).empty:
        source = latex.escape(f"From qgit's notebook {number}: {heading}")
        titled = tex and f"\\noindent\\textbf{{{source}}}\n\n{tex}"
        return anchor(number, heading), table_csv(data.get("text/csv") or data[MIME]), titled
    paper, table = rows["paper"][0], rows["table"][0]
    interval = " low and high bound our 95% interval." if rows["low"].any() else ""
    rows.loc[0, "note"] = f"{Legend.of(paper, table, rows)}{interval}"
    return anchor(paper, table), results_csv(rows), tex


def _free_name(name: str, taken: set[str]) -> str:
    """Take an anchor or a file's name. A second table of one name gives it up to the first."""
    free = next(one for one in chain([name], (f"{name}-{n}" for n in count(2))) if one not in taken)
    taken.add(free)
    return free


class _Renderer(IPythonRenderer):
    def __init__(self, pages: Collection[str]) -> None:
        super().__init__(escape=False, exclude_anchor_links=True, allow_harmful_protocols=False)
        self.pages = pages

    def heading(self, text: str, level: int, **_: object) -> str:
        anchor = re.sub(r"<.*?>", "", text).replace(" ", "-")  # Jupyter's anchors, so links work in both
        return f'<h{level} id="{anchor}">{text}</h{level}>\n'

    def link(self, text: str, url: str, title: str | None = None) -> str:
        parts = urlsplit(url)
        if parts.scheme:
            return super().link(text, url, title)
        page = parts.path.rpartition("/")[2].replace(".ipynb", ".html")
        if page and page not in self.pages:
            return text  # a file of the checkout, which a report may be far from
        # The default would take a colon in a heading's anchor for the end of an unknown scheme.
        address = f"{page}#{parts.fragment}" if parts.fragment else page
        return f'<a href="{html.escape(address)}">{text}</a>'

    def inline_math(self, body: str) -> str:
        return mathml(body, "inline")

    def block_math(self, body: str) -> str:
        return mathml(body)

    def latex_environment(self, name: str, body: str) -> str:
        return mathml(body if name.startswith("equation") else rf"\begin{{{name}}}{body}\end{{{name}}}")
