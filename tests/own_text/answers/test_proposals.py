import pytest

from qgit_lib.own_text.answers.proposing import propose
from qgit_lib.own_text.passages import parse_contexts


def proposed(text, *terms):
    (passage,) = parse_contexts([text])
    return {text[found.start : found.end]: found.kind for found in propose(passage, 5, terms)}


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
        ("The tank holds 25 L of fuel.", "25 L", "number"),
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
        ("For example, owls eat small mice.", "example"),
        ("Leaves have pores. Plants close these holes at dusk.", "holes"),
        ("Cells divide through a process called mitosis.", "process"),
        ("Norvik sold the Planwright™ editor to Halden Group in 2019.", "™"),
        ("Ada has lived in Leeds since she was ten.", "since"),
        ("The energy of a ball is (1/2)mv², where m is the mass.", "mv²"),
    ],
)
def test_set_phrases_signs_and_phrases_that_point_back_are_not(text, unwanted):
    found = proposed(text)
    assert found and not any(unwanted in answer for answer in found)


def test_part_of_a_list_under_respectively_is_no_answer():
    assert "232 °C" not in proposed("Tin and lead melt at 232 °C and 327 °C, respectively.")
    assert "Oslo and Bern" in proposed("Oslo and Bern lie in Norway and Switzerland, respectively.")


def test_a_bare_title_or_a_heading_is_no_answer():
    assert set(proposed("The Mayor thanked Dr. Osei on Friday.")) == {"Dr. Osei", "Friday"}
    assert proposed("The Rivers of France") == {}


def test_a_marked_term_is_proposed_unless_it_is_part_of_a_longer_one():
    found = proposed("Police radar relies on the Doppler effect.", "doppler effect")
    assert found["the Doppler effect"] == "marked"
    assert "fermentation" not in proposed("Yeast performs alcohol fermentation.", "fermentation")


@pytest.mark.parametrize(
    "text, unwanted",
    [
        ("Liquid neon (boiling point, 27 K) is an important coolant.", "Liquid neon (boiling point"),
        (
            "Parliament invited William III (William of Orange) and his wife Mary to rule.",
            "William III (William of Orange) and his wife",
        ),
        ("Plants, algae, and a group of bacteria perform photosynthesis.", "Plants, algae, and a group"),
        ("Plants, algae, and a group of bacteria perform photosynthesis.", "Plants"),
        ("Secretary of State Henry Clay backed the plan in 1825.", "State"),
        ("Several factors affect the rate of erosion.", "Several factors"),
        ("One key irritant is chlorine gas.", "One key irritant"),
        ("Lava cools into basalt (see Figure 4).", "4"),
    ],
)
def test_a_key_is_neither_cut_off_nor_empty(text, unwanted):
    found = proposed(text)
    assert found and unwanted not in found
    assert all(key.count("(") == key.count(")") for key in found)


@pytest.mark.parametrize(
    "text",
    [
        "Which sea does the Rhine flow into?",
        "True or false: the Rhine rises in Spain.",
        "True or false? The Rhine rises in Spain.",
        "Explain why the farmers of Holland built dykes.",
        "Name two cities on the Rhine.",
        "Using the map, draw the delta and label Rotterdam.",
        "The Rhine rises in ______ and ends in Holland.",
        "b) The Rhine rises in Spain.",
        "Figure 3.2 shows the delta from space.",
        "In this chapter, you will learn how rivers shape Europe.",
    ],
)
def test_an_exercise_an_instruction_or_a_pointer_gets_no_answer(text):
    assert proposed(text) == {}
