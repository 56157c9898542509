"""A page's formulas, superscripts and subscripts, as one line of text that keeps their meaning.

Pandoc's plain text is no substitute: it leaves fractions and roots as TeX, and raises footnotes' marks.
"""

import re

from bs4 import Tag

UNREADABLE = "\ufffc"  # stands for a picture, or a formula that no line can hold, such as a matrix

_SCRIPTS = {
    "^": dict(zip("0123456789+-−–ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻ⁿⁱ", strict=True)),
    "_": dict(zip("0123456789+-−", "₀₁₂₃₄₅₆₇₈₉₊₋₋", strict=True)),
}
_MARKS = {"msup": "^", "msub": "_", "msubsup": "_^"}
_OPERATOR = re.compile(r" *([=<>≤≥≈≠×→⟶↔⇌]|(?<=[\w)⁺⁻]) ?[+−±](?= ?[\w(])) *")


def write_formulas(page: Tag) -> None:
    """Put text in place of each formula and script, and remove footnotes' marks."""
    for formula in page.find_all("math"):
        formula.string = _OPERATOR.sub(r" \1 ", _line(formula))
    for unparsed in page.select("span.math, script[type^='math/tex']"):
        if not unparsed.find("math"):
            unparsed.name, unparsed.string = "span", UNREADABLE
    for script in page.find_all(["sup", "sub"]):
        text = script.get_text()
        if script.name == "sup" and _is_footnote(script):
            script.clear()
        elif text.strip() not in ("st", "nd", "rd", "th"):
            script.string = _script(text, "^" if script.name == "sup" else "_") + " " * text.endswith(" ")


def _is_footnote(raised: Tag) -> bool:
    before, text = (raised.find_previous(string=True) or "")[-30:], raised.get_text().strip()
    if text.startswith("[") or raised.find("a") or (raised.parent and raised.parent.name == "a"):
        return True
    # A common noun may be squared or cubed, as in "40 miles²".
    word = r"\b[A-Z][a-z]{3,}" if text in ("2", "3") else "[a-z]{4}"
    return bool(
        re.fullmatch(r"[\d,–*†]+", text) and re.search(rf"([.,;:!?\"”]|{word}|\b1\d{{3}}(?<!00))$", before)
    )


def _script(text: str, mark: str) -> str:
    text = text.strip()
    if all(letter in _SCRIPTS[mark] for letter in text):
        return "".join(_SCRIPTS[mark][letter] for letter in text)
    if text in ("∘", "°", "′", "″", "®", "™"):
        return text.replace("∘", "°")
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
        base = _grouped(parts[0]) if re.search(r"[+−=/]\w", parts[0]) else parts[0].rstrip()
        return base + "".join(map(_script, parts[1:], _MARKS[node.name]))
    if node.name == "mfrac" and len(parts) == 2 and not node.get("linethickness"):
        return f"({_grouped(parts[0])}/{_grouped(parts[1])})"
    if node.name == "msqrt":
        return f"√({''.join(parts)})"
    return UNREADABLE


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[\d.]+|\w|\([^()]*\)", text) else f"({text})"
