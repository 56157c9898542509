"""The words and tags that a model knows, with GloVe's vectors as spaCy's model holds them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qgit_lib import parsing
from qgit_lib.questions.examples import Example

SPECIAL = ("<pad>", "<unk>", "<s>", "</s>")
PAD, UNKNOWN, START, END = range(len(SPECIAL))
SPACY_VECTORS = "en_core_web_lg"

LENGTH = 6.0  # of every vector, whatever its source: about that of a GloVe 840B vector

type VectorFinder = Callable[[Sequence[str]], np.ndarray]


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


def build_vocabulary(
    examples: Sequence[Example],
    size: int,
    find_vectors: VectorFinder | None = None,
    source: str = SPACY_VECTORS,
) -> Vocabulary:
    """The `size` commonest words of `examples` with their vectors, and all their tags."""
    words = commonest_words(examples, size)
    return Vocabulary(
        words=words,
        pos=sorted({""}.union(*(example.pos for example in examples))),
        ner=sorted({""}.union(*(example.ner for example in examples))),
        vectors=(find_vectors or spacy_vectors)(words),
        vector_source=source,
    )


def spacy_vectors(words: Sequence[str]) -> np.ndarray:
    """The vectors of `words` in spaCy's model. (words, 300)"""
    known = parsing.pipeline().vocab
    found = {
        form: known.get_vector(form) for word in words for form in spellings(word) if known.has_vector(form)
    }
    return vector_table(words, found, known.vectors_length)  # type: ignore[arg-type]


def spellings(word: str) -> tuple[str, ...]:
    """The forms under which a word's vector is looked up, best first."""
    return word, word.capitalize(), word.upper()


def vector_table(words: Sequence[str], found: dict[str, np.ndarray], width: int) -> np.ndarray:
    """One row a word; zeros for a word that has no vector."""
    missing = np.zeros(width, np.float32)
    table = np.stack(
        [next((found[form] for form in spellings(word) if form in found), missing) for word in words]
    )
    return (LENGTH * table / np.linalg.norm(table, axis=1, keepdims=True).clip(1e-6)).astype(np.float16)
