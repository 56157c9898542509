"""A page's formulas, superscripts and subscripts, as one line of text that keeps their meaning.

Pandoc's plain text is no substitute: it leaves fractions and roots as TeX, and raises footnotes' marks.
"""

import re

from bs4 import Tag

from qgit_lib.own_text.readers.unreadable import FORMULA, RAISED

_SCRIPTS = {
    "^": dict(zip("0123456789+-−–ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻ⁿⁱ", strict=True)),
    "_": dict(zip("0123456789+-−", "₀₁₂₃₄₅₆₇₈₉₊₋₋", strict=True)),
}
_MARKS = {"msup": "^", "msub": "_", "msubsup": "_^"}
_GOES_ON = re.compile(r"[A-Z][a-z]?(?![a-z])|[/⁄]")  # after the raised number of an isotope or a fraction
_TAKES_A_POWER = re.compile(r"(\d(?<!\d{4})|(\b|\d)([A-Za-z]|[cdkm]m|ft))$")  # not a year, nor a word
_OPERATOR = re.compile(r" *([=<>≤≥≈≠×→⟶↔⇌]|(?<=[\w)⁺⁻]) ?[+−±](?= ?[\w(])) *")


def write_formulas(page: Tag) -> None:
    """Put text in place of each formula and script, and remove footnotes' marks."""
    for formula in page.find_all("math"):
        formula.string = formula_line(formula)
    for unparsed in page.select("span.math, script[type^='math/tex']"):
        if not unparsed.find("math"):
            unparsed.name, unparsed.string = "span", FORMULA
    for styled in page.select("span[style*=vertical-align]"):
        if place := re.search(r"vertical-align: *(sup|sub)", str(styled["style"])):
            styled.name = place[1]
    scripts = [(script, script.get_text(), *_around(script)) for script in page.find_all(["sup", "sub"])]
    notes = {text.strip() for _, text, before, after in scripts if not before and not _GOES_ON.match(after)}
    for script, text, before, after in scripts:
        number = script.name == "sup" and re.fullmatch(r"[\d,–]+ ?", text) and not _GOES_ON.match(after)
        link = script.find_parent("a")
        linked = script.find("a") or (link and link.get_text() == text) or re.match(r"\[\w|\*?[†‡]", text)
        if number and not linked and re.search(r"(\b|\d)(ft|in|yds?|mi|[cdkm]?m|sec)\.$", before):
            script.string = RAISED  # the stop may be a unit's or the sentence's
        elif linked and re.fullmatch(r"[-−–]?\d+ ?", text) and _TAKES_A_POWER.search(before):
            script.string = "" if link and link.get("role") == "doc-noteref" else RAISED
        elif script.name == "sup" and (linked or (number and re.search(r"(^|[.,;:!?\"”])$", before))):
            script.string = " " * text.endswith(" ")
        elif number and text.strip() in notes and not re.search(r"(\b(10|[^\W\d]{1,2})|\))$", before):
            script.string = RAISED
        elif text.strip() not in ("st", "nd", "rd", "th"):
            script.string = _script(text, "^" if script.name == "sup" else "_") + " " * text.endswith(" ")


def formula_line(formula: Tag) -> str:
    """MathML as a line. A mixed number has none, since "2(1/2)" would be a product."""
    return re.sub(r"\d\(\d+/\d+\)", FORMULA, _OPERATOR.sub(r" \1 ", _line(formula)))


def _around(script: Tag) -> tuple[str, str]:
    """The text on each side of a script. None is before it if it starts its paragraph, as a note's does."""
    before, inner = script.find_previous(string=True), script.find_all(string=True)
    after = (inner[-1] if inner else script).find_next(string=True)
    blocks = ["p", "li", "td", "div"]
    opens = before is None or before.find_parent(blocks) is not script.find_parent(blocks)
    return "" if opens else str(before)[-30:], str(after or "")


def _script(text: str, mark: str) -> str:
    text = text.strip()
    if all(letter in _SCRIPTS[mark] for letter in text):
        return "".join(_SCRIPTS[mark][letter] for letter in text)
    if text in ("∘", "◦", "°", "*", "′", "″", "®", "™"):
        return re.sub("[∘◦]", "°", text)
    return mark + (text if len(text) == 1 else f"({text})")


def _line(node: Tag) -> str:
    """MathML as a line."""
    if node.name in ("mi", "mn", "mo", "mtext", "mspace"):
        text = re.sub("[\u2062-\u2064]", "", node.get_text()).replace("\u2061", " ")  # invisible operators
        return " " if node.name == "mspace" else re.sub(r"\s+", " ", text)
    parts = [_line(child) for child in node.find_all(recursive=False)]
    if node.name == "semantics":
        return "".join(parts[:1])
    if node.name in ("math", "mrow", "mstyle", "mpadded"):
        return "".join(parts) if parts else node.get_text()
    if node.name in _MARKS and len(parts) == len(_MARKS[node.name]) + 1:
        base = _grouped(parts[0]) if re.search(r"[-–+−±=/×·⋅] ?\w", parts[0]) else parts[0].rstrip()
        return base + "".join(map(_script, parts[1:], _MARKS[node.name]))
    if node.name == "mfrac" and len(parts) == 2 and not node.get("linethickness"):
        return f"({_grouped(parts[0])}/{_grouped(parts[1])})"
    if node.name == "msqrt":
        return f"√({''.join(parts)})"
    return FORMULA


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[\d.]+|\w|\([^()]*\)", text) else f"({text})"
