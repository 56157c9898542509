"""What a document's structure says about its blocks: which of them teach, and which terms they teach."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, takewhile

from bs4 import NavigableString, Tag
from spacy.lang.en.stop_words import STOP_WORDS

type Term = tuple[str, ...]  # its words, each by `_stem`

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
    r"|(.* )?(study|discussion|comprehension|thinking|check|test|choice|answer|essay|connection) questions"
    r"|questions for \w+|multiple.choice|free response|true or false|critical thinking|self.(check|test)"
    r"|(check|test) (yourself|your \w+)|answer key|(answers|solutions) to (the )?(exercises|problems)"
    r"|references|bibliography|works cited|further reading|see also|external links|(table of )?contents"
)
# A lesson may teach under these too, so the section must also look like exercises, or follow them.
_PERHAPS_EXERCISES = re.compile(
    r"exercise|problems?|questions?|practice|review|activit(y|ies)|solutions?|answers?"
)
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
_ENTRY = re.compile(r"([^:.]{1,80}?)(:|\s[-–—]\s|—)")  # of a glossary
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
    def level(self) -> int:
        """From 1 for a heading, and 0 for anything else."""
        if re.fullmatch("h[1-6]", self.kind):
            return int(self.kind[1])
        labels = [label for tag in (self.tag, self.tag.parent) if tag for label in _labels(tag)]
        titles = self.kind in ("dt", "summary") or "title" in labels or "admonition-title" in labels
        bold = self.marked == [self.text] and len(self.text.split()) <= 10 and not self.text.endswith(".")
        known = any(pattern.fullmatch(self.name) for pattern in (_GLOSSARY, _OBJECTIVES, _EXERCISES))
        return BY_ITS_LOOK if titles or (self.kind in ("p", "div") and (bold or known)) else 0

    @property
    def is_prose(self) -> bool:
        """Whether it is a paragraph of statements, which no list of questions or entries would have."""
        numbered = re.match(r"\s*(\(?\w{1,2}[.)]|[-•])\s", "".join(self.strings[:3]))
        listed = self.kind in ("li", "dd", "td") or numbered or _ENTRY.match(self.text[:40])
        return not listed and "?" not in self.text and self.text.rstrip('"”)').endswith(".")


def teaching(blocks: Sequence[Block]) -> tuple[list[Block], set[Term]]:
    """The blocks that teach, and the terms that they or a glossary mark."""
    kept: list[Block] = []
    names: list[str] = []
    at, after_exercises = 0, False
    while at < len(blocks):
        block = blocks[at]
        labels = {label for tag in (block.tag, *block.tag.parents) for label in _labels(tag)}
        section: list[Block] = []
        if block.level and _GLOSSARY.fullmatch(block.name):
            section = _section(blocks, at, block.level < BY_ITS_LOOK)
            names += map(_head, section[1:])
        elif block.level and _OBJECTIVES.fullmatch(block.name):
            section = _section(blocks, at, with_prose=False)  # a lesson often starts right below them
        elif block.level and _EXERCISES.fullmatch(block.name):
            section = _section(blocks, at, block.level < BY_ITS_LOOK)
            after_exercises = True
        elif block.level and _PERHAPS_EXERCISES.fullmatch(block.name):
            section = _exercises(_section(blocks, at, block.level < BY_ITS_LOOK), after_exercises)
            after_exercises = bool(section)
        if not section and "glossary" in labels:
            names.append(_head(block))
        elif not section and not any(map(_NOT_TEACHING.fullmatch, labels)) and not _only_points(block):
            kept.append(block)
            after_exercises = False
            names += [block.text] if block.kind == "dt" else [] if block.level else block.marked
        at += len(section) or 1
    while kept and kept[-1].level and kept[-1] is not blocks[-1]:  # nothing is left under these headings
        kept.pop()
    return kept, {term for name in names for term in _terms(name)}


def _section(blocks: Sequence[Block], at: int, with_prose: bool) -> list[Block]:
    """The heading at `at` and what stands under it, up to the next heading or the end of its box."""
    heading = blocks[at]
    below = (blocks[i] for i in range(at + 1, len(blocks)))
    around_next = {id(tag) for block in blocks[at + 1 : at + 2] for tag in block.tag.parents}
    box = next((tag for tag in heading.tag.parents if id(tag) in around_next), None)
    boxed = heading.level == BY_ITS_LOOK and heading.kind != "p" and box and box.name in ("details", "div")

    def belongs(block: Block) -> bool:
        next_heading = 0 < block.level <= heading.level and block.kind != "dt"
        inside = any(tag is box for tag in block.tag.parents)
        return inside and not next_heading and bool(with_prose or boxed or not block.is_prose)

    return [heading, *takewhile(belongs, below)]


def _exercises(section: list[Block], after_exercises: bool) -> list[Block]:
    """`section` if it is mostly questions and numbered items, or holds their answers; or else nothing."""
    heading, *below = section
    tasks = sum("?" in block.text or bool(block.tag.find_parent("ol")) for block in below)
    answers = heading.name.startswith(("answer", "solution")) and (
        after_exercises or heading.kind == "summary"
    )
    return section if answers or 2 * tasks > len(below) or re.match(r"Exercise \d", heading.text) else []


def _only_points(block: Block) -> bool:
    """Whether a block is a caption, is mostly a link, or invites the reader to follow one."""
    linked = sum(len(string) for string in block.strings if string.find_parent("a", href=True))
    invites = linked and _INVITATION.match(block.text)
    is_link = linked > 0.8 * len(block.text) and not (block.level or block.is_prose)
    return bool(invites or is_link or _CAPTION.match(block.text))


def _labels(tag: Tag) -> list[str]:
    if tag.name in ("html", "body", "main", "article"):  # their classes describe the whole page
        return []
    values = [
        value for key in ("class", "data-type", "role", "epub:type") for value in tag.get_attribute_list(key)
    ]
    return [tag.name, *" ".join(filter(None, values)).lower().replace("doc-", "").split()]


def _is_marked(string: NavigableString) -> bool:
    labels = (label for tag in string.parents for label in _labels(tag))
    return any(re.fullmatch(r"b|strong|dfn|(key-?|gloss(ary-)?|std-)?term", label) for label in labels)


def _head(entry: Block) -> str:
    """The term that an entry of a glossary defines. A definition that stands apart has none."""
    cell = entry.tag.find_parent("td") or entry.tag
    if entry.kind in ("dd", "th") or (cell.name == "td" and cell.find_previous_sibling(["td", "th"])):
        return ""
    if entry.marked and entry.text.startswith(entry.marked[0]):
        return entry.marked[0]
    head = _ENTRY.match(entry.text)
    return head[1] if head else entry.text


def _terms(name: str) -> Iterator[Term]:
    """The terms in a marked stretch. "Adenosine triphosphate (ATP)" has two, and a bold "not" has none."""
    for part in re.split(r"[(),;]", name.lower()):
        words = _WORD.findall(re.sub(r"^\s*(the|an?)\s", "", part))
        says_something = set(words) - STOP_WORDS and len("".join(words)) > 1
        if says_something and len(words) <= LONGEST_TERM and not _LABEL.fullmatch(part):
            yield tuple(map(_stem, words))


def terms_in(text: str, terms: set[Term]) -> tuple[str, ...]:
    """Those of `terms` that occur in `text`, in either number or letter case, and spelt as it has them."""
    words = list(_WORD.finditer(text)) if terms else []
    stems = [_stem(word[0].lower()) for word in words]
    found = (
        text[words[start].start() : words[end - 1].end()]
        for start in range(len(words))
        for end in range(min(start + LONGEST_TERM, len(words)), start, -1)
        if tuple(stems[start:end]) in terms
    )
    return tuple(dict.fromkeys(found))


def _stem(word: str) -> str:
    """One spelling for a noun and its regular plural."""
    return re.sub(r"(?<=\w{3})(ies|y|(?<=[sxh])es?|(?<!s)s)$", "", word)
