"""A dependency parse as plain objects, and the phrases that can be cut from it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Span

OPENING = frozenset({"(", "[", "-LRB-", "-LSB-"})
CLOSING = frozenset({")", "]", "-RRB-", "-RSB-"})
QUOTES = frozenset({'"', "``", "''", "“", "”"})
BREAKS = frozenset({",", ";", ":", "-", "--", "–", "—"})
EDGES = BREAKS | {".", "!", "?", "...", "and", "or", "but"}
NEGATIVES = frozenset(
    {"not", "n't", "n’t", "never", "neither", "nor", "seldom", "rarely", "hardly", "scarcely"}
)
FINITE = ("VBD", "VBZ", "VBP", "MD")
SUBJECTS = ("nsubj", "nsubjpass", "csubj", "csubjpass")
MAX_MEMBERS = 8

type Positions = tuple[int, ...]


@dataclass(eq=False, slots=True)
class Node:
    """One token. Walking these is several times faster than walking spaCy's own tokens."""

    i: int
    text: str
    word: str
    tag: str
    pos: str
    dep: str
    entity: str
    lemma: str
    sentence: list["Node"] = field(repr=False)
    head: "Node | None" = field(default=None, repr=False)
    children: list["Node"] = field(default_factory=list, repr=False)
    bracketed: bool = False
    bound: bool = False  # it heads a list that must not be taken apart

    def child(self, *deps: str) -> "Node | None":
        return next((child for child in self.children if child.dep in deps), None)

    def move_under(self, head: "Node") -> None:
        """Mend the parse by giving this branch another head."""
        if self.head:
            self.head.children.remove(self)
        self.head, head.children = head, sorted([*head.children, self], key=lambda node: node.i)

    def beside(self, offset: int) -> str:
        """The lower-cased word `offset` places away, or nothing past the sentence's ends."""
        return self.sentence[self.i + offset].word if 0 <= self.i + offset < len(self.sentence) else ""

    def below(self, cut: Callable[["Node"], bool] = lambda _: False) -> Iterator["Node"]:
        """This node and its descendants, but for the branches that `cut` picks."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            if node.children:
                waiting += [child for child in node.children if not cut(child)]

    @property
    def first(self) -> "Node":
        node = self
        while node.children and node.children[0].i < node.i:
            node = node.children[0]
        return node

    @property
    def is_set_off(self) -> bool:
        """Whether a comma or a dash stands before this branch."""
        first = self.first
        return first.beside(-2 if first.beside(-1) in QUOTES else -1) in BREAKS or first.word in BREAKS

    @property
    def denies(self) -> bool:
        """Whether this word negates what it belongs to: "never" or "but not", though not "not only"."""
        if self.dep == "cc" and self.word != "or" and (self.word == "than" or self.child("neg")):
            return self.beside(2) != "only"
        negative = self.word in NEGATIVES or (self.word, self.beside(-1)) == ("longer", "no")
        return negative and self.beside(1) not in ("only", "just", "merely", "least")

    @property
    def is_aside(self) -> bool:
        """Whether this branch tells a fact of its own about a noun, which another relation will hold."""
        if self.dep == "appos":
            date_or_place = self.head and self.entity == self.head.entity in ("DATE", "GPE")
            return self.is_set_off and not date_or_place
        return self.dep in ("relcl", "acl") and self.is_set_off


def read(span: "Span") -> list[Node]:
    """The nodes of `span`, numbered from its start."""
    nodes: list[Node] = []
    heads = []
    for i, token in enumerate(span):
        labels = token.tag_, token.pos_, token.dep_, token.ent_type_, token.lemma_.lower()
        nodes.append(Node(i, token.text, token.lower_, *labels, nodes))
        heads.append(token.head.i - span.start)
    for inside in _brackets(nodes):
        _hang(inside, nodes, heads)
    for node, head in zip(nodes, heads, strict=True):
        if head != node.i and 0 <= head < len(nodes):
            node.head = nodes[head]
            node.head.children.append(node)
    for node in nodes:
        if node.head is None:
            _free_subject(node)
        elif node.dep == "neg" and node.i > node.head.i and node.beside(-1) in (",", "and", "but"):
            # In "plays on Monday, not Tuesday" it denies the phrase after it, and not the verb.
            for denied in [child for child in node.head.children if child.first.i == node.i + 1][:1]:
                node.move_under(denied)
    return nodes


def phrase(head: Node, without: Collection[Node] = (), whole: bool = False) -> Positions:
    """The tokens under `head`, less the branches in `without` and, unless `whole`, its asides."""
    kept = head.below(lambda node: node in without or (not whole and not node.bracketed and node.is_aside))
    return tidy(sorted(node.i for node in kept), head.sentence)


def tidy(positions: Sequence[int], nodes: Sequence[Node]) -> Positions:
    """Drop the punctuation that cutting left at the ends and the gaps, and pair a lone quotation mark."""
    kept = list(positions)
    if kept and kept[-1] - kept[0] >= len(kept):
        stranded = {i for pair in pairwise(kept) if pair[1] - pair[0] > 1 for i in pair}
        kept = [i for i in kept if i not in stranded or nodes[i].word not in BREAKS]
    lone_quote = sum(nodes[i].word in QUOTES for i in kept) % 2
    if lone_quote and nodes[kept[-1]].beside(1) in QUOTES:
        kept, lone_quote = [*kept, kept[-1] + 1], False
    elif lone_quote and nodes[kept[0]].beside(-1) in QUOTES:
        kept, lone_quote = [kept[0] - 1, *kept], False
    loose = EDGES | QUOTES if lone_quote else EDGES
    for end in (-1, 0):
        while kept and nodes[kept[end]].word in loose:
            del kept[end]
    return tuple(kept)


def members(head: Node, whole: Positions) -> list[Positions]:
    """The phrase `whole` once for each member of its first list: "of A and B" gives "of A" and "of B"."""
    kept = set(whole)
    near = head.below(lambda node: node.i not in kept or node.dep in ("relcl", "ccomp", "advcl", "bracket"))
    first = min((n for n in near if n.dep != "conj" and n.child("conj")), key=lambda n: n.i, default=None)
    if first is None or first.bound or (first.head and first.head.word == "between"):
        return []
    listed = sorted(first.below(lambda node: node.dep != "conj" or node.i not in kept), key=lambda n: n.i)
    joints = {node for member in listed for node in member.children if node.dep in ("conj", "cc", "preconj")}
    if not 1 < len(listed) <= MAX_MEMBERS or any(node.dep == "cc" and node.entity for node in joints):
        return []  # an "and" inside an entity joins the words of one name, date or number
    if _is_contrast(listed, joints):
        return []
    shared = {node for node in first.children if node.i > listed[-1].i and node.dep != "punct"} - joints
    if not any(member.child("det", "poss") for member in listed[1:]):
        shared |= {node for node in first.children if node.dep in ("det", "poss")}
    around = kept - {node.i for node in first.below(shared.__contains__)}
    own = ({node.i for node in member.below((joints | shared).__contains__)} for member in listed)
    parts = (tidy(sorted(around | mine & kept), head.sentence) for mine in own)
    return [part for part in parts if part]


def _is_contrast(listed: list[Node], joints: set[Node]) -> bool:
    """Whether a member of the list would say the opposite if it stood alone.

    So it is in "neither A nor B", "A but not B", "not A or B" and "does not sell A but B".
    """
    first = listed[0]
    if any(node.denies for node in (*joints, *(child for member in listed for child in member.children))):
        return True
    verb = first.head.head if first.head and first.head.dep == "prep" else first.head
    return any(node.word == "but" for node in joints) and any(c.denies for c in (verb or first).children)


def _free_subject(verb: Node) -> None:
    """Give a main verb its subject, where the parser has hung that on a phrase that opens the sentence.

    It does so when no comma ends the phrase, as in "For the time being the only path passes a post".
    """
    opening = verb.child("prep", "advcl")
    if opening is None or verb.child(*SUBJECTS, "expl"):
        return
    start = min([verb, *(c for c in verb.children if c.dep in ("aux", "auxpass"))], key=lambda node: node.i)
    if start.tag not in FINITE or max(node.i for node in opening.below()) != start.i - 1:
        return
    noun, node = None, verb.sentence[start.i - 1]
    while node.head and node is not opening:
        if node.pos in ("NOUN", "PROPN") and node.dep in ("attr", "dobj", "appos", "nsubj", "npadvmod"):
            noun = node
        elif node.dep in ("relcl", "bracket"):  # in "Among the towns that line the coast is ...", it stays
            noun = None
        node = node.head
    if noun:
        noun.move_under(verb)
        noun.dep = "nsubj"


def _brackets(nodes: list[Node]) -> Iterator[range]:
    opened = []
    for node in nodes:
        if node.text in OPENING:
            opened.append(node.i)
        elif node.text in CLOSING and opened:
            yield range(opened.pop(), node.i + 1)


def _hang(inside: range, nodes: list[Node], heads: list[int]) -> None:
    """Hang a parenthesis on the word before it, so that "32.6 °F (0.3 °C)" stays one phrase."""
    start = inside.start
    hangers = [i for i, head in enumerate(heads) if head in inside and i not in inside]
    if start == 0 or any(heads[i] == i for i in inside) or any(i < start or i in heads for i in hangers):
        return  # the rest of the sentence depends on it
    for i in hangers:
        heads[i] = start - 1
    for i in inside:
        nodes[i].bracketed = True
        if heads[i] not in inside:
            heads[i], nodes[i].dep = start, "bracketed"
    heads[start], nodes[start].dep = start - 1, "bracket"
