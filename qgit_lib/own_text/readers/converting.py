"""Any document as HTML, by pandoc. HTML keeps the classes and attributes that say what each part is."""

import gzip
import html
import io
import json
import re
import subprocess
import warnings
import zipfile
import zlib
from functools import partial
from pathlib import Path

import pypandoc
from lxml import etree

from qgit_lib.disk import open_text
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.readers.office import mended
from qgit_lib.own_text.readers.pdf import pdf_html
from qgit_lib.own_text.readers.unreadable import CUT, FORMULA, MACRO, POINTER

LONGEST_TEXT = 10_000_000  # characters of a document, which is parsed whole
LARGEST_FILE = 100_000_000  # bytes, packed or unpacked, of a format that may hold pictures
SECONDS, GIGABYTES = 300, 4  # for pandoc, in which a LaTeX macro can expand for ever

# Pandoc, and not markitdown, because it also reads OpenDocument, RTF and LaTeX.
_READERS = {
    # Pandoc's own superscripts would raise the middle of "x^2 + y^2".
    "Markdown": "commonmark_x-smart-emoji-superscript-subscript"
    "-yaml_metadata_block-gfm_auto_identifiers-implicit_header_references",
    "LaTeX": "latex",
    "Word": "docx",
    "OpenDocument": "odt",
    "EPUB": "epub",
    "RTF": "rtf",
}
_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)[ \t]*\n[\w-]+ ?[:=].*?\n(\1|\.\.\.)[ \t]*\n", re.DOTALL)
_COMMENT = re.compile(  # Obsidian's, which "7 %% 2" is not, and Liquid's
    r"(?s)(?!(?<=\d )%% \d)%%.*?%%|\{%-? *comment *-?%\}.*?(endcomment *-?%\}|\Z)"
    r"|(?P<code>(?P<fence>```+|~~~+).*?(?P=fence)|`[^`\n]+`)"
)
# What other dialects of Markdown write, and how pandoc's says the same.
_DIALECTS = (
    (r"(?m)^([^#%\n].*[\w,*)]) *\n% .*(\n(?=\w))?", rf"\1 {CUT} "),  # a comment, or a wrapped "78 % of"
    (r"(?m)^(\([\w:-]+\)=|% .*)$| ?\{(?:foot)?cite(?::ps?)?\}`[^`]+`", ""),  # MyST's label, comment, citation
    (r"(?m)^([^\W\d].*[\w,] *\n)(?=[-+] \d.*\n(?!\s*[-+] ))", r"\1\\"),  # a wrapped "- 15 degrees" is no list
    (r"(?m)^(:{3,}) *(notes|\{ *\.notes *\})[ :]*$", r"\1 hidden"),  # a speaker's, which no slide shows
    (r"(?m)^[-*+>\d. ]*(?=\{(\w+=|#\d)[^{}\n]*\} *\S)", rf"\g<0>{FORMULA}"),  # a block's first words, "{x=1}"
    (r"\{term\}`([^`<]+?)(?: <[^`]+>)?`", r"<dfn>\1</dfn>"),
    (r"\{(su[bp])\}`([^`]+)`", r"<\1>\2</\1>"),
    (r"\{math\}`([^`]+)`", r"$\1$"),
    (r"\{[\w:-]+\}`[^`]+`", POINTER),
    (r"(?<=\d)\*(?=\d)", r"\\*"),  # a product, as in "2*3*4"
    (r"(?m)^[ \t]*(\{:[^{}\n]*\}|\^)[ \t]*$", ""),  # kramdown's attributes of a block, and its end
    (r"\{:[^{}\n]{0,200}\bterm\b[^{}\n]{0,200}\}", "{.term}"),
    (r"\{: ?[.#\w][^{}\n]*\}", ""),
    (r"(?m)^ {0,3}(</div>|<\w[^<>\n]* markdown=[^<>\n]*>)[ \t]*$", r"\g<0>\n"),  # Markdown goes on below
    (r"(?<=[\w)])\^([-−+]?\d+|\d*[-−+]|[a-z]{1,2})\^", r"<sup>\1</sup>"),
    (r"(?<![\w\]])\[\[(?:[^][|]+\|)?([^\W\d][^][|,]+)\]\](?!\()", r"\1"),  # a wiki's link
    (r"(?<=[\w/–-])\$(?=\d)", "&#36;"),  # a price, as in "$5-$8", ends no formula
    (r"(?<![\\$])\$(?=\d[^$\\]{0,300}\s[A-Za-z]{2,}\s)", "&#36;"),  # nor does "$5 and 10$" hold one
    (r"(?<=\d)\$(?=[,.;)/][^$\\]{0,300}\w\$)", "&#36;"),  # nor "5$, or 10$"
    (r"(?<=[\w)])~(\d+|[a-z])~", r"<sub>\1</sub>"),
    (r"\\\((?=[^()\n]{0,80}[\\^_=]\W?\w) *(.{1,300}?) *\\\)", r"$\1$"),
)
_ADMONITION = re.compile(
    r'(?m)^(?:!!!|\?\?\?\+?) *(?P<kind>[\w-]+)[^"\n]*(?:"(?P<title>.*)")? *\n'
    r"(?P<body>(?:(?: {4}|\t).*\n|\n)*)"
)
_DIRECTIVE = re.compile(  # those of MyST that hold prose
    r"(?m)^(?P<fence>`{3,}|:{3,}) ?\{(?:prf:)?(?P<kind>note|tip|hint|important|warning|caution|attention"
    r"|danger|admonition|seealso|topic|sidebar|margin|dropdown|definition|theorem|example|exercise|solution)\}"
    r"(?P<title>.*)\n(?::[\w-]+:.*\n)*(?P<body>(?:(?!(?P=fence)).*\n)*+)(?P=fence) *$"
)
_NEED_NO_END = set(re.split(" ", "br hr wbr img input col source p li dt dd tr td th div center"))
# Pandoc would drop the space that these commands make, or the name that they print.
_MEANT = dict.fromkeys(["quad", "qquad", "hfill"], r"\ ") | {"hspace": r"\ \vspace"}
_MEANT |= dict.fromkeys(["citet", "citeauthor", "citeyear", "textcite"], rf"{POINTER}\cite")
# The commands that pandoc skips and that print no words, each with the definition that it gets.
_LAYOUT = {
    r"(no)?indent|centering|ragged\w+|vfill|(small|med|big)skip|(new|clear\w*)page|make(title|index|at\w+)"
    r"|tableofcontents|protect|relax|xspace|appendix|tiny|small|(script|footnote|normal)size|[Ll]arge|LARGE"
    r"|[Hh]uge|\w\w(family|series|shape)|(normal|select)font|\w+spacing|sc|sf|pause|printindex": "{}",
    r"(no)?pagebreak": "[1][]{}",
    r"linebreak": r"[1][]{\ }",
    r"color|index|nocite|\w*(page|bibliography)style": "[2][]{}",
    r"(set|addto)(length|counter)": "[2]{}",
}
_SKIPPED_RIGHTLY = {"begin", "end", "bgroup", "egroup", "label", "vspace", "vskip", "hskip"}
_WORD = r"(?<![\\\w])[^\W\d]{3}|#\d"  # or a macro's parameter; a width or a placement has neither
_GROUP = r"\{(?:[^{}\n]|\{[^{}\n]*\})+\}"
# The groups after an environment's start. On the next line, one that opens with a command is styled text.
_ARGUMENTS = re.compile(
    r"(?P<begin>\\begin\{(?P<name>[^{}]+)\}(<[^<>\n]*>|\[[^][]*\])*) *(\n[ \t]*(?!\{\\))?"
    rf"(?P<groups>{_GROUP}( *({_GROUP}|\[[^][]*\]))*)(?P<ends_line>(?=[ \t]*[\n%}}]))?"
)
_CITED = r'<span class="citation"[^<>]*></span>'
_CITED_AS_A_NOUN = re.compile(
    rf"\b(?i:of|in|by|from|to|with|and|or|see|as|than|that|(un)?like|following)\s{_CITED}"
    rf"|(?:(?<=<p>)|(?<=[.?!,]\s)){_CITED}(?= [a-z])"
)


