"""What a question needs for a quiz, beyond `checks`. A quiz has answers to spare, so a doubt is enough."""

import re
from collections.abc import Sequence

from qgit_lib import parsing
from qgit_lib.own_text import keys, statements
from qgit_lib.own_text.terms import NAMING, equals
from qgit_lib.own_text.writer import Request
from qgit_lib.relations import tree
from qgit_lib.relations.tree import Node

LEAST_TOLD = 3  # content words; "What can lead to conflict?" has many answers
LEFT_OUT = 0.34  # the share of the content words in its key's clause that a question may lack
LONGEST = 18  # words, past which a question that is not on a term is mostly garbled
# The lemmas that a question may bring with it, since they ask and state nothing.
_ASKING = re.compile(
    r"call|know|refer|mean|define|definition|describe|happen|occur|long|far|old|fast|high|percent(age)?|date"
    r"|century|decade|country|city|state|temperature|speed|unit|process|purpose|word|period|stage|condition|method"
)
_RANKING = ("first", "second", "last", "only", "most", "least")  # stop words that state a fact
_LEANING = re.compile(
    r"(?i)\b(^some|another|other|similar|then|also|the (second|third|next|same|new)|the first \w+(?= \?))\b"
)
_SUPPOSING = re.compile(r"\b(Suppose|Imagine|Consider|Assume|Let.s say|[Yy]our?|would)\b")
# With "the" and no more, these nouns need the text to say which one is meant.
_GENERIC = re.compile(
    r"reaction|molecule|process|mixture|solution|substance|system|object|experiment|study|theory|model|group"
    r"|century|period|war|city|region|company"
)
_LIGHT = re.compile(r"include|involve|exhibit|show|have|do|offer|provide|allow|play|become")


def is_supposed(request: Request) -> bool:
    """Whether the answer is in a worked example, which supposes, or tells of a "Fred" in the present."""
    sentence = request.sentence.span
    names = (word for word in sentence if word.ent_type_ == "PERSON" and word.dep_ in tree.SUBJECTS)
    is_invented = any(name.ent_iob_ == "B" and name.head.tag_ in ("VBZ", "VBG") for name in names)
    return is_invented or bool(_SUPPOSING.search(f"{request.earlier} {sentence.text}"))


def can_stand(request: Request) -> bool:
    """Whether an answer could have a question that is clear without the text. This spares the model a try."""
    kind, key = request.proposal.kind, _key(request)
    if kind in ("term", "definition"):
        return True
    # "A firm", "the left-to-right reaction" and "the city's merchants" need the text to say which.
    is_generic = key[0].word == "the" and any(_GENERIC.fullmatch(node.lemma) for node in (key[-1], *key[1:2]))
    is_bare = kind == "phrase" and (is_generic or (len(key) == 2 and key[0].pos == "DET"))
    counts_items = key[0].word in ("two", "three", "four", "five") and key[0].entity in ("CARDINAL", "")
    verb = _verb(keys.head(key))
    # "Wages that a firm pays" does not set out to tell who pays them.
    is_aside = kind != "reason" and verb.dep in ("relcl", "advcl", "ccomp", "csubj") and not verb.is_aside
    around = [node for node in verb.below() if node not in key or node.entity == "DATE"]
    is_adrift = any(node.tag == "VBD" for node in (verb, *verb.children)) and not _is_placed(around)
    return not (is_bare or counts_items or is_aside or is_adrift or is_supposed(request))


def are_met(question: str, request: Request, alone: bool) -> bool:
    """Whether `question` is fit for a quiz. If `alone`, it must also be clear without the text."""
    asked, proposal = _read(question), request.proposal
    if not _is_well_formed(asked) or re.search(statements.FIGURE, question):
        return False
    if proposal.kind == "definition":
        asks_a_name = any(node.lemma in ("call", "name", "term") for node in asked)
        return asked[0].word == "what" and not asks_a_name and _restates(asked, proposal.term, share=1)
    key = _key(request)
    ranking = [node for node in asked if node.word in _RANKING]
    if _lacking(_told(asked) + ranking, [*_read(request.earlier), *key[0].sentence]):
        return False
    own = [node for node in _told(key[0].sentence) if node not in key]
    if len(own) > 1 and 2 * len(_lacking(_told(asked), own)) > len(_told(asked)):
        return False  # it asks about an earlier sentence, which is right only for "This is called ..."
    if alone and _is_open(asked):
        return False
    if proposal.meaning:
        return _restates(asked, proposal.meaning, share=0.6)
    if len(question.split()) > LONGEST and not proposal.term:
        return False
    if alone and (not _stands_alone(asked, key, proposal.kind) or _widens(asked, key)):
        return False
    if (asked[0].word == "why") != (proposal.kind == "reason"):
        return False
    return not (_skips_a_verb(asked, key) or _miscasts(asked, key))


