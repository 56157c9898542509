"""A notebook's cells as HTML that needs no script and no network."""

import base64
import io
import re
from collections.abc import Collection
from html import escape
from urllib.parse import quote, urlsplit

import pandas as pd
from latex2mathml.converter import convert
from nbconvert.filters.ansi import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from qgit_lib.report import comparison
from qgit_lib.report.papers import anchor

CARRIED = "text/vnd.qgit."
# TeX that Jupyter draws but latex2mathml or a browser does not, and the same thing in other words.
TEX_REWRITES = {
    r"\\tag\{.*?\}": "",
    r"\{aligned\}": "{align*}",
    r"\\arg\b": r"\\operatorname{arg}",
    r"\\(math(?:bf|rm|cal)) +(\w)": r"\\\1{\2}",
}


def read_rows(carried: str) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(carried), dtype=str, keep_default_na=False)


def for_spreadsheets(results: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet would run a label that starts like a formula."""
    labels = ("table", "row", "column", "variant", "run")
    return results.assign(
        **{name: results[name].str.replace(r"^([=+@-])", r"'\1", regex=True) for name in labels}
    )


def cells_html(notebook: NotebookNode, pages: Collection[str]) -> str:
    """The body of a notebook's page, with its code folded. `pages` are the files that a link may lead to."""
    markdown = MarkdownWithMath(renderer=_Renderer(pages))
    parts = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and "navigation" not in cell.metadata.get("tags", ()):
            parts.append(f'<div class="prose">{markdown.render(cell.source)}</div>')
        elif cell.cell_type == "code":
            code = highlight(cell.source, PythonLexer(), HtmlFormatter(cssclass="highlight input"))
            parts.append(f"<details><summary>Code</summary>{code}</details>")
            parts += [_output_html(output, markdown) for output in cell.outputs]
    return "\n".join(parts)


def code_style() -> str:
    """The CSS for highlighted code."""
    return "\n".join(HtmlFormatter().get_token_style_defs(".highlight")).replace(" */\n", " */")


def mathml(tex: str, display: str = "block") -> str:
    """TeX as MathML, which browsers draw by themselves."""
    number = re.search(r"\\tag\{(.*?)\}", tex)
    plain = tex
    for pattern, replacement in TEX_REWRITES.items():
        plain = re.sub(pattern, replacement, plain)
    try:
        formula = convert(plain, display=display)
    except Exception:  # its errors share no base class, and one bad formula should not cost the page
        return f"<code>{escape(tex)}</code>"
    if display == "inline":
        return formula
    return f'<span class="equation">{formula}{f"<span>({escape(number[1])})</span>" if number else ""}</span>'


def _output_html(output: NotebookNode, markdown: MarkdownWithMath) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    plain = escape(strip_ansi(data.get("text/plain", "")))
    if "text/html" in data:
        html = re.sub(r"<style scoped>.*?</style>", "", data["text/html"], flags=re.DOTALL)
    elif "image/svg+xml" in data:
        html = data["image/svg+xml"]
    elif "image/png" in data:
        png = data["image/png"].strip()
        least = 0.75 * Image.open(io.BytesIO(base64.b64decode(png))).width  # any narrower is illegible
        html = f'<img alt="{plain}" style="min-width:{least:.0f}px" src="data:image/png;base64,{png}">'
    elif text := data.get("text/markdown", data.get("text/latex")):
        html = markdown.render(text)
    else:
        html = f"<pre>{plain}</pre>"
    if comparison.MIME in data:
        html += _csv_link(read_rows(data[comparison.MIME]))
    # A page keeps the rows that it shows, so they outlive a later run that fails or leaves it out.
    kind = next((kind for kind in data if kind.startswith(CARRIED)), None)
    carried = f' data-type="{escape(kind)}" data-rows="{escape(data[kind])}"' if kind else ""
    return f'<div class="output"{carried}>{html}</div>'


def _csv_link(rows: pd.DataFrame) -> str:
    """A table's own lines of results.csv. They are in the link itself, so a page needs no file beside it."""
    name = anchor(*rows.iloc[0][["paper", "table"]]) if len(rows) else "table"
    content = quote(for_spreadsheets(rows).to_csv(index=False, lineterminator="\n"), safe=",")
    link = f'<a download="{name}.csv" href="data:text/csv;charset=utf-8,{content}">This table as CSV</a>'
    return f"<p><small>{link}</small></p>"


class _Renderer(IPythonRenderer):
    def __init__(self, pages: Collection[str]) -> None:
        super().__init__(escape=False, exclude_anchor_links=True, allow_harmful_protocols=False)
        self.pages = pages

    def heading(self, text: str, level: int, **_: object) -> str:
        anchor = re.sub(r"<.*?>", "", text).replace(" ", "-")  # Jupyter's anchors, so links work in both
        return f'<h{level} id="{anchor}">{text}</h{level}>\n'

    def link(self, text: str, url: str, title: str | None = None) -> str:
        parts = urlsplit(url)
        if parts.path and not parts.scheme:
            page = parts.path.rpartition("/")[2].replace(".ipynb", ".html")
            if page not in self.pages:
                return text  # a file of the checkout, which a report may be far from
            url = parts._replace(path=page).geturl()
        return super().link(text, url, title)

    def inline_math(self, body: str) -> str:
        return mathml(body, "inline")

    def block_math(self, body: str) -> str:
        return mathml(body)

    def latex_environment(self, name: str, body: str) -> str:
        return mathml(body if name.startswith("equation") else rf"\begin{{{name}}}{body}\end{{{name}}}")
