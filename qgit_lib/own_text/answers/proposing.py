"""Proposing the answers that are worth a question."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise, takewhile
from typing import NamedTuple

from spacy.tokens import Span

from qgit_lib.own_text import asserted
from qgit_lib.own_text.answers import askable, keys, terms
from qgit_lib.own_text.passages import OwnPassage
from qgit_lib.relations import tree
from qgit_lib.relations.tree import Node

# The kinds of answer, best first, and the most tokens of each. A longer one is dropped, and never cut.
LONGEST = {"marked": 10, "term": 10, "reason": 16, "name": 12, "number": 12, "phrase": 10}
RECALLED = 120  # "the bridge" only points back if a bridge is among this many tokens before it
_REASON = re.compile(r"because( of)?|so that|in order( that)?|since|due to|owing to|thanks to")
# A noun that is part of a set phrase is no answer. Most such nouns are `keys.EMPTY` anyway.
_SET_PHRASE = re.compile(
    r"(take|make|give|pay) (care|advantage|hold|shape|sense|room|rise|birth|attention)|of course|on average"
    r"|(in|by) (addition|turn|contrast|return|response|spite|front|practice|comparison|conclusion|exchange)"
)

_UNIT = r"""(?: [kMGTdcmμµn]?(?:[gmsLlMNJWVAKΩ]|mol|Pa|Hz|eV|Wh|cal) | °\ ?[CFNSEW]? | % | atm|h|min|mph
    | ppm|dB | (?:volt|watt|joule|newton|ohm|kelvin|mole|gram|calorie)s? ) (?:[⁻²³¹]+|\^?[-−]?[1-3])?"""
# A number with its sign, its power of ten, and its era or unit.
_QUANTITY = re.compile(
    rf"""(?x) (?<!\w) (?:AD\ |[<>≤≥≈~±]\ ?)? [-−]?\d(?:[\d.,]*\d)?(?!\d) (?:\ ?[×x]\ ?10[-−^⁻⁰¹²³⁴-⁹\d]+)?
    (?:\ ?(?: BCE?|AD|CE|B\.C\.(?:E\.)?|A\.D\.|[ap]\.m\. | {_UNIT}(?:[/·\ ]{_UNIT})* )(?![\w-]))?"""
)


class Offer(NamedTuple):
    """A possible answer in a sentence."""

    words: Sequence[Node]
    kind: str


class Proposal(NamedTuple):
    """The answer is `text[start:end]`. Its `kind` is one of `LONGEST`, or "given" for a user's own."""

    start: int
    end: int
    kind: str


def propose(passage: OwnPassage, most: int, marked: Sequence[str]) -> Iterator[Proposal]:
    """Up to `most` answers for each sentence that states something, none overlapping, in the text's order."""
    for first, end in pairwise(passage.breaks):
        sentence = passage.doc[first:end]
        for words, kind in _chosen(sentence, marked, most) if askable.states(sentence) else ():
            start, stop = passage.starts[first + words[0].i], passage.ends[first + words[-1].i]
            if not words[-1].beside(1) and re.fullmatch(r"[^.]+\.", words[-1].text):
                stop -= 1  # the tokeniser leaves the sentence's full stop on a unit, as in "cm³."
            if not keys.cuts_formula(passage.text, start, stop):
                yield Proposal(start, stop, kind)


def _chosen(sentence: Span, marked: Sequence[str], most: int) -> list[Offer]:
    """The first `most` offers that make a good key and overlap no earlier one, in the text's order."""
    nodes = tree.read(sentence)
    asserted.mend(nodes)
    offers = chain(
        (Offer(words, "marked") for words in terms.marked(nodes, marked)),
        (Offer(words, "term") for words in terms.named(nodes)),
        _reasons(nodes),
        _entities(sentence, nodes),
        _numbers(sentence, nodes),
        _phrases(sentence, nodes),
    )
    chosen: list[Offer] = []
    taken: set[Node] = set()
    for offer in offers:
        if 0 < len(offer.words) <= LONGEST[offer.kind] and taken.isdisjoint(offer.words) and _is_key(offer):
            chosen.append(offer)
            taken.update(offer.words)
            if len(chosen) == most:
                break
    return sorted(chosen, key=lambda offer: offer.words[0].i)


def _is_key(offer: Offer) -> bool:
    first = offer.words[0]
    if re.search(askable.FIGURE, f"{first.beside(-1).title()} {' '.join(n.text for n in offer.words)}"):
        return False
    if offer.kind == "marked":
        return True
    if offer.kind in ("name", "number", "phrase") and keys.points_back(offer.words):
        return False
    return bool(keys.content(offer.words)) and not keys.is_cut(offer.words)


