"""The output of Open IE 4 and OpenIE 5, as relations over our own tokens.

Character offsets in the output serve only to choose between repeats of a phrase. After OpenIE 5 splits a
conjunction they count in a sentence that it does not print, and for numbers it gives none.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from qgit_lib.errors import QgitError
from qgit_lib.relations import Phrase, Piece, Relation
from qgit_lib.relations.carb import CarbTuple, read_confidence, tabbed_rows

BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
SPELLINGS = BRACKETS | dict.fromkeys(["``", "''", "“", "”"], '"') | dict.fromkeys("`‘’", "'")
SPELLING = re.compile("|".join(SPELLINGS))
# What OpenIE prints besides its rows: its progress in loading and running, and a box that says it is ready.
_BANNER = re.compile(
    r"\.+|\*[ *]*(OpenIE.* is ready \*)?|(Loading|Initializing|Process(ing|ed) file)\b[^\t]*|\[\w+\][^\t]*"
)


def relations_of(path: Path, sentences: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], list[Relation]]:
    """The file's relations for each of the tokenised `sentences`, however it spaces or quotes them."""
    rows = defaultdict(list)
    for row in openie5_rows(path):
        rows[_key(row.sentence)].append(row)
    found = {}
    for words in dict.fromkeys(sentences):
        relations = []
        for row in rows.get(_key("".join(words)), ()):
            subject, predicate, *arguments = (
                sum((align(text, words, len(_plain(row.sentence[:at]))) for text, at in phrase), ())
                for phrase in row.phrases
            )
            relations.append(Relation(subject, predicate, tuple(arguments), row.confidence))
        found[words] = sorted(dict.fromkeys(relations), key=lambda relation: -relation.confidence)
    return found


def _plain(text: str) -> str:
    return "".join(SPELLING.sub(lambda mark: SPELLINGS[mark[0]], text.casefold()).split())


def _key(sentence: str) -> str:
    return re.sub(r"\W", "", _plain(sentence))


def align(text: str, words: Sequence[str], near: int) -> Phrase:
    """The phrase `text` as positions in `words`. What the sentence lacks is a supplied word.

    The longest runs are matched first, each near the last. `near` counts characters, without spaces.
    """
    plain = [_plain(word) for word in words]
    sentence = "".join(plain)
    owner = [i for i, word in enumerate(plain) for _ in word]
    # A match may start or end inside a token such as "fume-filled", but not between two of its letters.
    edges = {0, *accumulate(map(len, plain))} | {i for m in re.finditer(r"\W", sentence) for i in m.span()}

    pieces: list[Piece] = []
    left = text.split()
    while left:
        for size in range(len(left), 0, -1):
            run = _plain("".join(left[:size]))
            starts = [at for at in edges if sentence.startswith(run, at) and at + len(run) in edges]
            if starts:
                start = min(starts, key=lambda at: (bool(pieces) and at < near, abs(at - near), at))
                near = start + len(run)
                pieces += [i for i in dict.fromkeys(owner[start:near]) if i not in pieces]
                break
        else:
            pieces.append(left[0].strip("[]") or left[0])
        left = left[size:]
    return tuple(pieces)


class OpenIE5Row(NamedTuple):
    """`phrases` are the subject, the predicate and each argument, each as texts with their offsets."""

    sentence: str
    confidence: float
    phrases: list[list[tuple[str, int]]]


def openie5_rows(path: Path) -> Iterator[OpenIE5Row]:
    """OpenIE 5's own rows: confidence, context, subject, relation, arguments and sentence.

    As in CaRB, a tuple's context goes before its subject.
    """

    def parts(field: str) -> list[tuple[str, int]]:
        return [(text, int(at or 0)) for text, at in re.findall(r"\w\((.*?),List\([\[{]?(\d{,9})", field)]

    for place, (confidence, *fields, sentence) in tabbed_rows(
        path, 6, " Run OpenIE 5 with --format column.", _BANNER
    ):
        context, subject, predicate, arguments = map(parts, fields[:4])
        if not (subject and predicate) or (fields[3] and not arguments):
            raise QgitError(f"{place} has a phrase that is not in OpenIE 5's form, Kind(text,List(offsets)).")
        if not _text(subject + predicate).startswith(_text(context)):
            subject = context + subject
        phrases = [subject, predicate, *([argument] for argument in arguments)]
        yield OpenIE5Row(sentence, read_confidence(confidence, place), phrases)


def read_tuples(path: Path) -> list[CarbTuple]:
    """OpenIE 5's output for `carb.measure`. As in CaRB, a tuple needs a second argument."""
    return [
        CarbTuple(sentence, confidence, _text(predicate), tuple(map(_text, [subject, *arguments])))
        for sentence, confidence, (subject, predicate, *arguments) in openie5_rows(path)
        if arguments
    ]


def _text(parts: list[tuple[str, int]]) -> str:
    return " ".join(text for text, _ in parts)
