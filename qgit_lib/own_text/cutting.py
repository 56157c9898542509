"""Cutting a long text into pieces that the parser can take."""

import re
from collections.abc import Iterator

# The parser takes about 4 KB a character, so a longer text goes through it in pieces.
# SQuAD's paragraphs are all shorter, and so are parsed just as they were for training.
PIECE = 5_000
# The best places to cut, first to last: a blank line, a sentence's end, a line's end, any space.
_CUTS = [
    re.compile(cut) for cut in (r"\n\s*\n", r"""[a-z\d)]{3}[.?!]["”’]?\s+(?=["“]?[A-Z])""", r"\n", r"\s")
]
UNBROKEN = re.compile(r"(?<!\S)\S{101,}")


def pieces(text: str, size: int = PIECE) -> Iterator[str]:
    """`text` in pieces of at most `size` characters, cut between paragraphs or sentences where it has any."""
    # The tokeniser takes quadratic time over a long run without a space. Added spaces move no offset,
    # since `offsets` looks the tokens up in the original text.
    text = UNBROKEN.sub(lambda run: " ".join(re.findall(".{1,100}", run[0])), text)
    start = 0
    while start < len(text):
        end = start + size
        if end < len(text):
            found = ([m.end() for m in cut.finditer(text, start + size // 2, end)] for cut in _CUTS)
            end = next(filter(None, found))[-1]
        if text[start:end].strip():
            yield text[start:end]
        start = end
