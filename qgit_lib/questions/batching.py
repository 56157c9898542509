"""Examples as arrays of ids, and padded batches that are cut from those on the device."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from qgit_lib.questions.examples import Example
from qgit_lib.questions.vocabulary import END, SPECIAL, START, Vocabulary

FEATURES = ("word", "pos", "ner", "case", "bio")
SEQUENCES = ("sentence", "relation", "answer", "question")
OUTSIDE, BEGIN, INSIDE = range(3)
CASES = 3  # no capital, a first capital, all capitals


class Input(NamedTuple):
    """An example, with the text that a system may read in place of its tokens."""

    example: Example
    sentence: str = ""
    earlier: str = ""  # the sentences before it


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

    def questions(self, vocabulary: Vocabulary) -> list[str]:
        """Each example's question, as lower-cased tokens."""
        words = vocabulary.words + self.extra_words
        questions = (self.tokens[0, start + 1 : start + length - 1] for start, length in self.spans[:, -1])
        return [" ".join(words[i] for i in question) for question in questions]


def encode(examples: Sequence[Example], vocabulary: Vocabulary, ids: Sequence[str] | None = None) -> Encoded:
    """`examples` as the ids of `vocabulary`. Without `ids`, they are numbered from 0."""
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


class Tokens(NamedTuple):
    """A batch of sequences. Each field is (batch, position), and `mask` is true on real tokens."""

    word: Tensor
    pos: Tensor
    ner: Tensor
    case: Tensor
    bio: Tensor
    mask: Tensor


class Batch(NamedTuple):
    sentence: Tokens
    relation: Tokens
    answer: Tokens
    question: Tokens  # from <s> to </s>


class Batcher:
    """Cuts batches without waiting for the device: their shapes come from the host's copy of the lengths."""

    def __init__(self, data: Encoded, device: torch.device) -> None:
        self.data, self.device = data, device
        self.tokens = torch.from_numpy(data.tokens).to(device)

    def __call__(self, plan: Sequence[Any]) -> Iterator[Batch]:
        """One batch for each array of row numbers in `plan`."""
        if not plan:
            return
        spans = torch.from_numpy(self.data.spans[np.concatenate(plan)]).to(self.device)
        for rows, batch_spans in zip(plan, spans.split([len(rows) for rows in plan]), strict=True):
            longest = self.data.spans[rows, :, 1].max(0).tolist()
            yield Batch(*(self._cut(batch_spans[:, i], length) for i, length in enumerate(longest)))

    def _cut(self, spans: Tensor, length: int) -> Tokens:
        positions = torch.arange(length, device=self.device)
        mask = positions < spans[:, 1:]
        word, pos, ner, case, bio = self.tokens[:, (spans[:, :1] + positions) * mask].long()
        return Tokens(word, pos, ner, case, bio, mask)


def by_length(data: Encoded, size: int) -> list[np.ndarray]:
    """Batches of like sentence length, and then like relation length, for scoring and decoding."""
    return _chunks(np.lexsort((data.lengths("relation"), data.lengths("sentence"))), size)


def shuffled(data: Encoded, size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """An epoch's batches, in random order. Each is alike in all its lengths, so that little is padding."""
    random = np.random.default_rng([seed, epoch])
    plan = [random.permutation(len(data))]
    for sequence, batches in (("sentence", 32), ("relation", 4), ("question", 1)):
        ordered = (rows[np.argsort(data.lengths(sequence)[rows], kind="stable")] for rows in plan)
        plan = [chunk for rows in ordered for chunk in _chunks(rows, batches * size)]
    return [plan[i] for i in random.permutation(len(plan))]


def length_chunks(real: Tensor) -> list[tuple[slice | Tensor, slice]]:
    """Rows and steps that cover what is `real` (B, T): all rows for a while, and then those that go on."""
    everything = slice(None)
    if real.device.type == "cpu":  # a GPU would lose more by waiting for the counts
        size, length = real.shape
        finished = size - real.sum(0)  # (T,)
        cut = int((finished * torch.arange(length, 0, -1)).argmax())  # the step that skips most padding
        if cut:
            return [(everything, slice(cut)), (real[:, cut].nonzero()[:, 0], slice(cut, None))]
    return [(everything, everything)]


def _chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


class Step(NamedTuple):
    """One step of training: a batch in one or more pieces, and what its summed loss is divided by."""

    pieces: Sequence[Any]
    divisor: int


class TrainingData(NamedTuple):
    """A system's training pairs, ready to be cut into steps."""

    targets: np.ndarray  # how many tokens there are to predict in each pair
    plan: Callable[[int], list[np.ndarray]]  # the rows of each step of an epoch
    steps: Callable[[list[np.ndarray]], Iterator[Step]]  # the steps for such rows
