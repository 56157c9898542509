import numpy as np
import pytest

from qgit_lib.errors import QgitError
from qgit_lib.experiments.training.vectors import glove_vectors, vocabulary_of
from qgit_lib.questions.vocabulary import spacy_vectors

WORDS = ["mill", "leeds", "nato", "absent", "."]
GLOVE = "Mill 0 1\nmill 3 4\nLeeds -2 0\nNATO 0 5e-1\n. 1 0\n. . . 0 1\nother 1 1\n"
TABLE = np.array([[3.6, 4.8], [-6, 0], [0, 6], [0, 0], [6, 0]], np.float16)


@pytest.fixture
def read(tmp_path):
    def run(content):
        (tmp_path / "glove.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return glove_vectors(WORDS, tmp_path / "glove.txt")

    return run


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        GLOVE.replace("\n", " \r\n"),
        GLOVE.replace(" ", "\t"),
        "\n" + GLOVE.replace("\n", "\n\n"),
        "\ufeff" + GLOVE.removeprefix("Mill 0 1\n").rstrip(),
        "7 2\n" + GLOVE,
    ],
    ids=["clean", "crlf", "tabs", "empty rows", "byte order mark", "word2vec"],
)
def test_glove_gives_vectors_of_one_length_and_prefers_lower_case(content, read):
    np.testing.assert_array_equal(read(content), TABLE, strict=True)


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "none of the words"),
        ("other 1 1\n", "none of the words"),
        ("other 1 1 1\nmill 1 1", "'mill' has 2 numbers, not 3"),
        ("mill 1,5 2,5\n", "1,5"),
        ("mill 1 nan\n", "NaN"),
        (GLOVE.encode("utf-16"), "UTF-8"),
    ],
)
def test_an_unusable_glove_file_gets_its_cause(content, message, read):
    with pytest.raises(QgitError, match=message):
        read(content)


def test_a_vocabulary_knows_its_tags_and_which_vectors_it_has(tiny_examples, tmp_path):
    sources = set()
    for content in ("the 1 2\n", "the 2 1\n" + GLOVE):
        (tmp_path / "glove.txt").write_text(content)
        vocabulary = vocabulary_of(tiny_examples, 20, tmp_path / "glove.txt")
        sources.add(vocabulary.vector_source)
    assert (vocabulary.pos, vocabulary.ner) == (["", "NN", "NNP"], ["", "DATE", "GPE", "PERSON"])
    assert vocabulary.vectors.shape == (20, 2)
    assert len(sources) == 2 and not any(str(tmp_path) in source for source in sources)


def test_spacy_vectors_carry_meaning():
    river, stream, tax, nothing = spacy_vectors(["river", "creek", "tax", "qqzzqqzzq"]).astype(float)
    assert np.linalg.norm([river, tax, nothing], axis=1) == pytest.approx([6, 6, 0], abs=0.01)
    assert river @ stream > river @ tax
