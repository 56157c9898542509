"""The checks on a question about a user's text. They never touch a recorded run.

The search keeps to the text's names and numbers, through `Lexicon`. `fault` reads a finished question.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from functools import lru_cache
from itertools import pairwise

from spacy.lang.en.stop_words import STOP_WORDS
from spacy.tokens import Span, Token

from qgit_lib import parsing
from qgit_lib.own_text import leaning
from qgit_lib.own_text.typesetting import usual
from qgit_lib.questions.grounding import STAND_INS, WORD, holds, words

_NUMBER = re.compile(
    r"two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion"
)
_NEGATIVE = re.compile(
    r"(?i)\b(not(?! only| just)|no(?!\. ?\d)|never|neither|nor|none|nobody|nothing|nowhere|cannot"
    r"|without)\b(?!-)|n['’]t\b"
)
_DENYING = re.compile(r"(?i)\b(fail|refus|lack|unable|den[yi]|avoid|prevent|stop)")
_CLAUSES = ("ROOT", "advcl", "ccomp", "relcl", "acl", "csubj", "pcomp", "parataxis")


@lru_cache(maxsize=2**14)
def _plain(word: str) -> str:
    """`word` without its case or accents, some of which T5 cannot write."""
    letters = unicodedata.normalize("NFKD", word.casefold().translate(str.maketrans(STAND_INS)))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


class Lexicon:
    """A text's words and pairs of words, to which a question's names and numbers must keep."""

    def __init__(self, text: str) -> None:
        found = list(map(_plain, WORD.findall(unicodedata.normalize("NFC", text))))
        self.known = {*found, *map(" ".join, pairwise(found))}
        self.ordered = sorted(set(found))

    def allows_words(self, question: list[str], whole: bool) -> bool:
        """For a model that writes whole words in lower case, a name is what SQuAD's writers capitalise."""
        for last in {" ".join(question[-size:]) for size in (1, 2)}:
            parts = list(map(_plain, WORD.findall(last)))
            if (
                usual(last) != last
                and last != "i"
                and not self.known >= {*parts, *map(" ".join, pairwise(parts))}
            ):
                return False
        return all(part in self.known for part in words(" ".join(question[-1:])) if _is_number(part))

    def allows_pieces(self, question: list[str], whole: bool) -> bool:
        """For T5, which writes capitals, and pieces of words: the last word may be the start of a name."""
        text = " ".join(question)
        for found in WORD.finditer(text):
            word, plain = found[0], _plain(found[0])
            name = not word.islower() if found.start() else usual(plain) == word
            if (name or _is_number(plain)) and word != "I" and plain not in self.known:
                if whole or text[found.end() :] not in ("", ",", "."):  # "1," may go on as "1,500"
                    return False
                after = self.ordered[(at := bisect_left(self.ordered, plain)) : at + 1]
                if not word.islower() and not (after and after[0].startswith(plain)):
                    return False
        return True


def _is_number(word: str) -> bool:
    return word[0].isdigit() or bool(_NUMBER.fullmatch(word))


def fault(question: str, answer: Span, sentence: Span) -> str | None:
    """The first of `results.FAULTS` that `question` has, but for "qa", which needs a model."""
    asked = words(question)
    telling = {word for word in words(answer.text) if word not in STOP_WORDS or _is_number(word)}
    if telling <= set(asked) if telling else holds(question, answer.text):
        return "answer"
    if _stutters(asked, words(sentence.text)):
        return "stutter"
    if _disagrees(asked, answer.root):
        return "agreement"
    if _changes_negation(question, answer, sentence):
        return "negation"
    return "pronoun" if leaning.leans_on_pronoun(parsing.straight_quotes(question)) else None


def _stutters(asked: list[str], source: list[str]) -> bool:
    """Whether a word comes twice running, or a content word more often than in the sentence."""
    counts, spare = (
        Counter(source),
        Counter(word for word in asked if word not in STOP_WORDS and len(word) > 1),
    )
    doubled = {(a, b) for a, b in pairwise(asked) if a == b} - set(pairwise(source))
    return bool(doubled) or any(count > max(counts[word], 1) for word, count in spare.items())


def _disagrees(asked: list[str], answer: Token) -> bool:
    """Whether "who" or "what" stands for a plural subject and keeps its verb, as in "Who settle here?"."""
    verb = answer.head
    if answer.dep_ != "nsubj" or verb.tag_ != "VBP" or verb.lemma_ == "be":
        return False
    adverbs = [word.lower_ for word in verb.lefts if word.dep_ == "advmod"]
    return [word for word in asked if word not in adverbs][:2] in (
        ["who", verb.lower_],
        ["what", verb.lower_],
    )


def _changes_negation(question: str, answer: Span, sentence: Span) -> bool:
    """Whether the question denies where its sentence does not, or affirms a clause that is denied."""
    found = [
        sentence.char_span(*match.span(), alignment_mode="expand")
        for match in _NEGATIVE.finditer(sentence.text)
    ]
    negatives = [span[-1] for span in found if span]
    if _NEGATIVE.search(question):
        return not (negatives or _DENYING.search(sentence.text))
    if _DENYING.search(question) and not _DENYING.search(sentence.text):  # "did not pay" as "failed to pay"
        return False
    asked = words(question)

    def mentioned(word: Token) -> bool:
        return not word.is_stop and any(w == word.lower_ or w[:5] == word.lemma_.lower()[:5] for w in asked)

    for negative in (word for word in negatives if not answer.start <= word.i < answer.end):
        verb = _clause(negative)
        if negative.lower_ == "without":
            denied = list(negative.children)
        elif verb == _clause(answer.root):
            return True
        else:
            denied = [verb, *(c for c in verb.children if c.dep_ in ("acomp", "attr", "xcomp"))]
        if any(map(mentioned, denied)):
            return True
    return False


def _clause(word: Token) -> Token:
    """The head of the smallest clause that holds `word`."""
    heads = (
        t
        for t in (word, *word.ancestors)
        if t.dep_ in _CLAUSES or (t.dep_, t.pos_) in (("conj", "VERB"), ("conj", "AUX"))
    )
    return next(heads, word)
