"""Whether a question keeps to its text. A model invents names because its training questions do."""

import re
from collections import Counter
from collections.abc import Sequence

WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
COMMON = 1 / 1_000  # a word in this share of the questions may be asked with, though the text lacks it
SHORTEST = 6  # words
# The nearest plain letters to those that have no accent to drop.
STAND_INS = dict(zip("{}łŁøØđıðæÆœ‐−", [*"()lLoOdid", "ae", "Ae", "oe", "-", "-"], strict=True))
_POINTING = re.compile(r"\b(this|these|those|he|she|they|him|them|you|passage|mentioned|other|else)\b")


def words(text: str) -> list[str]:
    """The words and numbers of `text`, without their case."""
    return WORD.findall(text.casefold())


def invented(question: str, text: str) -> list[str]:
    """The names and numbers of a typeset question that `text` lacks. A name is a capitalised word."""
    known, later = set(words(text)), WORD.findall(question)[1:]
    return [w for w in later if (w[0].isupper() or w[0].isdigit()) and w != "I" and w.casefold() not in known]


def holds(question: str, answer: str) -> bool:
    """Whether the words of `answer` stand together in `question`."""
    return f" {' '.join(words(answer))} " in f" {' '.join(words(question))} "


def teachable(questions: Sequence[str], answers: Sequence[str], sources: Sequence[str]) -> list[bool]:
    """Which training pairs to learn from: well-formed questions that stand alone and keep to their source.

    A rare word that the source lacks is a slip of typing, or comes from elsewhere in the article.
    """
    counts = Counter(word for question in questions for word in set(words(question)))
    common = {word for word, count in counts.items() if count >= COMMON * len(questions)}
    return [
        bool(re.fullmatch(r"[A-Z][a-z][^?]*[^\s?]\?", question))
        and len(words(question)) >= SHORTEST
        and set(words(question)) - common <= set(words(source))
        and not (invented(question, source) or holds(question, answer) or _POINTING.search(question.lower()))
        for question, answer, source in zip(questions, answers, sources, strict=True)
    ]
