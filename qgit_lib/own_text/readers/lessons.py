"""What a document's structure says about its blocks: which of them teach, and which terms they teach."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise, takewhile, zip_longest

from bs4 import NavigableString, Tag
from spacy.lang.en.stop_words import STOP_WORDS

from qgit_lib.own_text.readers.unreadable import POINTER

type Term = tuple[str, ...]  # its words, in lower case

LONGEST_TERM = 6  # words
BY_ITS_LOOK = 7  # the level of a heading that is only a bold line, a box's title or a well-known phrase

# Whole headings, in lower case and without their numbers.
_GLOSSARY = re.compile(
    r"glossary( of .*)?|(key|new|important) ?(terms|words|vocabulary)|vocabulary|definitions"
)
_OBJECTIVES = re.compile(
    r"((learning|lesson|chapter) )(objectives?|outcomes|goals|targets)|objectives|what you(.ll| will) learn"
    r"|(by the end of|after (reading|studying|completing)|in) this \w+,? (you|students) (will|should)\b.*"
)
_EXERCISES = re.compile(
    r"(.* )?(chapter|practice|review|section|further) (exercises|problems|questions)|exercises|quiz|homework"
    r"|(.*\W)?(study|discussion|comprehension|thinking|check|test|choice|answer|essay|connection) questions"
    r"|questions for \w+|multiple.choice|free response|true or false|self.(check|test)"
    r"|(check|test) (yourself|your \w+)|answer key|(answers|solutions) to (the )?(exercises|problems)"
    r"|bibliography|works cited|further reading|see also|external links|table of contents|acknowledge?ments?"
)
# A lesson may teach under these headings too, so most of the section must also have the look beside them.
_PERHAPS = {
    r"exercise|problems?|questions?|practice|review|activit(y|ies)|critical thinking": (
        r"\?|^(Explain|Describe|Discuss|Compare|Calculate|Find|Give|List|Name|Show|Write)\b"
    ),
    r"(key |selected )?(references|sources)( cited)?|contents": (
        rf"^[\w'’-]+, [A-Z]|[,(] ?(1[5-9]|20)\d\d|\bpp?\. ?\d|{POINTER}|[^.?!:”\"]$"
    ),
    r"(image |photo )?(credits|attributions?)|licen[cs]e|copyright": (
        rf"\bby [A-Z]|©|\bCC[ -]|Commons|[Ll]icensed|courtesy|{POINTER}|[^.?!:”\"]$"
    ),
}
# Classes, types and roles, as textbooks' publishers and site generators name them.
_NOT_TEACHING = re.compile(
    r"(learning-)?objectives?|exercises?|problems?|solutions?|questions?|review-questions|quiz|qna|assessment"
    r"|(fig|wp-|thumb|image-)?caption|interactive|click-and-explore|link-?(up|to-learning|box)|see-?also"
    r"|hatnote|references|bibliography|thebibliography"
)
_CAPTION = re.compile(r"(Figure|Fig\.|Table)\s\d+([.-]\d+)*[a-z]?([.:]\s|\s[–—-]\s|\s[A-Z]|$)")
_INVITATION = re.compile(r"(Watch|Visit|Click|Explore|See|Read|View|Check out|Go to|Learn more|For more)\b")
_LABEL = re.compile(
    r"(note|tip|hint|warning|important|remember|example|definition|(step|figure|table) .*)\W*"
)
_ENTRY = re.compile(r"((?:[^:.]|(?<=\d):(?=\d)){1,80}?)((?<!\d):|:(?!\d)|\s[-–—]\s|—)")  # of a glossary
_SEPARATOR = re.compile(r"^(\s*[:.–—-]+(\s|$)|\s*[:—]|[–-](?![\d.]))?\s*((is|are|means) )?")  # never a sign
_MATCHING = re.compile(r"(^|[.:)] )(Match (each|the|up|\w+s)|Draw (a line|lines))\b|\bMatching\W*$")
_TERM_COLUMNS = re.compile(
    r"(?i)(key ?)?(words?|terms?|vocabulary|concepts?)\|(definitions?|meanings?|what (it|they) means?)(\||$)"
)
_WORD = re.compile(r"[\w⁺⁻]+")


@dataclass
class Block:
    """A paragraph, heading, item or cell. `strings` are the pieces of `tag` that its `text` comes from."""

    text: str
    tag: Tag
    strings: list[NavigableString]

    @cached_property
    def kind(self) -> str:
        """The name of the element, which for a paragraph in an item or a cell is that one's."""
        outer = self.tag.parent.name if self.tag.parent else ""
        return outer if self.tag.name == "p" and outer in ("li", "dd", "td", "th") else self.tag.name

    @cached_property
    def name(self) -> str:
        """The text as the patterns for headings have it."""
        return re.sub(r"^[\d.\s]+|[\d.:\s]+$", "", self.text[:200].lower())

    @cached_property
    def marked(self) -> list[str]:
        """The stretches that are bold, or marked as terms."""
        return ["".join(run).strip() for marked, run in groupby(self.strings, _is_marked) if marked]

    @cached_property
    def labels(self) -> set[str]:
        """The names, classes, types and roles of its element, and of those around it."""
        return {label for tag in (self.tag, *self.tag.parents) for label in labels_of(tag)}

    @property
    def is_title(self) -> bool:
        """Whether it is the title of a box, or the head of a definition."""
        own = {label for tag in (self.tag, self.tag.parent) if tag for label in labels_of(tag)}
        return self.kind in ("dt", "summary") or bool(own & {"title", "admonition-title"})

    @cached_property
    def level(self) -> int:
        """From 1 for a heading, and 0 for anything else."""
        if re.fullmatch("h[1-6]", self.kind):
            return int(self.kind[1])
        bold = self.marked == [self.text] and len(self.text.split()) <= 10 and not self.text.endswith(".")
        known = any(pattern.fullmatch(self.name) for pattern in (_GLOSSARY, _OBJECTIVES, _EXERCISES))
        known = known or any(re.fullmatch(name, self.name) for name in _PERHAPS)
        return BY_ITS_LOOK if self.is_title or (self.kind in ("p", "div") and (bold or known)) else 0

    @property
    def is_prose(self) -> bool:
        """Whether it is a paragraph of statements, and no item, question or entry of a glossary."""
        numbered = re.match(r"\s*(\(?\w{1,2}[.)]|[-•])\s", "".join(self.strings[:3]))
        if numbered or self.kind in ("li", "dd", "td") or not self.text.rstrip('"”)').endswith((".", "!")):
            return False
        entry = _ENTRY.match(self.text)
        return len(self.text.split()) > 50 or not ("?" in self.text or (entry and len(entry[1].split()) < 4))


