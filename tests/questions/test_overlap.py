import math

import pytest

from qgit_lib.questions import overlap


@pytest.mark.parametrize(
    "question, kept",
    [("who built MILL ?", True), ("what is the matter ?", True), ("why , then ?", False), ("", False)],
)
def test_the_filter_wants_one_shared_word_that_is_not_punctuation(question, kept, example_of):
    assert overlap.passes_filter(example_of("*Ada , the Mill ?", question=question)) == kept


def test_overlap_leaves_out_stop_words_and_supplied_words(example_of):
    example = example_of("*Ada built the Mill in Leeds", question="who built the mill in Leeds")
    assert overlap.overlapping(example) == [1, 3, 5]
    assert overlap.overlapping(example, (0, "built", 2, 3)) == [3]
    assert overlap.overlapping(example, ()) == []


@pytest.mark.parametrize(
    "question, distance",
    [
        ("sold", 1),
        ("Ada", 2),
        ("Bo", 2),
        ("Ada sold the old", 1.5),
        ("today sold", 2),
        ("the old ?", math.nan),
    ],
)
def test_distance_is_measured_from_the_nearer_end_of_the_answer(question, distance, example_of):
    example = example_of("Ada sold *the *old *mill to Bo today", question=question)
    assert overlap.distance(example) == pytest.approx(distance, nan_ok=True)
