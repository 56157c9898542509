import random
import re

import pytest

from qgit_lib.questions import squad
from qgit_lib.questions.scoring.tokens import normalise


@pytest.mark.parametrize(
    ("raw", "spacy_tokens", "normal"),
    [
        ("Who's Ann’s co-star?", "who 's ann ’s co-star ?", "who 's ann 's co-star ?"),
        ("Why can't, or cannot, he?", "why ca n’t , or can not , he ?", "why ca n't , or can not , he ?"),
        ('Who sang "Halo" (2008)?', 'who sang " halo " ( 2008 ) ?', "who sang `` halo '' -lrb- 2008 -rrb- ?"),
        ("Who said “Go.”", "who said “ go . ”", "who said `` go . ''"),
        ("What is 'zen' for?", "what is ' zen ' for ?", "what is ` zen ' for ?"),
        ("The boys' and girls' hats", "the boys ' and girls ' hats", "the boys ' and girls ' hats"),
        ("Was No. 5 in the U.S.?", "was no . 5 in the u.s. ?", "was no. 5 in the u.s. ?"),
        (
            "$1,200.50 or 7% in 1940–65.",
            "$ 1,200.50 or 7 % in 1940 – 65 .",
            "$ 1,200.50 or 7 % in 1940 -- 65 .",
        ),
        ("Dr. O'Hara left.  Why?\r\n", "dr. o'hara left . why ?", "dr. o'hara left . why ?"),
        ("Beyonce\u0301 ||| x", "beyoncé | | | x", "beyoncé | | | x"),
        (" ", "", ""),
    ],
)
def test_every_spelling_has_one_form(raw, spacy_tokens, normal):
    assert normalise(raw) == normalise(spacy_tokens) == normalise(normal) == normal


def test_idempotent_on_any_text():
    pieces = [
        *"   .,?!'\"`“”‘’()[]-–…$%&/:|5aAİß\n",
        "No",
        "St",
        "U.S",
        "n't",
        "'s",
        "cannot",
        "-lrb-",
        "80s",
    ]
    chance = random.Random(0)
    for _ in range(20_000):
        normal = normalise(text := "".join(chance.choices(pieces, k=chance.randint(1, 9))))
        assert normalise(normal) == normal, text


@pytest.mark.parametrize("name", ["hyp.txt", "tgt-test.txt"])
def test_normal_text_is_unchanged(du, name):
    assert [line for line in du(name) if normalise(line) != line] == []


def test_raw_questions_become_dus_references(du, real_data):
    ours = [normalise(item.question) for item in squad.items("du", "test")]
    different = [pair for pair in zip(ours, du("tgt-test.txt"), strict=True) if pair[0] != pair[1]]
    assert len(different) <= 20
    assert all(re.sub(r"\W", "", mine) == re.sub(r"\W", "", theirs) for mine, theirs in different)
