"""OpenIE relations: the type, which is here, the rules that extract them, selection, and CaRB."""

from collections.abc import Sequence
from dataclasses import dataclass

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
        token = sentence[starts[piece] : ends[piece]]
        return token if joined else f" {token}"

    return ["".join(map(with_space, (None, *phrase), phrase)).strip() for phrase in phrases]
