import random

import pytest

from qgit_lib import parsing
from qgit_lib.errors import QgitError


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("A well-known strike-replacement show.", "A well-known strike-replacement show ."),
        ("It isn't Ada's cat—or is it?", "It is n't Ada 's cat — or is it ?"),
        ("From 1990–95.[citation needed]", "From 1990 – 95 . [ citation needed ]"),
        (" two\t\u00a0words\r\n", "two words"),
        (" \n ", ""),
    ],
)
def test_tokens_are_penn_style_and_never_white_space(text, tokens):
    assert [token.text for token in parsing.tokenise(text)] == tokens.split()


def test_offsets_lead_back_to_every_character_of_the_text():
    draw = random.Random(0)
    pieces = [
        "it",
        "It's",
        "a-b",
        "(",
        "3.5",
        "é",
        "“",
        "😀",
        ".",
        "--",
        " ",
        "  ",
        "\n",
        "\n\n",
        "\t",
        "\u00a0",
    ]
    for _ in range(300):
        text = "".join(draw.choices(pieces, k=draw.randrange(20)))
        doc = parsing.tokenise(text)
        starts = parsing.offsets(text, doc)
        covered = [
            i for start, token in zip(starts, doc, strict=True) for i in range(start, start + len(token))
        ]
        assert covered == [i for i, character in enumerate(text) if not character.isspace()]


def test_a_blank_line_starts_a_sentence():
    (doc,) = parsing.parse(["The history of\n\nthe town is long."])
    assert doc[3].is_sent_start


def test_given_tokens_are_kept_and_can_be_held_to_one_sentence():
    words = ["It", "isn't", "here", ".", "We", "left", "early", "."]
    (free,), (held,) = parsing.parse_tokens([words]), parsing.parse_tokens([words], one_sentence=True)
    assert [token.text for token in free] == words
    assert (len(list(free.sents)), len(list(held.sents))) == (2, 1)


def test_a_text_past_the_limit_is_refused():
    with pytest.raises(QgitError, match="the limit is 1,000,000"):
        parsing.tokenise("a" * 1_000_001)


def test_a_missing_model_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr(parsing, "MODEL", "no_such_model")
    with pytest.raises(QgitError, match="python -m spacy download no_such_model"):
        parsing.pipeline.__wrapped__()
