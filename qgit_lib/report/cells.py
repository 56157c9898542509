"""A notebook's cells as HTML that needs no script and no network."""

import base64
import html
import io
import re
from collections.abc import Collection
from functools import partial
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
from qgit_lib.report.carried import LIVE, MIME_PREFIX, read_rows, results_csv, table_csv
from qgit_lib.report.comparison import MIME, with_plain_labels
from qgit_lib.report.markup import render
from qgit_lib.report.papers import anchor

CODE_STYLE = "\n".join(HtmlFormatter().get_token_style_defs(".highlight")).replace(" */\n", " */")
TABLE_ANCHOR = re.compile(r'(?<=<div class="comparison" id=")[^"]*')
# TeX that Jupyter draws but latex2mathml or a browser does not, and the same thing in other words.
TEX_REWRITES = {
    r"\\tag\{.*?\}": "",
    r"\{aligned\}": "{align*}",
    r"\\arg\b": r"\\operatorname{arg}",
    r"\\(math(?:bf|rm|cal)) +(\w)": r"\\\1{\2}",
}


def cells_html(notebook: NotebookNode, pages: Collection[str]) -> str:
    """The body of a notebook's page, with its code folded. `pages` are the files that a link may lead to."""
    markdown = MarkdownWithMath(renderer=_Renderer(pages))
    return render(
        "cells.html",
        cells=[cell for cell in notebook.cells if not (tagged(cell, LIVE) or tagged(cell, "navigation"))],
        prose=markdown.render,
        code=partial(highlight, lexer=PythonLexer(), formatter=HtmlFormatter(cssclass="highlight input")),
        output=partial(_output_html, markdown=markdown, anchors=set()),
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


def _output_html(output: NotebookNode, markdown: MarkdownWithMath, anchors: set[str]) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    shown: dict[str, object] = {"text": strip_ansi(data.get("text/plain", ""))}
    if "text/html" in data:
        unstyled = re.sub(r"<style scoped>.*?</style>", "", data["text/html"], flags=re.DOTALL)
        shown["html"] = TABLE_ANCHOR.sub(lambda found: _free_anchor(found[0], anchors), unstyled)
    elif "image/svg+xml" in data:
        shown["html"] = data["image/svg+xml"]
    elif "image/png" in data:
        png = data["image/png"].strip()
        shown |= {"png": png, "width": Image.open(io.BytesIO(base64.b64decode(png))).width}
    elif text := data.get("text/markdown", data.get("text/latex")):
        shown["html"] = markdown.render(text)

    # A table links to its own figures, as CSV and as LaTeX.
    name, csv = "table", ""
    if MIME in data:
        rows = read_rows(data[MIME])
        name = anchor(rows["paper"][0], rows["table"][0]) if len(rows) else name
        csv = results_csv(with_plain_labels(rows))
    elif "text/csv" in data:
        csv = table_csv(data["text/csv"])
    if csv:
        shown |= {"name": name, "csv": quote(csv, safe=","), "latex": quote(data.get("text/latex", ""))}
    mime = next((mime for mime in data if mime.startswith(MIME_PREFIX)), None)
    return render("inline/output.html", data=data, mime=mime, **shown)


def _free_anchor(name: str, taken: set[str]) -> str:
    """Take an anchor. A second table of one name gives it up to the first."""
    if name in taken:
        name = f"{name}-{len(taken)}"
    taken.add(name)
    return name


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
