"""Finding a given answer in its text, and proposing answers when none is given."""

import re
import unicodedata
import warnings
from array import array
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain, groupby, pairwise

from spacy.tokens import Span, Token

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.questions.examples import Passage

type Place = tuple[int, int]  # the answer is text[start:end]

NEAR = 20  # characters by which an offset may be off and still be trusted
_ALIKE = str.maketrans(dict.fromkeys('"`´‘’‚“”„«»ʼ′', "'") | dict.fromkeys("‐‑‒–—−", "-"))

LONGEST = 10  # tokens; people seldom ask for a longer answer
_NOUNS = ("NOUN", "PROPN")
_LEADING = ("ADP", "SCONJ", "CCONJ", "PART")  # the answer in "opened; in 1998" is "1998"


def locate(text: str, answer: str, offset: int | None = None) -> Place:
    """Where `answer` stands, whatever its letter case, accents, spacing and style of quotes and dashes.

    The occurrence at or nearest to `offset` is taken. With none, the first is, and repeats get a warning.
    Either way, whole words go before parts of words, and the answer's own spelling before others.
    """
    if offset is not None and offset < 0:
        raise QgitError(f"The answer's offset is {offset}; it counts characters from 0.")
    if not answer.strip():
        raise QgitError("The answer is empty.")
    if offset is not None and text.startswith(answer, offset):
        return offset, offset + len(answer)
    places = _occurrences(text, answer) or _occurrences(text, answer.translate(_ALIKE).strip("'.,;: "))
    shown = repr(answer if len(answer) <= 60 else answer[:60] + "...")
    if not places:
        raise QgitError(f"The answer {shown} is not in the text.")

    def flaws(place: Place) -> int:
        return NEAR * any(_inside_word(text, at) for at in place) + (text[slice(*place)] != answer.strip())

    if offset is None:
        least = min(map(flaws, places))
        best, *others = (place for place in places if flaws(place) == least)
        if others:
            message = f"The answer {shown} occurs {len(others) + 1:,} times, and the first, at {best[0]}, "
            warnings.warn(message + "was taken. Give its offset to choose.", QgitWarning, stacklevel=2)
        return best
    best = min(places, key=lambda place: place[0] != offset and abs(place[0] - offset) + flaws(place))
    if abs(best[0] - offset) > NEAR and len(places) > 1:
        message = f"The answer {shown} is not at {offset}. Its nearest occurrence, at {best[0]}, was taken."
        warnings.warn(message, QgitWarning, stacklevel=2)
    return best


def _inside_word(text: str, at: int) -> bool:
    """Whether a cut before `at` splits a word, or a number such as 1,500."""
    near = text[max(at - 2, 0) : at].rjust(2) + text[at : at + 2].ljust(2)
    return near[1:3].isalnum() or bool(re.match(r"\d[.,]\d|.\d[.,]\d", near))


def _occurrences(text: str, answer: str) -> list[Place]:
    wanted = _plain(answer)[0].strip()
    if not wanted:
        return []
    plain, origins = _plain(text)
    return [
        (origins[found.start()], max(origins[found.end()], origins[found.end() - 1] + 1))
        for found in re.finditer(re.escape(wanted), plain)
    ]


@lru_cache(maxsize=4)
def _plain(text: str) -> tuple[str, array[int]]:
    """The text without its differences of style, and where each character (and the end) was in it."""
    letters: list[str] = []
    origins = array("l")
    for at, character in enumerate(text):
        for letter in _folded(character):
            if letter not in " '-" or letters[-1:] != [letter]:  # so that `` is a quote and -- a dash
                letters.append(letter)
                origins.append(at)
    origins.append(len(text))
    return "".join(letters), origins


@cache
def _folded(character: str) -> str:
    if character.isspace():
        return " "
    letters = unicodedata.normalize("NFKD", character.translate(_ALIKE).casefold())
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))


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
