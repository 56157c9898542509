"""An n-ary OpenIE extractor over the dependency parse."""

from typing import TYPE_CHECKING

from qgit_lib.relations import tree
from qgit_lib.relations.clauses import clause_relations
from qgit_lib.relations.nominals import appositive, title
from qgit_lib.relations.relation import Phrase, Relation

if TYPE_CHECKING:
    from spacy.tokens import Span

BASE = 0.7
WEIGHTS = {"main": 0.15, "nonfinite": -0.15, "infinitive": -0.2, "no argument": -0.3, "member": -0.02, "uncut": -0.4, "adverbial clause": -0.3, "appositive": -0.15, "title": -0.15}


def candidates(sentence: "Span") -> dict[tuple[Phrase, ...], list[str]]:
    found: dict[tuple[Phrase, ...], list[str]] = {}
    for node in tree.read(sentence):
        for rule in (clause_relations, appositive, title):
            for phrases, cues in rule(node):
                if all(phrases):
                    found.setdefault(phrases, cues)
    return found


def extract(sentence: "Span") -> list[Relation]:
    """The relations of a run of whole sentences, most confident first. Positions count from its start."""
    relations = [
        Relation(p[0], p[1], p[2:], round(min(0.99, max(0.01, BASE + sum(WEIGHTS.get(cue, 0) for cue in cues))), 2))
        for p, cues in candidates(sentence).items()
    ]
    return sorted(relations, key=lambda relation: -relation.confidence)
