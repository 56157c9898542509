"""An n-ary OpenIE extractor over the dependency parse.

The rules propose relations generously, so that nearly every answer lies in one, and the confidence ranks
them. docs/relations.md says what to renew if what `extract` returns changes.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from qgit_lib.relations import Phrase, Relation, clauses, tree
from qgit_lib.relations.clauses import PREPOSITIONS, Clause
from qgit_lib.relations.tree import SUBJECTS, Node, Positions, members, phrase, tidy

if TYPE_CHECKING:
    from spacy.tokens import Span

# Log odds, fitted on the even half of CaRB dev. docs/relations.md explains the fit and each cue.
BASE = 0.8
WEIGHTS = {
    "main clause": 0.7,
    "coordinated clause": 0.6,
    "six words": -0.2,
    "appositive": -0.3,
    "pronoun subject": -0.4,
    "not finite": -0.5,
    "title": -0.5,
    "not a verb": -0.7,
    "member": -0.9,
    "like nouns": -1.1,
    "list": -1.6,
    "detachable": -1.7,
    "no argument": -1.8,
    "uncut": -2.5,
}

# A relation's phrases, and the cues from which its confidence is summed.
type Candidate = tuple[tuple[Phrase, ...], list[str]]

HONORIFICS = ("mr", "mrs", "ms", "dr", "sir", "st", "rev")
NAMES = ("PERSON", "ORG", "GPE", "LOC", "FAC", "PRODUCT", "EVENT", "WORK_OF_ART", "LAW")


def extract(sentence: "Span") -> list[Relation]:
    """The relations of a run of whole sentences, most confident first. Positions count from its start."""
    relations = [
        Relation(phrases[0], phrases[1], phrases[2:], _confidence(cues))
        for phrases, cues in _candidates(sentence).items()
    ]
    return sorted(relations, key=lambda relation: -relation.confidence)


def _candidates(sentence: "Span") -> dict[tuple[Phrase, ...], list[str]]:
    """The phrases of each relation, with the cues that its confidence comes from."""
    found: dict[tuple[Phrase, ...], list[str]] = {}
    for node in tree.read(sentence):
        for rule in (clause_relations, appositive, title):
            for phrases, cues in rule(node):
                if all(phrases) and phrases not in found:
                    found[phrases] = cues + ["six words"] * min(sum(map(len, phrases)) // 6, 8)
    return found


def _confidence(cues: list[str]) -> float:
    return round(1 / (1 + math.exp(-BASE - sum(WEIGHTS[cue] for cue in cues))), 3)


def clause_relations(verb: Node) -> Iterator[Candidate]:
    """The clause of `verb` cut short, then with its lists taken apart, then with what was cut put back."""
    clause = clauses.find(verb)
    if clause is None:
        return
    core = [node for node in clause.arguments if not _is_detachable(node)] or clause.arguments[:1]
    own = _own_branches(clause)
    subject, arguments = phrase(clause.subject, own), [phrase(node) for node in core]
    described = []  # "a post he held" gives (he; held; a post)
    if clause.antecedent and clause.antecedent is not clause.subject and verb.dep != "acl":
        described = [phrase(clause.antecedent, own)]
    cues = _cues(clause, core)

    def joined(subject: Positions, arguments: Sequence[Positions]) -> tuple[Phrase, ...]:
        filled = [argument for argument in (*arguments, *described) if argument]
        if filled and len(filled[0]) > 1:
            opener = verb.sentence[filled[0][0]]
            if opener.dep in (*PREPOSITIONS, "mark") and opener.i > verb.i:  # (she; was born in; 1990)
                return (subject, (*clause.predicate, opener.i), filled[0][1:], *filled[1:])
        return (subject, clause.predicate, *filled)

    parts = [joined(part, arguments) for part in members(clause.subject, subject)]
    for k, node in enumerate(core):
        for part in members(node, arguments[k]):
            parts.append(joined(subject, [*arguments[:k], part, *arguments[k + 1 :]]))
    yield joined(subject, arguments), [*cues, "list"] if parts else cues
    for phrases in parts:
        yield phrases, [*cues, "member"]
    for node in clause.arguments:
        if node not in core:
            yield joined(subject, [*arguments, phrase(node)]), [*cues, "detachable"]
    everything = [phrase(node, whole=True) for node in (*clause.arguments, *clause.leftovers)]
    yield joined(phrase(clause.subject, own, whole=True), everything), [*cues, "uncut"]


def _own_branches(clause: Clause) -> list[Node]:
    """What to cut from a noun that this clause describes: the clause, and what is listed after it."""
    above = clause.verb
    while above.head and above.dep not in ("relcl", "acl"):
        above = above.head
    if above.head is None:
        return [clause.verb]
    later = [node for node in above.head.children if node.i > above.i and node.dep in ("conj", "cc", "relcl")]
    return [clause.verb, above, *later, *(node for node in above.head.children if node.dep == "preconj")]


def _is_detachable(node: Node) -> bool:
    """Whether the clause is complete without `node`. A closely bound "to ..." or "using ..." stays."""
    fronted = node.head is not None and node.i < node.head.i
    if node.dep == "advcl":
        return fronted or node.is_set_off or node.child(*SUBJECTS) is not None
    return node.dep == "prep" and node.is_set_off and not fronted


def _cues(clause: Clause, core: list[Node]) -> list[str]:
    verb = clause.verb
    cues = {
        "main clause": verb.dep == "ROOT" or clauses.stands_alone(verb),
        "coordinated clause": verb.dep == "conj",
        "not finite": not clause.finite and clause.predicate[0] != "be",
        "no argument": not core and clause.antecedent in (None, clause.subject),
        "pronoun subject": clause.subject.pos == "PRON",
        "not a verb": verb.pos not in clauses.VERBS,
    }
    return [cue for cue, present in cues.items() if present]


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
