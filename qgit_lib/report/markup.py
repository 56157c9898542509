"""A notebook's Markdown, code and outputs as HTML that needs no script and no network."""

import re
from collections.abc import Collection
from html import escape
from urllib.parse import urlsplit

from latex2mathml.converter import convert
from nbconvert.filters.ansi import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

CARRIED = "text/vnd.qgit."
# TeX that Jupyter draws but latex2mathml or a browser does not, and the same thing in other words.
TEX_REWRITES = {
    r"\\tag\{.*?\}": "",
    r"\{aligned\}": "{align*}",
    r"\\arg\b": r"\\operatorname{arg}",
    r"\\(math(?:bf|rm|cal)) +(\w)": r"\\\1{\2}",
}


def cells_html(notebook: NotebookNode, pages: Collection[str]) -> str:
    """The body of a notebook's page. `pages` are the files in the report that a link may lead to."""
    markdown = MarkdownWithMath(renderer=_Renderer(pages))
    parts = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            parts.append(f'<div class="prose">{markdown.render(cell.source)}</div>')
        elif cell.cell_type == "code":
            parts.append(highlight(cell.source, PythonLexer(), HtmlFormatter(cssclass="highlight input")))
            parts += [_output(output, markdown) for output in cell.outputs]
    return "\n".join(parts)


def code_style() -> str:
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


def _output(output: NotebookNode, markdown: MarkdownWithMath) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    if "text/html" in data:
        html = re.sub(r"<style scoped>.*?</style>", "", data["text/html"], flags=re.DOTALL)
    elif "image/svg+xml" in data:
        html = data["image/svg+xml"]
    elif "image/png" in data:
        source = f"data:image/png;base64,{data['image/png'].strip()}"
        html = f'<img alt="A plot made by the code above" src="{source}">'
    elif text := data.get("text/markdown", data.get("text/latex")):
        html = markdown.render(text)
    else:
        html = f"<pre>{escape(strip_ansi(data.get('text/plain', '')))}</pre>"
    # A page keeps the rows that it shows, so they outlive a later run that fails or leaves it out.
    kind = next((kind for kind in data if kind.startswith(CARRIED)), None)
    carried = f' data-type="{escape(kind)}" data-rows="{escape(data[kind])}"' if kind else ""
    return f'<div class="output"{carried}>{html}</div>'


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