def to_html(path: Path, kind: str) -> str:
    """The document at `path`, whose format is `kind`."""
    if kind == "HTML":
        return _text(path, kind).replace("\n", " ")  # a line break in HTML is only a space
    if kind == "Markdown":
        return _markdown_html(_text(path, kind), path)
    if kind == "a notebook":
        return _markdown_html(_notebook_prose(path), path)
    if kind == "PDF":
        page = pdf_html(_bytes(path, kind), path)
    elif kind == "LaTeX":
        page = _latex_html(_text(path, kind), path)
    else:
        page, _ = _pandoc(_bytes(path, kind), kind, path)
    _check_size(len(page), LONGEST_TEXT, "characters", path, kind)
    return page


def _latex_html(source: str, path: Path) -> str:
    """Pandoc skips a command that it does not know, with its arguments. A second pass puts a mark there."""
    source = re.sub(r"\\[hv]space\*?\{[^{}]*\}(?=\s*\{)", r"\g<0>\\ ", source)  # the next group is text
    source = re.sub(r"(\\begin\{(multicols\*?|spacing)\})\s*\{[^{}]*\}", r"\1{}", source)  # and this is none
    page, messages = _pandoc(source.encode(), "LaTeX", path)
    for name in re.findall(r"Could not load include file (\S+(?<!\.sty)) ", messages):
        warnings.warn(f"{path} includes {name}, which is not read.", QgitWarning, stacklevel=2)
    marks = [rf"\def\{name}{{{text}}}" for name, text in _MEANT.items() if rf"\{name}" in source]
    for name in set(re.findall(r"Skipped '\\([A-Za-z]+)", messages)) - _SKIPPED_RIGHTLY - set(_MEANT):
        layout = (meant for names, meant in _LAYOUT.items() if re.fullmatch(names, name))
        marks.append(rf"\newcommand{{\{name}}}" + next(layout, rf"{{{MACRO}\unknown}}"))
    unknown = set(re.findall(r"Skipped '\\begin\{([^{}]+)\}", messages))
    marked = "".join(marks) + _ARGUMENTS.sub(partial(_arguments_apart, unknown), source)
    page = page if marked == source else _pandoc(marked.encode(), "LaTeX", path)[0]
    return _CITED_AS_A_NOUN.sub(POINTER, page)


