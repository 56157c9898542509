"""Relations with no verb: appositives and titles."""

from collections.abc import Iterator

from qgit_lib.relations.clauses import Candidate, O
from qgit_lib.relations.tree import Node, phrase, tidy


def appositive(node: Node) -> Iterator[Candidate]:
    """ "January, the coldest month" gives (January; [is]; the coldest month)."""
    head = node.head
    if head is None or node.dep != "appos" or (node.is_set_off and not node.is_aside):
        return
    after = [child for child in head.children if child.i >= node.i and child.dep != "bracket"]
    name, description = phrase(head, after), phrase(node)
    if node.pos == "PROPN" and head.pos != "PROPN":
        name, description = description, name
    cues = ["appositive"]
    if node.pos == "NUM" or head.pos == "NUM":
        cues.append("number")
    if node.child("conj") or node.child("appos") or head.dep in ("appos", "conj"):
        cues.append("apposlist")
    if (node.pos == "PROPN") == (head.pos == "PROPN"):
        cues.append("alike")
    yield (name, ("is",), description), cues


def title(name: Node) -> Iterator[Candidate]:
    """ "NASA Deputy Administrator Hugh L. Dryden" gives (Hugh L. Dryden; [is] Deputy Administrator [of]; NASA)."""
    if name.entity != "PERSON" or name.dep == "compound":
        return
    nodes = name.sentence
    before = sorted(n.i for n in name.below(lambda n: n.i > name.i or n.dep in ("punct", "det", "predet")))
    start = name.i
    while start - 1 in before and nodes[start - 1].entity == "PERSON":
        start -= 1
    words = [i for i in before if i < start]
    if not words or words[-1] != start - 1 or nodes[start - 1].pos not in ("NOUN", "PROPN"):
        return
    if nodes[start - 1].word.rstrip(".") in ("mr", "mrs", "ms", "dr", "sir", "st"):
        return
    person = tuple(range(start, name.i + 1))
    body = [i for i in words if nodes[i].entity in ("ORG", "GPE")]
    if body and body[-1] < words[-1] and body[-1] - body[0] < len(body):
        role = [i for i in words if i not in body and nodes[i].tag != "POS"]
        yield (person, ("is", *role, "of"), tuple(body)), ["title", "titleof"]
    else:
        yield (person, ("is",), tidy(words, nodes)), ["title"]
