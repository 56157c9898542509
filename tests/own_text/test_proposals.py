import pytest

from qgit_lib.own_text.passages import parse_contexts
from qgit_lib.own_text.proposing import propose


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
        ("Caesar died in 44 BCE.", "44 BCE", "number"),
        ("Ur rose in 3800 B.C.", "3800 B.C.", "number"),
        ("The tank holds 25 L of fuel at 300 K.", "300 K", "number"),
        ("Lead has a density of 11.3 g/cm³.", "11.3 g/cm³", "number"),
        ("Light travels at 3.0 × 10⁸ m/s in a vacuum.", "3.0 × 10⁸ m/s", "number"),
        ("The lake freezes at −5 °C in December.", "−5 °C", "number"),
        ("Voters aged ≥ 70 get a postal ballot.", "≥ 70", "number"),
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


def test_part_of_a_list_under_respectively_is_no_answer():
    assert "232 °C" not in proposed("Tin and lead melt at 232 °C and 327 °C, respectively.")
    assert "Oslo and Bern" in proposed("Oslo and Bern lie in Norway and Switzerland, respectively.")


def test_a_bare_title_or_a_heading_is_no_answer():
    assert set(proposed("The Mayor thanked Dr. Osei on Friday.")) == {"Osei", "Friday"}
    assert proposed("The Rivers of France") == {}
