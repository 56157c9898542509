import subprocess
import sys

from qgit_lib.relations import Relation
from qgit_lib.relations.selection import holding, select

STOP = [True, False, False, True, False, False, False, True]
ANSWER = range(4, 6)


def relation(argument, confidence):
    return Relation((1,), ("is",), (argument,), confidence)


def test_answer_tokens_outrank_confidence():
    part, whole = relation((4, 6), 0.9), relation((4, 5), 0.1)
    assert select([part, whole], ANSWER, STOP) is whole


def test_confidence_outranks_content_words():
    long, sure = relation((2, 4, 5, 6), 0.5), relation((4, 5), 0.6)
    assert select([long, sure], ANSWER, STOP) is sure


def test_content_words_break_the_last_tie():
    padded, full = relation((0, 3, 4, 5, 7), 0.5), relation((4, 5, 6), 0.5)
    assert select([padded, full], ANSWER, STOP) is full


def test_a_repeated_token_counts_once():
    repeated, whole = relation((4, 4, 4), 0.9), relation((4, 5), 0.1)
    assert select([repeated, whole], ANSWER, STOP) is whole


def test_a_relation_that_misses_the_answer_is_still_chosen():
    unsure, sure = relation((2,), 0.2), relation((6,), 0.3)
    assert select([unsure, sure], ANSWER, STOP) is sure


def test_the_sentence_stands_in_when_there_is_no_relation():
    fallback = select([], ANSWER, STOP)
    assert fallback == Relation(tuple(range(8)), (), (), 0)
    assert fallback.render("abcdefgh") == "(a b c d e f g h)"


def test_holding_keeps_whole_answers_best_first():
    part, unsure, sure = relation((4,), 0.9), relation((4, 5, 6), 0.2), relation((4, 5), 0.7)
    assert holding([part, unsure, sure], ANSWER, STOP) == [sure, unsure]
    assert holding([part], ANSWER, STOP) == []


def test_selection_imports_no_spacy():
    code = "import sys, qgit_lib.relations.selection; sys.exit('spacy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
