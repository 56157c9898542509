"""OpenIE relations: the type, which is here, three extractors, selection, and the CaRB benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from urllib.parse import quote, unquote

from qgit_lib import parsing

# A token's position in the sentence, or a word that the extractor supplied, as in "[is] Director [of]".
type Piece = int | str
type Phrase = tuple[Piece, ...]


@dataclass(frozen=True)
class Relation:
    """(subject; predicate; further arguments), and the extractor's confidence in it from 0 to 1."""

    subject: Phrase
    predicate: Phrase
    arguments: tuple[Phrase, ...]
    confidence: float

    @property
    def phrases(self) -> tuple[Phrase, ...]:
        return (self.subject, self.predicate, *self.arguments)

    @property
    def pieces(self) -> Phrase:
        """All phrases joined into one sequence: the paper's "to the point context"."""
        return tuple(piece for phrase in self.phrases for piece in phrase)

    def texts(self, words: Sequence[str], sentence: str | None = None, bare: bool = False) -> list[str]:
        """Each phrase as text, as `spell` gives it."""
        return spell(self.phrases, words, sentence, bare)

    def notation(self) -> str:
        """The relation as a run records it, with no space in it.

        `0.93;0-2;=is,3;6-9` is the confidence, then the subject, the predicate and each argument, as token
        positions and supplied words.
        """

        def ranges(phrase: Phrase) -> Iterator[str]:
            for _, group in groupby(
                enumerate(phrase), lambda at: at if isinstance(at[1], str) else at[1] - at[0]
            ):
                first, *rest = (piece for _, piece in group)
                yield (
                    f"={quote(first)}" if isinstance(first, str) else "-".join(map(str, [first, *rest[-1:]]))
                )

        return ";".join([str(self.confidence), *(",".join(ranges(phrase)) for phrase in self.phrases)])

    @classmethod
    def from_notation(cls, text: str) -> "Relation":
        """The relation that `notation` gave `text` for."""

        def pieces(phrase: str) -> Iterator[Piece]:
            for part in filter(None, phrase.split(",")):
                ends = part.split("-")
                yield from [unquote(part[1:])] if part[0] == "=" else range(int(ends[0]), int(ends[-1]) + 1)

        confidence, *phrases = text.split(";")
        subject, predicate, *arguments = (tuple(pieces(phrase)) for phrase in phrases)
        return cls(subject, predicate, tuple(arguments), float(confidence))

    def render(self, words: Sequence[str], sentence: str | None = None) -> str:
        """The relation as the paper prints it: (subject; predicate; arguments)."""
        return "(" + "; ".join(filter(None, self.texts(words, sentence))) + ")"


def spell(
    phrases: Sequence[Phrase], words: Sequence[str], sentence: str | None = None, bare: bool = False
) -> list[str]:
    """Phrases over `words` as text. A supplied word is in square brackets, unless `bare`.

    Spaces separate the tokens. Given the `sentence` that they came from, they keep its spacing and quotes.
    """
    sentence = " ".join(words) if sentence is None else sentence
    starts = parsing.offsets(sentence, words)
    ends = [start + len(word) for start, word in zip(starts, words, strict=True)]

    def with_space(previous: Piece | None, piece: Piece) -> str:
        if isinstance(piece, str):
            return f" {piece}" if bare else f" [{piece}]"
        joined = previous == piece - 1 and ends[piece - 1] == starts[piece]
        return " " * (not joined) + sentence[starts[piece] : ends[piece]]

    return ["".join(map(with_space, (None, *phrase), phrase)).strip() for phrase in phrases]
