"""What a model reads and writes: a tagged sentence, its answer and relation, and the question."""

import json
from dataclasses import dataclass
from typing import Any

from qgit_lib.relations.relation import Relation

# Raised by hand when a change to parsing, extraction or the filter alters the input of 1% of Du's items or
# more. It is part of every run's fingerprint, so raising it makes the recorded runs stale.
PIPELINE_VERSION = 1
# Raised by hand at any smaller change. It renews the cached examples and packs, and leaves the runs current.
EXAMPLES_VERSION = 2


@dataclass(frozen=True)
class Example:
    """`words`, `pos`, `ner` and `stop` have one entry a token; `answer` and the relations index into them."""

    words: tuple[str, ...]
    pos: tuple[str, ...]
    ner: tuple[str, ...]
    stop: tuple[bool, ...]
    answer: range
    relation: Relation
    alternatives: tuple[Relation, ...] = ()  # every relation that holds the whole answer, best first
    question: tuple[str, ...] = ()

    @property
    def relation_words(self) -> list[str]:
        return [self.words[piece] if isinstance(piece, int) else piece for piece in self.relation.pieces]

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"answer": [self.answer.start, self.answer.stop]}, default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Example":
        values = json.loads(text)
        sequences: dict[str, Any] = {
            name: tuple(values[name]) for name in ("words", "pos", "ner", "stop", "question")
        }
        return cls(
            **sequences,
            answer=range(*values["answer"]),
            relation=_relation(values["relation"]),
            alternatives=tuple(map(_relation, values["alternatives"])),
        )


def _relation(values: dict[str, Any]) -> Relation:
    arguments = tuple(map(tuple, values["arguments"]))
    return Relation(tuple(values["subject"]), tuple(values["predicate"]), arguments, values["confidence"])
