"""The usual spelling of names that a model writes from memory, and not from the user's text.

`capitals.txt` is what `tally` finds in the Du split's training questions (SQuAD 1.1, Rajpurkar et al. 2016).
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from pathlib import Path

FILE = Path(__file__).with_name("capitals.txt")
FEWEST, SHARE = 10, 0.7


def tally(questions: Iterable[str]) -> list[str]:
    """The words and pairs of words that questions mostly capitalise, not counting their first word."""
    counts: Counter[str] = Counter()
    for question in questions:
        words = re.findall(r"(?:\w\.){2,}|[\w-]+|\S", question)[1:]
        counts.update([*words, *map(" ".join, pairwise(words))])
    totals: Counter[str] = Counter()
    for form, count in counts.items():
        totals[form.lower()] += count
    usual = {
        form
        for form, count in counts.items()
        if count >= max(FEWEST, SHARE * totals[form.lower()]) and all(w[0].isupper() for w in form.split())
    }
    return sorted(form for form in usual if " " not in form or not usual.issuperset(form.split()))


def usual(words: str) -> str:
    """The usual spelling of one or two lower-cased words."""
    return _forms().get(words, words)


@cache
def _forms() -> dict[str, str]:
    return {form.lower(): form for form in FILE.read_text("utf-8").splitlines()}
