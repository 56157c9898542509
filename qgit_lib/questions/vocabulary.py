"""The words and tags that a model knows, with GloVe's vectors from spaCy's model or from a file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qgit_lib import corpora, parsing
from qgit_lib.errors import QgitError
from qgit_lib.questions.examples import Example

SPECIAL = ("<pad>", "<unk>", "<s>", "</s>")
PAD, UNKNOWN, START, END = range(len(SPECIAL))
SPACY_VECTORS = "en_core_web_lg"

LENGTH = 6.0  # of every vector, whatever its source: about that of a GloVe 840B vector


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


def build_vocabulary(examples: Sequence[Example], size: int, glove: Path | None = None) -> Vocabulary:
    """The `size` commonest words of `examples` with their vectors, and all their tags."""
    words = commonest_words(examples, size)
    return Vocabulary(
        words=words,
        pos=sorted({""}.union(*(example.pos for example in examples))),
        ner=sorted({""}.union(*(example.ner for example in examples))),
        vectors=glove_vectors(words, glove) if glove else spacy_vectors(words),
        vector_source=f"{glove.name} {corpora.checksum(glove)[:16]}" if glove else SPACY_VECTORS,
    )


def spacy_vectors(words: Sequence[str]) -> np.ndarray:
    """The vectors of `words` in spaCy's model. (words, 300)"""
    known = parsing.pipeline().vocab
    found = {
        form: known.get_vector(form) for word in words for form in _forms(word) if known.has_vector(form)
    }
    return _table(words, found, known.vectors_length)  # type: ignore[arg-type]


def glove_vectors(words: Sequence[str], path: Path) -> np.ndarray:
    """Read GloVe's text format: a word and its numbers on each line. A word2vec count line is skipped."""
    wanted = {form for word in words for form in _forms(word)}
    found: dict[str, np.ndarray] = {}
    width = 0
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line in file:
                fields = line.split()
                width = width or (len(fields) - 1 if len(fields) > 2 else 0)
                if not width or not fields or fields[0] not in wanted:
                    continue
                if len(fields) <= width:
                    raise ValueError(f"{fields[0]!r} has {len(fields) - 1} numbers, not {width}")
                if len(fields) == width + 1:  # GloVe 840B has a few "words" with spaces in them
                    found[fields[0]] = np.asarray_chkfinite(fields[1:], dtype=np.float32)
    except ValueError as error:
        raise QgitError(f"{path} is not a UTF-8 file of GloVe vectors: {error}") from error
    if not found:
        raise QgitError(f"{path} has a vector for none of the words. It needs a word and its numbers a line.")
    return _table(words, found, width)


def _forms(word: str) -> tuple[str, ...]:
    return word, word.capitalize(), word.upper()


def _table(words: Sequence[str], found: dict[str, np.ndarray], width: int) -> np.ndarray:
    """One row a word; zeros for a word that has no vector."""
    missing = np.zeros(width, np.float32)
    table = np.stack(
        [next((found[form] for form in _forms(word) if form in found), missing) for word in words]
    )
    return (LENGTH * table / np.linalg.norm(table, axis=1, keepdims=True).clip(1e-6)).astype(np.float16)
