"""Relations whose predicate is a verb: main, coordinated, relative and participial clauses."""

from collections.abc import Iterator
from dataclasses import dataclass

from qgit_lib.relations.relation import Phrase
from qgit_lib.relations.tree import Node, conjuncts, phrase, tidy

O = {}
# A relation's phrases, and the cues from which its confidence is summed.
type Candidate = tuple[tuple[Phrase, ...], list[str]]

SUBJECTS = ("nsubj", "nsubjpass", "csubj", "csubjpass")
AUXILIARIES = ("aux", "auxpass")
OBJECTS = ("dobj", "attr", "acomp", "oprd", "dative")
PREPOSITIONS = ("prep", "agent")
ARGUMENTS = frozenset({*OBJECTS, *PREPOSITIONS, "npadvmod", "advmod", "xcomp", "ccomp", "advcl", "bracket"})
FINITE = ("VBD", "VBZ", "VBP", "MD")
RELATIVE = frozenset({"who", "whom", "which", "that"})
CONNECTIVES = frozenset(
    "also however thus therefore then moreover furthermore nevertheless nonetheless meanwhile instead indeed "
    "so hence additionally consequently though still yet when where while why how whereby wherein".split()
)
MAX_CONJUNCTS = 8


@dataclass(frozen=True)
class Clause:
    """`verbs` is a verb and those chained to it, as in "began to write". `arguments` are in reading order."""

    subject: Node
    modifier: Node | None
    verbs: list[Node]
    predicate: Phrase
    arguments: list[Node]


def clause_relations(verb: Node) -> Iterator[Candidate]:
    """The clause of `verb` cut short, then with its lists taken apart, then with what was cut."""
    clause = _clause(verb)
    if clause is None:
        return
    core = [node for node in clause.arguments if not _is_adverbial_clause(node)] or clause.arguments[:1]
    cut = [node for node in clause.subject.children if node is clause.modifier or (clause.modifier and node.dep in ("conj", "cc", "relcl") and node.i > clause.modifier.i)]
    subject = phrase(clause.subject, cut)
    arguments = [phrase(node) for node in core]
    cues = _cues(clause, core)

    def joined(subject: Phrase, arguments: list[Phrase]) -> tuple[Phrase, ...]:
        arguments = [argument for argument in arguments if argument]
        if arguments and len(arguments[0]) > 1 and isinstance(start := arguments[0][0], int):
            opener = verb.sentence[start]
            if opener.dep in (*PREPOSITIONS, "mark") and start > verb.i and (opener.dep != "mark" or O.get("mark")) and not O.get("noprep"):
                return (subject, (*clause.predicate, start), arguments[0][1:], *arguments[1:])
        return (subject, clause.predicate, *arguments)

    parts = [joined(part, arguments) for part in _members(clause.subject, subject)]
    for k, node in enumerate(core):
        parts += [joined(subject, [*arguments[:k], part, *arguments[k + 1 :]]) for part in _members(node, arguments[k])]
    yield joined(subject, arguments), [*cues, "list"] if parts else cues
    for part in parts:
        yield part, [*cues, "member"]
    for node in clause.arguments:
        if node not in core:
            yield joined(subject, [*arguments, phrase(node)]), [*cues, "adverbial clause"]
    whole = [phrase(node, whole=True) for node in clause.arguments]
    yield joined(phrase(clause.subject, cut, whole=True), whole), [*cues, "uncut"]


def _clause(verb: Node) -> Clause | None:
    if verb.pos not in ("VERB", "AUX") and not (verb.dep != "pobj" and verb.child(*SUBJECTS)):
        return None
    if verb.dep in (*AUXILIARIES, "amod", "compound", "prep") and not verb.child(*SUBJECTS):
        return None
    leader = verb  # the first of "was born and raised", which holds what the two share
    while leader.dep == "conj" and leader.head and not leader.child(*SUBJECTS, "expl"):
        leader = leader.head
    opening = [verb]
    if leader is not verb and leader.head and _chained(leader.head) is leader:
        opening = [leader.head, verb]
    elif verb.head and _chained(verb.head) is verb:
        return None
    found = _subject(opening[0] if len(opening) > 1 else leader)
    if found is None:
        return None
    subject, modifier = found
    verbs = list(opening)
    while following := _chained(verbs[-1]):
        verbs.append(following)

    words = {node.i for v in verbs for node in (v, *v.children) if node is v or node.dep in (*AUXILIARIES, "neg", "prt")}
    if leader is not verb and not verb.child(*AUXILIARIES) and (verb.tag not in FINITE or leader.child("auxpass") and not verb.child(*OBJECTS) and verb.word.endswith("ed")):
        if verb.tag == leader.tag or not verb.child(*OBJECTS):
            words |= {node.i for node in leader.children if node.dep in AUXILIARIES}
    arguments = []
    for node in (child for v in verbs for child in v.children):
        if node.dep == "advmod" and not node.children and min(words) - 1 <= node.i < verbs[-1].i and node.i > subject.i and node.tag != "WRB":
            words.add(node.i)
        elif node not in verbs and node is not subject and node is not leader and _is_argument(node, verb):
            arguments.append(node)
    if not any(node.i > verb.i for node in arguments) and (partner := verb.child("conj")) and partner.i - verb.i <= 2:
        arguments += [node for node in partner.children if node.i > partner.i and _is_argument(node, partner)]
    if leader is not verb and not O.get("nofront"):
        arguments += [node for node in leader.children if node.dep == "prep" and node.i < subject.i and _is_argument(node, leader)]
    arguments.sort(key=lambda node: (node.i < verb.i, node.i))
    if leader.dep == "relcl" and leader.head and modifier is None and subject.i > leader.head.i:
        pass
    predicate: Phrase = tuple(sorted(words))
    if verb.tag == "VBN" and len(opening) == 1 and min(words) == verb.i and not verb.child(*SUBJECTS, "dobj"):
        predicate = ("be", *predicate)
    return Clause(subject, modifier, verbs, predicate, arguments)


