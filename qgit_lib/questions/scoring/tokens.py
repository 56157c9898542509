"""The lower-cased Penn Treebank tokens, with punctuation kept, that the published scores are on."""

import re
import unicodedata

_TYPOGRAPHY = str.maketrans(
    {"“": " `` ", "„": " `` ", "”": "'' ", "‘": " ` ", "’": "'", "–": "-- ", "—": "-- ", "…": "... "}
    | dict.fromkeys("\ufeff\u00ad\u200b\u200e\u200f")  # invisible marks
)
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|rev|gen|gov|sen|col|lt|capt|sgt|st|mt|ft|jr|sr|inc|corp|co|ltd|bros|ave|vs|etc"
    "|jan|feb|aug|sept|oct|nov|dec|ph\\.d"
)
_NUMBERED = "no|nos|op|fig|vol|ca"  # abbreviations only before a number
_CLITIC = r"(?:n't|'(?:s|re|ve|ll|d|m))(?!\w)"
_PUNCTUATION = re.compile(r"[?!,]|\.(?!\.)")
_LETTER = r"[\w\u0300-\u036f]"
_TOKEN = re.compile(
    rf"""
      (?<!\S) (?: ''\? | !\w+ | \.?-[lr][rsc]b-\w* ) (?!\S)  # as Du's tokeniser left them
    | -[lr][rsc]b- | `` | '' | --+ | \.\.\.+ | (?<!\S)\.\? | [?!]+
    | {_CLITIC} | '(?:\d0s|em)(?!\w)
    | (?: {_ABBREVIATIONS} | [a-z](?:\.[a-z])* ) \.(?![\w.]|-\w)
    | (?: {_NUMBERED} ) \.(?=\s*\d)
    | us\$ | °[cf]\b | can(?=not\b)
    | (?P<word> (?:(?<!\S)(?:[.-]|,(?=\d)))? {_LETTER}
        (?: (?!{_CLITIC}) (?: {_LETTER} | (?:\.?-|[/&'.])(?={_LETTER}) | (?<=\d)[,:](?=\d) ) )*
        (?: \.(?=\s+(?-i:[^\sA-Z"])) )?                    # a full stop that ends no sentence
      )
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)


def normalise(text: str) -> str:
    """Raw, cased or spaCy-tokenised text as Du's references spell it. Normal text comes back unchanged."""
    while (again := _tokenise(text)) != text:  # splitting one token can change how its neighbour reads
        text = again
    return text


def _tokenise(text: str) -> str:
    text = unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY))
    text = re.sub(rf"(?i)(?<!\S)({_NUMBERED}) \. (?=\d)", r"\1. ", text)  # spaCy splits "No. 5"
    tokens: list[str] = []
    for match in _TOKEN.finditer(text):
        token = match.group().lower()
        if token in ('"', "'"):
            token = _quote(text, match.start(), tokens)
        tokens.append(_BRACKETS.get(token, token))
    return " ".join(tokens)


def _quote(text: str, at: int, tokens: list[str]) -> str:
    """The straight quote at `text[at]` as an opening or closing one: by its spacing, or else by pairing."""
    opening, closing = ("``", "''") if text[at] == '"' else ("`", "'")
    free_left = at == 0 or text[at - 1].isspace() or text[at - 1] in "([{"
    if not free_left or _PUNCTUATION.match(text, at + 1):
        return closing
    if text[at + 1 : at + 2].strip():
        return opening
    if next((token for token in reversed(tokens) if token in (opening, closing)), None) == opening:
        return closing
    if text[at] == '"':
        return opening
    possessive = bool(tokens) and tokens[-1].endswith("s") and tokens[-1] not in ("is", "was", "does", "as")
    return opening if not possessive and text.find(" ' ", at) > 0 else closing
