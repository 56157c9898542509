"""The records of a document: what a reader sees of its main text, a paragraph at a time."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from itertools import groupby
from pathlib import Path

from bs4 import BeautifulSoup, NavigableString, Tag
from soupsieve import SelectorSyntaxError

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.readers import lessons, unreadable
from qgit_lib.own_text.readers.converting import to_html
from qgit_lib.own_text.readers.formulas import write_formulas
from qgit_lib.own_text.readers.prose import CITATION, marked_paragraph
from qgit_lib.own_text.readers.records import COLUMNS, FAULT, STRUCTURE, RawRow, column_name, fields_among
from qgit_lib.own_text.readers.unreadable import CUT, LETTER, MACRO, MARKS, PICTURE, POINTER, SYMBOL_FONT

DEEPEST = 200  # elements; the time to read a text grows with its depth

_BLOCK = re.compile(
    r"\[document\]|address|article|aside|blockquote|body|(fig)?caption|center|d[dlt]|details|div|fieldset|figure"
    r"|footer|form|h[1-6]|header|legend|li|main|nav|[ou]l|p|section|summary|t[dhr]|table"
)
_UNSEEN = """title, script, style, template, noscript, iframe, video, audio, pre, s, del, strike, rt, rp,
    [hidden]:not([hidden=until-found]), [aria-hidden=true], .hidden, .d-none, .content-hidden,
    .sr-only, .visually-hidden, .screen-reader-text, .footnote-back, .headerlink, .mw-editsection"""
_OBJECTS = "img, svg, object, embed, button, textarea, select, input:not([type=checkbox], [type=hidden])"
# The classes, roles and types of what is written inside a sentence, and shown beside it.
_BESIDE = re.compile(
    r"(side|margin|foot)-?note|note(ref)?|page-?(break|num(ber)?|no)|line-?num|tooltip-?text"
)
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_FURNITURE = """nav, header, footer, dialog, aside:not(main *, article *, section *), [role=navigation],
    [role=banner], [role=contentinfo], [role$=dialog], [role=complementary], [role=search], .navbar, .nav,
    .menu, .breadcrumb, .breadcrumbs, .toc, .navbox, .sidebar, .footer, div#toc, div#sidebar, div#footer,
    div[class*=cookie- i], div[id*=cookie- i], div[class*=consent i], div[id*=-consent i]"""
_NOT_TEXT = re.compile(
    r"^\[[ xX]\] |^[☐☒] | ?\((https?://|www\.)[^\s)]*\)"  # a tick, an address in brackets
    rf"| ?\(([Ss]ee )?(\[link\]|(Figure|Fig\.|Table)\s([\d.]+[a-z]?|{POINTER}))\)"  # a pointer in brackets
)


def document_records(path: Path, kind: str, whole: bool) -> list[RawRow]:
    """A record for each paragraph, heading and item, and each row of a table with a context column.

    Unless the `whole` text is wanted, only what teaches is kept.
    """
    page, title = _main_text(_parsed(path, kind))
    tables = {id(table): rows for table in page.find_all("table") if (rows := _table_records(table))}
    lessons.mark_glossaries(page)
    blocks = list(_blocks(page, tables))
    if tables and all(id(block.tag) in tables or block.level for block in blocks):  # rows under a title
        return [record for rows in tables.values() for record in rows]
    taught, terms, entries, unread = lessons.teaching(blocks)
    lost: Counter[str] = Counter()
    if not title and taught and taught[0] is blocks[0] and taught[0].level:  # unless it is one of many alike
        alike = sum(block.level == taught[0].level for block in blocks)
        title = taught[0].text if alike == 1 or taught[0].level == lessons.BY_ITS_LOOK else ""
    title = " ".join(re.sub(f"[{MARKS}]", "…", title.replace(PICTURE, "")).split())
    records = []
    for block in blocks if whole else taught:
        if id(block.tag) in tables:
            records += tables[id(block.tag)]
        elif block.kind not in ("td", "th") or len(block.text.split()) > 2:  # a bare figure needs its table
            text = unreadable.readable(block.text, lost)
            known = {"terms": lessons.terms_in(text, terms), "heading": block.level, "title": title}
            records += [{"context": text, STRUCTURE: known}] if any(map(str.isalpha, text)) else []
    glossary = tuple(entry for entry in entries if whole or _is_whole(" ".join(entry), lost))
    if unread and not whole:
        message = f"These parts of {path} are left out, as no part of its lesson: {'; '.join(unread)}."
        warnings.warn(message, QgitWarning, stacklevel=2)
    if lost:
        causes = "; ".join(f"{count} with {cause}" for cause, count in lost.most_common())
        warnings.warn(f"Sentences of {path} are left out: {causes}.", QgitWarning, stacklevel=2)
    if glossary and not records:
        records = [{"context": title or "Glossary", STRUCTURE: {"heading": 1, "title": title}}]
    if not records:
        why = "No sentence could be read whole" if lost else "Code, menus and exercises are left out"
        raise QgitError(f"{path} has no prose to read. {why}.")
    records[-1][STRUCTURE] = records[-1].get(STRUCTURE, {}) | {"glossary": glossary}
    # Among numbered paragraphs, a table's own ids would be mistaken for theirs.
    return [record | dict.fromkeys(COLUMNS["id"]) for record in records]


def _is_whole(text: str, lost: Counter[str]) -> bool:
    return unreadable.readable(text, lost).split() == text.split()


def _parsed(path: Path, kind: str) -> BeautifulSoup:
    source = re.sub(r"(?i)<br\b[^<>]*>\n?", "\n", to_html(path, kind))
    source = re.sub(r"(?i)<font\b[^<>]*face=\W?(symbol|wingdings)[^<>]*>(?=\w)", LETTER, source)
    with warnings.catch_warnings(action="ignore"):  # that a short text looks like a file's name, or like XML
        page = BeautifulSoup(re.sub(r"(?i)</?font\b[^<>]*>", "", source), "lxml")  # old pages never close it
    depths = {id(page): 0}
    for tag in page.find_all():
        depths[id(tag)] = depths[id(tag.parent)] + 1
    if max(depths.values()) > DEEPEST:
        raise QgitError(f"{path} is past the limit of {DEEPEST} elements inside one another. Close its tags.")
    return page


def _main_text(page: BeautifulSoup) -> tuple[Tag, str]:
    """The page without what is hidden or stands around its text, and its title."""
    _apply_styles(page)
    write_formulas(page)
    has_mathml = page.find("math") is not None
    for picture in page.select(_OBJECTS):
        repeats = has_mathml and "math" in str(picture.get("class"))
        picture.string = "" if repeats or picture.find_parent(re.compile("^h[1-6]$")) else PICTURE
    for span in page.find_all(["span", "small", "a"]):
        text, before = span.get_text(), str(span.previous_sibling or "")[-1:]
        if any(map(_BESIDE.fullmatch, lessons.labels_of(span))):
            span.string = PICTURE if "note" in lessons.labels_of(span) else ""  # a "note" may be a word
        elif span.get("class") and before.isalnum() and re.fullmatch(r"[A-Z][a-z]* .*[.?!]", text):
            span.string = CUT  # a note of some other class, which would run into the word before it
        elif SYMBOL_FONT.search(re.sub(r"[^;]*font-family: *", '"', str(span.get("style", "")))):
            span.string = unreadable.in_symbol_font(text)
        elif span.get("data-reference") and text.startswith("["):  # LaTeX's label, in place of its number
            span.string = POINTER
    stated, named = (_take_title(page.select_one(place)) for place in ("#title-block", "head > title"))
    for unseen in [*page.select(_UNSEEN), *page.find_all(style=_HIDING_STYLE)]:
        if not (unseen.name == "span" and unseen.find("math")):  # sites show a picture of the formula instead
            unseen.clear()
    main = page.select_one("main, [role=main]") or page
    for furniture in main.select(_FURNITURE):
        if not (furniture.name == "body" or furniture.find(["h1", "article"])):
            furniture.clear()
    headings = [heading for heading in main.find_all("h1") if heading.contents]
    return main, stated or (_take_title(copy(headings[0])) if len(headings) == 1 else "") or named


def _apply_styles(page: BeautifulSoup) -> None:
    """Copy to its elements each rule of the page's own that hides, raises or redraws text on any screen."""
    sheet = " ".join(style.text for style in page.select("style:not([media=print])"))
    sheet = re.sub(r"/\*.*?\*/|<!--|-->|@media +(screen|all)\s*\{", ";", sheet, flags=re.DOTALL)
    sheet = re.sub(r"@media[^{}]*\{([^{}]*\{[^{}]*\})+\s*\}", ";", sheet)
    for selectors, rule in re.findall(r"(?<![^{};])([^{};]+)\{([^{}]*)\}", sheet):
        if _HIDING_STYLE.search(rule) or re.search(r"(?i)vertical-align: *su|symbol|dings|mt extra", rule):
            for selector in re.split(r",(?![^()]*\))", selectors):
                with suppress(SelectorSyntaxError, NotImplementedError):  # "::before" selects no element
                    for tag in page.select(selector):
                        tag["style"] = f"{rule};{tag.get('style', '')}"


