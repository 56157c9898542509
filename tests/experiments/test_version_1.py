"""The runs of `qgit record` in version 1 must open for ever.

Release 0.2.0 recorded those in version_1/ on the bundled sample. Never make them again.
"""

from pathlib import Path

from qgit_lib.experiments.recorded import openie, qa_check, sentences
from qgit_lib.it import corpus, parsers
from qgit_lib.it.features import Word
from qgit_lib.questions import splits
from qgit_lib.questions.evaluation import Evaluation

STORED = Path(__file__).with_name("version_1")


def test_a_parsers_run_opens():
    parses = parsers.parsed(corpus.load(sample=True), "nlp4j", STORED)
    assert sum(len(sentence) for document in parses for sentence in document) == 2671
    assert parses[0][0][:2] == [Word("Is", "be", "VBZ", "root", None), Word("it", "it", "PRP", "nsubj", 0)]


def test_open_ies_run_opens(on_sample):
    first = openie.with_openie(splits.load_examples("du", "train"), STORED)[0]
    assert (first.relation.confidence, first.relation.predicate) == (0.95, (15, 16))


def test_the_run_of_sentences_opens(on_sample):
    assert sentences.find(STORED).name == "squad-sentences"
    recorded, parsed = sentences.load_examples("du", "train", STORED), splits.load_examples("du", "train")
    assert [(one.words, one.relation) for one in recorded] == [(one.words, one.relation) for one in parsed]


def test_the_qa_checks_run_opens(on_sample):
    checked = qa_check.recorded(Evaluation("zhou", "smoke", STORED))
    assert checked["system"].value_counts().to_dict() == {"references": 23, "no-relation": 23}
    assert checked["reply"].tolist()[:2] == ["1979", "forty"]
