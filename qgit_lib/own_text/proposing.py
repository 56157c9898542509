"""Proposing the answers that are worth a question."""

import re
from collections.abc import Iterator
from itertools import chain, dropwhile, groupby, pairwise, takewhile
from typing import NamedTuple

from spacy.tokens import Span, Token

from qgit_lib.questions.examples import Passage

type Offer = tuple[Span, str]  # a possible answer, and its kind

LONGEST, LONGEST_REASON = 10, 14  # tokens; people seldom ask for a longer answer
RECALLED = 120  # "the bridge" only points back if a bridge is among this many tokens before it
_NOUNS = ("NOUN", "PROPN")
_LEADING = ("ADP", "SCONJ", "CCONJ", "PART")  # the answer in "opened; in 1998" is "1998"
_SIGNS = ("™", "®", "©")
_STRAY = (*_SIGNS, *",.;:-–—!?")
_NAMING = ("call", "name", "term", "dub", "know")
_REASON = re.compile(r"because( of)?|so that|in order( that)?|since|due to|owing to|thanks to")
_POINTER = re.compile(r"th(is|at|ese|ose|em)|such|same|(an)?other|latter|former|its?|him|both|either")
_VAGUE = re.compile(r"people|person|thing|way|time|year|day|morning|evening|night|lot|kind|work|hand|help")
_TITLE = re.compile(
    r"(?i)(the )?(mr|mrs|ms|miss|dr|doctor|prof|professor|sir|lady|lord|mayor|president|king|queen|captain"
    r"|general|governor|senator|judge|saint|st|pope|emperor|chancellor|director|chief|minister)\.?"
)
# A noun that is part of a set phrase is no answer.
_SET_PHRASE = re.compile(
    r"""(?ix)
      (takes?|taking|took|taken)\ (place|part|care|advantage|effect|hold|over|shape|time)
    | (makes?|making|made)\ (sure|use|sense|way|room) | (gives?|giving|gave|given)\ (rise|way|birth)
    | (plays?|playing|played)\ an?\ (\w+\ )?(role|part) | (pays?|paying|paid)\ attention
    | as\ a\ (result|consequence|rule|whole) | for\ (example|instance|a\ while) | of\ course
    | in\ (fact|addition|turn|order|contrast|general|particular|return|response|spite|front|common|practice
           |comparison|conclusion|exchange|place|terms|time|part|other\ words|the\ (end|meantime|process))
    | on\ (average|the\ (other\ hand|one\ hand|contrary|whole)) | at\ (times|the\ (same\ )?time)
    | over\ time | by\ (contrast|comparison|means|chance|the\ time)"""
)

_UNIT = r"""(?: [kMGTdcmμµn]?(?:[gmsLlMNJWVAKΩ]|mol|Pa|Hz|eV|Wh|cal) | °\ ?[CFNSEW]? | % | atm|h|min|mph
    | ppm|dB | (?:volt|watt|joule|newton|ohm|kelvin|mole|gram|calorie)s? ) (?:[⁻²³¹]+|\^?[-−]?[1-3])?"""
# A number with its sign, its power of ten, and its era or unit.
_QUANTITY = re.compile(
    rf"""(?x) (?<!\w) (?:AD\ |[<>≤≥≈~±]\ ?)? [-−]?\d(?:[\d.,]*\d)?(?!\d) (?:\ ?[×x]\ ?10[-−^⁻⁰¹²³⁴-⁹\d]+)?
    (?:\ ?(?: BCE?|AD|CE|B\.C\.(?:E\.)?|A\.D\.|[ap]\.m\. | {_UNIT}(?:[/·\ ]{_UNIT})* )(?![\w-]))?"""
)


class Proposal(NamedTuple):
    """The answer is `text[start:end]`. Its kind is term, reason, name, number or phrase."""

    start: int
    end: int
    kind: str


def propose(passage: Passage, most: int) -> Iterator[Proposal]:
    """Up to `most` answers a sentence, none overlapping, in the text's order. A heading gets none.

    Terms are chosen first, then reasons, entities, numbers, and the arguments of the surest relations.
    A text with none of these is asked about its longest noun, or word.
    """
    sentences = [passage.doc[first:end] for first, end in pairwise(passage.breaks)]
    sentences = [sentence for sentence in sentences if not _is_heading(sentence)]
    any_found = False
    for sentence in sentences:
        for span, kind in _chosen(passage, sentence, most):
            any_found = True
            end = passage.ends[span.end - 1]
            if kind == "number" and span.end == sentence.end and re.fullmatch(r"[^.]+\.", span[-1].text):
                end -= 1  # the tokeniser leaves the sentence's full stop on a unit, as in "cm³."
            yield Proposal(passage.starts[span.start], end, kind)
    if not any_found:
        yield from _longest_word(passage, sentences)


