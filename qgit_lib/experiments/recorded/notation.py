"""A sentence's relations as a run records them. Spaces separate the relations.

`0.93;0-2;=is,3;6-9` is one relation: its confidence, then the subject, the predicate and each argument, as
token positions and supplied words.
"""

from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from qgit_lib.relations import Phrase, Piece, Relation


def write(relations: Iterable[Relation]) -> str:
    """`relations` as one line of text."""
    return " ".join(";".join([str(one.confidence), *map(_ranges, one.phrases)]) for one in relations)


def read(text: str) -> list[Relation]:
    """The relations that `write` gave `text` for."""
    relations = []
    for relation in text.split():
        confidence, *phrases = relation.split(";")
        subject, predicate, *arguments = (tuple(_pieces(phrase)) for phrase in phrases)
        relations.append(Relation(subject, predicate, tuple(arguments), float(confidence)))
    return relations


def _ranges(phrase: Phrase) -> str:
    parts: list[str] = []
    for previous, piece in zip((None, *phrase), phrase, strict=False):
        if isinstance(piece, str):
            parts.append(f"={quote(piece)}")
        elif previous == piece - 1:
            parts[-1] = f"{parts[-1].partition('-')[0]}-{piece}"
        else:
            parts.append(str(piece))
    return ",".join(parts)


def _pieces(phrase: str) -> Iterator[Piece]:
    for part in filter(None, phrase.split(",")):
        ends = part.split("-")
        yield from [unquote(part[1:])] if part[0] == "=" else range(int(ends[0]), int(ends[-1]) + 1)
