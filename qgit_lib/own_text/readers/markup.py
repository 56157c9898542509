"""The records of Markdown and HTML: the paragraphs, without their markup."""

import re
import warnings
from itertools import groupby

from bs4 import BeautifulSoup, NavigableString, Tag
from markdown_it import MarkdownIt

from qgit_lib.own_text.readers.prose import CITATION, markdown_paragraph
from qgit_lib.own_text.readers.records import COLUMNS, Record, column_name, fields_among

_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_INLINE = re.compile("a|abbr|b|cite|code|dfn|em|font|i|ins|kbd|mark|q|small|span|strong|sub|sup|time|u|var")
_UNREAD = "title script style nav pre template noscript svg math s del".split()  # noqa: SIM905
_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)\n\w+ ?[:=].*?\n\1\n", re.DOTALL)
_FOOTNOTE = re.compile(r"^\[\^[\w-]+\]:", re.MULTILINE)
_NOT_TEXT = re.compile(
    r"^\[[ xX]\] | ?\((https?://|www\.)[^\s)]*\)| ?\b(https?://|www\.)\S*[\w/]"
)  # tick, URL


def markup_records(source: str, markdown: bool) -> list[Record]:
    """A record for each paragraph, heading and item, and each row of a table with a context column."""
    if markdown:
        source = _FOOTNOTE.sub("\n", _FRONT_MATTER.sub("", source))
        source = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source)
    else:
        source = " ".join(source.split())  # a line break in HTML is only a space
    for name in _UNREAD:  # a tag that is only mentioned, and so never closed, must not hide all that follows
        last = source.lower().rfind(f"</{name}>") + 1
        source = source[:last] + re.sub(rf"(?i)<(?={name}[\s>])", "&lt;", source[last:])
    with warnings.catch_warnings(action="ignore"):  # that a short text looks like a file's name
        page = BeautifulSoup(re.sub(r"<br\b[^>]*>\n?", "\n", source), "html.parser")
    for unread in page.find_all(_UNREAD):
        unread.extract()
    for raised in page.find_all("sup"):
        before, text = raised.find_previous(string=True) or "", raised.get_text()
        if text.startswith("[") or re.search(r"[.,;:!?\"”)]$|[^\W\d]{4}$", before) and text.isdigit():
            raised.extract()  # a footnote's mark
        elif re.fullmatch(r"[-−+]?\d+", text):
            raised.string = f"^{text}"

    tables = {id(table): rows for table in page.find_all("table") if (rows := _table_records(table))}
    found: list[tuple[str, Record]] = []
    texts = (string for string in page.find_all(string=True) if type(string) is NavigableString)
    for _, group in groupby(texts, lambda string: id(_holder(string, tables))):
        strings = list(group)
        holder = _holder(strings[0], tables)
        if id(holder) in tables:
            found += [("table", record) for record in tables[id(holder)]]
            continue
        for text in markdown_paragraph(re.sub(" +", " ", _NOT_TEXT.sub("", _uncited(strings)))):
            # A table's cell with a bare name or figure says nothing without its row and column.
            if any(map(str.isalnum, text)) and (holder.name not in ("td", "th") or len(text.split()) > 2):
                found.append((holder.name, {"context": text}))
    if tables and all(kind in ("table", *_HEADINGS) for kind, _ in found):  # a table of rows, under a title
        return [record for kind, record in found if kind == "table"]
    # Among numbered paragraphs, a table's own ids would be mistaken for theirs.
    return [record | dict.fromkeys(COLUMNS["id"]) for _, record in found]


def _uncited(strings: list[NavigableString]) -> str:
    """A block's text without its citation marks. In code, such as `items[1]`, brackets are no marks."""
    runs = groupby(strings, lambda string: string.find_parent("code") is not None)
    return "".join("".join(run) if code else CITATION.sub("", "".join(run)) for code, run in runs)


def _holder(string: NavigableString, tables: dict[int, list[Record]]) -> Tag:
    """The table of records that `string` is in, or else its innermost block."""
    parents = list(string.parents)
    blocks = [tag for tag in parents if id(tag) in tables] or [
        tag for tag in parents if not _INLINE.fullmatch(tag.name)
    ]
    return blocks[0]


def _table_records(table: Tag) -> list[Record]:
    rows = [[cell.get_text().strip() for cell in row.find_all(["th", "td"])] for row in table.find_all("tr")]
    names = list(map(column_name, rows[0])) if rows else []
    fields = fields_among(names)
    # Beside unknown columns alone, a heading such as "Sentence" may mean anything.
    if "text" not in fields or not (fields["text"] == "context" or len(fields) > 1 or len(names) == 1):
        return []
    return [dict(zip(names, row, strict=False)) for row in rows[1:] if any(row)]
