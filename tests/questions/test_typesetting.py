import random
import re
from collections import Counter
from itertools import pairwise

import pytest

from qgit_lib.own_text.passages import parse_contexts
from qgit_lib.questions import squad, typesetting
from qgit_lib.questions.typesetting import typeset

TEXT = (
    'The firm paid McAllister & Sons $3.50 (about 12%) in May for the US song "Halo" at 32.6 °F near the'
    " Hudson River, and didn't tell the workers' union. Later, Apple and Ana Kovač met at NASA. eBay left."
)


@pytest.fixture(scope="module")
def typed():
    (context,) = parse_contexts([TEXT])
    return lambda words: typeset(words.split(), context.sentence(range(1)).span, context.names)


@pytest.mark.parametrize(
    ("words", "question"),
    [
        (
            "who paid mcallister & sons $ 3.50 ( about 12 % ) ?",
            "Who paid McAllister & Sons $3.50 (about 12%)?",
        ),
        ("what did the firm pay in may", "What did the firm pay in May?"),
        ("which us song was at 32.6 ° f ? ?", "Which US song was at 32.6 °F?"),
        ('who sang " halo " , and when .', 'Who sang "Halo", and when?'),
        ("what river is the hudson 's source ?", "What river is the Hudson's source?"),
        ("who did n't tell the workers ' union ?", "Who didn't tell the workers' union?"),
        ("who is the sons ' heir ?", "Who is the Sons' heir?"),
        ("when did kovač join apple or nasa later ?", "When did Kovač join Apple or NASA later?"),
        ("which american city is in france ?", "Which American city is in France?"),
        ("ebay paid £ 5 or 7 % and / or what ?", "eBay paid £5 or 7% and/or what?"),
        ("what is $ 3.50 ( about 12 ?", "What is $3.50 (about 12)?"),
        ('when was halo " sung ) ( ) ?', "When was Halo sung?"),
        ("who wrote “ the song ” in 1990 – 95 ?", "Who wrote “the song” in 1990–95?"),
        ("how many states are in the united states ?", "How many states are in the United States?"),
        ("?", "What?"),
    ],
)
def test_a_question_is_typed_as_a_person_would(typed, words, question):
    assert typed(words) == question


def test_any_tokens_keep_their_letters_and_give_a_tidy_question(typed):
    rng = random.Random(0)
    tokens = "who the firm us halo kovač 12 's n't % $ ° f - – , . ? ( ) [ ] \" “ ” ' ’".split()  # noqa: SIM905
    for _ in range(500):
        words = " ".join(["what", *rng.choices(tokens, k=rng.randint(0, 9))])
        question = typed(words)
        assert re.sub(r"\W", "", question.lower()) == re.sub(r"\W", "", words)
        assert question.startswith("What") and question.endswith("?")
        assert not re.search(r"  | [,.?)\]]|[(\[] ", question), (words, question)
        assert question.count("(") == question.count(")"), (words, question)


def tally(questions, fewest=10, share=0.7):
    """The words and pairs of words that questions mostly capitalise, not counting their first word."""
    counts = Counter()
    for question in questions:
        words = re.findall(r"(?:\w\.){2,}|[\w-]+|\S", question)[1:]
        counts.update([*words, *map(" ".join, pairwise(words))])
    totals = Counter()
    for form, count in counts.items():
        totals[form.lower()] += count
    usual = {
        form
        for form, count in counts.items()
        if count >= max(fewest, share * totals[form.lower()]) and all(w[0].isupper() for w in form.split())
    }
    return sorted(form for form in usual if " " not in form or not usual.issuperset(form.split()))


def test_the_list_of_capitals_is_the_training_questions(real_data):
    questions = (item.question for item in squad.items("du", "train"))
    assert typesetting.CAPITALS_FILE.read_text("utf-8").splitlines() == tally(questions)