def _key(request: Request) -> list[Node]:
    return tree.read(request.sentence.span)[request.example.answer.start : request.example.answer.stop]


def _verb(word: Node) -> Node:
    """The verb of the smallest finite clause above `word`."""
    path = _upwards(word)
    return next((node for node in path[1:] if node.child(*tree.SUBJECTS) or node.dep == "relcl"), path[-1])


def _read(text: str) -> list[Node]:
    (doc,) = parsing.parse([parsing.straight_quotes(text)])
    return tree.read(doc[:])


def _forms(nodes: Sequence[Node]) -> set[str]:
    return {form for node in nodes for form in (node.word, node.lemma)}


def _lacking(nodes: Sequence[Node], source: Sequence[Node]) -> list[Node]:
    """The `nodes` that are in no form among those of `source`."""
    known = _forms(source)
    return [node for node in nodes if not _forms([node]) & known]


def _told(asked: list[Node]) -> list[Node]:
    return [
        node for node in keys.content(asked) if not _ASKING.fullmatch(node.lemma) or node.word.endswith("est")
    ]


def _is_well_formed(asked: list[Node]) -> bool:
    """Whether `asked` opens with a question word, or has "what" in its only clause, and has a sound verb."""
    spelt = [node.word for node in asked]
    comma = spelt.index(",") if "," in spelt else -1
    main = asked[comma + 1 :] if spelt[0] in ("when", "if") and asked[1].pos != "AUX" else asked
    opens = any(node.tag.startswith("W") for node in main[:2])
    if not (opens or ("what" in spelt and comma < 0)) or spelt.count("what") > 1:
        return False
    verb = next(node for node in asked if node.head is None)
    helpers = [node.lemma for node in verb.children if node.dep in ("aux", "auxpass")]
    if "do" in helpers and (verb.word != verb.lemma or len(helpers) > 1):
        return False  # "What does radar relies on?"
    has_object = any(node.dep == "dobj" and node.i > verb.i for node in verb.children)
    return not (opens and "be" in helpers and verb.tag in ("VBN", "VBD") and has_object)


def _restates(asked: list[Node], phrase: str, share: float) -> bool:
    """Whether `asked` has this `share` of the content words of `phrase`, and one other noun at most."""
    source = _read(phrase)
    wanted = keys.content(source) or source
    others = [node.pos for node in _lacking(_told(asked), source) if node.tag != "RB"]
    return len(_lacking(wanted, asked)) <= (1 - share) * len(wanted) and others in ([], ["NOUN"], ["PROPN"])


def _stands_alone(asked: list[Node], key: Sequence[Node], kind: str) -> bool:
    """Whether `asked` says enough to have one answer, and leans on no phrase such as "the reaction"."""
    if _LEANING.search(" ".join(node.word for node in asked if node.word != "another" or node.dep != "pobj")):
        return False
    told = [node for node in keys.content(asked) if node.tag != "RB" and node.lemma not in NAMING]
    definite = [node for node in told if node.pos == "NOUN" and node.first.word == "the"]
    pointed_to = {node.head.lemma for node in key[0].sentence if node.head and node.word in ("this", "these")}
    # In the present, "the heart" is any heart. In the past, "the trip" is one that the text has told of.
    is_past = any(node.tag == "VBD" for node in asked)
    subjects = (node for node in definite if node.dep in tree.SUBJECTS)
    if is_past and any(
        not node.child("prep", "relcl") and not _is_placed(node.children) for node in subjects
    ):
        return False
    if any(_GENERIC.fullmatch(node.lemma) and len(node.children) == 1 for node in definite):
        return False
    if is_past and kind != "term" and not _is_placed(asked) and key[-1].entity != "DATE":
        return False
    if any(node.lemma in pointed_to for node in definite):
        return False
    # "What is removed from pyruvic acid?" does not say by what, so its verb counts for nothing.
    telling = [node for node in _lacking(told, key) if not (node.i == 2 and node.tag == "VBN")]
    return len(telling) + (asked[0].word == "how") >= LEAST_TOLD


