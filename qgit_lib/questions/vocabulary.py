"""The words and tags that a model knows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qgit_lib.questions.examples import Example

SPECIAL = ("<pad>", "<unk>", "<s>", "</s>")
PAD, UNKNOWN, START, END = range(len(SPECIAL))
SPACY_VECTORS = "en_core_web_lg"


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Lower-cased words, the commonest in questions first, with a pretrained float16 vector each."""

    words: list[str]
    pos: list[str]  # in both tag lists, 0 is the empty tag
    ner: list[str]
    vectors: np.ndarray
    vector_source: str

    def names(self) -> dict[str, object]:
        """Everything but the vectors, as JSON can hold it."""
        return {"words": self.words, "pos": self.pos, "ner": self.ner, "vector_source": self.vector_source}


def commonest_words(examples: Sequence[Example], size: int) -> list[str]:
    """The `size` commonest words (§3.3), ordered so that any prefix makes a good output layer."""
    asked = Counter(word.lower() for example in examples for word in example.question)
    seen = asked + Counter(word.lower() for example in examples for word in example.words)
    words = sorted(seen.keys() - SPECIAL, key=lambda word: (-seen[word], word))[: size - len(SPECIAL)]
    return [*SPECIAL, *sorted(words, key=lambda word: -asked[word])]
