"""Word, OpenDocument, RTF and EPUB, rewritten where pandoc would read other text than their pages show."""

import io
import re
import zipfile
from collections.abc import Iterable

from bs4 import BeautifulSoup
from lxml import etree
from striprtf.striprtf import rtf_to_text

from qgit_lib.own_text.readers.formulas import formula_line
from qgit_lib.own_text.readers.unreadable import LETTER, PICTURE, RAISED, SYMBOL_FONT, in_symbol_font

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# In an OpenDocument paragraph, pandoc drops any other element with its text, such as a date field.
_ODT_KNOWN = re.compile("span|a|s|tab|line-break|note|bookmark.*|reference-mark.*|sequence|bibliography-mark")
_HIDDEN_PARAGRAPH = re.compile(rb"(?s)<p(\s[^<>]*(?:hidden|display\s*:\s*none).*?)</p>")
_OFF_THE_LINE = re.compile(r"^\W*\w{1,3}\W*$|\d+")  # what may be a script, in text that is raised or lowered
_RTF_TOKEN = re.compile(r"((?:\\'..|\\u-?\d+ ?|[^\\{}])++)|\\([a-z]+)(-?\d*) ?|\\.|.", re.DOTALL)


def mended(content: bytes, kind: str) -> bytes:
    """A file with no hidden text, with its fields as plain text, and with marks for what cannot be read."""
    if kind == "RTF":
        return "".join(_rtf(content.decode("latin-1"))).encode("latin-1")
    packed, copy = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(copy, "w") as written:
        for name in dict.fromkeys(packed.namelist()):
            if re.fullmatch(r"word/(document\d*|footnotes|endnotes)\.xml|content\.xml", name):
                root = _xml(packed, name)
                (_word if kind == "Word" else _open_document)(root, packed)
                etree.strip_elements(root, "hidden", with_tail=False)
                etree.strip_tags(root, "plain", f"{_W}fldSimple", f"{_W}customXml")
                written.writestr(name, etree.tostring(root, encoding="utf-8"))
            elif name.endswith(
                ("html", ".htm")
            ):  # pandoc keeps a division's attributes, but not a paragraph's
                written.writestr(name, _HIDDEN_PARAGRAPH.sub(rb"<div\1</div>", packed.read(name)))
            else:
                written.writestr(name, packed.read(name))
    return copy.getvalue()


def _xml(packed: zipfile.ZipFile, name: str) -> etree._Element:
    source = packed.read(name) if name in packed.namelist() else b"<none/>"
    return etree.fromstring(source, etree.XMLParser(resolve_entities=False))


def _word(root: etree._Element, packed: zipfile.ZipFile) -> None:
    styles = {style.get(f"{_W}styleId"): style for style in _xml(packed, "word/styles.xml")}

    def setting(run: etree._Element, name: str, key: str = "val") -> str | None:
        """The run's own, or else that of its style, of its paragraph's, or of those that they build on."""
        paragraph = next(run.iterancestors(f"{_W}p"), run)
        named = [*run.iterfind(f"{_W}rPr/{_W}rStyle"), *paragraph.iterfind(f"{_W}pPr/{_W}pStyle")]
        holders = [run]
        while named:
            style = styles.get(named.pop(0).get(f"{_W}val"), run)
            if style not in holders:
                holders.append(style)
                named[:0] = style.iterfind(f"{_W}basedOn")
        found = (one for holder in holders for one in holder.iterfind(f"{_W}rPr/{_W}{name}"))
        return next((one.get(f"{_W}{key}", "on") for one in found), None)

    for run in list(root.iter(f"{_W}r")):
        if setting(run, "vanish") in ("on", "1", "true"):
            run[:] = run.findall(f"{_W}fldChar")  # a field must still start and end
        for part in run:
            unknown = part.tag == f"{_W}sym" and part.get(f"{_W}font") != "Symbol"
            drawn = part.tag == f"{_W}drawing" and part.find(".//{*}p") is None  # a text box has paragraphs
            if unknown or drawn or part.tag in (f"{_W}object", f"{_W}ruby"):
                floats = part.find("{*}anchor") is not None
                part.clear()
                part.tag, part.text = f"{_W}t", "" if floats else LETTER if unknown else PICTURE
            elif part.tag == f"{_W}t" and SYMBOL_FONT.search(setting(run, "rFonts", "ascii") or ""):
                part.text = in_symbol_font(part.text or "")
            elif part.tag == f"{_W}t" and setting(run, "position") not in (None, "0"):  # off the line
                part.text = _OFF_THE_LINE.sub(RAISED, part.text or "")


