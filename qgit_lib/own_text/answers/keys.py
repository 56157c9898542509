"""What a key may be: a whole phrase that says something. A key is the answer that a question is marked by."""

import re
from collections.abc import Sequence

from spacy.lang.en.stop_words import STOP_WORDS

from qgit_lib.relations import tree
from qgit_lib.relations.tree import Node

NOUNS = ("NOUN", "PROPN")
# Nouns that only stand for something which the text says elsewhere, as in "several factors".
EMPTY = re.compile(
    r"people|person|thing|way|time|year|day|morning|evening|night|lot|kind|type|form|sort|work|hand|help|part"
    r"|factor|reason|example|instance|result|consequence|effect|cause|feature|aspect|role|case|fact|idea|step"
    r"|concept|point|problem|issue|question|answer|number|variety|range|amount|use|place|order|term|name"
)
_POINTER = re.compile(r"th(is|ese|ose|em|ey)|such|same|(an)?other|latter|former|following|it|him|you|we")
_VAGUE = re.compile(r"several|some|many|most|few|various|certain|different|one|both|either|each|all|that|no")
_TITLE = re.compile(
    r"mrs?\.?|ms\.?|miss|dr\.?|doctor|prof\.?|professor|sir|lady|lord|mayor|president|king|queen|captain"
    r"|general|governor|senator|judge|saint|st\.?|pope|emperor|chancellor|director|chief|minister"
)


def phrase(top: Node) -> Sequence[Node]:
    """The whole phrase under `top`, less the asides that follow it. It is empty if it cannot be had whole."""

    def is_aside(node: Node) -> bool:
        if node.head is top and node.word in ("so", "even", "also", "then", "thus"):
            return node.beside(1) != "that"
        in_list = node.dep in ("conj", "cc", "punct") or node.bracketed or node.i < top.i
        return node.is_set_off and not in_list and not (node.dep == "appos" and not node.is_aside)

    positions = sorted(node.i for node in top.below(is_aside))
    while positions[-1] > top.i and top.sentence[positions[-1]].bracketed:
        positions.pop()
    kept = tree.tidy(positions, top.sentence)
    if not kept or kept[-1] - kept[0] >= len(kept):  # an aside stands inside it
        return []
    return top.sentence[kept[0] : kept[-1] + 1]


def head(key: Sequence[Node]) -> Node:
    """The word of `key` that the others depend on."""
    return next((node for node in reversed(key) if node.head not in key and node.dep != "punct"), key[-1])


def is_cut(key: Sequence[Node]) -> bool:
    """Whether `key` is only a piece of a bracket, of a noun phrase or of a list, whatever the parse says."""
    first, last, sentence = key[0], key[-1], key[0].sentence
    text = " ".join(node.text for node in key)
    if text.count("(") != text.count(")") or text.count('"') % 2 or (first.bracketed and last.bracketed):
        return True
    if first.text in ("™", "®", "©") or re.search(
        r"\d\W?\. [A-Z]", text
    ):  # or it runs into the next sentence
        return True
    before, after = sentence[max(first.i - 1, 0)], sentence[min(last.i + 1, len(sentence) - 1)]
    if before not in key and before.dep in ("compound", "amod", "nummod") and before.head in key:
        return True
    follows_a_name = first.beside(-1) in ("of", ",") and sentence[first.i - 2].entity in ("GPE", "PERSON")
    if follows_a_name and first.pos == "PROPN":
        return True  # "Providence, Rhode Island"
    if after not in key and after.pos == last.pos == "PROPN":
        return True
    if after.word == "times" or (after.word == "of" and not any(node.pos == "NUM" for node in key)):
        return True
    if last.dep in ("compound", "amod") or last.pos in ("ADP", "CCONJ", "DET"):
        return True
    links = ((node, node.head) for node in sentence if node.head and _is_listed(node))
    return any((member in key) != (previous in key) for member, previous in links)


def cuts_formula(text: str, start: int, end: int) -> bool:
    """Whether the characters from `start` to `end` are a piece of a formula, as "mv²" is of "(1/2)mv²"."""
    before, after = text[max(start - 3, 0) : start], text[end : end + 3]
    return bool(re.search(r"([)*/^√]| [+−×] )$", before) or re.match(r"[(*/^]| [+−×] ", after))


def _is_listed(node: Node) -> bool:
    """Whether `node` is a later member of a list of nouns. The parser often takes one for an apposition."""
    if node.dep == "appos" and not node.bracketed:
        return node.child("conj") is not None and node.first.beside(-1) == ","
    return node.dep == "conj" and node.pos in (*NOUNS, "NUM")


def content(nodes: Sequence[Node]) -> list[Node]:
    """The words that tell something: not stop words, signs, bare titles or empty nouns."""
    words = (node for node in nodes if any(map(str.isalnum, node.text)) and not _TITLE.fullmatch(node.word))
    words = (node for node in words if node.word not in STOP_WORDS or node.pos in ("NUM", "PROPN"))
    return [node for node in words if not EMPTY.fullmatch(node.lemma) and node.word != "one"]


def points_back(key: Sequence[Node]) -> bool:
    """Whether `key` has a word such as "these" or "another", which means nothing away from its text."""
    pointers = (node for node in key if _POINTER.fullmatch(node.word) and node.beside(1) != "as")
    # In "one plate sinks beneath another", the phrase explains itself.
    unexplained = any((node.word, node.dep) != ("another", "pobj") for node in pointers)
    return unexplained or any(node.tag == "PRP$" for node in key[:1])


def is_vague(top: Node) -> bool:
    """Whether the phrase under `top` leaves open what it means, like "several factors" or "one gas"."""
    quantified = any(_VAGUE.fullmatch(child.word) for child in top.children if child.i < top.i)
    return quantified or (top.pos == "NOUN" and bool(EMPTY.fullmatch(top.lemma)))
