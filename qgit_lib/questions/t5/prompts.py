"""What T5 reads: the sentence as it was written, with its answer marked, and the relation."""

from typing import NamedTuple

from qgit_lib.questions.examples import Example
from qgit_lib.relations.relation import Phrase


class Prompt(NamedTuple):
    before: str
    answer: str
    after: str
    relation: str

    def text(self, with_relation: bool) -> str:
        text = f"answer: {self.answer} context: {self.before} * {self.answer} * {self.after}"
        return " ".join((f"{text} relation: {self.relation}" if with_relation else text).split())


def prompt(sentence: str, example: Example) -> Prompt:
    """The prompt for an example, spaced as in `sentence`, the text that it was parsed from."""
    words, end = [], 0  # each with the space before it, if it has one
    for word in example.words:
        start = sentence.find(word, end)
        words.append(word if start == end else f" {word}")
        end = max(end, start + len(word)) if start >= 0 else end

    def spell(phrase: Phrase) -> str:
        return "".join(
            words[piece] if isinstance(piece, int) and previous == piece - 1 else f" {name(piece)}"
            for previous, piece in zip((None, *phrase), phrase, strict=False)
        ).strip()

    def name(piece: int | str) -> str:
        return example.words[piece] if isinstance(piece, int) else piece

    answer = example.answer
    parts = range(answer.start), answer, range(answer.stop, len(words))
    before, marked, after = (spell(tuple(part)) for part in parts)
    return Prompt(before, marked, after, "; ".join(map(spell, filter(None, example.relation.phrases))))