def _open_document(root: etree._Element, packed: zipfile.ZipFile) -> None:
    def own(element: etree._Element) -> dict[str, str]:
        return {key.rpartition("}")[2]: value for key, value in element.items()}

    styles: dict[str | None, dict[str, str]] = {}
    for style in (*_xml(packed, "styles.xml").iter("{*}style"), *root.iter("{*}style")):
        looks = {key: value for part in style.iter("{*}text-properties") for key, value in own(part).items()}
        styles[own(style).get("name")] = styles.get(own(style).get("parent-style-name", ""), {}) | looks
    for element in list(root.iterfind("{*}body//*")):
        name, parent = etree.QName(element).localname, element.getparent()
        looks = styles.get(own(element).get("style-name", ""), {}) | own(element)
        hidden = looks.get("display") == "none" and name in ("span", "p", "h", "section")
        if hidden or name in ("annotation", "hidden-text", "tracked-changes"):
            element.tag = "hidden"
        elif name == "hidden-paragraph":
            next(element.iterancestors("{*}p"), element).tag = "hidden"
        elif name in ("object", "object-ole"):
            source = _xml(packed, f"{looks.get('href', '').strip('./')}/content.xml")
            formula = BeautifulSoup(etree.tostring(source), "xml").find("math")
            parent[:] = []
            parent.tag, parent.text = "plain", formula_line(formula) if formula else PICTURE
        elif SYMBOL_FONT.search(looks.get("font-name", "")):
            for part in element.iter():
                part.text = in_symbol_font(part.text or "")
                part.tail = part.tail if part is element else in_symbol_font(part.tail or "")
        elif element.prefix == "text" and re.search("}(p|h|span|a)$", getattr(parent, "tag", "")):
            element.tag = element.tag if _ODT_KNOWN.fullmatch(name) else "plain"


def _rtf(source: str) -> Iterable[str]:
    """Only pandoc keeps headings and styles, and only striprtf decodes characters rightly."""
    fonts = dict(re.findall(r"\\f(\d+)[^;{}]{0,80}?\\fcharset(\d+)", source))
    source = re.sub(r"\\field(?=[^{}]*\{\\\*\\fldinst[{\s]*(SYMBOL|EQ)\b)", r"\\object", source)
    groups = [{"ansicpg": "1252", "uc": "1", "deff": "0", "f": "", "dn": "0"}]
    for token in _RTF_TOKEN.finditer(source):
        (text, word, number), state = token.groups(), groups[-1]
        charset, written = fonts.get(state["f"] or state["deff"], "1"), token[0]
        if written == "{":
            groups.append(dict(state))
        elif written == "}":
            groups = groups[:-1] or groups
        elif "drawn" in state:
            written = ""
        elif word in ("object", "mmath", "pict"):
            state["drawn"], written = word, _rtf_escaped(PICTURE)
        elif word in ("up", "dn"):  # pandoc raises text, but does not lower it
            state["dn"] = number if word == "dn" else "0"
        elif word == "plain":
            state |= {"f": "", "dn": "0"}
        elif word in state and number:
            state[word] = number
        elif text and (charset == "2" or "\\" in text or state["dn"] != "0"):
            head = rf"\ansicpg{state['ansicpg']}{{\fonttbl\f0\fcharset{charset} A;}}\f0\uc{state['uc']} "
            text = rtf_to_text(f"{{{head}{text}}}", f"cp{state['ansicpg']}", "replace")
            text = in_symbol_font(text) if charset == "2" else text
            written = _rtf_escaped(text if state["dn"] == "0" else _OFF_THE_LINE.sub(RAISED, text))
        yield written


def _rtf_escaped(text: str) -> str:
    return re.sub(r"[^ -\[\]-z]", lambda letter: rf"{{\uc0\u{ord(letter[0])} }}", text)
