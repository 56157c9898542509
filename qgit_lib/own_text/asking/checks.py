"""The checks on a finished question about a user's text. They never change a recorded run.

There are no rules on a question's form. On 212 drafts from eight development lessons (model-labelled),
nine such rules raised the usable share from 72% to 77%, but dropped 39 usable drafts along with 27
unusable ones. Leaving out any one of the nine cost under 2 points.
"""

import re
from collections import Counter

from spacy.lang.en.stop_words import STOP_WORDS
from spacy.tokens import Span, Token

from qgit_lib import parsing
from qgit_lib.own_text import asserted
from qgit_lib.own_text.asking import leaning
from qgit_lib.own_text.lexicon import is_number, plain
from qgit_lib.pretrained.grounding import holds, words
from qgit_lib.relations import tree

_NEGATIVE = re.compile(
    r"(?i)\b(not(?! only| just)|no(?!\. ?\d)|never|neither|nor|none|nobody|nothing|nowhere|cannot"
    r"|without)\b(?!-)|n['’]t\b"
)
_DENYING = re.compile(r"(?i)\b(fail(s|ed)?|refus(es?|ed)|lack(s|ed)?|unable|den(y|ies|ied))\b")
_CLAUSES = ("ROOT", "advcl", "ccomp", "relcl", "acl", "csubj", "pcomp", "parataxis")
_SUPPOSING = re.compile(r"(?i)\b(if|unless|whether)\b| when\b")
# Signs of mathematics, raised and lowered figures, fractions, arrows and Greek letters.
_SYMBOL = re.compile(r"[<>=+^~±×÷µ²³¹¼-¾\u0370-\u03ff\u2070-\u209f\u2126\u2150-\u22ff]")


def fault(question: str, answer: Span, sentence: Span) -> str | None:
    """The first of `results.FAULTS` that `question` has, but for "qa", which needs a model."""
    asked = words(question)
    telling = {word for word in words(answer.text) if word not in STOP_WORDS or is_number(word)}
    gives_it_away = telling <= set(asked) if telling else holds(question, answer.text)
    if gives_it_away:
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
    opening = [word for word in asked if word not in adverbs][:2]
    return opening in (["who", verb.lower_], ["what", verb.lower_])


def _changes_negation(question: str, answer: Span, sentence: Span) -> bool:
    """Whether the question denies where its sentence does not, or affirms what that denies."""
    matches = [*_NEGATIVE.finditer(sentence.text), *_DENYING.finditer(sentence.text)]
    if _NEGATIVE.search(question) or _DENYING.search(question):
        return not matches
    spans = (sentence.char_span(*match.span(), alignment_mode="expand") for match in matches)
    negatives = (span[-1] for span in spans if span and not answer.start <= span[-1].i < answer.end)
    denied = [word for negative in negatives for word in _denied(negative)]
    if not denied:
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
    parts = ["acomp", "attr", "xcomp", "ccomp"]
    if any(word.lower_ in ("or", "nor") for word in verb.rights):
        parts.append("conj")
    return [verb, head, *(word for word in verb.rights if word.dep_ in parts)]


def _loses_frame(question: str, answer: Span, sentence: Span) -> bool:
    """Whether the question is about a myth, a belief or a condition, and does not say so."""
    nodes = tree.read(sentence)
    if not any(any(asserted.frames(node)) for node in nodes):
        return False
    (asked,) = parsing.parse([parsing.straight_quotes(question)])
    lemmas = {word.lemma_.lower() for word in asked}
    predicates = [node for node in nodes if node.pos == "VERB" or node.dep in ("acomp", "attr")]
    about = [nodes[answer.root.i - sentence.start], *(node for node in predicates if node.lemma in lemmas)]

    def kept(frame: tree.Node) -> bool:
        if frame.word in (*asserted.CONDITIONS, *asserted.OPENERS):
            return bool(_SUPPOSING.search(question))
        if frame.denies or frame.word == "no":
            return bool(_NEGATIVE.search(question))
        return frame.lemma in lemmas or (frame.lemma in ("think", "believe", "say") and "accord" in lemmas)

    return not all(kept(frame) for node in about for frame in asserted.frames(node))


def _loses_symbol(question: str, answer: Span, sentence: Span) -> bool:
    """Whether the question has what is left of a formula without its symbol, or a number beside that."""
    asked = set(words(question))
    for token in sentence:
        if _SYMBOL.search(token.text) and token not in answer and token.text.rstrip(".") not in question:
            beside = words(token.doc[max(token.i - 1, 0) : token.i + 2].text)
            remains = words(plain(token.text)) + words(_SYMBOL.sub("", token.text))
            numbers = [word for word in beside if word[0].isdigit()]
            if asked & {*remains, *numbers} or asked >= set(beside):
                return True
    return False


def _clause(word: Token) -> Token:
    """The head of the smallest clause that holds `word`."""
    for head in (word, *word.ancestors):
        if head.dep_ in _CLAUSES or (head.dep_ == "conj" and head.pos_ in ("VERB", "AUX")):
            return head
    return word
