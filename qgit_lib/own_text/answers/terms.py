"""The terms in a sentence: those that its document marks, and those that it introduces by name."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, takewhile

from qgit_lib import parsing
from qgit_lib.own_text.answers import keys
from qgit_lib.relations.tree import QUOTES, Node

ARTICLES = ("a", "an", "the")
NAMING = ("call", "name", "term", "dub", "know", "refer", "define")
_BEFORE_A_TERM = re.compile(r"\b(called|named|termed|dubbed|(known|referred to) as|the term)$")


def marked(sentence: list[Node], terms: Iterable[str]) -> Iterator[Sequence[Node]]:
    """Each place where one of `terms` stands, with its article. Longer terms come first."""
    spelt = [node.word for node in sentence]
    tokenised = (list(parsing.words(parsing.straight_quotes(term).lower())) for term in terms if term.strip())
    for term in sorted(tokenised, key=len, reverse=True):
        for start in (i for i in range(len(spelt)) if spelt[i : i + len(term)] == term):
            before = sentence[max(start - 1, 0)]
            if start and before.word in ARTICLES:
                yield sentence[start - 1 : start + len(term)]
            elif not (start and _joins(before)):
                yield sentence[start : start + len(term)]


def _joins(word: Node) -> bool:
    """Whether `word` makes a longer term of what follows it, as in "lactic acid fermentation"."""
    between_names = word.sentence[word.i - 1].pos == word.sentence[word.i + 1].pos == "PROPN"
    return word.dep in ("compound", "amod") or (word.word in ("and", "of") and between_names)


def named(sentence: list[Node]) -> Iterator[Sequence[Node]]:
    """The noun phrase after "called" or "known as". It is found by its words, as the parser slips."""

    def continues(node: Node) -> bool:
        name_ahead = any(later.pos == "PROPN" for later in sentence[node.i + 1 : node.i + 3])
        in_name = node.word in ("of", "the") and name_ahead and sentence[node.i - 1].text.istitle()
        nominal = node.pos in (*keys.NOUNS, "ADJ") or node.dep in ("compound", "amod", "oprd")
        return node.dep != "npadvmod" and (nominal or in_name)

    for node in sentence:
        if node.dep == "oprd" and node.head and node.head.lemma in NAMING and node.head.tag != "VBN":
            yield from filter(None, [keys.phrase(node)])  # "Geologists call this erosion"
        is_active = node.pos == "VERB" and node.child("nsubj")  # "she called the police"
        if is_active and (node.child("aux") or node.beside(1) in ARTICLES):
            continue
        if not _BEFORE_A_TERM.search(f"{node.beside(-2)} {node.beside(-1)} {node.word}"):
            continue
        rest = list(dropwhile(lambda word: word.word in QUOTES, sentence[node.i + 1 :]))
        article = rest[:1] if rest and rest[0].pos == "DET" else []
        words = article + list(takewhile(continues, rest[len(article) :]))
        if words and words[-1].entity not in ("DATE", "TIME"):
            yield words
