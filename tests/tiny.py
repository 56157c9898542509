"""A tiny corpus and tiny models, which need no spaCy."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from qgit_lib.experiments.pack import Pack
from qgit_lib.questions.batching import Batcher, encode
from qgit_lib.questions.config import configure
from qgit_lib.questions.examples import Example
from qgit_lib.questions.systems import build
from qgit_lib.questions.vocabulary import SPECIAL, Vocabulary
from qgit_lib.relations import Relation

# A sentence as word/entity with its answer starred, its relation's pieces, and its question.
CORPUS = [
    ("*Ada/PERSON built the mill in Leeds/GPE .", (0, 1, 2, 3), "who built the mill in Leeds ?"),
    ("Ada/PERSON sold *the *old *bridge to the town .", (0, 1, 2, 3, 4), "what did Ada sell ?"),
    ("Bo/PERSON , mayor , left in *1901/DATE", (0, "is", 2, "in", 6), "when did the mayor leave ?"),
    ("Quill/PERSON met Bo/PERSON in *York/GPE", (0, 1, 3, 4), "where did Quill meet Bo ?"),
    ("*Rain fell", (0, 1), "what fell ?"),
    ("the town of Zorn/GPE has *two *mills , and Zorn/GPE is old", (3, 4, 5, 6), "what does Zorn own ?"),
]
GENERATED = "? what who when where did does the in is built mill sell leave meet mayor fell ada . ,".split()  # noqa: SIM905
COPIED = ["leeds", "bo", "town", "old", "sold", "york"]  # known to the encoder, but not to the output layer


def make_example(sentence, pieces=None, question=""):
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


@pytest.fixture(scope="session")
def example_of():
    """example_of("*Ada/PERSON left", relation's pieces, question), where stars mark the answer."""
    return make_example


@pytest.fixture(scope="session")
def tiny_examples():
    return [make_example(*row) for row in CORPUS]


@pytest.fixture(scope="session")
def tiny_vocabulary():
    words = [*SPECIAL, *GENERATED, *COPIED]
    vectors = np.random.default_rng(0).normal(size=(len(words), 10)).astype(np.float16)
    return Vocabulary(words, ["", "NN", "NNP"], ["", "DATE", "GPE", "PERSON"], vectors, "random")


@pytest.fixture(scope="session")
def tiny_data(tiny_examples, tiny_vocabulary):
    return encode(tiny_examples, tiny_vocabulary)


@pytest.fixture(scope="session")
def tiny_pack(tiny_examples, tiny_vocabulary, tiny_data):
    test = encode([replace(example, question=()) for example in tiny_examples], tiny_vocabulary, "abcdef")
    origin = {"data": "tiny", "pipeline": 1, "unofficial_files": []}
    return Pack("du", origin, tiny_vocabulary, tiny_data, tiny_data, test)


@pytest.fixture(scope="session")
def tiny_config():
    def make(system="to-the-point", **changes):
        outputs = len(SPECIAL) + len(GENERATED)
        sizes = {"output_words": outputs, "output_words_without_copying": outputs, "tuned_words": 12}
        config = configure(system, "smoke")
        return replace(
            config, **sizes | {"width": 16, "search": replace(config.search, max_words=8)} | changes
        )

    return make


@pytest.fixture(scope="session")
def tiny_model(tiny_config, tiny_vocabulary):
    """An untrained model. Its weights are large, so that attentions and gates are far from even."""

    def make(system="to-the-point", **changes):
        settings = {"uniform_start": 0.6, "encoder_layers": 2, "decoder_layers": 2} | changes
        return build(tiny_config(system, **settings), tiny_vocabulary).eval()

    return make


@pytest.fixture(scope="session")
def batch_of(tiny_vocabulary):
    def make(examples, device="cpu"):
        batcher = Batcher(encode(examples, tiny_vocabulary), torch.device(device))
        return next(batcher([np.arange(len(examples))]))

    return make