def _arguments_apart(unknown: set[str], found: re.Match[str]) -> str:
    """Pandoc would run the arguments of an environment that it does not know into the first sentence."""
    if found["name"] not in unknown:
        return found[0]
    if found["ends_line"] is None:  # the groups may as well be that sentence's first words
        return found[0] + MACRO
    titles = [group for group in re.findall(_GROUP, found["groups"]) if re.search(_WORD, group)]
    return found["begin"] + "".join(rf"\begin{{title}}{title}\end{{title}}" for title in titles)


def _pandoc(source: bytes, kind: str, path: Path) -> tuple[str, str]:
    """The HTML and pandoc's messages. In its sandbox, it opens no included file, and no address."""
    command = [pypandoc.get_pandoc_path(), "+RTS", f"-M{GIGABYTES}g", "-RTS", "--sandbox", "--mathml"]
    command += ["--from", _READERS[kind], "--to", "html", "--verbose"]
    command += ["--wrap", "preserve" if kind == "Markdown" else "none"]
    command += ["--template", str(Path(__file__).with_name("pandoc.html"))]
    try:
        done = subprocess.run(command, input=source, capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired as error:
        raise QgitError(f"{path} is past the limit of {SECONDS} seconds to convert. Split it.") from error
    messages = done.stderr.decode(errors="replace")
    if "Heap exhausted" in messages:
        raise QgitError(f"{path} is past the limit of {GIGABYTES} GB of memory to convert. Split it.")
    if done.returncode:
        said = " ".join(re.sub(r"\[(INFO|WARNING)\] .*(\n  .*)*", "", messages).split())
        raise QgitError(f"{path} is damaged, or is not {kind}. Pandoc says: {said[:200]}")
    return done.stdout.decode().replace("\r\n", "\n"), messages


def _markdown_html(source: str, path: Path) -> str:
    front = _FRONT_MATTER.match(source)
    title = front and re.search(r"""(?m)^title ?[:=] *(["']?)(.+?)\1\s*$""", front[0])
    source = _ADMONITION.sub(_as_division, _FRONT_MATTER.sub("", source) + "\n")
    source = _DIRECTIVE.sub(_as_division, _DIRECTIVE.sub(_as_division, source))  # one may hold another
    source = _COMMENT.sub(partial(_outside_code, ""), source)
    for written, meant in _DIALECTS:
        source = re.sub(rf"{written}|(?P<code>`[^`\n]+`)", partial(_outside_code, meant), source)
    page, _ = _pandoc(source.encode(), "Markdown", path)
    # Pandoc takes "{x=1}" or "{#1}" among words for attributes. Real ones name a class or an id.
    page = re.sub(
        r'<span(?![^<>]* (class|id)="[A-Za-z])[^<>]* data-wrapper=[^<>]*>', rf"\g<0>{FORMULA}", page
    )
    if title:
        page = page.replace("<h1>", f"<h1>{html.escape(title[2])}", 1)
    # A tag that is never closed is text, as in "List<String>" or "a<b and c>d".
    tags = _NEED_NO_END | set(re.findall(r"</(\w+)>", page.lower()))
    opening = r"<(\w+)( [^<>=]*[^<>=/])?>"
    return re.sub(opening, lambda tag: tag[0] if tag[1].lower() in tags else html.escape(tag[0]), page)


def _outside_code(meant: str, found: re.Match[str]) -> str:
    return found["code"] or found.expand(meant)


def _as_division(note: re.Match[str]) -> str:
    """MkDocs indents a note's body and MyST fences it, either of which would make it code."""
    body, title = re.sub(r"(?m)^( {4}|\t)", "", note["body"]), html.escape(note["title"] or "")
    return f'<div class="{note["kind"]}"><div class="title">{title}</div>\n\n{body}\n</div>\n\n'


def _notebook_prose(path: Path) -> str:
    try:
        cells = json.loads(_bytes(path, "a notebook"))["cells"]
        prose = "\n\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
        prose.encode()
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise QgitError(f"{path} is damaged, or is not a notebook of Jupyter's format 4.") from error
    _check_size(len(prose), LONGEST_TEXT, "characters", path, "a notebook")
    return prose


def _text(path: Path, kind: str) -> str:
    with open_text(path) as file:
        text = file.read(LONGEST_TEXT + 1)
    _check_size(len(text), LONGEST_TEXT, "characters", path, kind)
    return text


def _bytes(path: Path, kind: str) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        _check_size(len(content), LARGEST_FILE, "bytes", path, kind)
        if kind in ("Word", "OpenDocument", "EPUB"):
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            _check_size(sum(part.file_size for part in parts), LARGEST_FILE, "bytes unpacked", path, kind)
        return mended(content, kind) if kind in _READERS else content
    except (zipfile.BadZipFile, etree.XMLSyntaxError, RuntimeError, LookupError, ValueError) as error:
        raise QgitError(f"{path} is damaged, has a password, or is not {kind}. Save it again.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise QgitError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _check_size(size: int, limit: int, unit: str, path: Path, kind: str) -> None:
    if size > limit:
        raise QgitError(f"{path} is past the limit for {kind}, {limit:,} {unit}. Split it.")
