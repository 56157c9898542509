"""The paragraphs of plain text, with wrapped lines joined."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from qgit_lib.own_text.readers.english import is_one_word
from qgit_lib.parsing import parse

BLOCK = 100_000  # characters; lines with no blank one between them are weighed in blocks of about this size
FULL = 0.85  # of its neighbours' width: a wrapped line reaches this far, with the next line's first word

_TYPESET = str.maketrans(
    {"\xa0": " ", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
)
# Marks against punctuation or a year. Any other may be an index or a list, as in "scores[1]", and stays.
CITATION = re.compile(
    r"""((?<=[.,;:!?"”’])|(?<=\b\d{4}))(\[\d{1,3}([,–-] ?\d{1,3}){0,9}\])+"""
    r"| ?\[(\^[\w-]{1,30}|(note|nb) \d+|citation needed|edit|(see |-)?@\w[^\[\]]{0,200})\]"
)
BULLETS = "•◦▪‣"
MARKER = re.compile(rf"\s*([-*+–{BULLETS}]|#{{1,6}}|\d{{1,2}}[.)])\s+")  # of a list's item, or a heading
_STOP = r"""[.?!…。？！]["'”’»)\]]{0,3}"""
_ENDS_SENTENCE, _HAS_STOP = re.compile(rf"{_STOP}$"), re.compile(rf"{_STOP}(\s|$)")
_INNER_STOP = re.compile(rf"[a-z\d)]{{3}}{_STOP} +[A-Z]")
_ABBREVIATION = re.compile(
    r"\b((\w\.){2,}|(Inc|Corp|Co|Ltd|Jr|Sr|etc|al|No|Figs?|Eq|approx|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|[A-Zc])\.)$"
)
_TITLE = re.compile(r"\b(Mr|Mrs|Ms|Dr|Prof|Rev|Gen|Gov|Sen|Col|Lt|Capt|Sgt|St|Mt|Ft|vs?|e\.g|i\.e)\.$")
_UNFINISHED = re.compile(
    r"(\b(the|a|an|and|or|nor|but|of|by|from|with|to|in|on|at|for|as|than|its|their|whose)|[,(\xad]|\w[-–—/])$"
)
# These have a capital only at the start of a sentence.
_OPENER = re.compile(
    r"""["'“‘]?(The|A|An|It|Its|He|His|She|Her|They|Their|We|Our|You|This|That|These|Those|There|In|On|At|For"""
    r"|When|What|Who|Where|Why|How|If|But|And|After|Is|Was|Are|Do|Does|Did)\b"
)


def sentences(text: str, openers: str) -> Iterator[str]:
    """A paragraph, cut only where a sentence surely ends, before a capital or one of `openers`."""
    start = 0
    for gap in re.finditer(rf"({_STOP})\s+(?=[\"“‘]?[A-Z{openers}])", text):
        end = text[max(gap.start() - 12, 0) : gap.end(1)]
        if not _TITLE.search(end) and (_OPENER.match(text, gap.end()) or not _ABBREVIATION.search(end)):
            yield text[start : gap.end(1)]
            start = gap.end()
    yield text[start:]


def runs_on(above: str, below: str) -> bool:
    """Whether a sentence goes on over a gap, such as the end of a page."""
    if _ENDS_SENTENCE.search(above[-4:]) or above.endswith(":") or MARKER.match(below):
        return False
    return bool(_UNFINISHED.search(above[-12:])) or (len(above.split()) > 5 and not _OPENER.match(below))


def paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """A plain text's paragraphs. Where lines are not wrapped, each is a paragraph."""
    block: list[str] = []
    size = 0
    for line in (_tidied(CITATION.sub("", line)) for line in lines):
        blank = not any(map(str.isalnum, line))  # also a rule, or a title's underlining
        if not blank:
            block.append(line)
            size += len(line)
        if blank or size > 10 * BLOCK or (size > BLOCK and _ENDS_SENTENCE.search(line[-4:])):
            yield from _unwrapped(block)
            block, size = [], 0
    yield from _unwrapped(block)


def marked_paragraph(text: str) -> Iterator[str]:
    """A paragraph that a document marks. It stays whole, unless its lines are sentences with no stops."""
    return _unwrapped([line for line in map(_tidied, text.split("\n")) if line.strip()], one_paragraph=True)


def _tidied(line: str) -> str:
    return line.rstrip().translate(_TYPESET)


def _unwrapped(lines: list[str], one_paragraph: bool = False) -> Iterator[str]:
    pieces: list[str] = []
    for line, continues in zip(lines, [False, *_joins(lines, one_paragraph)], strict=False):
        if continues:
            pieces[-1] = _before_break(pieces[-1], line.lstrip())
            pieces.append(line.lstrip())
        else:
            if pieces:
                yield "".join(pieces)
            marker = MARKER.match(line)
            pieces = [line[marker.end() :] if marker else line.lstrip()]
    if pieces:
        yield "".join(pieces)


class _Break(NamedTuple):
    """What can be seen at the end of a line."""

    full: bool  # the next word would not have fitted
    stopped: bool  # it ends as a sentence does
    stop_ahead: bool  # a later line ends the sentence that it leaves open
    mid_sentence: bool  # the words on its two sides surely belong to one sentence


def _breaks(lines: Sequence[str], one_paragraph: bool) -> Iterator[_Break]:
    cased = any(line.lstrip()[:1].isupper() for line in lines)
    stop_ahead = [bool(_HAS_STOP.search(line)) for line in lines]
    for i in reversed(range(len(lines) - 1)):
        stop_ahead[i] |= stop_ahead[i + 1] and not _OPENER.match(lines[i + 1].lstrip())
    for i, (above, below) in enumerate(pairwise(lines)):
        word, end, ahead = below.split(maxsplit=1)[0], above[-12:], stop_ahead[i + 1]
        width = max(map(len, lines[max(i - 2, 0) : i + 4]))
        full = one_paragraph or len(above) + 1 + len(word) > FULL * width
        stopped = bool(_ENDS_SENTENCE.search(end))
        open_ended = full and ahead and not stopped
        # In a text with no capitals, a small letter alone does not show that a sentence goes on.
        small = word.lstrip("(\"'“‘")[:1].islower() and word.islower()
        signs = (
            small and ((full or ahead) if cased else open_ended) and (ahead or not _is_clause(below)),
            _UNFINISHED.search(end) and (ahead or not _is_clause(below)),
            not _OPENER.match(word) and (_TITLE.search(end) or (open_ended and _INNER_STOP.search(above))),
        )
        yield _Break(full, stopped, ahead, any(signs))


def _joins(lines: Sequence[str], one_paragraph: bool) -> Iterator[bool]:
    """For each break between two lines, whether the paragraph goes on over it."""
    breaks = list(_breaks(lines, one_paragraph))
    sure = sum(found.full and found.mid_sentence for found in breaks)
    wrapped = sure > 0 and 3 * sure >= sum(found.full for found in breaks)
    listed = sum(bool(MARKER.match(line)) for line in lines) > 1
    for i, (full, stopped, stop_ahead, mid_sentence) in enumerate(breaks):
        above, below = lines[i : i + 2]
        if above.lstrip().startswith("# "):
            yield False
        elif MARKER.match(below):  # unless it is a dash or a number that wrapping happened to put first
            signed = re.match(r"[-+–] \d", below) and not above.endswith(":")
            yield bool(signed or (wrapped and full)) and not (listed or stopped)
        elif mid_sentence:
            yield True
        elif stop_ahead and i and breaks[i - 1].mid_sentence and not stopped:
            # A sentence that is under way goes on to its stop, even over a short line.
            yield (wrapped and full) or not _OPENER.match(below.lstrip())
        elif stopped:
            indented = below[0].isspace() and not above[0].isspace() and not MARKER.match(above)
            abbreviated = _ABBREVIATION.search(above[-12:])
            yield (
                one_paragraph
                or (wrapped and full and not indented)
                or bool(abbreviated and not _starts_sentence(below))
            )
        else:
            yield full and (wrapped or (stop_ahead and not _starts_sentence(below)))


def _starts_sentence(line: str) -> bool:
    """Whether a line's first capital begins a sentence, and does not go on with a name."""
    return bool(_OPENER.match(line.lstrip())) or _is_clause(line)


def _is_clause(line: str) -> bool:
    root = next(next(parse([line.strip()[:200]])).sents).root
    subjects = [word for word in root.lefts if word.dep_ in ("nsubj", "nsubjpass")]
    return bool(subjects) and root.pos_ in ("VERB", "AUX")


def _before_break(above: str, below: str) -> str:
    """`above`, with what its line break stands for: a space, or nothing inside a word."""
    first_half, second_half = re.search(r"([\w-]+)-$", above[-60:]), re.match(r"[a-z]+", below)
    if above.endswith("\xad") or (first_half and second_half and is_one_word(first_half[1], second_half[0])):
        return above[:-1]
    suspended = re.match(r"(and|or|to)\s", below)  # "pre- and post-war"
    return above if re.search(r"\w[-–—/]$", above[-2:]) and not suspended else above + " "
