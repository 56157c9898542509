"""What a reader cannot carry over becomes a mark. Its sentence is then left out, and counted by cause."""

import re
from collections import Counter

from qgit_lib.own_text.readers.prose import sentences

# Unicode keeps these code points for a program's own use, so they pass through pandoc and are in no text.
FORMULA, PICTURE, MACRO, LETTER, RAISED, CUT, POINTER = MARKS = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_CAUSES = {
    FORMULA: "a formula that cannot be read as one line",
    PICTURE: "a picture or an object among the words",
    MACRO: "a LaTeX command that the file does not define",
    LETTER: "a character that its font does not name",
    RAISED: "a raised number that may be a power or a footnote",
    CUT: "words that the page's layout has parted or mixed",
    POINTER: "an address or a cross-reference",
}
# What a converter leaves in the text where it has failed.
_TRACES = {
    FORMULA: r"\\[a-z]+\{|\\[(\[]|\$\\[a-z]",
    LETTER: r"\(cid:\d+\)|[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffc-\uffff]",
    POINTER: r"\[link\]|\b(https?://|www\.)\S*[\w/]|Error! (Reference source not found|Bookmark not defined)",
}
SYMBOL_FONT = re.compile(r"(?i)(^|[+'\"])(symbol(mt|\d)?|mt extra)\b|dings|dingbats")


def in_symbol_font(text: str) -> str:
    """A font of symbols draws μ for "m". Only its digits and commonest signs are what they seem."""
    return re.sub(r"[^\d\s.,;()=+<>·-]", LETTER, text)


def with_marks(text: str) -> str:
    """`text`, with a mark for each trace of a failure. A picture between two sentences is in neither."""
    for mark, trace in _TRACES.items():
        text = re.sub(trace, mark, text)
    return re.sub(rf"(^|(?<=[.?!:]))(\s*{PICTURE})++(?=\s*([A-Z“\"•]|\d+\. |$))", "", text)


def readable(text: str, lost: Counter[str]) -> str:
    """The sentences of `text` that have no mark. The others are counted in `lost`, by their first mark."""
    kept = []
    for sentence in sentences(text, MARKS):
        mark = re.search(f"[{MARKS}]", sentence)
        if not mark:
            kept.append(sentence)
        elif re.search(rf"[^\W\d]{{3}}|{MACRO}", sentence) and not re.match(rf"{CUT}[^A-Z]", sentence):
            # Neither a scrap with no word, nor the second half of a cut sentence, is one more sentence.
            lost[_CAUSES[mark[0]]] += 1
    return " ".join(kept)