def _is_placed(nodes: Sequence[Node]) -> bool:
    """Whether `nodes` have a name or a date, without which a past event may be any of many."""
    return any(node.pos == "PROPN" or node.entity == "DATE" for node in nodes)


def _is_open(asked: list[Node]) -> bool:
    """Whether `asked` is like "What happens when ...?" or "What does sulfur exhibit?"."""
    verb = next(node for node in asked if node.head is None)
    is_light = asked[1].lemma == "do" and verb.i > 1 and _LIGHT.fullmatch(verb.lemma)
    asks_anything = asked[0].word == "what" and (is_light or asked[1].lemma in ("happen", "occur"))
    asks_for_one = asked[1].lemma == "be" and asked[1].beside(1) == "one"
    return bool(asks_anything) or asks_for_one or any(node.lemma == "example" for node in asked)


def _widens(asked: list[Node], key: Sequence[Node]) -> bool:
    """Whether the question drops so much of its key's clause that it claims more, or has more answers."""
    verb, above_key = _verb(keys.head(key)), _upwards(keys.head(key))

    def is_apart(node: Node) -> bool:
        follows = node.is_set_off and node.head is not None and node.i > node.head.i and node.dep != "conj"
        is_clause = node.dep in ("conj", "ccomp") and node.head is verb
        return node in key or (node not in above_key and (follows or is_clause or node.bracketed))

    clause = [node for node in _told(list(verb.below(is_apart))) if node.tag != "RB" and node not in key]
    return len(_lacking(clause, asked)) > LEFT_OUT * len(clause)


def _skips_a_verb(asked: list[Node], key: Sequence[Node]) -> bool:
    """Whether the question joins its key to a word that the sentence joins to it only by a verb left out."""
    above_key = _upwards(keys.head(key))

    def is_joined(word: Node) -> bool:
        above_word = _upwards(word)
        shared = [node for node in above_word if node in above_key]
        path = {*above_word, *above_key} - {*shared[1:], *key}
        if any(node.dep == "conj" and node.child(*tree.SUBJECTS) and node.head in path for node in path):
            return False  # they are in two clauses that "and" joins
        # In "it ran and covered a mile", the second verb shares the subject of the first.
        verbs = [node for node in path if node.pos == "VERB" and node.child("conj") not in path]
        return all(verb.lemma in (*NAMING, "mean") for verb in _lacking(verbs, asked))

    for word in _told(asked):
        places = [node for node in key[0].sentence if node.lemma == word.lemma]
        if places and not any(map(is_joined, places)):
            return True
    return False


def _upwards(node: Node) -> list[Node]:
    path = [node]
    while path[-1].head:
        path.append(path[-1].head)
    return path


def _miscasts(asked: list[Node], key: Sequence[Node]) -> bool:
    """Whether "Who ...?" has a place for its key, or "What was the first engine?" one that is no engine."""
    answer = keys.head(key)
    if asked[0].word == "who":
        return answer.entity in ("GPE", "LOC")
    verb = next(node for node in asked if node.head is None)
    is_doer = answer.dep == "nsubj" and answer.head is not None and answer.head.lemma == verb.lemma
    if is_doer and asked[1].lemma == "do" and verb.i > 1:
        return True  # "What does blood carry?" of "Arteries carry blood"
    noun = next((node for node in verb.children if node.i > verb.i and node.pos in keys.NOUNS), None)
    if asked[0].word != "what" or verb.lemma != "be" or noun is None or any(n.pos == "NUM" for n in key):
        return False
    if noun.lemma in ("name", "term") and (link := noun.child("prep")):
        noun = link.child("pobj") or noun
    return bool(_lacking(_told([noun]), [*key, *equals(answer)]))
