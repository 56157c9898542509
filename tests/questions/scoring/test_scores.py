import math
import random
import shutil
import sys

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.questions.scoring import meteor
from qgit_lib.questions.scoring.scores import measure


def values(statistics):
    return list(statistics.scores().values())


DU = [33.96, 18.57, 11.96, 8.15, 13.79, 34.22], [42.50, 25.46, 17.17, 12.06, 16.35, 39.50]
LMQG = [33.95, 18.52, 11.90, 8.08, 13.73, 34.15], [42.43, 25.36, 17.06, 11.95, 16.27, 39.41]


@pytest.mark.parametrize(
    ("name", "expected", "margin"),
    [("hyp.txt", DU, 0.005), ("hyp-lmqg.txt", LMQG, 0.005), ("hyp-cased.txt", DU, 0.02)],
)
def test_equals_the_oracle(du, name, expected, margin):
    texts = du(name), du("tgt-test.txt")
    grouped = measure(*texts, du("src-test.txt"))
    assert values(measure(*texts)) == pytest.approx(expected[0], abs=margin)
    assert values(grouped) == pytest.approx(expected[1], abs=margin)
    assert len(grouped) == 6652


def random_texts(chance, count):
    words = ["the", "of", "what", "dog", "dogs", "car", "automobile", "ran", "running", "café", "?"]
    return [" ".join(chance.choices(words, k=chance.randint(1, 9))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(20))
def test_bleu_and_rouge_equal_cocos(seed):
    chance = random.Random(seed)
    hypotheses, references = random_texts(chance, 30), random_texts(chance, 30)
    sources = chance.choices("abcdefghijklmnop", k=30)
    last = {source: [text] for source, text in zip(sources, hypotheses, strict=True)}
    pooled = {key: [text for text, s in zip(references, sources, strict=True) if s == key] for key in last}
    expected = [
        *Bleu(4).compute_score(pooled, last, verbose=0)[0],
        math.nan,
        Rouge().compute_score(pooled, last)[0],
    ]
    ours = measure(hypotheses, references, sources, meteor=False)
    assert values(ours) == pytest.approx(100 * np.array(expected), nan_ok=True)


@pytest.mark.skipif(not shutil.which("java"), reason="COCO's wrapper needs java on PATH")
def test_meteor_equals_the_jars_own_total():
    from pycocoevalcap.meteor.meteor import Meteor

    chance = random.Random(0)
    hypotheses, references = random_texts(chance, 300), random_texts(chance, 300)
    hypotheses[::7] = references[::7]  # whole matches are summed in a way of their own
    pooled = {i: references[3 * i : 3 * i + 3] for i in range(100)}
    total, each = Meteor().compute_score(pooled, {i: [hypotheses[3 * i + 2]] for i in pooled})
    ours = measure(hypotheses, references, [str(row // 3) for row in range(300)])
    assert ours.scores()["METEOR"] == pytest.approx(100 * total)
    singly = [ours[np.arange(300) == row].scores()["METEOR"] for row in ours.rows]
    assert singly == pytest.approx(100 * np.array(each))


def test_perfect_empty_and_awkward_predictions():
    references = ["Who built the ||| tower?", "Where is\nthe old river?"]
    assert values(measure(references, references)) == pytest.approx([100] * 6)
    assert values(measure(["", " "], references)) == pytest.approx([0] * 6)
    assert np.isnan(values(measure([], []))).all()


def test_a_mask_is_the_same_as_measuring_the_subset():
    chance = random.Random(1)
    hypotheses, references = np.array(random_texts(chance, 40)), np.array(random_texts(chance, 40))
    mask = np.arange(40) % 3 == 0
    whole = measure(hypotheses, references)
    assert values(whole[mask]) == pytest.approx(values(measure(hypotheses[mask], references[mask])))
    assert whole[mask][np.arange(40) < 7].rows.tolist() == [0, 3, 6]
    with pytest.raises(ValueError, match="40 input rows"):
        whole[[0, 1]]


def test_only_the_last_prediction_of_a_group_counts():
    grouped = measure(["x", "c d", "a b"], ["a b", "c d", "y"], ["One ", "two", "one"], meteor=False)
    assert grouped.rows.tolist() == [2, 1]
    assert grouped.scores()["B2"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("hypotheses", "message"),
    [(["a", "b"], "2 predictions for 1"), ([math.nan], "not text"), (["a," * 201], "limit of 400 tokens")],
)
def test_unusable_texts_are_refused(hypotheses, message):
    with pytest.raises(QgitError, match=message):
        measure(hypotheses, ["a"])


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "Java was not found"),
        ("echo 'No heap left' >&2; exit 1", "No heap left"),
        ("exec sleep 600", "no reply"),
        ("read line; echo" + " 1.0" * 23, "stopped with status 0"),
    ],
)
def test_other_metrics_survive_meteor(script, message, fake_java, tmp_path, monkeypatch):
    texts = [f"{message} in row {row} of more than a pipe can hold ?" for row in range(800)]
    with monkeypatch.context() as patch:
        patch.setenv("PATH", fake_java(script) if script else str(tmp_path))
        patch.setattr(sys, "executable", str(tmp_path / "python"))
        patch.setattr(meteor, "PATIENCE", 1.0 if message == "no reply" else 60.0)
        with pytest.warns(QgitWarning, match=message):
            failed = measure(texts, texts)
    assert values(failed) == pytest.approx([100, 100, 100, 100, math.nan, 100], nan_ok=True)
    assert "meteor:none" in failed.signature
    assert measure(texts, texts).scores()["METEOR"] == pytest.approx(100)  # the failure was not cached


def test_a_warm_cache_needs_no_java(fake_java, monkeypatch):
    first = values(measure(["who ran home ?"], ["who runs home ?"]))
    monkeypatch.setenv("PATH", fake_java("exit 1"))
    assert values(measure(["who ran home ?"], ["who runs home ?"])) == first
