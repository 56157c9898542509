import random
import unicodedata

import pytest

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.locating import locate

pytestmark = pytest.mark.filterwarnings("error")
TEXT = "The party showed art in 1990. O’Brien’s “Café\nNoir” (1990–95) cost 1,500, not 500, on the Straße."


@pytest.mark.parametrize(
    ("answer", "offset", "spelling", "start"),
    [
        ("art", None, "art", 17),  # the whole word, not the middle of "party"
        ("art", 5, "art", 5),  # unless the offset says so
        ("art", 7, "art", 17),
        ("howe", None, "howe", 11),
        ("1990", 53, "1990", 53),
        ("1990", 50, "1990", 53),
        ("1990", 27, "1990", 24),
        ("500", None, "500", 78),
        ("the", None, "the", 86),
        ("the", 0, "The", 0),
        ("o'brien's", None, "O’Brien’s", 30),
        ('"cafe noir"', None, "“Café\nNoir”", 40),
        (unicodedata.normalize("NFD", "Café"), None, "Café", 41),
        ("1990-95", 5000, "1990–95", 53),
        ("STRASSE", None, "Straße", 90),
        ('"showed".', None, "showed", 10),
    ],
)
def test_an_awkward_answer_is_found(answer, offset, spelling, start):
    assert locate(TEXT, answer, offset) == (start, start + len(spelling))
    assert TEXT[start:].startswith(spelling)


def test_a_repeat_warns_without_an_offset_or_with_one_far_off():
    with pytest.warns(QgitWarning, match="occurs 2 times"):
        assert locate(TEXT, "1990") == (24, 28)
    with pytest.warns(QgitWarning, match="not at 500"):
        assert locate(TEXT, "1990", 500) == (53, 57)


@pytest.mark.parametrize(
    ("answer", "offset"), [("1991", None), ("1991", 24), (" ", None), ("\u200b", 0), ("art", -3)]
)
def test_an_answer_that_is_not_there_is_an_error(answer, offset):
    with pytest.raises(QgitError):
        locate(TEXT, answer, offset)


def test_any_stretch_is_found_in_upper_case_from_an_offset_slightly_off():
    rng = random.Random(0)
    words = [f"{rng.choice(['é', 'ß', 'a', 'ﬁ'])}w{i}x" for i in range(200)]
    text = " ".join(words)
    for _ in range(200):
        first = rng.randrange(len(words))
        answer = " ".join(words[first : first + rng.randint(1, 4)])
        start = text.index(answer)
        assert locate(text, answer.upper(), max(start + rng.randint(-4, 4), 0)) == (
            start,
            start + len(answer),
        )
