"""From a model's lower-cased tokens to a question as a person would type it.

`capitals.txt` has the usual spelling of names that a model writes from memory. It is tallied from the Du
split's training questions (SQuAD 1.1, Rajpurkar et al. 2016) by `tally` in `test_typesetting.py`.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from spacy.lang.en.stop_words import STOP_WORDS
from spacy.tokens import Doc, Span, Token

_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_QUOTES = {'"': '"”', "“": '”"', "'": "'’", "‘": "’'", "«": "»"}  # each opener's closers, its own first
_CLOSERS = {*_BRACKETS.values(), *"".join(_QUOTES.values())}
_NO_SPACE_BEFORE = re.compile(r"[.,;:!?%…°/–—]+|--|n['’]t|['’](s|re|ve|ll|d|m)", re.IGNORECASE)
_NO_SPACE_AFTER = re.compile(r"[A-Z]{0,2}\$|[£€¥₹#/–—~]|--")
_NAME_TYPES = {"PERSON", "NORP", "FAC", "ORG", "GPE", "LOC", "PRODUCT", "EVENT", "WORK_OF_ART", "LANGUAGE"}

CAPITALS_FILE = Path(__file__).with_name("capitals.txt")


@dataclass
class _Word:
    text: str
    spaced: bool | None = None  # whether a space goes before it; None leaves that to the rules


def typeset(words: Sequence[str], sentence: Span, spellings: Mapping[str, str]) -> str:
    """Stretches of `sentence` keep its spelling and spacing. `spellings` is the whole text's `names`."""
    typed = _cased(words, sentence, spellings)
    while typed and re.fullmatch(r"[.,;:!?–—-]+", typed[-1].text):
        typed.pop()
    text, previous = "", ""
    for word in _paired(typed):
        spaced = _spaced(previous, word.text) if word.spaced is None else word.spaced
        text += f" {word.text}" if spaced else word.text
        previous = word.text
    text = text.lstrip(" ,;:.") or "What"
    starts_as_a_name = not text.split()[0][1:].islower() and text[1:2].isupper()  # as "iPhone" does
    return (text if starts_as_a_name else text[0].upper() + text[1:]) + "?"


def quoted_as(sentence: str, question: str) -> str:
    """`question` with curly quotes and apostrophes, if those are what `sentence` has."""
    for straight, opening, closing in (("'", "‘", "’"), ('"', "“", "”")):
        if closing in sentence and straight not in sentence:
            question = re.sub(rf"(?<![^\s(\[]){straight}", opening, question).replace(straight, closing)
    return question


def with_symbols(sentence: str, question: str) -> str:
    """`question` with the "pH < 7" or "10⁶" of `sentence`, where T5 could only write "pH 7" or "106"."""
    for written in re.findall(r"−?\w+[⁺⁻]?(?: [<≤≥≈≠±×] \w+)?", sentence):
        plain = re.sub(r" \W ", " ", unicodedata.normalize("NFKC", written)).replace("−", "-")
        if plain not in sentence:
            question = re.sub(rf"(?<!\w){re.escape(plain)}(?!\w)", written, question)
    return question


def names(doc: Doc) -> dict[str, str]:
    """A text's capitalised words and pairs of words, by their lower case.

    A word is left out if the text also has it in lower case, or only as the "Storm" of "Tropical Storm".
    """
    spelt = list(map(_spelling, doc))
    found: dict[str, str] = {}
    for token, before, word in zip(doc, ["", *spelt], spelt, strict=False):
        if word == word.lower():
            continue
        continues = before != before.lower()
        if continues:
            found.setdefault(f"{before} {word}".lower(), f"{before} {word}")
        if not (continues and word.istitle()) or token.ent_type_ == "PERSON":
            found.setdefault(word.lower(), word)
    plain = set(spelt)
    return {words: spelling for words, spelling in found.items() if words not in plain}