def mark_glossaries(page: Tag) -> None:
    """A table whose columns are headed as terms and their meanings is a glossary, wherever it stands."""
    for table in page.find_all("table"):
        header = table.find("tr")
        names = "|".join(cell.get_text().strip() for cell in header.find_all(["th", "td"])) if header else ""
        if header and _TERM_COLUMNS.match(names):
            table["class"] = "glossary"
            header.clear()


def teaching(blocks: Sequence[Block]) -> tuple[list[Block], set[Term], list[tuple[str, str]], list[str]]:
    """The blocks that teach, the terms that are marked, the glossary's entries, and names for the rest."""
    kept: list[Block] = []
    names: list[str] = []
    glossary: list[Block] = []
    unread: list[str] = []
    at, after_exercises = 0, False
    while at < len(blocks):
        block = blocks[at]
        heading = block.name if block.level and block.kind != "dt" else ""
        taken = [block]
        if _GLOSSARY.fullmatch(heading):
            taken = _section(blocks, at)
            for above, below in pairwise(taken):
                is_entry = _head(below) not in ("", below.text) or not below.is_prose
                defines = above is not block and _head(above) == above.text and not above.is_prose
                (glossary if is_entry or defines else kept).append(below)
                names += [] if is_entry or defines else below.marked
        elif _OBJECTIVES.fullmatch(heading):  # a lesson often starts below them, with no heading
            taken = [block, *takewhile(_is_aim, _section(blocks, at)[1:])]
            unread.append(f"“{block.text}”")
        elif heading and _teaches_nothing(blocks, at, after_exercises):
            taken, after_exercises = _section(blocks, at), True
            unread.append(f"“{block.text}”")
        elif "glossary" in block.labels:
            glossary.append(block)
        elif labels := sorted(filter(_NOT_TEACHING.fullmatch, block.labels)):
            unread.append(f"what is marked as {labels[0]}")
        elif _only_points(block):
            unread.append("captions and links")
        else:
            kept.append(block)
            after_exercises = False
            if block.kind == "dt":
                names.append(block.text)
            elif not block.level:
                names += block.marked
        at += len(taken)
    while kept and kept[-1].level and kept[-1] is not blocks[-1]:  # nothing is left under these headings
        kept.pop()
    terms = {term for name in (*names, *map(_head, glossary)) for term in _terms(name)}
    shuffled = set(map(id, _to_be_matched(blocks)))
    paired = [block for block in glossary if id(block) not in shuffled]
    unread += ["a matching exercise"] if len(paired) < len(glossary) else []
    return kept, terms, list(_entries(list(_whole_cells(paired)))), list(dict.fromkeys(unread))


