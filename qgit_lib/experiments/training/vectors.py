"""Word vectors from the user's own file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.questions.examples import Example
from qgit_lib.questions.vocabulary import Vocabulary, build_vocabulary, spellings, vector_table


def glove_vectors(words: Sequence[str], path: Path) -> np.ndarray:
    """Read GloVe's text format: a word and its numbers on each line. A word2vec count line is skipped."""
    wanted = {form for word in words for form in spellings(word)}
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
    return vector_table(words, found, width)


def vocabulary_of(examples: Sequence[Example], size: int, glove: Path | None) -> Vocabulary:
    """`build_vocabulary`, with the vectors in the file `glove` if there is one."""
    if glove is None:
        return build_vocabulary(examples, size)
    source = f"{glove.name} {disk.checksum(glove)[:16]}"
    return build_vocabulary(examples, size, partial(glove_vectors, path=glove), source)
