"""A corpus of six questions and models to match, on which a system is checked in seconds, without spaCy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from qgit_lib.questions.batching import Batch, Batcher, encode
from qgit_lib.questions.config import PRESETS, Config
from qgit_lib.questions.examples import Example
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.systems import build
from qgit_lib.questions.vocabulary import SPECIAL, Vocabulary
from qgit_lib.relations import Relation

# A sentence as word/entity with its answer starred, its relation's pieces, and its question.
CORPUS: list[tuple[str, Sequence[int | str], str]] = [
    ("*Ada/PERSON built the mill in Leeds/GPE .", (0, 1, 2, 3), "who built the mill in Leeds ?"),
    ("Ada/PERSON sold *the *old *bridge to the town .", (0, 1, 2, 3, 4), "what did Ada sell ?"),
    ("Bo/PERSON , mayor , left in *1901/DATE", (0, "is", 2, "in", 6), "when did the mayor leave ?"),
    ("Quill/PERSON met Bo/PERSON in *York/GPE", (0, 1, 3, 4), "where did Quill meet Bo ?"),
    ("*Rain fell", (0, 1), "what fell ?"),
    ("the town of Zorn/GPE has *two *mills , and Zorn/GPE is old", (3, 4, 5, 6), "what does Zorn own ?"),
]
GENERATED = "? what who when where did does the in is built mill sell leave meet mayor fell ada . ,".split()  # noqa: SIM905
COPIED = ["leeds", "bo", "town", "old", "sold", "york"]  # known to the encoder, but not to the output layer


def example(sentence: str, pieces: Sequence[int | str] | None = None, question: str = "") -> Example:
    """A row such as those of `CORPUS`. Without `pieces`, the relation is the whole sentence."""
    tokens = [token.partition("/") for token in sentence.split()]
    starred = [i for i, (word, _, _) in enumerate(tokens) if word.startswith("*")]
    words = tuple(word.lstrip("*") for word, _, _ in tokens)
    return Example(
        words=words,
        pos=tuple("NNP" if word.istitle() else "NN" for word in words),
        ner=tuple(entity for _, _, entity in tokens),
        stop=tuple(word.lower() in ("the", "in", "to", "of") or not word.isalnum() for word in words),
        answer=range(starred[0], starred[-1] + 1),
        relation=Relation(tuple(pieces or range(len(words))), (), (), 1.0),
        question=tuple(question.split()),
    )


EXAMPLES = [example(*row) for row in CORPUS]
_WORDS = [*SPECIAL, *GENERATED, *COPIED]
_VECTORS = np.random.default_rng(0).normal(size=(len(_WORDS), 10)).astype(np.float16)
VOCABULARY = Vocabulary(_WORDS, ["", "NN", "NNP"], ["", "DATE", "GPE", "PERSON"], _VECTORS, "random")
DATA = encode(EXAMPLES, VOCABULARY)


def config(system: str = "to-the-point", **changes: Any) -> Config:
    """The preset `smoke`, made smaller still."""
    smoke, outputs = PRESETS["smoke"], len(SPECIAL) + len(GENERATED)
    sizes = {"output_words": outputs, "output_words_without_copying": outputs, "tuned_words": 12, "width": 16}
    changes = sizes | {"search": replace(smoke.search, max_words=8)} | changes
    return replace(smoke, system=system, **changes)


def model(
    system: str = "to-the-point", own: type[QuestionModel] | None = None, **changes: Any
) -> QuestionModel:
    """An untrained model. Its weights are large, so that attentions and gates are far from even."""
    settings = {"uniform_start": 0.6, "encoder_layers": 2, "decoder_layers": 2} | changes
    return build(config(system, **settings), VOCABULARY, own).eval()


def batch(examples: Sequence[Example] = EXAMPLES, device: str = "cpu") -> Batch:
    """The `examples` as one batch."""
    batcher = Batcher(encode(examples, VOCABULARY), torch.device(device))
    return next(batcher([np.arange(len(examples))]))
