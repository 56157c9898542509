"""Choosing what to ask about when no answer is given."""

from collections.abc import Iterator
from itertools import chain, groupby, pairwise

from spacy.tokens import Span, Token

from qgit_lib.questions.asking.locating import Place
from qgit_lib.questions.passages import Passage

LONGEST = 10  # tokens; people seldom ask for a longer answer
_NOUNS = ("NOUN", "PROPN")
_LEADING = ("ADP", "SCONJ", "CCONJ", "PART")  # the answer in "opened; in 1998" is "1998"


def propose(passage: Passage, most: int) -> Iterator[Place]:
    """Up to `most` answers a sentence, none overlapping, in the text's order.

    Entities are chosen first, then numbers, then the nominal arguments of the most confident relations.
    A text with none of these is asked about its longest word.
    """
    found = False
    for first, end in pairwise(passage.breaks):
        sentence = passage.doc[first:end]
        chosen: list[Span] = []
        for span in chain(_entities(sentence), _numbers(sentence), _arguments(passage, first)):
            free = all(span.end <= other.start or other.end <= span.start for other in chosen)
            if free and 0 < len(span) <= LONGEST and any(map(_says_something, span)):
                chosen.append(span)
                if len(chosen) == most:
                    break
        found = found or bool(chosen)
        yield from sorted((passage.starts[span.start], passage.ends[span.end - 1]) for span in chosen)
    if not found and (words := [token for token in passage.doc if any(map(str.isalnum, token.text))]):
        word = max(words, key=lambda token: (token.pos_ in _NOUNS, len(token)))
        yield passage.starts[word.i], passage.ends[word.i]


def _says_something(token: Token) -> bool:
    if token.like_num:
        return token.lower_ not in ("one", "first")
    return not token.is_stop and any(map(str.isalnum, token.text))


def _entities(sentence: Span) -> Iterator[Span]:
    # Not `sentence.ents`, which goes through the whole text's entities for each sentence.
    for token in sentence:
        if token.ent_iob_ == "B":
            end = token.i + 1
            while end < sentence.end and sentence.doc[end].ent_iob_ == "I":
                end += 1
            yield _whole(sentence, token.i, end)


def _numbers(sentence: Span) -> Iterator[Span]:
    for is_number, group in groupby(sentence, lambda token: token.like_num):
        if is_number:
            tokens = list(group)
            yield _whole(sentence, tokens[0].i, tokens[-1].i + 1)


def _arguments(passage: Passage, first: int) -> Iterator[Span]:
    sentence = passage.sentence(range(first, first + 1))
    doc = passage.doc
    for relation in sentence.relations:
        for phrase in (*relation.arguments, relation.subject):
            at = [sentence.first + piece for piece in phrase if isinstance(piece, int)]
            if at and at == list(range(at[0], at[-1] + 1)):
                start = next((i for i in at if doc[i].pos_ not in _LEADING), at[-1])
                span = doc[start : at[-1] + 1]
                if span[0].pos_ not in ("VERB", "AUX") and any(token.pos_ in _NOUNS for token in span):
                    yield span


def _whole(sentence: Span, start: int, end: int) -> Span:
    """The tokens with their currency or degree sign, and without a possessive ending."""
    doc = sentence.doc
    if start > sentence.start and doc[start - 1].is_currency:
        start -= 1
    if end + 1 < sentence.end and doc[end].text == "°":
        end += 1 + (doc[end + 1].text in ("C", "F"))
    return doc[start : end - (doc[end - 1].tag_ == "POS")]
