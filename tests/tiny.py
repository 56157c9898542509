"""The library's tiny corpus and tiny models, as fixtures."""

from dataclasses import replace

import pytest

from qgit_lib.experiments.training import tiny
from qgit_lib.experiments.training.pack import Pack
from qgit_lib.questions.batching import encode


@pytest.fixture(scope="session")
def example_of():
    """example_of("*Ada/PERSON left", relation's pieces, question), where stars mark the answer."""
    return tiny.example


@pytest.fixture(scope="session")
def tiny_examples():
    return tiny.EXAMPLES


@pytest.fixture(scope="session")
def tiny_vocabulary():
    return tiny.VOCABULARY


@pytest.fixture(scope="session")
def tiny_data():
    return tiny.DATA


@pytest.fixture(scope="session")
def tiny_pack():
    test = encode([replace(example, question=()) for example in tiny.EXAMPLES], tiny.VOCABULARY, "abcdef")
    origin = {"data": "tiny", "pipeline": 1, "unofficial_files": []}
    return Pack("du", origin, tiny.VOCABULARY, tiny.DATA, tiny.DATA, test)


@pytest.fixture(scope="session")
def tiny_config():
    return tiny.config


@pytest.fixture(scope="session")
def tiny_model():
    return tiny.model


@pytest.fixture(scope="session")
def batch_of():
    return tiny.batch
