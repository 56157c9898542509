import pytest

from qgit_lib.relations import Relation, spell

SENTENCE = "Ada’s  mill (it isn’t\nold) fell."
WORDS = ["Ada", "'s", "mill", "(", "it", "is", "n't", "old", ")", "fell", "."]


@pytest.mark.parametrize(
    ("phrase", "as_tokens", "as_written"),
    [
        ((0, 1, 2), "Ada 's mill", "Ada’s mill"),
        ((3, 4, 5, 6, 7, 8), "( it is n't old )", "(it isn’t old)"),
        ((0, 6), "Ada n't", "Ada n’t"),  # only neighbours are joined
        ((1, 0), "'s Ada", "’s Ada"),
        (("is", 2, "of"), "[is] mill [of]", "[is] mill [of]"),
        ((0, "has", 1), "Ada [has] 's", "Ada [has] ’s"),
        ((), "", ""),
    ],
)
def test_a_phrase_is_spaced_tokens_or_as_its_sentence_writes_it(phrase, as_tokens, as_written):
    assert spell([phrase], WORDS) == [as_tokens]
    assert spell([phrase], WORDS, SENTENCE) == [as_written]


@pytest.mark.parametrize("sentence", [None, SENTENCE])
def test_a_bare_supplied_word_has_no_brackets(sentence):
    assert spell([(2,), ("is", 7, "for")], WORDS, sentence, bare=True) == ["mill", "is old for"]


def test_without_a_sentence_the_words_keep_their_own_quotes():
    assert spell([(0, 1, 2, 3)], ["“", "Ada", "’s", '"']) == ['“ Ada ’s "']


def test_a_repeated_word_is_spaced_as_at_its_own_place():
    assert spell([(0, 1), (2, 3)], ["no", ",", "no", ","], "no , no,") == ["no ,", "no,"]


def test_a_relation_is_printed_without_its_empty_phrases():
    relation = Relation((0, 1, 2), ("is",), ((7,),), 1.0)
    assert relation.render(WORDS) == "(Ada 's mill; [is]; old)"
    assert relation.render(WORDS, SENTENCE) == "(Ada’s mill; [is]; old)"
    assert Relation((9, 10), (), (), 0.0).render(WORDS, SENTENCE) == "(fell.)"