def _to_be_matched(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks from an instruction to match terms with shuffled meanings, to the next heading."""
    matching = False
    for block in blocks:
        is_heading = 0 < block.level < BY_ITS_LOOK or _GLOSSARY.fullmatch(block.name)
        matching = bool(_MATCHING.search(block.text)) or (matching and not is_heading)
        if matching:
            yield block


def _section(blocks: Sequence[Block], at: int) -> list[Block]:
    """The heading at `at` and what stands under it, up to the next heading or the end of its box.

    A line that only looks like a heading may have no next one, so its section also ends where prose starts.
    """
    heading = blocks[at]
    around_next = {id(tag) for block in blocks[at + 1 : at + 2] for tag in block.tag.parents}
    box = next((tag for tag in heading.tag.parents if id(tag) in around_next), None)
    has_an_end = heading.level < BY_ITS_LOOK or heading.is_title

    def belongs(block: Block) -> bool:
        if (0 < block.level <= heading.level and block.kind != "dt") or "footnotes" in block.labels:
            return False
        return any(tag is box for tag in block.tag.parents) and (has_an_end or not block.is_prose)

    return [heading, *takewhile(belongs, (blocks[i] for i in range(at + 1, len(blocks))))]


def _is_aim(block: Block) -> bool:
    """Whether a block below a heading of objectives is still one of them, or the line that leads to them."""
    is_sentence = block.text.endswith((".", "?", "”")) and block.kind != "li"
    return (
        not is_sentence
        and len(block.text.split()) < 50
        and (not block.level or bool(_OBJECTIVES.fullmatch(block.name)))
    )


def _teaches_nothing(blocks: Sequence[Block], at: int, after_exercises: bool) -> bool:
    """Whether the heading at `at` stands over exercises, their answers, sources or credits."""
    heading = blocks[at]
    if re.fullmatch("(answer|solution)s?", heading.name):
        return after_exercises or heading.kind == "summary"
    for name, look in _PERHAPS.items():
        if re.fullmatch(name, heading.name) and not re.match(r"Exercise \d", heading.text):
            below = _section(blocks, at)[1:]
            alike = sum(bool(re.search(look, block.text) or block.tag.find_parent("ol")) for block in below)
            return 2 * alike > len(below) or not below
    return bool(_EXERCISES.fullmatch(heading.name)) or heading.name == "exercise"


def _only_points(block: Block) -> bool:
    """Whether a block is a caption, is mostly a link, or invites the reader to follow one."""
    linked = sum(len(string) for string in block.strings if string.find_parent("a", href=True))
    invites = linked and _INVITATION.match(block.text)
    is_link = linked > 0.8 * len(block.text) and not (block.level or block.is_prose)
    return bool(invites or is_link or _CAPTION.match(block.text))


def labels_of(tag: Tag) -> list[str]:
    """The name, classes, types and roles of an element."""
    if tag.name in ("html", "body", "main", "article"):  # their classes describe the whole page
        return []
    values = [
        value for key in ("class", "data-type", "role", "epub:type") for value in tag.get_attribute_list(key)
    ]
    return [tag.name, *" ".join(filter(None, values)).lower().replace("doc-", "").split()]


def _is_marked(string: NavigableString) -> bool:
    around = takewhile(lambda tag: tag.name not in ("p", "div", "li", "body"), string.parents)
    labels = (label for tag in around for label in labels_of(tag))
    return any(re.fullmatch(r"b|strong|dfn|(key-?|gloss(ary-)?|std-)?term", label) for label in labels)


def _head(entry: Block) -> str:
    """The term that an entry of a glossary defines. A definition that stands apart has none."""
    cell = entry.tag.find_parent("td") or entry.tag
    if entry.kind in ("dd", "th") or (cell.name == "td" and cell.find_previous_sibling(["td", "th"])):
        return ""
    if entry.marked and entry.text.startswith(entry.marked[0]):
        return entry.marked[0]
    head = _ENTRY.match(entry.text)
    return head[1] if head and not re.search(r" (is|are|was|were|has|have)\b", head[1]) else entry.text


def _whole_cells(glossary: list[Block]) -> Iterator[Block]:
    """One block for the paragraphs of a cell that holds only a term, or only a definition."""

    def place(block: Block) -> int:
        cell = block.tag if block.tag.name == "td" else block.tag.find_parent("td")
        in_row = cell and (cell.find_previous_sibling() or cell.find_next_sibling())
        return id(cell if in_row and _head(block) in ("", block.text) else block)

    for _, group in groupby(glossary, place):
        parts = list(group)
        strings = [string for part in parts for string in part.strings]
        yield Block(" ".join(part.text for part in parts), parts[0].tag, strings)


def _entries(glossary: list[Block]) -> Iterator[tuple[str, str]]:
    """Each term with its definition, which is the rest of its block or else the next block."""
    for entry, after in zip_longest(glossary, glossary[1:]):
        term = _head(entry)
        meaning = _SEPARATOR.sub("", entry.text.removeprefix(term))
        if not meaning and after:
            stands_out = entry.marked and not after.marked
            meaning = after.text if stands_out or not _head(after) else ""
        if any(_terms(term)) and meaning and not re.match(r"(?i)see\b|\(.*\)$", meaning):
            yield term.strip(" :.–—-"), meaning


def _terms(name: str) -> Iterator[Term]:
    """The terms in a marked stretch. "Adenosine triphosphate (ATP)" has two, and a bold "not" has none."""
    for part in re.split(r"[(),;]", name.lower()):
        words = _WORD.findall(re.sub(r"^\s*(the|an?)\s", "", part))
        says_something = set(words) - STOP_WORDS and len("".join(words)) > 1
        if says_something and len(words) <= LONGEST_TERM and not _LABEL.fullmatch(part):
            yield from ((*words[:-1], form) for form in _numbers(words[-1]))


def terms_in(text: str, terms: set[Term]) -> tuple[str, ...]:
    """Those of `terms` that occur in `text`, in either number or letter case, and spelt as it has them."""
    words = list(_WORD.finditer(text)) if terms else []
    lowered = [word[0].lower() for word in words]
    found = (
        text[words[start].start() : words[end - 1].end()]
        for start in range(len(words))
        for end in range(min(start + LONGEST_TERM, len(words)), start, -1)
        if tuple(lowered[start:end]) in terms
    )
    return tuple(dict.fromkeys(found))


def _numbers(noun: str) -> set[str]:
    """A noun, and what its regular singular or plural may be."""
    plurals = {f"{noun}s", f"{noun}es", re.sub("y$", "ies", noun)}
    singulars = {noun.removesuffix("s"), re.sub("(?<=[sxh])es$", "", noun), re.sub("ies$", "y", noun)}
    return {noun} | plurals | singulars - STOP_WORDS
