"""An n-ary OpenIE extractor over the dependency parse.

It finds each verb's clause: its subject, stated or understood, its predicate and its arguments. The rules
propose relations generously, so that nearly every answer lies in one, and the confidence ranks them.
CONTRIBUTING.md says what to renew if what `extract` returns changes.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgit_lib.relations import Phrase, Relation, tree
from qgit_lib.relations.tree import FINITE, SUBJECTS, Node, Positions, members, phrase, tidy

if TYPE_CHECKING:
    from spacy.tokens import Span

VERBS = ("VERB", "AUX")
AUXILIARIES = ("aux", "auxpass")
OBJECTS = ("dobj", "attr", "acomp", "oprd", "dative")
PREPOSITIONS = ("prep", "agent")
ARGUMENTS = frozenset(
    {*OBJECTS, *PREPOSITIONS, "prt", "npadvmod", "advmod", "xcomp", "ccomp", "advcl", "bracket"}
)
RELATIVE = frozenset({"who", "whom", "which", "that"})
CONNECTIVES = frozenset(
    {"also", "however", "thus", "therefore", "then", "moreover", "furthermore", "nevertheless", "nonetheless"}
    | {"meanwhile", "instead", "indeed", "so", "hence", "additionally", "consequently", "though", "still"}
    | {"yet", "when", "where", "while", "why", "how", "whereby", "wherein"}
)


# Log odds, from an L2-regularised logistic regression that predicts the precision which CaRB gives each
# relation, on the even lines of CaRB dev. They are rounded to one decimal, and test_confidence.py repeats
# the fit. A new weight can change which relation is selected, so it counts as changing the rules.
BASE = 0.8
WEIGHTS = {
    "main clause": 0.7,
    "coordinated clause": 0.6,
    "six words": -0.2,  # once for every six words of the relation, up to eight times
    "appositive": -0.3,
    "pronoun subject": -0.4,
    "not finite": -0.5,  # an infinitive or an active participle
    "title": -0.5,
    "not a verb": -0.7,
    "member": -0.9,  # holds one member of a list
    "like nouns": -1.1,  # an appositive in which both nouns are names, or neither is
    "list": -1.6,  # holds a whole list
    "detachable": -1.7,  # keeps one adverbial clause or set-off phrase that is usually dropped
    "no argument": -1.8,
    "uncut": -2.5,  # keeps them all, since an answer could lie in the dropped words
}

# A relation's phrases, and the cues from which its confidence is summed.
type Candidate = tuple[tuple[Phrase, ...], list[str]]
type Candidates = dict[tuple[Phrase, ...], list[str]]
type MayGive = Callable[[Node, tuple[Phrase, ...]], bool]  # whether a node may give these phrases

HONORIFICS = ("mr", "mrs", "ms", "dr", "sir", "st", "rev")
NAMES = ("PERSON", "ORG", "GPE", "LOC", "FAC", "PRODUCT", "EVENT", "WORK_OF_ART", "LAW")


@dataclass(frozen=True)
class Clause:
    """A verb and what belongs to it.

    A relative or participial clause describes a noun, its `antecedent`, which may be its subject too.
    `arguments` are those after the verb and then those before it. `leftovers` have no clear role.
    """

    verb: Node
    subject: Node
    predicate: Phrase
    arguments: list[Node]
    leftovers: list[Node]
    antecedent: Node | None
    finite: bool


def find_clause(verb: Node) -> Clause | None:
    """The clause of `verb`, if it heads one that has a subject."""
    if not verb.child(*SUBJECTS) and (verb.pos not in VERBS or verb.dep in (*AUXILIARIES, "amod", "prep")):
        return None
    leader = verb  # the first verb of "was born and raised", which holds what the two share
    while leader.dep == "conj" and leader.head and not leader.child(*SUBJECTS, "expl"):
        leader = leader.head
    verbs = [verb]
    if leader.head and _chained(leader.head) is leader:
        if leader is verb:
            return None
        verbs.insert(0, leader.head)
    while following := _chained(verbs[-1]):
        verbs.append(following)
    subject = _subject(leader if verbs[0] is verb else verbs[0])
    if subject is None:
        return None

    words = _predicate(verbs, leader, subject)
    dependants = [node for v in verbs for node in v.children if node not in (*words, subject, leader)]
    partner = verb.child("conj")
    if partner and partner.i - verb.i <= 2:  # "wrote and directed the film"
        dependants += [node for node in partner.children if node.i > partner.i]
    if leader is not verb:  # "In 1990 she left and married"
        dependants += [node for node in leader.children if node.dep == "prep" and node.i < subject.i]
    dependants = sorted(filter(_has_content, dependants), key=lambda node: (node.i < verb.i, node.i))
    predicate: Phrase = tuple(node.i for node in words)
    if (
        verb.tag == "VBN"
        and not verb.child(*SUBJECTS, "dobj")
        and all(w.tag[:1] != "V" or w.i >= verb.i for w in words)
    ):
        predicate = ("be", *predicate)
    if _is_denied(verb, subject) and not any(word.denies for word in words):
        at = int(len(predicate) > 1 and (predicate[0] == "be" or words[0].dep in AUXILIARIES))
        predicate = (*predicate[:at], "not", *predicate[at:])
    return Clause(
        verb,
        subject,
        predicate,
        arguments=[node for node in dependants if node.dep in ARGUMENTS],
        leftovers=[node for node in dependants if node.dep not in ARGUMENTS],
        antecedent=_antecedent(leader),
        finite=any(word.tag in FINITE for word in words),
    )


def stands_alone(verb: Node) -> bool:
    """Whether the parser calls `verb` a complement only because it heads the first of two main clauses."""
    above = verb.head
    if verb.dep != "ccomp" or above is None or above.i < verb.i:
        return False
    semicolon = any(node.word in (";", ":") for node in verb.sentence[verb.i : above.i])
    return semicolon or above.child(*OBJECTS, "auxpass") is not None


def _chained(verb: Node) -> Node | None:
    """The verb that completes `verb` with no object between them, as in "began to write"."""
    complement = verb.child("xcomp")
    if complement and complement.pos in VERBS and verb.pos in VERBS and 0 < complement.i - verb.i <= 4:
        return None if verb.child(*OBJECTS) or complement.child(*SUBJECTS) else complement
    return None


def _antecedent(verb: Node) -> Node | None:
    noun = verb.head if verb.dep in ("relcl", "acl") else None
    if noun and noun.dep == "appos" and not noun.is_set_off:  # "the game show Duel, which ..."
        return noun.head
    return noun


def _subject(verb: Node) -> Node | None:
    """A verb with no subject borrows the noun that it describes, or the subject of the verb above it."""
    told = verb.head.child("dobj") if verb.dep == "xcomp" and verb.head else None
    if told and not verb.child(*SUBJECTS):
        return told  # "asked her to stay"
    node: Node | None = verb
    while node:
        stated = [child for child in node.children if child.dep in (*SUBJECTS, "expl")]
        if stated and not (stated[-1].word in RELATIVE and node.dep == "relcl"):
            return stated[-1]
        if antecedent := _antecedent(node):
            return antecedent
        if node.dep not in ("advcl", "conj", "xcomp", "dep", "pcomp", "prep", "acomp"):
            break
        node = node.head
    return None


def _predicate(verbs: list[Node], leader: Node, subject: Node) -> list[Node]:
    """The verbs with their auxiliaries, negation and particles, and the adverbs among them."""
    verb, last = verbs[0], verbs[-1]
    dependants = [node for v in verbs for node in v.children]
    words = {*verbs, *(node for node in dependants if node.dep in (*AUXILIARIES, "neg"))}
    if verb.dep == "conj" and not verb.child(*AUXILIARIES):
        passive = leader.child("auxpass") and verb.tag in ("VBN", "VBD") and not verb.child(*OBJECTS)
        same_form = passive or (verb.tag == leader.tag and verb.tag not in FINITE)
        joint = getattr(_joint(verb), "word", "")
        if same_form:  # "was not built but bought" shares "was" alone
            shared = AUXILIARIES if joint == "but" else (*AUXILIARIES, "neg")
            words |= {node for node in leader.children if node.dep in shared}
        # In "never sailed or flew" the negation covers both verbs. In "did not sail or flew" it does not.
        covers = same_form or verb.tag == leader.tag or {verb.tag, leader.tag} == {"VBD", "VBN"}
        if joint == "or" and covers and not leader.child("preconj"):
            denials = [node for node in leader.children if node.denies and node.i < leader.i]
            words |= {word for node in denials for word in node.below()}
    start = max(min(word.i for word in words) - 1, subject.i + 1)
    for node in dependants:
        adverb = node.dep == "advmod" and node.tag != "WRB" and start <= node.i < last.i
        particle = node.dep == "prt" or (node.dep == "prep" and node.i == last.i + 1)
        if (adverb or particle) and not node.children:
            words.add(node)
    return sorted(words, key=lambda node: node.i)


def _joint(verb: Node) -> Node | None:
    """The conjunction that ties `verb` to the verb before it, or else the one that ends their list."""
    node: Node | None = verb
    while node and node.head and node.dep == "conj":
        if joints := [child for child in node.head.children if child.dep == "cc" and child.i < node.i]:
            return joints[-1]
        node = node.child("conj")
    return None


def _is_denied(verb: Node, subject: Node) -> bool:
    """Whether a word outside the predicate negates the verb, as "neither", "nor" and "without" do."""
    openers = [node for node in verb.children if node.dep in ("preconj", "cc") and node.i < verb.i]
    at = subject.first.i
    if at > 1 and subject.head is verb and verb.sentence[at - 1].tag in FINITE:
        inverted = verb.sentence[at - 1].pos == "AUX" or verb.sentence[at - 1].word in ("do", "does", "did")
        if inverted:  # "Never did she return"
            openers.append(verb.sentence[at - 2])
    if subject.head is verb and subject.first.beside(-1) == "nor":
        return True
    if any(
        node and node.denies and not (node.dep == "advmod" and node.head is verb)
        for node in (*openers, _joint(verb))
    ):
        return True
    while True:  # "without paying or thanking" denies both
        before = verb.beside(-2), verb.beside(-1)
        if before in (("rather", "than"), ("instead", "of")) or (before[1], verb.tag) == ("without", "VBG"):
            return True
        if verb.dep != "conj" or verb.head is None or verb.tag != verb.head.tag or verb.child(*SUBJECTS):
            return False
        verb = verb.head


def _has_content(node: Node) -> bool:
    """Whether a verb's dependant adds to its clause, and is neither a link nor a clause on a par with it."""
    verb = node.head
    if verb is None or node.dep in ("punct", "cc", "mark", "preconj", "parataxis"):
        return False
    if node.dep == "conj":
        return node.pos not in VERBS and not node.child(*SUBJECTS)
    if node.dep == "advmod":
        return node.word not in CONNECTIVES
    relative = node.i < verb.i and (node.child("pobj") or node).word in RELATIVE
    return not (relative or stands_alone(node))


