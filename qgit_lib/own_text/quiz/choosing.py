"""Choosing a set number of questions: spread over their text, and with none that gives another's key away."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, zip_longest

from spacy.lang.en.stop_words import STOP_WORDS

from qgit_lib.own_text.readers.records import Row
from qgit_lib.own_text.results import Question
from qgit_lib.pretrained.grounding import words

type Asked = tuple[Row, Question]


def spread[T](items: Sequence[T], count: int) -> list[T]:
    """`items` cut into `count` equal parts: the first of each part, then the second of each, and so on."""
    parts = groupby(range(len(items)), lambda at: at * count // len(items))
    rounds = zip_longest(*(list(places) for _, places in parts))
    return [items[at] for at in chain(*rounds) if at is not None]


def distinct(offered: Iterable[Asked]) -> Iterator[Asked]:
    """The questions that repeat no earlier question or key, and neither give nor are given a key away."""
    taken: list[tuple[str, str]] = []
    for row, asked in offered:
        question, key = stems(asked.question), stems(asked.answer)
        if not any(
            question == other or key == its or key in other or its in question for other, its in taken
        ):
            taken.append((question, key))
            yield row, asked


def stems(text: str) -> str:
    """The content words of `text` less a plural's "s", each between spaces, so that `in` finds a phrase."""
    telling = [word for word in words(text) if word not in STOP_WORDS] or words(text)
    return f" {' '.join(word.removesuffix('s') for word in telling)} "
