"""T5's vocabulary lacks letters such as ñ and ō. They are folded on the way in and restored after."""

import re
import unicodedata
from collections.abc import Callable

_WORD = re.compile(r"\w+")
_STAND_INS = dict(zip("{}łŁøØđıðæÆœ‐−", [*"()lLoOdid", "ae", "Ae", "oe", "-", "-"], strict=True))


class Spelling(dict[int, str]):
    """A table for `str.translate` that fills itself. `known` tells whether the tokeniser has a character."""

    def __init__(self, known: Callable[[str], bool]) -> None:
        super().__init__({ord("<"): " "})  # so that no text can spell a special token
        self.known = known

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if not (letter.isspace() or self.known(letter)):
            parts = _STAND_INS.get(letter) or unicodedata.normalize("NFKD", letter)
            letter = "".join(filter(self.known, parts))
        self[code] = letter
        return letter

    def fold(self, text: str) -> str:
        """`text` with the nearest known letter for each unknown one, or none if there is none."""
        return " ".join(text.translate(self).split())

    def restore(self, question: str, source: str) -> str:
        """`question` with each word that was folded in `source` spelt as it is there."""
        words = _WORD.findall(unicodedata.normalize("NFC", source))
        plain = set(words)
        originals = {folded: word for word in words if (folded := self.fold(word)) not in plain}
        return _WORD.sub(lambda match: originals.get(match[0], match[0]), question)
