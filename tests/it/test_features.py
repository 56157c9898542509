import numpy as np
import pytest

from qgit_lib.errors import QgitError
from qgit_lib.it import corpus, features
from qgit_lib.it.features import Word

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
    assert features.extract(site, ["w-1.p"], edges=True) == {"w-1.p=<none>": 1}


def test_a_vector_has_unit_length_and_depends_on_the_word():
    (site,) = features.sites([SECOND], [2])
    before, after = (np.array([*features.extract(site, [slot]).values()]) for slot in ("w-1.v", "w+1.v"))
    assert before @ before == pytest.approx(1) and before @ after < 0.9


def test_the_matrix_drops_unknown_features():
    x = features.matrix([{"b": 2, "new": 1}, {}, {"a": 0.5}], {"a": 0, "b": 1})
    assert x.toarray().tolist() == [[0, 2], [0, 0], [0.5, 0]]


def test_a_sentence_takes_its_whole_run_of_stops():
    pieces = features.split_at_stops(["Wait", ".", ".", "(", "why", "??", ")", "No"])
    assert [" ".join(piece) for piece in pieces] == ["Wait . .", "( why ?? )", "No"]


@pytest.mark.parametrize("feed", features.FEEDS)
def test_every_feed_keeps_the_positions_and_parts_question_from_answer(feed):
    documents = corpus.load(sample=True)
    for document, parse in zip(documents, features.parsed(documents, feed), strict=True):
        assert [word.form.lower() for s in parse for word in s] == [word.lower() for word in document.words]
        assert {site.word("w").form.lower() for site in features.sites(parse, document.positions)} == {"it"}
        assert next(features.sites(parse, [document.answer_start])).i == 0
        assert all(sum(word.head is None for word in sentence) == 1 for sentence in parse)


def test_the_tidied_feed_mends_capitals_and_apostrophes():
    (parse,) = features.parse([["i", "KNOW", "it", "s", "late", ".", "so", "am", "i"]], "tidied")
    assert " ".join(word.form for sentence in parse for word in sentence) == "I know it 's late . So am I"


def test_an_unknown_feed_is_refused():
    with pytest.raises(QgitError, match="Choose from: tokens"):
        features.parsed(corpus.load(sample=True), "raw")
