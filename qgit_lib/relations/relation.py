"""An n-ary OpenIE relation over the tokens of one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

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

    def texts(self, words: Sequence[str]) -> list[str]:
        """Each phrase as text, with the supplied words in square brackets."""
        return [" ".join(words[p] if isinstance(p, int) else f"[{p}]" for p in ps) for ps in self.phrases]

    def render(self, words: Sequence[str]) -> str:
        """The relation as the paper prints it."""
        return "(" + "; ".join(filter(None, self.texts(words))) + ")"
