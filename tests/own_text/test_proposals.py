import pytest

from qgit_lib.own_text.answers import propose
from qgit_lib.own_text.passages import parse_contexts


def proposed(text):
    (passage,) = parse_contexts([text])
    return {text[start:end]: kind for start, end, kind in propose(passage, 5)}


@pytest.mark.parametrize(
    "text, answer, kind",
    [
        ("Cells divide through a process called mitosis.", "mitosis", "term"),
        ("Cells divide through a process called “mitosis”.", "mitosis", "term"),
        ("The law is known as the Bill of Rights.", "the Bill of Rights", "term"),
        ("The ship visited Peru, Chile and Bolivia.", "Peru, Chile and Bolivia", "name"),
        ("The river leaves a rich mud known as silt.", "silt", "term"),
        ("Bears sleep in winter because food is scarce.", "because food is scarce", "reason"),
        ("Because food is scarce, bears sleep in winter.", "Because food is scarce", "reason"),
        ("Ada ran so that she could catch the bus.", "so that she could catch the bus", "reason"),
        ("The match was stopped because of heavy rain.", "because of heavy rain", "reason"),
        ("The Kelso town council paid $4 million.", "$4 million", "number"),
        ("Norvik sold the Planwright™ editor in 2019.", "Norvik", "name"),
    ],
)
def test_terms_and_reasons_are_proposed(text, answer, kind):
    assert proposed(text)[answer] == kind


@pytest.mark.parametrize(
    "text, unwanted",
    [
        ("Digestion takes place in the stomach.", "place"),
        ("As a result, the lake froze in May.", "result"),
        ("The police were called yesterday morning to Leeds.", "yesterday"),
        ("For example, owls hunt mice.", "example"),
        ("Leaves have pores. Plants close these holes at dusk.", "holes"),
        ("Cells divide through a process called mitosis.", "process"),
        ("Norvik sold the Planwright™ editor to Halden Group in 2019.", "™"),
        ("Ada has lived in Leeds since she was ten.", "since"),
    ],
)
def test_set_phrases_signs_and_phrases_that_point_back_are_not(text, unwanted):
    found = proposed(text)
    assert found and not any(unwanted in answer for answer in found)


def test_a_bare_title_or_a_heading_is_no_answer():
    assert set(proposed("The Mayor thanked Dr. Osei on Friday.")) == {"Osei", "Friday"}
    assert proposed("The Rivers of France") == {}
