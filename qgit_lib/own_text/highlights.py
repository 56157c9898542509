"""Highlighted text, as HTML. Each function escapes its text, so that a user's markup shows as text."""

import html
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from qgit_lib import parsing
from qgit_lib.relations import Relation

# Translucent, so that they suit light and dark themes. The hues are Okabe and Ito's.
STYLES = {
    "subject": "background:#56B4E955",
    "predicate": "background:#E69F0066",
    "argument": "background:#009E7344",
    "answer": "font-weight:bold;border-bottom:2px solid #D55E00",
    "nominal": "background:#56B4E955",
    "other": "background:#009E7344",
    "non-referential": "background:#E69F0066",
    "error": "background:#CC79A755",
}


class Mark(NamedTuple):
    """Characters to highlight in one of `STYLES`, and a note to put after them."""

    start: int
    end: int
    kind: str
    note: str = ""


def escape(text: str) -> str:
    """`text` as HTML."""
    # MathJax would read "$5 or $6" as TeX. It does not match a delimiter across elements.
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def marked(text: str, marks: Iterable[Mark]) -> str:
    """`text` with its marks, which may overlap."""
    kinds: list[tuple[str, ...]] = [()] * len(text)
    notes = {}
    for start, end, kind, note in marks:
        kinds[max(start, 0) : end] = [(*found, kind) for found in kinds[max(start, 0) : end]]
        notes[end] = note
    parts, at = [], 0
    for found, group in groupby(kinds):
        start, at = at, at + sum(1 for _ in group)
        part = escape(text[start:at])
        if found:
            style = ";".join(STYLES[kind] for kind in found)
            part = f'<span title="{", ".join(found)}" style="{style}">{part}</span>'
        if notes.get(at):
            part += f"<sub>{aside(notes[at])}</sub>"
        parts.append(part)
    return "".join(parts)


def relation_marks(sentence: str, words: Sequence[str], relation: Relation) -> list[Mark]:
    """Where the subject, predicate and arguments stand in the sentence whose tokens are `words`."""
    if not relation.predicate:  # no relation was found, and the whole sentence is used
        return []
    starts = parsing.offsets(sentence, words)
    kinds = ("subject", "predicate", *["argument"] * len(relation.arguments))
    return [
        Mark(starts[at], starts[at + 1] if at + 1 in phrase else starts[at] + len(words[at]), kind)
        for phrase, kind in zip(relation.phrases, kinds, strict=True)
        for at in phrase
        if isinstance(at, int)
    ]


def legend(*kinds: str) -> str:
    """A key to the marks of these kinds."""
    return "<div>" + " ".join(marked(kind, [Mark(0, len(kind), kind)]) for kind in kinds) + "</div>"


def aside(text: str) -> str:
    """`text` in smaller and paler type."""
    return f'<span style="opacity:.7;font-size:90%">{escape(text)}</span>'


def card(*lines: str) -> str:
    """A block of lines that are already HTML."""
    style = "margin:.6em 0;padding-left:.7em;border-left:3px solid #8885;line-height:1.6"
    return f'<div style="{style}">' + "".join(f"<div>{line}</div>" for line in lines) + "</div>"


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of plain cells."""

    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"
