import math

import pytest


@pytest.mark.parametrize(
    "question, kept",
    [("who built MILL ?", True), ("what is the matter ?", True), ("why , then ?", False), ("", False)],
)
def test_the_filter_wants_one_shared_word_that_is_not_punctuation(question, kept, example_of):
    assert example_of("*Ada , the Mill ?", question=question).passes_filter == kept


def test_overlap_leaves_out_stop_words_and_supplied_words(example_of):
    example = example_of("*Ada built the Mill in Leeds", question="who built the mill in Leeds")
    assert example.overlapping() == [1, 3, 5]
    assert example.overlapping((0, "built", 2, 3)) == [3]
    assert example.overlapping(()) == []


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
    assert example.distance == pytest.approx(distance, nan_ok=True)