def _reasons(nodes: list[Node]) -> Iterator[Offer]:
    """The clause or phrase that "because", "so that" or the like begins, with those words."""
    for node in nodes:
        if not any(_REASON.fullmatch(words) for words in (node.word, f"{node.word} {node.beside(1)}")):
            continue
        if node.word == "since" and not (node.dep == "mark" and node.beside(-1) == ","):
            continue  # it tells a time
        words = keys.phrase(node.head if node.head and node.dep in ("mark", "advmod") else node)
        if len(words) > 2 and words[0] is node:
            yield Offer(words, "reason")


def _entities(sentence: Span, nodes: list[Node]) -> Iterator[Offer]:
    # Not `sentence.ents`, which goes through the whole text's entities for each sentence.
    for start in (node.i for node in nodes if sentence[node.i].ent_iob_ == "B"):
        inside = takewhile(lambda node: sentence[node.i].ent_iob_ == "I", nodes[start + 1 :])
        words = [nodes[start], *takewhile(lambda node: node.word not in ("after", "before"), inside)]
        if words[-1].tag == "POS":
            words.pop()
        if not keys.content(words) or nodes[start].entity in ("NORP", "ORDINAL"):
            continue
        if any(node.pos == "NUM" or node.text[0].isdigit() for node in words):
            yield Offer(_quantity(sentence, words), "number")
        elif any(not node.text.islower() for node in keys.content(words)):  # not "today" or "one evening"
            head = keys.head(words)
            if head.head and head.dep in ("compound", "nmod"):  # "the Riverton council"
                head = head.head
            outside = [node for node in head.children if node not in words]
            is_part = head not in words or any(node.dep in ("conj", "compound", "amod") for node in outside)
            yield Offer(keys.phrase(head) if is_part else words, "name")


def _numbers(sentence: Span, nodes: list[Node]) -> Iterator[Offer]:
    for is_number, group in groupby(nodes, lambda node: node.pos == "NUM" or re.match(r"−\d", node.text)):
        words = list(group)
        if is_number and keys.content(words):
            yield Offer(_quantity(sentence, words), "number")


def _quantity(sentence: Span, words: Sequence[Node]) -> Sequence[Node]:
    """A number with its currency, its sign, its era or unit, and the noun that it counts."""
    start, end = words[0].i, words[-1].i + 1
    if start and sentence[start - 1].is_currency:
        start -= 1
    counted = words[-1].head
    if counted and words[-1].dep == "nummod" and counted.i >= end:
        end = counted.i + 1
    for found in _QUANTITY.finditer(sentence.text):
        span = sentence.char_span(*found.span(), alignment_mode="expand")
        if span and span.start - sentence.start < end and start < span.end - sentence.start:
            start, end = min(start, span.start - sentence.start), max(end, span.end - sentence.start)
    return words[0].sentence[start:end]


def _phrases(sentence: Span, nodes: list[Node]) -> Iterator[Offer]:
    """The nouns that a verb has as its objects, complements and subject, each with its whole phrase."""
    just_before = sentence.doc[max(sentence.start - RECALLED, 0) : sentence.start]
    recalled = {word.lemma_.lower() for word in just_before}
    for head in sorted(nodes, key=lambda node: node.dep in tree.SUBJECTS):
        above = head.head.head if head.head and head.dep == "pobj" else head.head
        is_argument = head.dep in ("dobj", "pobj", "attr", *tree.SUBJECTS) and head.pos in keys.NOUNS
        of_a_verb = above and (above.pos in ("VERB", "AUX") or above.dep == "acomp")
        if not (is_argument and of_a_verb) or keys.is_vague(head):
            continue
        if head.head and _SET_PHRASE.fullmatch(f"{head.head.lemma} {head.word}"):
            continue
        if head.head and head.dep == "pobj" and head.head.child("conj"):
            continue  # half of "in soil and in water"
        words = keys.phrase(head)
        is_named = any(node.lemma in terms.NAMING for node in words)  # "a process called mitosis"
        # "The rush" as a subject, or "the bridge" after a bridge, only points back.
        is_bare = len(words) == 2 and words[0].pos in ("DET", "PRON")
        if not is_named and not (is_bare and (head.dep in tree.SUBJECTS or head.lemma in recalled)):
            yield Offer(words, "phrase")
