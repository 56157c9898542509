"""What a sentence states, as opposed to what it only mentions. This is applied to users' text alone.

A frame is a word without which a clause or a noun would pass for a fact: "myth", "thought", "if", "except".
"""

import re
from collections.abc import Iterator
from itertools import chain

from spacy.tokens import Span

from qgit_lib.relations import Phrase, Relation, rules, tree
from qgit_lib.relations.tree import FINITE, SUBJECTS, Node

CONDITIONS = ("if", "unless", "whether")
OPENERS = ("had", "were", "should", "provided", "assuming", "supposing")  # of a condition: "Had she left"
_HEDGES = ("allegedly", "supposedly", "reputedly", "purportedly")
_UNDONE = ("from", "against", "of", "about", "for")  # in "kept her from going", the subject does not go
_EXCEPTING = re.compile(r"(except( for)?|excluding|(apart|aside) from|other than|(all|every\w+) but)$")
# These match lemmas. A verb that takes "that" is a frame unless it is factive. Any other word must be listed.
_FACTIVE = re.compile(
    r"show|discover|find|prove|know|reali[sz]e|recogni[sz]e|learn|reveal|notice|observe|see|note|remember"
    r"|recall|forget|understand|confirm|demonstrate|establish|determine|explain|mean|ensure|follow|turn|warn"
)
_DOUBTFUL = re.compile(
    r"think|believe|say|tell|claim|argue|insist|assume|suppose|imagine|pretend|suspect|fear|hope|wish|deny"
    r"|doubt|feel|suggest|allege|rumou?r|myth|legend|belief|idea|notion|theory|hypothesis|assumption|story"
    r"|view|misconception|superstition|fallacy|lie|hoax|allegation|accusation|impression|mistake|possibility"
    r"|false|untrue|wrong|incorrect|doubtful|(im)?possible|(un)?likely"
)


def extract(sentence: Span) -> list[Relation]:
    """As `rules.extract`, but with only what the text states. The recorded runs did not have this."""
    nodes = tree.read(sentence)
    mend(nodes)

    def keeps_frames(node: Node, phrases: tuple[Phrase, ...]) -> bool:
        return all(frame.i in chain(*phrases) for frame in frames(node))

    return rules.ranked(rules.candidates(nodes, keeps_frames))


def frames(node: Node) -> Iterator[Node]:
    """The frames around `node`, innermost first. An aside is asserted wherever it stands."""
    while True:
        yield from _governors(node)
        yield from _conditions(node)
        for child in node.children:
            if child.word in _HEDGES or (child.word == "either" and node.pos in ("VERB", "AUX")):
                yield child
            elif child.word == "according" and (child.i < node.i or child.is_set_off):
                yield child  # but not "sorted according to size"
            elif child.dep in ("advcl", "prep") and child.first.word != "even":
                yield from _conditions(child)
        link = node.head
        if node.dep == "pcomp" and node.tag == "VBG" and link and link.head and link.word in _UNDONE:
            yield link.head
        opener = node.first
        if node.dep in ("pobj", "conj") and _EXCEPTING.search(f"{opener.beside(-2)} {opener.beside(-1)}"):
            yield node.sentence[opener.i - 1]
        if node.head is None or node.is_aside or _is_independent(node, node.head):
            return
        node = node.head


def _is_independent(clause: Node, above: Node) -> bool:
    """Whether "but" or a semicolon sets `clause` beside the main clause, as a statement of its own."""
    if above.head or clause.dep not in ("conj", "ccomp") or clause.child("mark"):
        return False
    between = clause.sentence[min(clause.i, above.i) : max(clause.i, above.i)]
    return clause.child(*SUBJECTS) is not None and any(node.word in (";", "but") for node in between)


def _conditions(clause: Node) -> list[Node]:
    if clause.head and clause.dep in ("advcl", "prep") and clause.first.word in OPENERS:
        return [clause.first, clause.head]  # "had" is part of the predicate, so alone it would frame nothing
    return [child for child in clause.children if child.word in CONDITIONS]


def _governors(clause: Node) -> list[Node]:
    """The words above `clause` that leave it in doubt: "thought that", "a myth that", "not true that"."""
    above = clause.head
    marked = any(child.word == "that" and child.dep == "mark" for child in clause.children)
    if above is None or clause.dep in ("advcl", "conj") or _is_independent(clause, above):
        return []
    if not (marked or clause.dep == "ccomp" or (clause.dep == "xcomp" and above.tag == "VBN")):
        return []
    words = [above]
    if above.lemma == "be":
        words += [child for child in above.children if child.dep in ("attr", "acomp", "nsubj")]
    denials = [child for word in words for child in word.children if child.denies or child.word == "no"]
    doubtful = [word for word in words if _DOUBTFUL.fullmatch(word.lemma)]
    if marked and above.pos == "VERB" and not _FACTIVE.fullmatch(above.lemma):
        doubtful = [above]
    if _is_report(above) and not denials:
        return []
    return doubtful + denials if marked or doubtful else []


def _is_report(verb: Node) -> bool:
    """Whether one known speaker gives news, as in "Ana said". "Some say" and "wrongly said" are hearsay."""
    speaker = verb.child("nsubj")
    known = speaker is not None and (speaker.tag == "NNP" or speaker.word in ("he", "she"))
    return known and verb.lemma in ("say", "add", "announce", "report") and not verb.child("advmod")


def mend(nodes: list[Node]) -> None:
    """Mend the parser's misreadings, and bind the lists that are true only as a whole."""
    paired = any(node.word == "respectively" for node in nodes)
    for node in nodes:
        if node.head is None and node.tag in FINITE and node.child("dobj") and not node.child(*SUBJECTS):
            _take_subject(node)
        elif node.dep == "relcl" and _governors(node):  # "the legend that ..." describes no legend
            node.dep = "acl"
        elif paired and node.dep == "appos" and node.child("conj"):  # "A, B and C" is one list
            node.dep = "conj"
    for node in nodes:
        if second := node.child("conj"):
            shares_object = second.pos == "ADP" and not node.child("pobj")  # "to and from the roof"
            node.bound = paired or shares_object or node.first.word == "either" or any(frames(second))


def _take_subject(verb: Node) -> None:
    """Take the subject from the phrase that opens the sentence, with all that follows it up to the verb."""
    opening = verb.sentence[min(node.i for node in verb.below()) : verb.i]
    nouns = (node for node in opening if node.dep in ("attr", "dobj", "appos", "npadvmod"))
    if noun := next(nouns, None):
        noun.move_under(verb)
        noun.dep = "nsubj"
        for node in verb.sentence[noun.i + 1 : verb.i]:
            if node.head and (node.head.i < noun.i or (node.head is verb and node.dep == "prep")):
                node.move_under(noun)
