"""Examples as arrays of ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from qgit_lib.questions.examples import Example
from qgit_lib.questions.vocabulary import END, SPECIAL, START, Vocabulary

FEATURES = ("word", "pos", "ner", "case", "bio")
SEQUENCES = ("sentence", "relation", "answer", "question")
OUTSIDE, BEGIN, INSIDE = range(3)
CASES = 3  # no capital, a first capital, all capitals


@dataclass(frozen=True, eq=False)
class Encoded:
    """Many examples. A word outside the vocabulary has an id past its end, so that it can still be copied."""

    ids: list[str]
    extra_words: list[str]
    tokens: np.ndarray  # (feature, token): all sequences end to end, after one token of padding
    spans: np.ndarray  # (example, sequence, 2): where each sequence starts in `tokens`, and its length

    def __len__(self) -> int:
        return len(self.ids)

    def lengths(self, sequence: str) -> np.ndarray:
        return self.spans[:, SEQUENCES.index(sequence), 1]

    def subset(self, kept: np.ndarray) -> "Encoded":
        """The examples where the mask `kept` is true."""
        return replace(self, ids=list(compress(self.ids, kept)), spans=self.spans[kept])


def encode(examples: Sequence[Example], vocabulary: Vocabulary, ids: Sequence[str] | None = None) -> Encoded:
    # A text that spells out "</s>" means the word, so the special ids are left out of the look-up.
    known = {word: i for i, word in enumerate(vocabulary.words) if i >= len(SPECIAL)}
    extra: dict[str, int] = {}
    pos = {tag: i for i, tag in enumerate(vocabulary.pos)}
    ner = {tag: i for i, tag in enumerate(vocabulary.ner)}

    def word_id(word: str) -> int:
        word = word.lower()
        return known.get(word) or extra.setdefault(word, len(vocabulary.words) + len(extra))

    def untagged(word: int) -> tuple[int, ...]:
        return word, 0, 0, 0, OUTSIDE

    blocks, spans, size = [np.zeros((1, len(FEATURES)), np.int32)], [], 1
    for example in examples:
        answer = example.answer
        sentence: list[tuple[int, ...]] = [
            (word_id(word), pos.get(tag, 0), ner.get(entity, 0), _case(word), _bio(i, answer))
            for i, (word, tag, entity) in enumerate(zip(example.words, example.pos, example.ner, strict=True))
        ]
        relation = [
            sentence[p] if isinstance(p, int) else untagged(word_id(p)) for p in example.relation.pieces
        ]
        question = [untagged(word) for word in (START, *map(word_id, example.question), END)]
        spans.append(
            [
                (size, len(sentence)),
                (size + len(sentence), len(relation)),
                (size + answer.start, len(answer)),
                (size + len(sentence) + len(relation), len(question)),
            ]
        )
        blocks.append(np.array(sentence + relation + question, np.int32))
        size += len(blocks[-1])
    return Encoded(
        ids=list(map(str, range(len(examples)) if ids is None else ids)),
        extra_words=list(extra),
        tokens=np.ascontiguousarray(np.concatenate(blocks).T),
        spans=np.array(spans, np.int32).reshape(-1, len(SEQUENCES), 2),
    )


def _case(word: str) -> int:
    return 2 if len(word) > 1 and word.isupper() else int(word[0].isupper())


def _bio(position: int, answer: range) -> int:
    return BEGIN if position == answer.start else INSIDE if position in answer else OUTSIDE
