"""What a question shares with its sentence: the filter of §3.1, and the distance of Tables 1 and 5."""

import math
from collections.abc import Iterable
from statistics import fmean

from qgit_lib.questions.examples import Example
from qgit_lib.relations.relation import Piece


def shared_words(example: Example) -> set[str]:
    """The words, as opposed to punctuation, that the question and the sentence both have."""
    shared = {word.lower() for word in example.words} & {word.lower() for word in example.question}
    return {word for word in shared if any(map(str.isalnum, word))}


def passes_filter(example: Example) -> bool:
    """The paper names no stop list. The empty one comes nearest its Table 3, and flatters scores least."""
    return bool(shared_words(example))


def overlapping(example: Example, pieces: Iterable[Piece] | None = None) -> list[int]:
    """The positions of the non-stop tokens that occur in the question, among `pieces` or among all."""
    asked = {word.lower() for word in example.question}
    positions = range(len(example.words)) if pieces is None else (p for p in pieces if isinstance(p, int))
    return [i for i in positions if not example.stop[i] and example.words[i].lower() in asked]


def distance(example: Example) -> float:
    """The mean distance from the answer to the other overlapping tokens. NaN if there is none."""
    first, last = example.answer[0], example.answer[-1]
    gaps = [max(first - i, i - last) for i in overlapping(example) if i not in example.answer]
    return fmean(gaps) if gaps else math.nan
