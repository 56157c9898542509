"""What English's commonest words tell: whether a text is English, and whether two halves are one word."""

import re
from functools import cache
from importlib import import_module
from itertools import islice

from qgit_lib.parsing import by_frequency, pipeline

NOT_ENGLISH = "The text does not seem to be English, which is all that the models read."
COMMON = 20_000  # the commonest spellings of English, in either letter case
# Other languages in the Latin alphabet, whose function words spaCy lists.
_LANGUAGES = ("es", "fr", "de", "it", "pt", "nl", "pl", "cs", "ro", "tr", "sv", "da", "fi", "hu", "id")
_ENGLISH = re.compile(
    r"\b(the|of|and|with|that|its?|this|from|were|has|been|not|you|she|they|his|their|which|what|who|how|when"
    r"|where|does|did|is|are)\b",
    re.IGNORECASE,
)
_LATIN, _LETTER = re.compile(r"[A-Za-zÀ-ɏḀ-ỿ]"), re.compile(r"[^\W\d_]")
# The small words inside a name, which do not make a text foreign.
_PARTICLES = re.compile(r"(?<=[a-z]) ((van|von|der|den|d[aeiu]|del|della|dos|l[ae]|bin|ibn|al) )+(?=[A-Z])")
_WORD = re.compile(r"(?<![^\s'’¿¡])[^\W\d_]+(?=[.,;:!?]?(?:\s|$))")


def is_foreign(text: str) -> bool:
    """Whether `text` is plainly not English. Names count for nothing, and a doubtful text passes."""
    sample = text[:5_000]
    if 20 * len(_ENGLISH.findall(sample)) > len(sample.split()):
        return False
    if 2 * len(_LATIN.findall(sample)) < len(_LETTER.findall(sample)):
        return True
    # Rare words alone may be jargon, so some must show another language: by an accent, or as function words.
    words = {word for word in _WORD.findall(_PARTICLES.sub(" ", sample)) if word.islower()}
    foreign = {word for word in words if not word.isascii() or word in _foreign_function_words()}
    rare = {word for word in words if foreign and word not in _commonest(COMMON)}
    return len(foreign) > 1 and len(foreign | rare) > 2 and 3 * len(foreign | rare) > len(words)


def is_one_word(first: str, second: str) -> bool:
    """Whether a hyphen at the end of a line only splits a word, as in "oxy-gen", but not in "well-known"."""
    whole, known = (first + second).lower(), pipeline().vocab.has_vector
    if not first.isalpha() or first.isupper() or len(first) == 1:
        return False
    if whole in _commonest(COMMON):
        return True
    # A compound that is too rare for the word list still ends in a word: any word after a common one.
    reach = 5 * COMMON if first.lower() in _commonest(COMMON) else COMMON // 4
    compound = second in _commonest(reach if len(second) > 3 else 100) and not known(whole)
    return not (compound or known(f"{first}-{second}".lower()))


@cache
def _foreign_function_words() -> frozenset[str]:
    lists = (import_module(f"spacy.lang.{language}.stop_words").STOP_WORDS for language in _LANGUAGES)
    return frozenset(word for words in lists for word in words if len(word) < 6) - _commonest(COMMON // 10)


@cache
def _commonest(count: int) -> frozenset[str]:
    return frozenset(word.lower() for word in islice(by_frequency(), count))
