import random

import pytest

from qgit_lib import parsing
from qgit_lib.errors import QgitError
from qgit_lib.own_text.cutting import PIECE, pieces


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


@pytest.mark.parametrize("size", [210, 500, PIECE])
def test_pieces_keep_to_their_size_and_lose_nothing_but_white_space(size):
    draw = random.Random(size)
    parts = [
        "it",
        "The",
        "mill.",
        "“Go!”",
        "é😀",
        "x" * 100,
        "y" * 333,
        " ",
        " ",
        "\n",
        "\n\n",
        "\u00a0",
        " " * 600,
    ]
    for _ in range(200):
        weights = [draw.random() ** 4 for _ in parts]
        text = "".join(draw.choices(parts, weights, k=draw.randrange(300)))
        found = list(pieces(text, size))
        assert all(piece.strip() and len(piece) <= size for piece in found)
        words = [word for piece in found for word in piece.split()]
        assert words == [run[at : at + 100] for run in text.split() for at in range(0, len(run), 100)]


def test_a_text_that_fits_is_one_piece_as_it_stands():
    text = " One.\n\nTwo  words. "
    assert list(pieces(text, len(text))) == [text]


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        ("Ada built the old mill.\n\n", "It fell. Bo\nleft the town that year"),
        ("Ada built the very old mill. ", "Then Bo\nleft the town that year"),
        ("Ada built the old mill\n", "and Bo left the town that year"),
        ("Ada.\n\nShe built the old mill and Bo left ", "afterwards"),
    ],
)
def test_the_cut_is_at_the_best_place_in_the_second_half_of_a_piece(first, rest):
    assert list(pieces(first + rest, 42)) == [first, rest]
