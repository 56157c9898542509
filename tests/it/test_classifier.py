import itertools
import random
import re
from functools import partial

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from qgit_lib.errors import QgitError
from qgit_lib.it import calibration, classifier, corpus, features, parsers

classify, classify_all = (
    partial(f, model="features") for f in (classifier.classify, classifier.classify_all)
)


def test_clear_cases_get_their_labels():
    text = "I bought a laptop and returned it to the shop. Is it possible to get a refund?"
    assert [(o.start, o.label) for o in classify(text)] == [(31, "nominal"), (50, "non-referential")]


@pytest.mark.parametrize(
    "marked",
    [
        "[It]’s late, [it]'s dark and [IT]'LL rain. [iT] is.",
        "Drop [it].Then [it]?for do-[it]-yourself _[it]_ ([it]) [it]/[it] [it]`s",
        "its ITS itself bit it2 İt ıt ed\u00adit cre\u0301it",
        "\ufeff 😀\u00a0[it]\r\n\r\n\t [it] \x00 \ud800 [it]\u2028[it]",
        "x" * 300 + "/[it]/" + "!" * 300 + " [it]",
        "word " * 399 + "[it] [it] " + "Take [it] now. " * 120,
        "[it]",
        "",
    ],
    ids=range(8),
)
def test_exactly_the_marked_words_are_found(marked):
    starts = [match.start() - 2 * i for i, match in enumerate(re.finditer(r"\[", marked))]
    found = classify(re.sub(r"[\[\]]", "", marked))
    assert [(o.start, o.end) for o in found] == [(start, start + 2) for start in starts]


def test_the_acronym_is_an_error_unless_the_text_is_all_capitals():
    acronym, pronoun = classify("The school hired an IT manager, and it paid her well.")
    assert (acronym.label, acronym.probabilities["error"], pronoun.label) == ("error", 1, "nominal")
    assert classify("I BOUGHT A LAMP AND RETURNED IT TO THE SHOP.")[0].probabilities["error"] < 1


def test_random_texts_batched_equal_single_with_proper_probabilities():
    generator = random.Random(0)
    pieces = ["it", "It", "IT", "is", "s", "dog", "'", "’", ".", "?", "-", "/", " ", " ", " ", "\n", "\n\n"]
    texts = ["".join(generator.choices(pieces, k=generator.randrange(25))) for _ in range(150)]
    for text, found in zip(texts, classify_all(texts), strict=True):
        assert [o.start for o in found] == [m.start() for m in re.finditer(r"(?i)\bit\b", text)]
        for batched, single in zip(found, classify(text), strict=True):
            assert batched.probabilities == pytest.approx(single.probabilities)
            assert tuple(batched.probabilities) == corpus.LABELS
            assert sum(batched.probabilities.values()) == pytest.approx(1)
            assert batched.label == max(batched.probabilities, key=batched.probabilities.get)


def test_raw_text_takes_the_same_path_as_the_corpus():
    words = ("Is", "it", "late", "?", "It", "'s", "hard", "to", "fix", "it", ".")
    document = corpus.Document(0, "Health", 20, words, 4, (1, 4, 9), ("other",) * 3)
    sites = features.sites(parsers.parsed([document])[0], document.positions)
    found = [list(o.probabilities.values()) for o in classify("Is it late?\n\nIt’s hard to fix it.")]
    np.testing.assert_allclose(found, classifier.load().probabilities(sites))


@pytest.mark.parametrize(("text", "count"), [("Take it.", 1), ("None here.", 0)])
def test_an_endless_stream_is_read_lazily(text, count):
    assert len(next(classify_all(itertools.repeat(text)))) == count


def test_a_text_past_the_limit_is_refused_in_its_turn():
    results = classify_all(["Take it.", "a " * 500_001])
    assert len(next(results)) == 1
    with pytest.raises(QgitError, match="limit is 1,000,000"):
        next(results)


def test_unusable_models_are_refused_at_the_call(tmp_path):
    with safe_open(classifier.MODELS["features"], "np") as file:
        metadata, weights = file.metadata(), file.get_tensor("weights")
    assert weights.dtype == np.float16
    save_file({"weights": weights}, tmp_path / "newer", metadata | {"version": "2"})
    save_file({"weights": weights}, tmp_path / "foreign")
    save_file({"weights": weights[1:]}, tmp_path / "short", metadata)
    (tmp_path / "cut").write_bytes(classifier.MODELS["features"].read_bytes()[:-9])
    causes = {"newer": "version 2", "foreign": "other model", "short": "do not fit", "cut": "not a usable"}
    for name, cause in (causes | {"absent": "no model"}).items():
        with pytest.raises(QgitError, match=cause):
            classify_all([], model=tmp_path / name)


def test_a_model_trained_elsewhere_is_saved_and_used(tmp_path):
    weights = calibration.calibrated(corpus.load(sample=True))
    classifier.save(weights, tmp_path / "own.safetensors")
    loaded = classifier.load(str(tmp_path / "own.safetensors"))
    assert loaded.columns == weights.columns and (loaded.matrix == weights.matrix).all()
    (own,), (shipped,) = classify("Take it.", model=tmp_path / "own.safetensors"), classify("Take it.")
    assert own.probabilities != shipped.probabilities and own.model.endswith("own.safetensors")


def test_the_shipped_model_is_what_a_fresh_training_gives_and_is_calibrated(real_data, tmp_path):
    calibration.rebuild(tmp_path / "fresh.safetensors")
    documents = corpus.load()
    pairs = zip(parsers.parsed(documents), documents, strict=True)
    sites = [site for parse, document in pairs for site in features.sites(parse, document.positions)]
    shipped, fresh = (
        classifier.load(m).probabilities(sites) for m in ("features", tmp_path / "fresh.safetensors")
    )
    np.testing.assert_allclose(shipped, fresh, atol=0.005)

    its = corpus.instances(documents).query("split == 'evaluation'")
    unseen = shipped[its.index]
    assert unseen.max(axis=1).mean() == pytest.approx(
        (unseen.argmax(axis=1) == its.label.cat.codes).mean(), abs=0.04
    )
