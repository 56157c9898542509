"""The terms that a sentence teaches: those that it defines, and those that its document marks."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from qgit_lib.own_text import keys
from qgit_lib.relations.tree import BREAKS, QUOTES, SUBJECTS, Node

LONGEST_TERM = 5  # tokens of a term that is not marked
ARTICLES = ("a", "an", "the")
NAMING = ("call", "name", "term", "dub", "know", "refer", "define")
_BEFORE_A_TERM = re.compile(r"\b(called|named|termed|dubbed|(known|referred to) as|the term)$")


class Term(NamedTuple):
    """A term as it stands in a sentence, with the phrase that says what it is, if one does."""

    words: Sequence[Node]
    marked: bool
    defined: bool = False
    meaning: Sequence[Node] = ()


def terms(sentence: list[Node], marked: Collection[Sequence[str]]) -> list[Term]:
    """The terms of `sentence`, with defined ones first. `marked` has the tokens of the document's own."""
    found = {keys.head(words): Term(words, True, _is_explained(words)) for words in _marked(sentence, marked)}
    found |= {keys.head(words): Term(words, keys.head(words) in found, True) for words in _named(sentence)}
    for head in sentence:
        term = found.get(head) or Term(keys.phrase(head) if head.pos in keys.NOUNS else (), marked=False)
        if head in found or _is_label(head, term.words):
            meanings = (words for words in _meanings(head, term) if _describes(words, term))
            if meaning := next(meanings, None):
                found[head] = term._replace(defined=True, meaning=meaning)
    return sorted(found.values(), key=lambda term: (not term.defined, not term.marked))


def equals(noun: Node) -> Iterator[Node]:
    """What the sentence says that `noun` is: by an apposition, or across "is", "means" or "is called"."""
    yield from (child for child in noun.children if _is_apposition(child))
    verb = noun.head
    if verb and _is_apposition(noun):
        yield verb
    elif verb:
        verb = verb.head if verb.word in ("as", "to") and verb.head else verb
        sides = _sides(verb)
        if noun in sides:
            yield from (side for side in sides if side is not noun)


def _is_apposition(noun: Node) -> bool:
    opening = noun.first.beside(-2), noun.first.beside(-1)
    offers_a_synonym = noun.dep == "conj" and opening == (",", "or") and noun.head and noun.head.dep != "conj"
    return bool(offers_a_synonym) or (noun.dep == "appos" and not noun.bracketed)


def _sides(verb: Node) -> list[Node]:
    """The phrases that `verb` equates, if it is such a verb and is neither denied nor hedged."""
    if verb.lemma not in ("be", "mean", *NAMING) or verb.child("neg"):
        return []
    if verb.lemma == "be" and verb.child("aux"):
        return []
    other_role = "nsubj" if verb.lemma in ("be", "mean", "refer") else "oprd"
    roles = ("nsubjpass", "csubjpass", "dobj", "attr", other_role)
    sides = [child for child in verb.children if child.dep in roles and child.pos != "PRON"]
    if verb.lemma in NAMING:
        links = (child for child in verb.children if child.word in ("as", "to"))
        sides += [child for link in links for child in link.children if child.dep in ("pobj", "pcomp")]
        if verb.head and verb.dep in ("acl", "relcl"):
            sides.append(verb.head)
    return sides if len(sides) == 2 else []


def _meanings(head: Node, term: Term) -> Iterator[Sequence[Node]]:
    """The phrases that may say what `term` is."""
    for other in equals(head):
        words = keys.phrase(other)
        if head in words:  # "a chain of volcanoes called an arc"
            words = list(takewhile(lambda node: node.lemma not in NAMING and node not in term.words, words))
        # "Iodine is a part of some hormones" only classifies.
        picks_out = other.child("relcl", "acl") or (other.first.word == "the" and other.child("prep"))
        if term.marked or picks_out or _is_apposition(other) or _is_apposition(head):
            yield words
    # The parser often misses an apposition at the end of a sentence.
    last = term.words[-1]
    rest = last.sentence[last.i + 2 : -1]
    is_one_phrase = not any(node.word in BREAKS or node.head is None for node in rest)
    if last.beside(1) in BREAKS and last.beside(2) in ARTICLES and is_one_phrase and not head.child("conj"):
        yield rest


def _describes(words: Sequence[Node], term: Term) -> bool:
    """Whether `words` say enough to pick `term` out. Less is needed if that is marked."""
    says_enough = len(keys.content(words)) >= (2 if term.marked else 3)
    return says_enough and words[-1].tag != "PRP" and not keys.points_back(words)


def _is_label(head: Node, words: Sequence[Node]) -> bool:
    """Whether `words` could head an entry of a glossary: a short noun phrase with nothing after its noun."""
    if not 0 < len(words) <= LONGEST_TERM or head is not words[-1] or head.pos not in keys.NOUNS:
        return False
    if keys.is_vague(head) or keys.points_back(words) or head.child("poss", "nummod"):
        return False
    if head.entity == "DATE" or any(node.tag == "VBD" and node.head is None for node in head.sentence):
        return False  # a story is told in the past, and a definition in the present
    # "The canal" as a subject only points back, and "a gas" after the verb only classifies.
    if head.dep in ("attr", "appos"):
        return words[0].word not in ("a", "an")
    return words[0].word != "the" or head.beside(1) == ","


def _is_explained(term: Sequence[Node]) -> bool:
    """Whether a marked term is a subject, or has "is" before it or "which" after it."""
    follows_is = term[0].beside(-1) in ("is", "are", "was", "were")
    return keys.head(term).dep in SUBJECTS or follows_is or term[-1].beside(2) == "which"


def _marked(sentence: list[Node], marked: Collection[Sequence[str]]) -> Iterator[Sequence[Node]]:
    """Each place where a marked term stands, with its article. Longer terms come last."""
    spelt = [node.word for node in sentence]
    for term in sorted(marked, key=len):
        for start in (i for i, word in enumerate(spelt) if word == term[0]):
            if spelt[start : start + len(term)] != list(term):
                continue
            before = sentence[max(start - 1, 0)]
            if start and before.word in ARTICLES:
                yield sentence[start - 1 : start + len(term)]
            elif not (start and _joins(before)):
                yield sentence[start : start + len(term)]


def _joins(word: Node) -> bool:
    """Whether `word` makes a longer term of what follows it, as in "lactic acid fermentation"."""
    between_names = word.sentence[word.i - 1].pos == word.sentence[word.i + 1].pos == "PROPN"
    return word.dep in ("compound", "amod") or (word.word in ("and", "of") and between_names)


def _named(sentence: list[Node]) -> Iterator[Sequence[Node]]:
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
