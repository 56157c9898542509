"""The form that published scores are computed on: lower-cased Penn Treebank tokens, punctuation kept."""

import re
import unicodedata

_TYPOGRAPHY = str.maketrans(
    {"“": " `` ", "„": " `` ", "”": " '' ", "‘": " ` ", "’": "'", "–": " -- ", "—": " -- ", "…": " ... "}
    | dict.fromkeys("\ufeff\u00ad\u200b\u200e\u200f")  # invisible marks
)
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|rev|gen|gov|sen|col|lt|capt|sgt|st|mt|ft|jr|sr|inc|corp|co|ltd|bros|ave|vs|etc"
    "|jan|feb|aug|sept|oct|nov|dec|ph\\.d"
)
_NUMBERED = "no|nos|op|fig|vol|ca"  # abbreviations only before a number
_CLITIC = r"(?:n't|'(?:s|re|ve|ll|d|m))(?!\w)"
_LETTER = r"[\w\u0300-\u036f]"
_TOKEN = re.compile(
    rf"""
      (?<!\S) (?: ''\? | \.?-[lr][rsc]b-\w* ) (?!\S)      # as Stanford's tokeniser left them in Du's files
    | -[lr][rsc]b- | `` | '' | --+ | \.\.\.+ | (?<!\S)\.\? | [?!]+
    | {_CLITIC} | '(?:\d0s|em)(?!\w)
    | (?: {_ABBREVIATIONS} | [a-z](?:\.[a-z])* ) \.(?![\w.]|-\w)
    | (?: {_NUMBERED} ) \.(?=\s*\d)
    | us\$ | °[cf]\b | can(?=not\b)
    | (?P<word> (?:(?<!\S)[.!])? {_LETTER}
        (?: (?!{_CLITIC}) (?: {_LETTER} | (?:\.?-|[/&'.])(?={_LETTER}) | (?<=\d)[,:](?=\d) ) )*
        (?: \.(?=\s+(?-i:[^\sA-Z])) )?                    # a full stop that ends no sentence
      )
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)


def normalise(text: str) -> str:
    """Raw, cased or spaCy-tokenised text as Du's references spell it. Normal text comes back unchanged."""
    text = unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY))
    text = re.sub(rf"(?i)(?<!\S)({_NUMBERED}) \. (?=\d)", r"\1. ", text)  # spaCy splits "No. 5"
    tokens: list[str] = []
    for match in _TOKEN.finditer(text):
        token = match.group().lower()
        if token in ('"', "'"):
            token = _quote(token, text[: match.start()], text[match.end() :], tokens)
        tokens.append(_BRACKETS.get(token, token))
    return " ".join(tokens)


def _quote(mark: str, before: str, after: str, tokens: list[str]) -> str:
    """A straight quote as an opening or a closing one: by its spacing, or failing that, by pairing."""
    opening, closing = ("``", "''") if mark == '"' else ("`", "'")
    free_left, free_right = not before[-1:].strip("([{ \t\r\n"), not after[:1].strip()
    if not (free_left and free_right):
        return opening if free_left and not (after[0] in "?.,!" and after[:3] != "...") else closing
    if next((token for token in reversed(tokens) if token in (opening, closing)), None) == opening:
        return closing
    if mark == '"':
        return opening
    possessive = bool(tokens) and tokens[-1].endswith("s") and tokens[-1] not in ("is", "was", "does", "as")
    return opening if not possessive and " ' " in after + " " else closing
