"""Finding an answer that the user gave in its text."""

import re
import unicodedata
import warnings
from array import array
from functools import cache, lru_cache

from qgit_lib.errors import QgitError, QgitWarning

type Place = tuple[int, int]  # the answer is text[start:end]

NEAR = 20  # characters by which an offset may be off and still be trusted
_ALIKE = str.maketrans(dict.fromkeys('"`´‘’‚“”„«»ʼ′', "'") | dict.fromkeys("‐‑‒–—−", "-"))
_WIDTHLESS = ("Mn", "Cf")  # Unicode's categories of soft hyphens, joiners and the like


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
    places = places_of(text, answer)
    shown = repr(answer if len(answer) <= 60 else answer[:60] + "...")
    if not places:
        raise QgitError(f"The answer {shown} is not in the text.")

    def flaws(place: Place) -> int:
        """What counts against a place, in characters of distance."""
        start, end = place
        cut = NEAR if _inside_word(text, start) or _inside_word(text, end) else 0
        respelt = 1 if text[start:end] != answer.strip() else 0
        return cut + respelt

    if offset is None:
        least = min(map(flaws, places))
        best, *others = (place for place in places if flaws(place) == least)
        if others:
            message = f"The answer {shown} occurs {len(others) + 1:,} times, and the first, at {best[0]}, "
            warnings.warn(message + "was taken. Give its offset to choose.", QgitWarning, stacklevel=2)
        return best
    best = min(places, key=lambda place: 0 if place[0] == offset else abs(place[0] - offset) + flaws(place))
    if abs(best[0] - offset) > NEAR and len(places) > 1:
        message = f"The answer {shown} is not at {offset}. Its nearest occurrence, at {best[0]}, was taken."
        warnings.warn(message, QgitWarning, stacklevel=2)
    return best


def places_of(text: str, answer: str) -> list[Place]:
    """Every place where `answer` stands, with its outer punctuation or else without."""
    return _occurrences(text, answer) or _occurrences(text, answer.translate(_ALIKE).strip("'.,;: "))


def _inside_word(text: str, at: int) -> bool:
    """Whether a cut before `at` splits a word, or a number such as 1,500."""
    near = text[max(at - 2, 0) : at].rjust(2) + text[at : at + 2].ljust(2)
    return near[1:3].isalnum() or bool(re.match(r"\d[.,]\d|.\d[.,]\d", near))


def _occurrences(text: str, answer: str) -> list[Place]:
    wanted = _searchable(answer)[0].strip()
    if not wanted:
        return []
    plain, origins = _searchable(text)
    return [
        (origins[found.start()], max(origins[found.end()], origins[found.end() - 1] + 1))
        for found in re.finditer(re.escape(wanted), plain)
    ]


@lru_cache(maxsize=4)
def _searchable(text: str) -> tuple[str, array[int]]:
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
    letters = without_accents(character.translate(_ALIKE).casefold())
    return "".join(letter for letter in letters if unicodedata.category(letter) not in _WIDTHLESS)


def without_accents(text: str) -> str:
    """`text` with its accents dropped, and with ligatures and raised figures as plain characters."""
    return "".join(
        letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter)
    )
