"""The checks on a question about a user's text. They never change a recorded run.

The search keeps to the text's names and numbers, through `Lexicon`. `fault` reads a finished question. The
question answering (QA) check asks whether a QA model's `replies` recover the answer from the question.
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
from qgit_lib.own_text import leaning, stated
from qgit_lib.own_text.typesetting import usual
from qgit_lib.pretrained.grounding import STAND_INS, WORD, holds, words
from qgit_lib.relations import tree

_NUMBER = re.compile(
    r"two|three|five|eight|nine|twelve|dozen|third|fifth|eighth|ninth|twelfth"
    r"|(four|six|seven|ten|eleven|(thir|four|fif|six|seven|eigh|nine)teen|hundred|thousand|[mb]illion)(th)?"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)t(y|ieth)"
)
_NEGATIVE = re.compile(
    r"(?i)\b(not(?! only| just)|no(?!\. ?\d)|never|neither|nor|none|nobody|nothing|nowhere|cannot"
    r"|without)\b(?!-)|n['’]t\b"
)
_DENYING = re.compile(r"(?i)\b(fail(s|ed)?|refus(es?|ed)|lack(s|ed)?|unable|den(y|ies|ied))\b")
_CLAUSES = ("ROOT", "advcl", "ccomp", "relcl", "acl", "csubj", "pcomp", "parataxis")
_SUPPOSING = re.compile(r"(?i)\b(if|unless|whether)\b| when\b")
# Signs of mathematics, raised and lowered figures, fractions, arrows and Greek letters.
_SYMBOL = re.compile(r"[<>=+^~±×÷µ²³¹¼-¾\u0370-\u03ff\u2070-\u209f\u2126\u2150-\u22ff]")


@lru_cache(maxsize=2**14)
def _plain(word: str) -> str:
    """`word` without its case or accents, some of which T5 cannot write."""
    letters = unicodedata.normalize("NFKD", word.casefold().translate(str.maketrans(STAND_INS)))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


class Lexicon:
    """A text's words and pairs of words, to which a question's names and numbers must keep."""

    def __init__(self, text: str) -> None:
        written = WORD.findall(unicodedata.normalize("NFKC", text))
        found = list(map(_plain, written))
        self.known = {*found, *map(" ".join, pairwise(found))}
        named = [plain if not word.islower() else "" for word, plain in zip(written, found, strict=True)]
        self.names = sorted({*named, *(f"{a} {b}" for a, b in pairwise(named) if a and b)})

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
        text, before = unicodedata.normalize("NFKC", " ".join(question)), ""
        for found in WORD.finditer(text):
            word, plain, rest = found[0], _plain(found[0]), text[found.end() :]
            open_ended = not whole and rest in ("", ",", ".")  # "1," may go on as "1,500"
            is_name = word != "I" and (not word.islower() if found.start() else usual(plain) == word)
            if is_name or word[0].isdigit():
                wanted = f"{before} {plain}" if before and word[0].isupper() else plain
                nearest = "".join(self.names[(at := bisect_left(self.names, wanted)) : at + 1])
                if not (nearest.startswith(wanted) if open_ended else nearest == wanted):
                    return False
            elif _is_number(plain) and plain not in self.known and not open_ended:
                return False
            before = plain if is_name and word[0].isupper() and re.match(r" \w", rest) else ""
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
    if _loses_frame(question, answer, sentence):
        return "assertion"
    if _loses_symbol(question, answer, sentence):
        return "symbol"
    return "pronoun" if leaning.leans_on_pronoun(parsing.straight_quotes(question)) else None


def _stutters(asked: list[str], source: list[str]) -> bool:
    """Whether a word or two come twice running, or a content word more often than in the sentence."""
    doubled = re.search(r"\b(\w+(?: \w+)?) \1\b", " ".join(asked))
    if doubled and doubled[0] not in " ".join(source):
        return True
    content = Counter(word for word in asked if word.isdigit() or (len(word) > 1 and word not in STOP_WORDS))
    return any(count > max(source.count(word), 1) for word, count in content.items())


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
    """Whether the question denies where its sentence does not, or affirms what that denies."""
    matches = [*_NEGATIVE.finditer(sentence.text), *_DENYING.finditer(sentence.text)]
    if _NEGATIVE.search(question) or _DENYING.search(question):
        return not matches
    spans = (sentence.char_span(*match.span(), alignment_mode="expand") for match in matches)
    negatives = (span[-1] for span in spans if span and not answer.start <= span[-1].i < answer.end)
    if not (denied := [word for negative in negatives for word in _denied(negative)]):
        return False
    (asked,) = parsing.parse([parsing.straight_quotes(question)])
    mentioned = {word.lemma_.lower() for word in asked if word.pos_ != "AUX"}
    return _clause(answer.root) in denied or any(word.lemma_.lower() in mentioned for word in denied)


def _denied(negative: Token) -> list[Token]:
    """What a negative word denies: a verb with its complements, or else only the word that it is on."""
    head = negative.head.head if negative.head.lower_ == "longer" else negative.head
    if negative.lower_ == "without" or _DENYING.match(negative.text):
        return [word for word in negative.children if word.dep_ in ("pobj", "pcomp", "xcomp", "ccomp")]
    whole_clause = negative.lower_ in ("neither", "nor", "none", "nobody", "nothing", "nowhere")
    if head.pos_ not in ("VERB", "AUX") and not whole_clause:
        return [head]
    verb = _clause(head)
    parts = ["acomp", "attr", "xcomp", "ccomp"] + ["conj"] * any(
        word.lower_ in ("or", "nor") for word in verb.rights
    )
    return [verb, head, *(word for word in verb.rights if word.dep_ in parts)]


def _loses_frame(question: str, answer: Span, sentence: Span) -> bool:
    """Whether the question is about a myth, a belief or a condition, and does not say so."""
    nodes = tree.read(sentence)
    if not any(any(stated.frames(node)) for node in nodes):
        return False
    (asked,) = parsing.parse([parsing.straight_quotes(question)])
    lemmas = {word.lemma_.lower() for word in asked}
    predicates = [node for node in nodes if node.pos == "VERB" or node.dep in ("acomp", "attr")]
    about = [nodes[answer.root.i - sentence.start], *(node for node in predicates if node.lemma in lemmas)]

    def kept(frame: tree.Node) -> bool:
        if frame.word in (*stated.CONDITIONS, *stated.OPENERS):
            return bool(_SUPPOSING.search(question))
        if frame.denies or frame.word == "no":
            return bool(_NEGATIVE.search(question))
        return frame.lemma in lemmas or (frame.lemma in ("think", "believe", "say") and "accord" in lemmas)

    return not all(kept(frame) for node in about for frame in stated.frames(node))


def _loses_symbol(question: str, answer: Span, sentence: Span) -> bool:
    """Whether the question has what is left of a formula without its symbol, or a number beside that."""
    asked = set(words(question))
    for token in sentence:
        if _SYMBOL.search(token.text) and token not in answer and token.text.rstrip(".") not in question:
            beside = words(token.doc[max(token.i - 1, 0) : token.i + 2].text)
            remains = words(_plain(token.text)) + words(_SYMBOL.sub("", token.text))
            numbers = [word for word in beside if word[0].isdigit()]
            if asked & {*remains, *numbers} or asked >= set(beside):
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