def _chained(verb: Node) -> Node | None:
    """The verb that completes `verb` with no object between them."""
    complement = verb.child("xcomp")
    if complement and complement.pos in ("VERB", "AUX") and verb.pos in ("VERB", "AUX") and 0 < complement.i - verb.i <= 3:
        return None if verb.child(*OBJECTS) or complement.child(*SUBJECTS) else complement
    return None


def _subject(verb: Node) -> tuple[Node, Node | None] | None:
    """The subject, stated or understood, and the branch of it that holds this clause, if one does."""
    node: Node | None = verb
    while node:
        own = node.child(*SUBJECTS) or (node.child("expl") and node.child("attr"))
        if own and not (own.word in RELATIVE and node.dep == "relcl"):
            return (node.child("expl") or own), None
        if node.dep in ("relcl", "acl") and node.head:
            return node.head, node
        if node.dep == "xcomp" and node.head and (controller := node.head.child("dobj")) and node is verb:
            return controller, None
        if node.dep not in ("advcl", "conj", "xcomp", "dep", "pcomp", "prep", "acomp"):
            break
        node = node.head
    return None


def _is_argument(node: Node, verb: Node) -> bool:
    if node.dep == "dep" or (node.dep == "conj" and node.pos not in ("VERB", "AUX")):
        return node.i > verb.i and not node.child(*SUBJECTS)
    if node.dep not in ARGUMENTS or (node.dep == "advmod" and node.word in CONNECTIVES):
        return False
    if node.dep == "ccomp" and node.i < verb.i:
        # The parser also calls the first of two clauses with a semicolon between them a complement.
        between = verb.sentence[node.i : verb.i]
        return not (any(other.word in (";", ":") for other in between) or verb.child(*OBJECTS, "auxpass"))
    return not (node.i < verb.i and (node.word in RELATIVE or any(c.word in RELATIVE for c in node.children if c.dep == "pobj")))


def _is_adverbial_clause(node: Node) -> bool:
    """Whether `node` is a clause that could be left out. A closely bound "to ..." or "using ..." is not."""
    if node.dep == "advcl":
        return bool(node.is_set_off or node.child(*SUBJECTS) or (node.head and node.i < node.head.i))
    return node.dep == "prep" and node.is_set_off and bool(node.head and node.i > node.head.i) and not O.get("keepprep")


def _members(head: Node, whole: Phrase) -> list[Phrase]:
    """`whole` once for each member of the first list in it: "of A and B" gives "of A" and "of B"."""
    lists = head.below(lambda node: node.i not in whole or node.dep in ("relcl", "ccomp", "advcl", "bracket"))
    first = min((n for n in lists if n.dep != "conj" and n.child("conj")), key=lambda n: n.i, default=None)
    if first is None or (first.head and first.head.word == "between"):
        return []
    members = [node for node in conjuncts(first) if node.i in whole]
    if not 1 < len(members) <= MAX_CONJUNCTS or first.entity in ("ORG", "WORK_OF_ART", "EVENT", "LAW") and O.get("ent"):
        return []
    last = members[-1]
    joints = {node for member in members for node in member.children if node.dep in ("conj", "cc", "preconj")}
    shared = {node for node in first.children if node.i > last.i and node.dep != "punct"}
    if not any(node.dep in ("det", "poss") for member in members[1:] for node in member.children):
        shared |= {node for node in first.children if node.dep in ("det", "poss")}
    own = [{node.i for node in member.below(lambda n: n in joints or n in shared)} for member in members]
    listed = {node.i for node in first.below(lambda n: n in shared)}
    kept = [i for i in whole if isinstance(i, int)]
    parts = [tidy([i for i in kept if i in mine or i not in listed], head.sentence) for mine in own]
    return [part for part in parts if part]


def _cues(clause: Clause, core: list[Node]) -> list[str]:
    verb = clause.verbs[0]
    finite = verb.tag in FINITE or any(c.tag in FINITE for c in verb.children if c.dep in AUXILIARIES) or verb.dep=="conj" and verb.sentence[[p for p in clause.predicate if isinstance(p,int)][0]].tag in FINITE
    infinitive = any(c.tag == "TO" for c in verb.children) or verb.tag == "VB" and not finite
    cues = {
        "main": verb.dep == "ROOT",
        "conj": verb.dep == "conj",
        "ccomp": verb.dep == "ccomp",
        "relcl": verb.dep == "relcl",
        "acl": verb.dep == "acl",
        "pcomp": verb.dep == "pcomp",
        "nonfinite": not finite,
        "infinitive": infinitive,
        "passive participle": clause.predicate[0] == "be",
        "no argument": not core,
        "clausal argument": any(node.dep == "ccomp" for node in core),
        "many arguments": len(core) > 2,
        "pronoun": clause.subject.pos == "PRON",
        "wh": clause.subject.tag.startswith("W"),
        "expl": clause.subject.dep == "expl",
        "setoff": verb.is_set_off,
        "notverb": verb.pos not in ("VERB", "AUX"),
        "object": any(node.dep in OBJECTS for node in core),
    }
    return [cue for cue, present in cues.items() if present]
