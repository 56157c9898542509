from dataclasses import replace

import pytest

from qgit_lib import corpora, stats
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import openie_output
from qgit_lib.relations import carb
from qgit_lib.relations.carb import rule_tuples

OPENIE5 = {"P": 0.526, "R": 0.406, "F1": 0.458, "AUC": 0.240}
ORACLES = {
    "openie5": OPENIE5,
    "openie4": {"P": 0.546, "R": 0.456, "F1": 0.497, "AUC": 0.280},
    "clausie": {"P": 0.405, "R": 0.524, "F1": 0.457, "AUC": 0.231},
}
SAMPLE = corpora.SAMPLE / "carb"


def row(text, confidence=1.0, sentence="s"):
    subject, predicate, *rest = text.split("|")
    return carb.CarbTuple(sentence, confidence, predicate, (subject, *rest))


def rounded(statistics):
    return {name: round(value, 3) for name, value in statistics.scores().items()}


@pytest.mark.parametrize("system", ORACLES)
def test_scores_equal_the_original_scorers(system, oracles, real_data):
    found = carb.read_tabbed(oracles / f"carb-dev/{system}.dev.tsv")
    assert rounded(carb.measure(found, carb.read_gold(real_data / "carb/dev.tsv"))) == ORACLES[system]


def test_openie5s_own_format_scores_the_same(real_data):
    found = openie_output.read_tuples(real_data / "carb/openie5_output.txt")
    assert rounded(carb.measure(found, carb.read_gold(real_data / "carb/dev.tsv"))) == OPENIE5


def test_the_rules_beat_openie5_on_the_half_they_were_developed_on(real_data):
    even = carb.halves(real_data / "carb/dev.txt")["even"]
    gold = carb.read_gold(real_data / "carb/dev.tsv")
    theirs = carb.measure(openie_output.read_tuples(real_data / "carb/openie5_output.txt"), gold, even)
    assert carb.measure(rule_tuples(even), gold, even).scores()["F1"] > theirs.scores()["F1"] + 0.05


@pytest.mark.parametrize(
    ("system", "gold", "precision", "recall"),
    [
        ("a|ate|b c", "a|ate|c|b", 1, 1),  # later arguments are pooled
        ("a|ate|b b", "a|ate|b", 3 / 4, 1),  # words are multisets
        ("A|ate|b", "a|ate|b", 2 / 3, 2 / 3),  # case matters
        ("a|saw|b", "a|ate|b", 0, 0),  # the relations must overlap
        ("a|ate", "a|ate|b", 0, 0),  # a missing slot is fatal
        ("a|ate|b", "a|ate", 1, 1),  # an extra slot is free
        ("a|be|b", "a|was|b", 1, 1),  # "be" matches its forms
        ("b|said|a", "a|said|b", 1, 1),  # speech may be turned round
        ("b|ate|a", "a|ate|b", 1 / 3, 1 / 3),
    ],
)
def test_one_pair(system, gold, precision, recall):
    scores = carb.measure([row(system)], [row(gold)]).scores()
    assert (scores["P"], scores["R"]) == pytest.approx((precision, recall))


def test_precision_is_one_to_one_and_recall_is_not():
    twice = carb.measure([row("a|ate|b", 0.9), row("a|ate|b", 0.2)], [row("a|ate|b")])
    assert twice.curve()[0].tolist() == [0.5, 1]
    assert carb.measure([row("a|ate|b c")], [row("a|ate|b"), row("a|ate|c")]).scores()["R"] == 1


def test_no_tuples_score_zero_and_no_gold_is_an_error():
    assert set(carb.measure([row("a|ate|b", sentence="other")], [row("a|ate|b")]).scores().values()) == {0}
    with pytest.raises(QgitError, match="no gold"):
        carb.measure([row("a|ate|b")], [])


def test_a_weighted_resample_equals_scoring_the_copies():
    gold, found = carb.read_gold(SAMPLE / "dev.tsv"), openie_output.read_tuples(SAMPLE / "openie5_output.txt")
    sentences = list(dict.fromkeys(t.sentence for t in gold))
    weights = stats.weights(len(sentences), 5).astype(int)

    def copies(tuples, counts):
        times = dict(zip(sentences, counts, strict=True))
        return [replace(t, sentence=f"{t.sentence} {k}") for t in tuples for k in range(times[t.sentence])]

    slow = [carb.measure(copies(found, w), copies(gold, w)).scores()["F1"] for w in weights]
    assert carb.measure(found, gold).best_f1(5).figures == pytest.approx(slow)
    assert len(set(slow)) == 6


def test_halves_alternate():
    lines = (SAMPLE / "dev.txt").read_text().splitlines()
    halves = carb.halves(SAMPLE / "dev.txt")
    assert [line for pair in zip(halves["odd"], halves["even"], strict=True) for line in pair] == lines


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = (SAMPLE / "dev.tsv").read_text()
    (tmp_path / "gold").write_bytes(text.replace("\n", "\t\r\n\r\n").encode("utf-8-sig"))
    assert carb.read_gold(tmp_path / "gold") == carb.read_gold(SAMPLE / "dev.tsv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"s\t1\tate\ta\ns,1,ate,a\n", "line 2 has 1 tab-separated"),
        (b"s\tate\ta\tb\n", "'ate' is not a number"),
        (b"s\tnan\tate\ta\n", "'nan' is not a number"),
        (b"caf\xe9\t1\tate\ta\n", "not UTF-8"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(QgitError, match=message):
        carb.read_tabbed(tmp_path / "bad")