def _take_title(tag: Tag | None) -> str:
    return tag.extract().get_text().strip() if tag else ""


def _blocks(page: Tag, tables: dict[int, list[RawRow]]) -> Iterator[lessons.Block]:
    def holder(string: NavigableString) -> Tag:
        """The table of records that `string` is in, or else its innermost block."""
        blocks = [tag for tag in string.parents if _BLOCK.fullmatch(tag.name)]
        return next((tag for tag in blocks if id(tag) in tables), blocks[0])

    texts = (string for string in page.find_all(string=True) if type(string) is NavigableString)
    for _, group in groupby(texts, lambda string: id(holder(string))):
        strings = list(group)
        tag = holder(strings[0])
        if id(tag) in tables:
            yield lessons.Block("", tag, [])
        elif any(re.search(rf"[\w{MACRO}]", string) and not string.find_parent("math") for string in strings):
            for text in marked_paragraph(unreadable.with_marks(_plain(strings)).strip()):
                if re.search(rf"[^\W\d]|{MACRO}", text):
                    yield lessons.Block(text.replace("\xad", ""), tag, strings)


def _plain(strings: list[NavigableString]) -> str:
    """A block's text without citation marks and pointers. In code, such as `items [1]`, brackets stay."""
    runs = groupby(strings, lambda string: string.find_parent(["code", "math"]) is not None)
    text = "".join("".join(run) if code else CITATION.sub("", "".join(run)) for code, run in runs)
    return re.sub(r"(?<=[\w)]) (?=[.,](?! \.)(\s|$))", "", _NOT_TEXT.sub("", re.sub("[ \t\xa0]+", " ", text)))


def _table_records(table: Tag) -> list[RawRow]:
    rows = [[cell.get_text().strip() for cell in row.find_all(["th", "td"])] for row in table.find_all("tr")]
    names = list(map(column_name, rows[0])) if rows else []
    fields = fields_among(names)
    # Beside unknown columns alone, a heading such as "Sentence" may mean anything.
    if "text" not in fields or not (fields["text"] == "context" or len(fields) > 1 or len(names) == 1):
        return []
    fault = {FAULT: "The row has a formula, a picture or a character that cannot be read."}
    return [
        dict(zip(names, row, strict=False)) | (fault if re.search(f"[{MARKS}]", "".join(row)) else {})
        for row in rows[1:]
        if any(row)
    ]
