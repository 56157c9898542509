import numpy as np
import pytest

from qgit_lib.it import features
from qgit_lib.it.parsers import Word

FIRST = [Word("Hello", "hello", "UH", "ROOT", None)]
SECOND = [
    Word("Dogs", "dog", "NNS", "nsubj", 1),
    Word("find", "find", "VBP", "ROOT", None),
    Word("it", "it", "PRP", "nsubj", 3),
    Word("hard", "hard", "JJ", "ccomp", 1),
    Word("to", "to", "TO", "aux", 5),
    Word("wait", "wait", "VB", "xcomp", 3),
]


def test_table_5_and_the_positions_on_a_sentence_worked_by_hand():
    (site,) = features.sites([FIRST, SECOND], [3])
    present = ["w.p=PRP", "w-1.p=VBP", "w+1.p=JJ", "w-2.p=NNS", "w+2.p=TO", "h.p=JJ", "w-1.m=find"]
    present += ["w+1.m=hard", "h.m=hard", "w+1.p w+2.m=JJ to", "w+1.p w+2.p w+3.m=JJ TO wait"]
    present += ["w.d=nsubj", "h.dm=it", "h.dm=wait"]
    assert features.extract(site, features.TABLE_5) == dict.fromkeys(present, 1)
    assert features.extract(site, features.POSITIONS) == {"rpw": 3 / 6, "rdw": 2 / 6, "rps": 1 / 2}


def test_nothing_is_read_from_outside_the_sentence():
    (site,) = features.sites([SECOND, [Word("It", "it", "PRP", "ROOT", None)], SECOND], [6])
    assert features.extract(site, [*features.TABLE_5, "rdw"]) == {"w.p=PRP": 1, "w.d=ROOT": 1, "rdw": 0}


def test_a_vector_has_unit_length_and_depends_on_the_word():
    (site,) = features.sites([SECOND], [2])
    before, after = (np.array([*features.extract(site, [slot]).values()]) for slot in ("w-1.v", "w+1.v"))
    assert before @ before == pytest.approx(1) and before @ after < 0.9


def test_the_matrix_drops_unknown_features():
    x = features.matrix([{"b": 2, "new": 1}, {}, {"a": 0.5}], {"a": 0, "b": 1})
    assert x.toarray().tolist() == [[0, 2], [0, 0], [0.5, 0]]
