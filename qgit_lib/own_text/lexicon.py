"""Keeping the search to a text's own names and numbers, so that a model cannot invent one."""

import re
import unicodedata
from bisect import bisect_left
from functools import lru_cache
from itertools import pairwise

from qgit_lib.own_text.locating import without_accents
from qgit_lib.pretrained.grounding import STAND_INS, WORD, words
from qgit_lib.questions.typesetting import usual

_NUMBER = re.compile(
    r"two|three|five|eight|nine|twelve|dozen|third|fifth|eighth|ninth|twelfth"
    r"|(four|six|seven|ten|eleven|(thir|four|fif|six|seven|eigh|nine)teen|hundred|thousand|[mb]illion)(th)?"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)t(y|ieth)"
)


class Lexicon:
    """A text's words and pairs of words, to which a question's names and numbers must keep."""

    def __init__(self, text: str) -> None:
        written = WORD.findall(unicodedata.normalize("NFKC", text))
        self.known = _with_pairs([plain(word) for word in written])
        named = ["" if word.islower() else plain(word) for word in written]
        self.names = sorted({*named, *(f"{a} {b}" for a, b in pairwise(named) if a and b)})

    def allows_words(self, question: list[str], whole: bool) -> bool:
        """For a model that writes whole words in lower case, a name is what SQuAD's writers capitalise."""
        last_word, last_pair = " ".join(question[-1:]), " ".join(question[-2:])
        for last in (last_word, last_pair):
            if usual(last) != last and last != "i":
                parts = [plain(part) for part in WORD.findall(last)]
                if not _with_pairs(parts) <= self.known:
                    return False
        return all(part in self.known for part in words(last_word) if is_number(part))

    def allows_pieces(self, question: list[str], whole: bool) -> bool:
        """For T5, which writes capitals, and pieces of words: the last word may be the start of a name."""
        text = unicodedata.normalize("NFKC", " ".join(question))
        name_before = ""
        for found in WORD.finditer(text):
            word, folded, rest = found[0], plain(found[0]), text[found.end() :]
            open_ended = not whole and rest in ("", ",", ".")  # "1," may go on as "1,500"
            capitalised = not word.islower() if found.start() else usual(folded) == word
            is_name = capitalised and word != "I"
            if is_name or word[0].isdigit():
                wanted = f"{name_before} {folded}" if name_before and word[0].isupper() else folded
                if not self._has_name(wanted, open_ended):
                    return False
            elif is_number(folded) and folded not in self.known and not open_ended:
                return False
            name_before = folded if is_name and word[0].isupper() and re.match(r" \w", rest) else ""
        return True

    def _has_name(self, name: str, open_ended: bool) -> bool:
        at = bisect_left(self.names, name)
        nearest = self.names[at] if at < len(self.names) else ""
        return nearest.startswith(name) if open_ended else nearest == name


def _with_pairs(parts: list[str]) -> set[str]:
    return {*parts, *map(" ".join, pairwise(parts))}


@lru_cache(maxsize=2**14)
def plain(word: str) -> str:
    """`word` without its case or accents, some of which T5 cannot write."""
    return without_accents(word.casefold().translate(str.maketrans(STAND_INS)))


def is_number(word: str) -> bool:
    """Whether a lower-cased word is a number, in figures or spelt out."""
    return word[0].isdigit() or bool(_NUMBER.fullmatch(word))