def _cased(words: Sequence[str], sentence: Span, spellings: Mapping[str, str]) -> list[_Word]:
    tokens = list(sentence)
    source = [token.text.lower() for token in tokens]
    typed: list[_Word] = []
    while len(typed) < len(words):
        at = len(typed)
        starts = [i for i, word in enumerate(source) if word == words[at]]
        runs = [tokens[i : i + _shared(words[at:], source[i:])] for i in starts]
        # Of equal stretches, a function word takes the lower-cased one, and any other word the name.
        run = max(runs, key=lambda r: (len(r), _spelling(r[0]).islower() == r[0].is_stop), default=[])
        if len(run) > 1:
            typed.append(_Word(_spelling(run[0])))
            typed += [_Word(_spelling(b), bool(a.whitespace_)) for a, b in pairwise(run)]
        else:
            typed.append(_Word(_alone(words[at], run[0] if run else None, words[:at], spellings)))
    for first, second in pairwise(typed):
        pair = f"{first.text} {second.text}".lower()
        name = spellings.get(pair, usual(pair))
        if second.spaced is None and name != pair:
            first.text, second.text = name.split()  # "United States", though "states" alone is no name
    return typed


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    """How many words the two start with in common."""
    pairs = list(zip(first, second, strict=False))
    return next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _spelling(token: Token) -> str:
    """The token's text, less a capital that it owes only to starting a sentence."""
    opens = token.is_sent_start or (token.nbor(-1).is_sent_start and token.nbor(-1).is_punct)
    if not opens or token.text[1:] != token.text[1:].lower() or token.text == "I":
        return token.text
    is_name = token.tag_.startswith("NNP") or (token.ent_type_ in _NAME_TYPES and not token.is_stop)
    return token.text if is_name or usual(token.lower_) != token.lower_ else token.lower_


def _alone(word: str, token: Token | None, before: Sequence[str], spellings: Mapping[str, str]) -> str:
    """A word that is in no stretch of the sentence. `token` is the word in the sentence, if it is there."""
    spelling = spellings.get(word) if token is None else _spelling(token)
    if word in STOP_WORDS:
        if token is not None and token.tag_.startswith("NNP") and before:  # "in May", "the US"
            return _spelling(token)
        return "I" if word == "i" else word
    # "What river" asks for a kind of thing, even if the text has "the Hudson River".
    asks_for_a_kind = before and before[-1] in ("what", "which") and spelling == word.capitalize()
    if asks_for_a_kind and (token is None or token.ent_iob_ == "I") and usual(word) == word:
        return word
    return spelling or usual(word)


def _paired(words: list[_Word]) -> list[_Word]:
    """Hug quotes and brackets to what they hold. An open bracket is closed; other lone marks go."""
    kept: list[_Word] = []
    opened: list[int] = []
    closers = _QUOTES | _BRACKETS

    def close(opener: int) -> None:
        kept[opener + 1].spaced = False
        kept.append(_Word(closers[kept[opener].text][0], False))

    for word in words:
        previous = kept[-1].text if kept else ""
        if opened and word.text in _CLOSERS and word.text in closers[kept[opened[-1]].text]:
            opener = opened.pop()
            if opener == len(kept) - 1:
                kept.pop()
            else:
                close(opener)
        elif word.text in ("'", "’") and previous.endswith(("s", "S")) and not word.spaced:
            kept.append(_Word(word.text, False))  # a plural's possessive
        elif word.text in ("'", '"') and previous[-1:].isdigit() and word.spaced is False:
            kept.append(word)  # feet or inches
        elif word.text in closers:
            opened.append(len(kept))
            kept.append(word)
        elif word.text not in _CLOSERS:
            kept.append(word)
    for opener in reversed(opened):
        if kept[opener].text in _BRACKETS and opener < len(kept) - 1:
            close(opener)
        else:
            lone = kept.pop(opener)
            if opener < len(kept) and kept[opener].spaced is False:
                kept[opener].spaced = lone.spaced
    return kept


def _spaced(previous: str, word: str) -> bool:
    if previous == "°" and word.upper() in ("C", "F", "N", "S", "E", "W"):
        return False
    if not previous or unicodedata.combining(word[0]):
        return False
    return not (_NO_SPACE_BEFORE.fullmatch(word) or _NO_SPACE_AFTER.fullmatch(previous))


def usual(words: str) -> str:
    """The usual spelling of one or two lower-cased words."""
    return _forms().get(words, words)


@cache
def _forms() -> dict[str, str]:
    return {form.lower(): form for form in CAPITALS_FILE.read_text("utf-8").splitlines()}
