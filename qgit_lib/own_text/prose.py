"""The paragraphs of plain text, Markdown and HTML, with wrapped lines joined, and a check for English."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import groupby, islice, pairwise
from typing import NamedTuple

from bs4 import BeautifulSoup, NavigableString, Tag
from markdown_it import MarkdownIt

from qgit_lib.own_text.records import COLUMNS, Record, column_name, fields_among
from qgit_lib.parsing import by_frequency, parse, pipeline

BLOCK = 100_000  # characters; lines with no blank one between them are weighed in blocks of about this size
FULL = 0.85  # of its neighbours' width: a wrapped line reaches this far, with the next line's first word

_TYPESET = str.maketrans(
    {"\xa0": " ", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
)
# A mark against punctuation, or a single one after a word. "[0, 1]" after a space is an interval.
CITATION = re.compile(
    r"""(?<=[.,;:!?)"”’\]])\[\d{1,3}([,–-] ?\d{1,3}){0,9}\]|((?<=[^\W\d]{3})|(?<=\d{4})) ?\[[1-9]\d{,2}\]"""
    r"| ?\[(\^[\w-]{1,30}|(note|nb) \d+|citation needed|edit)\]"
)
_MARKER = re.compile(r"\s*([-*+–•◦▪‣]|#{1,6}|\d{1,2}[.)])\s+")  # of a list's item, or a heading
_STOP = r"""[.?!…。？！]["'”’»)\]]{0,3}"""
_ENDS_SENTENCE, _HAS_STOP = re.compile(rf"{_STOP}$"), re.compile(rf"{_STOP}(\s|$)")
_INNER_STOP = re.compile(rf"[a-z\d)]{{3}}{_STOP} +[A-Z]")
_ABBREVIATION = re.compile(
    r"\b((\w\.){2,}|(Inc|Corp|Co|Ltd|Jr|Sr|etc|al|No|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|[A-Zc])\.)$"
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

_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_INLINE = re.compile("a|abbr|b|cite|code|dfn|em|font|i|ins|kbd|mark|q|small|span|strong|sub|sup|time|u|var")
_UNREAD = "title script style nav pre template noscript svg math s del".split()  # noqa: SIM905
_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)\n\w+ ?[:=].*?\n\1\n", re.DOTALL)
_FOOTNOTE = re.compile(r"^\[\^[\w-]+\]:", re.MULTILINE)
_NOT_TEXT = re.compile(
    r"^\[[ xX]\] | ?\((https?://|www\.)[^\s)]*\)| ?\b(https?://|www\.)\S*[\w/]"
)  # tick, URL

NOT_ENGLISH = "The text does not seem to be English, which is all that the models read."
COMMON = 20_000  # the commonest spellings of English, in either letter case
# Other languages in the Latin alphabet, whose function words spaCy lists.
_LANGUAGES = ("es", "fr", "de", "it", "pt", "nl", "pl", "cs", "ro", "tr", "sv", "da", "fi", "hu", "id")
_ENGLISH = re.compile(
    r"\b(the|of|and|with|that|its?|this|from|were|has|been|not|you|she|they|his|their|which|what|who|how|when"
    r"|where|does|did|is|are)\b",
    re.IGNORECASE,
)
_LATIN, _LETTER = re.compile(r"[A-Za-zÀ-ɏḀ-ỿ]"), re.compile(r"[^\W\d_]")
_PARTICLES = re.compile(
    r"(?<=[a-z]) ((van|von|der|den|d[aeiu]|del|della|dos|l[ae]|bin|ibn|al) )+(?=[A-Z])"
)  # in names
_WORD = re.compile(r"(?<![^\s'’¿¡])[^\W\d_]+(?=[.,;:!?]?(?:\s|$))")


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


def markdown_paragraph(text: str) -> Iterator[str]:
    """A paragraph of Markdown or HTML. It stays whole, unless its lines are sentences with no stops."""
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
            pieces = [line[marker.end() :] if (marker := _MARKER.match(line)) else line.lstrip()]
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
    listed = sum(bool(_MARKER.match(line)) for line in lines) > 1
    for i, (full, stopped, stop_ahead, mid_sentence) in enumerate(breaks):
        above, below = lines[i : i + 2]
        if above.lstrip().startswith("# "):
            yield False
        elif _MARKER.match(below):  # unless it is a dash or a number that wrapping happened to put first
            yield wrapped and full and not (listed or stopped)
        elif mid_sentence:
            yield True
        elif stop_ahead and i and breaks[i - 1].mid_sentence and not stopped:
            # A sentence that is under way goes on to its stop, even over a short line.
            yield (wrapped and full) or not _OPENER.match(below.lstrip())
        elif stopped:
            indented = below[0].isspace() and not above[0].isspace() and not _MARKER.match(above)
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
    halves = re.search(r"([\w-]+)-$", above[-60:]), re.match(r"[a-z]+", below)
    if above.endswith("\xad") or (halves[0] and halves[1] and is_one_word(halves[0][1], halves[1][0])):
        return above[:-1]
    suspended = re.match(r"(and|or|to)\s", below)  # "pre- and post-war"
    return above if re.search(r"\w[-–—/]$", above[-2:]) and not suspended else above + " "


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


def is_foreign(text: str) -> bool:
    """Whether `text` is plainly not English. Names count for nothing, and a doubtful text passes."""
    sample = text[:5_000]
    if 20 * len(_ENGLISH.findall(sample)) > len(sample.split()):
        return False
    if 2 * len(_LATIN.findall(sample)) < len(_LETTER.findall(sample)):
        return True
    # Rare words alone may be jargon, so some must show another language: by an accent, or as function words.
    words = {word for word in _WORD.findall(_PARTICLES.sub(" ", sample)) if word.islower()}
    foreign = {word for word in words if not word.isascii() or word in _foreign_function_words()}
    rare = {word for word in words if foreign and word not in _commonest(COMMON)}
    return len(foreign) > 1 and len(foreign | rare) > 2 and 3 * len(foreign | rare) > len(words)


def is_one_word(first: str, second: str) -> bool:
    """Whether a hyphen at the end of a line only splits a word, as in "oxy-gen", but not in "well-known"."""
    whole, known = (first + second).lower(), pipeline().vocab.has_vector
    if not first.isalpha() or first.isupper() or len(first) == 1:
        return False
    if whole in _commonest(COMMON):
        return True
    # A compound that is too rare for the word list still ends in a word: any word after a common one.
    reach = 5 * COMMON if first.lower() in _commonest(COMMON) else COMMON // 4
    compound = second in _commonest(reach if len(second) > 3 else 100) and not known(whole)
    return not (compound or known(f"{first}-{second}".lower()))


@cache
def _foreign_function_words() -> frozenset[str]:
    lists = (import_module(f"spacy.lang.{language}.stop_words").STOP_WORDS for language in _LANGUAGES)
    return frozenset(word for words in lists for word in words if len(word) < 6) - _commonest(COMMON // 10)


@cache
def _commonest(count: int) -> frozenset[str]:
    return frozenset(word.lower() for word in islice(by_frequency(), count))