def _chosen(passage: Passage, sentence: Span, most: int) -> list[Offer]:
    """The first `most` offers that are worth asking and overlap no earlier one, in the text's order."""
    chosen: list[Offer] = []
    offers = chain(
        _terms(sentence),
        _reasons(sentence),
        _entities(sentence),
        _numbers(sentence),
        _arguments(passage, sentence),
    )
    for span, kind in offers:
        span = _trimmed(_listed(span) if kind in ("name", "phrase") else span)
        free = all(span.end <= other.start or other.end <= span.start for other, _ in chosen)
        longest = LONGEST_REASON if kind == "reason" else LONGEST
        if free and 0 < len(span) <= longest and _worth_asking(span, kind):
            chosen.append((span, kind))
            if len(chosen) == most:
                break
    return sorted(chosen, key=lambda offer: offer[0].start)


def _longest_word(passage: Passage, sentences: list[Span]) -> Iterator[Proposal]:
    content = (word for word in chain(*sentences) if not word.is_stop)
    words = [word for word in content if _worth_asking(passage.doc[word.i : word.i + 1], "phrase")]
    if words:
        word = max(words, key=lambda word: (word.pos_ in _NOUNS, len(word)))
        yield Proposal(passage.starts[word.i], passage.ends[word.i], "phrase")


def _is_heading(sentence: Span) -> bool:
    """It states nothing: it is short, and has neither a verb nor a full stop."""
    states = any(
        word.tag_ in ("VBD", "VBZ", "VBP", "MD") or word.text in (".", "!", ":") for word in sentence
    )
    return not states and len(sentence) <= LONGEST


def _listed(span: Span) -> Span:
    """The whole list, if `span` is one noun of several: a question about one would fit the others too."""
    nouns = [word for word in span.root.conjuncts if word.pos_ in _NOUNS]
    start = min([span.start, *(word.left_edge.i for word in nouns)])
    return span.doc[start : max([span.end, *(word.i + 1 for word in nouns)])]


def _trimmed(span: Span) -> Span:
    """`span` without punctuation, or a sign such as ™, at either end."""
    start, end = span.start, span.end
    while start < end and span.doc[start].text in _STRAY:
        start += 1
    while start < end and span.doc[end - 1].text in _STRAY:
        end -= 1
    return span.doc[start:end]


def _worth_asking(span: Span, kind: str) -> bool:
    if not any(map(_says_something, span)) or _TITLE.fullmatch(span.text):
        return False
    if kind in ("term", "reason"):
        return True
    doc, head = span.doc, span.root
    before = doc[max(head.i - 4, 0) : head.i + 1].text
    if any(_SET_PHRASE.fullmatch(before, word.start()) for word in re.finditer(r"\w+", before)):
        return False
    if any(word.dep_ == "nummod" and word.i < span.start for word in head.lefts):
        return False  # of "180 Bibles", the number is the answer
    beside = doc[max(span.start - 1, 0) : span.start].text, doc[span.end : span.end + 1].text
    if "respectively" in span.sent.text and ("and" in beside or beside[0] == ","):
        return False  # part of a list, whose question would have to pick the right part of the other list
    if kind != "phrase":
        return True
    if any(_POINTER.fullmatch(word.lower_) and word.tag_ not in ("WDT", "IN") for word in span):
        return False
    if _VAGUE.fullmatch(head.lemma_) and len(span) <= 2:
        return False
    above = head.head.head if head.dep_ == "pobj" and head.head.lower_ == "of" else head
    if any(_gives_name(word) for word in (*head.rights, *above.rights) if word.i >= span.end):
        return False  # of "a process called photosynthesis" and "his partner Fust", the name is the answer
    # "The rush" as a subject, or "the bridge" after a bridge, only points back.
    bare = len(span) == 2 and span[0].lower_ == "the"
    recalled = any(word.lemma_ == head.lemma_ for word in doc[max(span.start - RECALLED, 0) : span.start])
    return not ((bare and head.dep_.startswith("nsubj")) or (recalled and len(span) <= 2))


def _gives_name(word: Token) -> bool:
    return word.lemma_ in _NAMING if word.dep_ == "acl" else (word.dep_, word.pos_) == ("appos", "PROPN")


def _says_something(token: Token) -> bool:
    if token.like_num:
        return token.lower_ not in ("one", "first")
    return not token.is_stop and any(map(str.isalnum, token.text))


