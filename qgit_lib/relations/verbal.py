"""Relations whose predicate is a verb: main, coordinated, relative and participial clauses."""

from collections.abc import Iterator, Sequence

from qgit_lib.relations import clauses
from qgit_lib.relations.clauses import PREPOSITIONS, Clause
from qgit_lib.relations.relation import Phrase
from qgit_lib.relations.tree import SUBJECTS, Node, Positions, members, phrase

# A relation's phrases, and the cues from which its confidence is summed.
type Candidate = tuple[tuple[Phrase, ...], list[str]]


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
