import pandas as pd
import pytest

from qgit_lib.own_text.asking.leaning import examine, leans
from qgit_lib.parsing import parse
from qgit_lib.questions import squad
from qgit_lib.questions.examples import Passage
from qgit_lib.report.leaning_labels import labels, subjects

LEANING = [
    "When was it built?",
    "Who designed it?",
    "What is it used for?",
    "In what year did the army capture it?",
    "How many hospitals does it manage?",
]
ALONE = [
    "How long does it take to reach Mars?",
    "What is it called when water freezes?",
    "When was it announced that the mill would close?",
    "How long was the bridge when it opened?",
    "When the tower fell, what did it hit?",
    "Who bought the mill and rebuilt it?",
    "What is the budget of the IT department?",
    "Who built the city?",
    "",
]


def test_only_an_it_that_the_question_does_not_explain_is_flagged():
    questions = LEANING + ALONE + LEANING[:1]
    assert dict(zip(questions, leans(questions), strict=True)) == {q: q in LEANING for q in questions}


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("it", [0]),
        ("It?", [0]),
        ("it's", [0]),
        ("it\n\nit", [0, 4]),
        ("\x00 it \u200b", [2]),
        ("it’s it", [0, 5]),
        ("Is do-it-yourself worth it?", [24]),
    ],
)
def test_odd_text_gives_the_offset_of_each_it_that_is_a_word_of_its_own(text, starts):
    (found,) = examine([text])
    assert [it.start for it in found] == starts


def test_a_subject_counts_only_if_it_is_an_it_that_refers():
    wanted = {
        "In the end, it was rebuilt in 1901.": True,
        "The mill was rebuilt near it in 1901.": False,
        "It was announced in 1901 that the mill would close.": False,
    }
    examples = [
        Passage(text, doc).example(text.index("1901"), text.index("1901") + 4)[1]
        for text, doc in zip(wanted, parse(wanted), strict=True)
    ]
    assert dict(zip(wanted, subjects(examples), strict=True)) == wanted


def test_a_label_goes_only_with_the_text_that_was_labelled(real_data):
    test = pd.DataFrame(map(vars, squad.items("du", "test")))
    labelled = labels("writers", test["id"], test["question"])
    assert set(labelled.index) == set(test.index[test["question"].str.contains(r"(?i)\bit\b")])
    assert labelled[test["question"] == "Where did it open?"].tolist() == [True]
    assert labels("writers", test["id"], test["question"] + " ").empty
