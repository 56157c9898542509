"""Where the papers meet: a question that leans on an "it" which only its passage explains.

The classifier says whether an "it" refers, and the parse whether the question holds what it refers to.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from spacy.tokens import Token

from qgit_lib import parsing
from qgit_lib.it.classifier import classify_all

_MAYBE = re.compile(r"(?<![a-z])it(?![a-z])", re.IGNORECASE)
_PERSONAL = re.compile(r"\b([Hh]e|[Ss]he|[Hh]im|[Hh]is|[Hh]er|[Tt]hey|[Tt]hem|[Tt]heir|[Ii]ts)\b")
_POINTING = re.compile(
    r"\b([Tt]his|[Tt]hese|[Tt]hose(?! who| that| with| in| of)|my|(did|do|was|am) I|(did|does|in|was) that)\b"
    r"|(?<! is)(?<!are)(?<!was)(?<!ere)(?<! be)(?<!een) there\?"
)
# What follows an "it" that stands for a later clause, as in "How long does it take to ...?".
_SET_PHRASE = re.compile(
    r"""(\w+ly\ )? (
        (comes?|came)\ to | that | about | (been\ )?since
      | (called|mean|known\ as)\b.*\ (when|if|to) | (take|took|cost)s?\b.*\ to
      | (is\ |was\ )? (announced|argued|assumed|believed|decided|estimated|proposed|said|thought)
        \ (?!to\ be)\w+
    )\b""",
    re.VERBOSE,
)
_SUBJECTS = ("nsubj", "nsubjpass")


class It(NamedTuple):
    """The evidence on one "it", at the offset `start`."""

    start: int
    referential: bool  # by the classifier
    set_phrase: bool
    antecedent: bool

    @property
    def unresolved(self) -> bool:
        """Whether it refers to something that the text does not name."""
        return self.referential and not (self.set_phrase or self.antecedent)


def leans(questions: Sequence[str]) -> list[bool]:
    """Whether each question has an unresolved "it", as "When was it built?" does."""
    return [any(it.unresolved for it in its) for its in examine(questions)]


def first_alone(beam: Sequence[str]) -> int:
    """The place of the best question that does not lean on an "it", or 0 if all do."""
    return next((place for place, flag in enumerate(leans(beam)) if not flag), 0)


def leans_on_pronoun(question: str) -> bool:
    """Whether `question` has an unresolved "it", or another word that points to something that it lacks."""
    if _POINTING.search(question):
        return True
    if _PERSONAL.search(question):
        (doc,) = parsing.parse([question])
        pronouns = (word for word in doc if _PERSONAL.fullmatch(word.text))
        if not all(any(_may_stand_for(pronoun, word) for word in doc) for pronoun in pronouns):
            return True
    return leans([question])[0]


def _may_stand_for(pronoun: Token, word: Token) -> bool:
    """Whether `pronoun` may mean `word`: a name or a subject before it, or the subject after its clause."""
    subject = word.dep_ in _SUBJECTS and (word.pos_ in ("NOUN", "PROPN") or word.tag_ == "WP")
    clause = _verb_above(pronoun)
    if word.i > pronoun.i:  # "After she left, what did Ana do?"
        return subject and clause.dep_ == "advcl" and clause.head == _verb_above(word)
    is_argument = pronoun.tag_ == "PRP" and pronoun.head.dep_ != "prep"
    if is_argument and _verb_above(word) == clause and word.dep_ != "poss":
        return False  # in "What did Ana give her?" the two differ
    if pronoun.lower_.startswith("th"):
        return (subject and word.lower_ != "what") or word.tag_ in ("NNS", "NNPS")
    if word.tag_ in ("NNS", "NNPS"):
        return False
    return subject or word.pos_ == "PROPN" or (pronoun.lower_ == "its" and word.tag_ == "NN")


def examine(texts: Sequence[str]) -> list[list[It]]:
    """The evidence on each pronoun "it" of each text."""
    distinct = list(dict.fromkeys(filter(_MAYBE.search, texts)))
    found: dict[str, list[It]] = {text: [] for text in texts}
    labelled = classify_all(distinct, "features")
    for text, doc, its in zip(distinct, parsing.parse(distinct), labelled, strict=True):
        tokens = dict(zip(parsing.offsets(text, doc), doc, strict=True))
        for it in its:
            token = tokens.get(it.start)
            if token is not None and token.text in ("it", "It"):
                referential = it.label in ("nominal", "other")
                antecedent = any(_may_be_antecedent(noun, token) for noun in doc)
                found[text].append(It(it.start, referential, _in_set_phrase(token), antecedent))
    return [found[text] for text in texts]


def _in_set_phrase(it: Token) -> bool:
    """Whether "it" stands for a later clause, or for "its". The classifier misses many in questions."""
    after = it.doc[it.i + 1 :]
    text, verb = after.text.lower(), it.head
    if _SET_PHRASE.match(text) or (verb.lemma_ == "call" and re.match(r"(when|if)\b", text)):
        return True
    if it.dep_ == "poss" or (text.startswith(("'s", "’s")) and it.nbor().pos_ != "AUX"):
        return True
    clauses = (word for word in after if word.dep_ in ("ccomp", "xcomp") and word.head.i > it.i)
    return it.dep_ in _SUBJECTS and any(
        word.head.pos_ == "ADJ"
        or (word.head == verb and (verb.pos_ != "VERB" or (word.dep_, it.dep_) == ("ccomp", "nsubjpass")))
        for word in clauses
    )


def _may_be_antecedent(noun: Token, it: Token) -> bool:
    subject = noun.dep_ in _SUBJECTS
    if noun.tag_ not in ("NN", "NNP", "NNPS") or noun.dep_ == "compound":
        return False
    if noun.ent_type_ in ("DATE", "TIME") or noun.lower_ in ("year", "date", "time"):
        return False
    if subject and noun.ent_type_ == "PERSON":
        return False
    if noun.i > it.i:  # "When it opened, how long was the bridge?"
        return subject and _verb_above(it).dep_ == "advcl" and _verb_above(it).head == _verb_above(noun)
    if _verb_above(noun) != _verb_above(it) or any(word.text == "," for word in it.doc[noun.i : it.i]):
        return True
    # Within a clause, "it" is neither its own subject nor what is asked for, and as the subject it is new.
    asked_for = any(child.tag_ in ("WDT", "WP") for child in noun.children)
    return not (subject or asked_for or (it.dep_ in _SUBJECTS and it.head == _verb_above(it)))


def _verb_above(word: Token) -> Token:
    """The verb above `word`. An infinitive counts as part of the clause that governs it."""
    verbs = (above for above in word.ancestors if above.pos_ in ("VERB", "AUX") and above.dep_ != "xcomp")
    return next(verbs, word.sent.root)