def _terms(sentence: Span) -> Iterator[Offer]:
    """The noun phrase after "called", "named" or "known as"."""
    doc = sentence.doc

    def continues(word: Token) -> bool:
        name_ahead = any(later.pos_ == "PROPN" for later in doc[word.i + 1 : word.i + 3])
        in_name = word.lower_ in ("of", "the") and name_ahead and word.nbor(-1).is_title
        nominal = word.pos_ in (*_NOUNS, "ADJ") or word.dep_ in ("compound", "amod", "oprd")
        return word.dep_ != "npadvmod" and (nominal or word.ent_iob_ == "I" or in_name)

    for verb in (word for word in sentence if word.tag_ == "VBN" and word.lemma_ in _NAMING):
        helpers, rest = {child.dep_ for child in verb.children}, list(doc[verb.i + 1 : sentence.end])
        if "aux" in helpers and "auxpass" not in helpers:  # "had called the police"
            continue
        if verb.lemma_ == "know" and not (rest and rest.pop(0).lower_ == "as"):
            continue
        rest = list(dropwhile(lambda word: word.is_quote, rest))
        article = rest[:1] if rest and rest[0].pos_ == "DET" else []
        term = article + list(takewhile(continues, rest[len(article) :]))
        if term and term[-1].ent_type_ not in ("DATE", "TIME") and term[-1].head.dep_ != "npadvmod":
            yield doc[term[0].i : term[-1].i + 1], "term"


def _reasons(sentence: Span) -> Iterator[Offer]:
    """The clause or phrase that "because", "so that" or the like begins, with those words."""
    doc = sentence.doc
    for word in sentence:
        sizes = (n for n in (3, 2, 1) if _REASON.fullmatch(doc[word.i : word.i + n].text.lower()))
        size = next(sizes, 0)
        if not size or word.i + size >= sentence.end:
            continue
        if word.lower_ == "since" and not (word.dep_ == "mark" and word.i and word.nbor(-1).text == ","):
            continue  # it tells a time
        top = word.head if word.dep_ in ("mark", "advmod") else word
        end = top.right_edge.i + 1
        if top.i >= word.i and end > word.i + size:
            commas = (mark for mark in doc[top.i + 1 : end] if mark.text in (",", ";"))
            stops = (mark.i for mark in commas if mark.nbor(-1).dep_ != "conj" and mark.head.i <= top.i)
            yield doc[word.i : next(stops, end)], "reason"


def _entities(sentence: Span) -> Iterator[Offer]:
    doc = sentence.doc
    # Not `sentence.ents`, which goes through the whole text's entities for each sentence.
    for token in sentence:
        if token.ent_iob_ != "B":
            continue
        end = token.i + 1
        while end < sentence.end and doc[end].ent_iob_ == "I" and doc[end].lower_ not in ("after", "before"):
            end += 1
        span = _whole(sentence, token.i, end)
        if any((word.like_num and _says_something(word)) or word.text[0].isdigit() for word in span):
            yield span, "number"
        elif any(not word.is_lower and not word.is_stop for word in span):  # not "today" or "one evening"
            noun = span.root.head
            if span.root.dep_ in ("compound", "nmod") and noun.pos_ == "NOUN":  # "the Riverton council"
                yield doc[noun.left_edge.i : noun.i + 1], "name"
            elif span.root.dep_ != "amod":
                yield span, "name"


def _numbers(sentence: Span) -> Iterator[Offer]:
    for is_number, group in groupby(sentence, lambda token: token.like_num or token.shape_.startswith("−d")):
        if is_number:
            tokens = list(group)
            yield _whole(sentence, tokens[0].i, tokens[-1].i + 1), "number"


def _arguments(passage: Passage, span: Span) -> Iterator[Offer]:
    sentence = passage.sentence(range(span.start, span.start + 1))
    doc = passage.doc
    for relation in sentence.relations:
        for phrase in (*relation.arguments, relation.subject):
            at = [sentence.first + piece for piece in phrase if isinstance(piece, int)]
            if at and at == list(range(at[0], at[-1] + 1)):
                start = next((i for i in at if doc[i].pos_ not in _LEADING), at[-1])
                found = doc[start : at[-1] + 1]
                is_noun = found.root.pos_ in _NOUNS and found.root.dep_ != "npadvmod"
                if is_noun and found[0].text not in _SIGNS:
                    yield found, "phrase"


def _whole(sentence: Span, start: int, end: int) -> Span:
    """The tokens with their currency, sign, era or unit, and without a possessive ending."""
    doc = sentence.doc
    if start > sentence.start and doc[start - 1].is_currency:
        start -= 1
    for found in _QUANTITY.finditer(sentence.text):
        quantity = sentence.char_span(*found.span(), alignment_mode="expand")
        if quantity and quantity.start < end and start < quantity.end:
            start, end = min(start, quantity.start), max(end, quantity.end)
    if doc[end - 1].tag_ == "POS":
        end -= 1
    return doc[start:end]
