"""Questions that are a whole sentence of the lesson with one blank, and so cannot misquote it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile

from spacy.tokens import Span

from qgit_lib.own_text import asserted
from qgit_lib.own_text.answers import askable, keys, terms
from qgit_lib.own_text.passages import OwnPassage
from qgit_lib.own_text.quiz.choosing import Asked, spread, stems
from qgit_lib.own_text.readers.records import Row
from qgit_lib.own_text.results import BLANK, Question
from qgit_lib.relations import rules, tree
from qgit_lib.relations.tree import Node

LENGTHS = range(8, 37)  # of a sentence, in words
RECURS = 2  # a subject is worth a blank if this many sentences have it
NO_TERMS = ("PERSON", "GPE", "DATE")  # a blank for a name or a year is seldom worth asking, even in bold
# Words that point to another sentence, the page or the reader, or that only suppose. Then a citation's year.
_POINTING = re.compile(
    r"""(?x) \b(?i: this|these|those|such(?!\ as)|it|they|them|he|she|him|(an)?others?|former|latter
        | also|too|as\ well|similarly|instead|again|for\ (example|instance)
        | here|above|below|following | we|us|our|you|your|my|me | would|could )\b
    | \bI\b | ^(But|And|Or|That|Its|Their|His|Her|Both|Then|Now|Next)\b | \d{4}\)"""
)
_MYTH = re.compile(r"(?i)\b(myths?|misconceptions?|wrongly|mistakenly|untrue|is (false|wrong|not true))\b")


def questions(lesson: Iterable[tuple[Row, OwnPassage]], count: int) -> Iterator[Asked]:
    """Blanks for the marked terms, and then for the subjects that recur."""
    marked: list[Asked] = []
    subjects: list[Asked] = []
    seen = Counter[tuple[str, ...]]()  # how many sentences so far have each word, and each pair of words
    headings: list[Row] = []  # those that the row stands under
    for row, passage in lesson:
        if row.heading:
            headings = [*(outer for outer in headings if outer.heading < row.heading), row]
        if row.heading or any(_MYTH.search(one.text) for one in (*headings, row)):  # any sentence may be it
            continue
        for first, end in pairwise(passage.breaks):
            sentence = passage.doc[first:end]
            nodes = _fact(sentence)
            for words in terms.marked(nodes, row.terms):
                is_new = not seen[_ending(" ".join(word.text for word in words))]
                if is_new or _is_subject(words[-1]):  # any other sentence only mentions the term
                    marked += _blank(row, passage, first, words)
            for words in _subjects(nodes):
                subjects += _blank(row, passage, first, words)
            telling = stems(sentence.text).split()
            seen.update({*zip(telling), *pairwise(telling)})
    yield from spread(marked, count)
    yield from spread([one for one in subjects if seen[_ending(one[1].answer)] >= RECURS], count)


def _ending(phrase: str) -> tuple[str, ...]:
    return tuple(stems(phrase).split()[-2:])


def _fact(sentence: Span) -> list[Node]:
    """The words of a sentence that states a fact and is clear alone. Any other sentence has none."""
    text = sentence.text.strip()
    is_whole = text[:1].isupper() and text.endswith(".") and len(text.split()) in LENGTHS
    points = _POINTING.search(text) or re.search(askable.FIGURE, text) or text.count('"') % 2
    if points or not is_whole or not askable.states(sentence):
        return []
    nodes = tree.read(sentence)
    opening = nodes[: sentence.root.i - sentence.start]
    follows_on = any(node.word in rules.CONNECTIVES and node.tag != "WRB" for node in opening)
    is_framed = any(any(asserted.frames(node)) for node in nodes)
    return nodes if any(map(_is_subject, nodes)) and not follows_on and not is_framed else []


def _is_subject(noun: Node) -> bool:
    return noun.dep in tree.SUBJECTS and noun.head is not None and noun.head.head is None


def _subjects(nodes: list[Node]) -> Iterator[Sequence[Node]]:
    """The subject with the words that qualify it, if those are all of it, and it is a common noun."""
    for noun in filter(_is_subject, nodes):
        before = list(takewhile(lambda node: node.dep in ("compound", "amod"), reversed(nodes[: noun.i])))
        words = nodes[noun.i - len(before) : noun.i + 1]
        points_back = words[0].beside(-1) == "the" and not noun.child("compound")  # "the reaction"
        is_part = noun.child("prep", "conj", "poss", "nummod") or noun.first not in (
            words[0],
            noun.child("det"),
        )
        if (noun.pos == "NOUN" or noun.text.islower()) and not (
            is_part or points_back or keys.is_vague(noun)
        ):
            yield words


def _blank(row: Row, passage: OwnPassage, first: int, phrase: Sequence[Node]) -> Iterator[Asked]:
    """The sentence that starts at the token `first`, with a blank for `phrase` if that is a fit key."""
    key = phrase[1:] if phrase[1:] and phrase[0].word in terms.ARTICLES else phrase
    opening, end = passage.starts[first], passage.ends[first + len(key[0].sentence) - 1]
    start, stop = passage.starts[first + key[0].i], passage.ends[first + key[-1].i]
    text, noun = passage.text, key[-1]
    answer, question = text[start:stop], text[opening:start] + BLANK + text[stop:end]
    is_term = noun.pos in keys.NOUNS and noun.dep != "compound" and noun.entity not in NO_TERMS
    is_label = noun.beside(1) in ("(", ":")  # "_____ (ATP)" gives its key away, and "_____:" states nothing
    if is_term and not is_label and stems(answer) not in stems(question):
        yield row, Question(text[opening:end], answer, start, "", question, sentence_start=opening)
