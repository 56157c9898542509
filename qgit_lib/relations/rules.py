"""An n-ary OpenIE extractor over the dependency parse.

The rules propose relations generously, so that nearly every answer lies in one, and the confidence ranks
them. docs/relations.md says what to renew if what `extract` returns changes.
"""

import math
from typing import TYPE_CHECKING

from qgit_lib.relations import tree
from qgit_lib.relations.nominals import appositive, title
from qgit_lib.relations.relation import Phrase, Relation
from qgit_lib.relations.verbal import clause_relations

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