def extract(sentence: "Span") -> list[Relation]:
    """The relations of a run of whole sentences, most confident first. Positions count from its start."""
    return ranked(candidates(tree.read(sentence)))


def candidates(nodes: list[Node], allowed: MayGive = lambda *_: True) -> Candidates:
    """What the three rules propose at each of the `nodes`."""
    found: Candidates = {}
    for node in nodes:
        for rule in (clause_relations, appositive, title):
            for phrases, cues in rule(node):
                if all(phrases) and phrases not in found and allowed(node, phrases):
                    words = sum(map(len, phrases))
                    found[phrases] = cues + ["six words"] * min(words // 6, 8)
    return found


def ranked(found: Candidates) -> list[Relation]:
    """The candidates as relations, most confident first."""
    relations = [
        Relation(phrases[0], phrases[1], phrases[2:], _confidence(cues)) for phrases, cues in found.items()
    ]
    return sorted(relations, key=lambda relation: -relation.confidence)


def _confidence(cues: list[str]) -> float:
    return round(1 / (1 + math.exp(-BASE - sum(WEIGHTS[cue] for cue in cues))), 3)


def clause_relations(verb: Node) -> Iterator[Candidate]:
    """The clause of `verb` cut short, then with its lists taken apart, then with what was cut put back."""
    clause = find_clause(verb)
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
        "main clause": verb.dep == "ROOT" or stands_alone(verb),
        "coordinated clause": verb.dep == "conj",
        "not finite": not clause.finite and clause.predicate[0] != "be",
        "no argument": not core and clause.antecedent in (None, clause.subject),
        "pronoun subject": clause.subject.pos == "PRON",
        "not a verb": verb.pos not in VERBS,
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
