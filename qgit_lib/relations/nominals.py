"""Relations with no verb: appositives and titles."""

from collections.abc import Iterator

from qgit_lib.relations.tree import Node, phrase, tidy
from qgit_lib.relations.verbal import Candidate

HONORIFICS = ("mr", "mrs", "ms", "dr", "sir", "st", "rev")
NAMES = ("PERSON", "ORG", "GPE", "LOC", "FAC", "PRODUCT", "EVENT", "WORK_OF_ART", "LAW")


def appositive(node: Node) -> Iterator[Candidate]:
    """(January; [is]; the coldest month) from "January, the coldest month"."""
    noun = node.head
    if noun is None or node.dep != "appos" or (node.is_set_off and not node.is_aside):
        return
    if not node.is_set_off and not (node.entity in NAMES and noun.pos == "NOUN" and not noun.entity):
        return  # "the game show Duel" needs no comma, but the parser also reads "10 °F" as an apposition
    first = phrase(noun, [child for child in noun.children if child.i >= node.i])
    second, uncut = phrase(node), phrase(node, whole=True)
    cues = ["appositive"]
    if (node.pos == "PROPN") == (noun.pos == "PROPN"):  # more often a list than a name and its description
        cues.append("like nouns")
    name_is_second = node.pos == "PROPN" and noun.pos != "PROPN"
    yield ((second, ("is",), first) if name_is_second else (first, ("is",), second)), cues
    if uncut != second:
        yield (first, ("is",), uncut), [*cues, "uncut"]


def title(name: Node) -> Iterator[Candidate]:
    """(Ann Lee; [is] Director [of]; NASA) from "NASA Director Ann Lee"."""
    if name.entity != "PERSON" or name.dep == "compound":
        return
    nodes = name.sentence
    before = sorted(node.i for node in name.below(lambda n: n.i > name.i or n.dep in ("punct", "det")))
    start = name.i
    while start - 1 in before and nodes[start - 1].entity == "PERSON":
        start -= 1
    if start - 1 not in before:
        return
    if nodes[start - 1].pos not in ("NOUN", "PROPN") or nodes[start - 1].word.rstrip(".") in HONORIFICS:
        return
    person, words = tuple(range(start, name.i + 1)), [i for i in before if i < start]
    body = tuple(i for i in words if nodes[i].entity in ("ORG", "GPE"))
    if body and body[-1] < start - 1 and body[-1] - body[0] < len(body):
        role = [i for i in words if i not in body and nodes[i].tag != "POS"]
        yield (person, ("is", *role, "of"), body), ["title"]
    else:
        yield (person, ("is",), tidy(words, nodes)), ["title"]
