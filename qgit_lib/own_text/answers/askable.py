"""Which sentences of a lesson state something that can be asked about."""

import re

from spacy.tokens import Span

from qgit_lib.relations.tree import FINITE

LONGEST_HEADING = 10  # tokens
FIGURE = r"\b(Fig(ure|\.)?|Table|Exhibit|Diagram|Chart|Map|Box|Chapter|Section|Example|Step|Exercise)s? ?\d"
_NO_STATEMENT = re.compile(
    rf"""(?x) \?["')]*$ | _{{3}}                                 # a question, or a blank to fill
    | ^{FIGURE.replace(" ", "[ ]")}                              # a caption, or "Table 2 shows"
    | (?i: \b(th(is|e)|next)\ (figure|diagram|graph|photo(graph)?|table|map)\ (\w+\ )?(show|illustrate|list)s
         | \b(this|next|previous|following|later|earlier)\ (chapter|section|lesson|unit|module|book)s?\b
         | \b(we|you)\ (will|shall)\ (see|learn|discuss|study|explore|examine|be\ able)\b | ^let(['’]s|\ us)\b
         | \b(following|as\ follows)(\ \w+)?:$ )"""
)
_EXERCISE = re.compile(r"(?i:true or false)|^\(?[a-e][.)] |^\(?[A-E]\) ")  # around the start of a sentence
_BEFORE_A_COMMAND = ("prep", "advcl", "advmod", "intj", "aux", "neg", "punct", "meta")
# The tagger often takes these for nouns at the start of an instruction.
_COMMAND = re.compile(
    r"(Name|List|State|Label|Sketch|Draw|Outline|Match|Estimate|Contrast|Graph|Review|Watch|Visit|Click)"
    r" (the|an?|this|each|all|your|one|two|three|four|five|how|why|what)\b"
)


def states(sentence: Span) -> bool:
    """Whether `sentence` is no heading, question, instruction, exercise or pointer to a figure."""
    if _NO_STATEMENT.search(sentence.text) or _COMMAND.match(sentence.text):
        return False
    if _EXERCISE.search(sentence.doc[max(sentence.start - 4, 0) : sentence.start + 3].text):
        return False
    verb = sentence.root
    if verb.tag_ in ("VB", "VBP") and all(word.dep_ in _BEFORE_A_COMMAND for word in verb.lefts):
        return verb.lemma_ == "be"  # "Among them are ..."
    has_verb_or_stop = any(word.tag_ in FINITE or word.text in (".", "!", ":") for word in sentence)
    return has_verb_or_stop or len(sentence) > LONGEST_HEADING
