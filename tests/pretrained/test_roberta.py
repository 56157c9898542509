"""The encoder model, on the real roberta-base."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from transformers import RobertaConfig

import qgit_lib
from qgit_lib import disk, store
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import news, roberta_run
from qgit_lib.it import classifier, corpus, recording
from qgit_lib.it.classifier import classify, classify_all
from qgit_lib.it.corpus import LABELS
from qgit_lib.pretrained import roberta, roberta_head

RUNS = Path(__file__).resolve().parents[2] / "reports" / "runs"
TEXT = "Is it hard to fix a bike? My café's broke and I miss it. They laughed at me, and it was unfair."


@pytest.fixture(scope="module")
def base():
    return roberta.load_roberta()


def probabilities(found):
    return np.array([list(it.probabilities.values()) for it in found])


def is_missing(answers):
    return all(table.empty for table in answers)


def test_the_command_and_the_api_agree_on_clear_cases(base, qgit):
    found = qgit_lib.classify_it(TEXT, model="roberta")
    assert [it.label for it in found] == ["non-referential", "nominal", "other"]
    done = qgit("it", TEXT, "--model", "roberta", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    for line, it in zip(map(json.loads, done.stdout.splitlines()), found, strict=True):
        assert line == {"id": "1"} | vars(it) | {"probabilities": pytest.approx(it.probabilities, abs=1e-4)}


def test_what_editors_do_to_a_text_changes_only_the_offsets(base):
    saved = "\ufeff" + TEXT.replace("'", "’").replace("é", "e\u0301").replace(" it", " \r\n\u00a0it") + "\r\n"
    found = classify(saved, "roberta")
    assert [saved[it.start : it.end] for it in found] == ["it"] * 3
    assert (probabilities(found) == probabilities(classify(TEXT, "roberta"))).all()


def test_the_state_is_that_of_the_pronoun_s_own_token(base):
    # With the token's id for a state, a text of any length costs nothing.
    class Echo(roberta.Roberta):
        def _run(self, ids):
            assert not set(ids) & set(self.tokeniser.all_special_ids)
            return np.array([0, *ids, 0])[:, None, None]

    text = "It’s 😀 <mask> </s> \ud800 do-it-yourself (IT) café it.Then " * 90 + "word " * 900 + "it"
    states = Echo(base.tokeniser, None).states(text, classifier._starts(text))
    words = [base.tokeniser.decode([int(state[0, 0, 0])]).strip() for state in states]
    assert words == ["It", "it", "IT", "it"] * 90 + ["it"]


def test_texts_without_it_and_past_the_limit(base):
    results = classify_all(["", "None here.", "it", "a " * 500_001], "roberta")
    assert [len(next(results)) for _ in range(3)] == [0, 0, 1]
    with pytest.raises(QgitError, match="limit is 1,000,000"):
        next(results)


def test_a_wrong_base_or_head_is_refused_at_the_call(tmp_path):
    RobertaConfig(num_hidden_layers=6).save_pretrained(tmp_path)
    with pytest.raises(QgitError, match="not a copy of FacebookAI/roberta-base"):
        classify_all([], "roberta", tmp_path)
    with pytest.raises(QgitError, match="goes with the model roberta"):
        classify_all([], "features", tmp_path)
    for settings, cause in [
        (roberta_head.HeadSettings("13"), "not bands"),
        (roberta_head.HeadSettings("1 2"), "do not fit"),
    ]:
        classifier.save(roberta_head.Head(settings, np.zeros((769, 4))), tmp_path / settings.layers)
        with pytest.raises(QgitError, match=cause):
            classify_all([], tmp_path / settings.layers)


def test_a_copy_of_the_base_serves_and_a_model_of_the_same_shape_does_not(base, tmp_path):
    base.tokeniser.save_pretrained(tmp_path)
    base.network.save_pretrained(tmp_path)
    assert classify(TEXT, "roberta", tmp_path) == classify(TEXT, "roberta")
    tuned = roberta.load_roberta(tmp_path).network
    tuned.encoder.layer[3].output.dense.bias[0] += 0.01
    tuned.save_pretrained(tmp_path)
    roberta.load_roberta.cache_clear()
    with pytest.raises(QgitError, match="does not have the weights .* copy of FacebookAI/roberta-base"):
        classify(TEXT, "roberta", tmp_path)


def test_without_the_hub_the_command_says_so(qgit, tmp_path):
    done = qgit("it", TEXT, "--model", "roberta", env={"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)})
    assert (done.returncode, done.stdout) == (2, "")
    assert "could not be downloaded" in done.stderr and "Traceback" not in done.stderr


def test_the_recorded_run_is_current_and_is_what_the_shipped_models_say(base, real_data):
    documents = corpus.load()
    run = roberta_run.load_labels(RUNS, documents)
    record = store.Run.read(RUNS / roberta_run.RUN).record
    assert record["weights_sha256"] == disk.checksum(classifier.MODELS["roberta"])
    recorded = {fit: rows[list(LABELS)].to_numpy() for fit, rows in run.fits.groupby("fit")}
    loaded = classifier.load("roberta")
    marked = [roberta.untokenised(d.words, d.positions) for d in documents if d.split == "evaluation"]
    found = loaded.probabilities(loaded.settings.inputs(roberta.encoded(marked[:6])))
    np.testing.assert_allclose(found, recorded["shipped"][: len(found)], atol=0.002)
    for model in classifier.MODELS if (real_data / news.NEWS_FILE).is_file() else ():
        found = probabilities(it for text, _ in news.news_texts()[:8] for it in classify(text, model))
        np.testing.assert_allclose(found, recorded[f"news {model}"][: len(found)], atol=0.002)


def test_a_run_is_recorded_blind_to_evaluation_and_read_back(base, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "qgit_lib.pretrained.roberta_head.CANDIDATES", [("layers", ["4", "8"]), ("context", ["next"])]
    )
    monkeypatch.setattr(recording, "SHARES", (0.5, 1))
    monkeypatch.setattr(recording, "SEEDS", 1)
    documents = corpus.load(sample=True)[:30]
    wrong = [
        replace(d, labels=("error",) * len(d.labels)) if d.split == "evaluation" else d for d in documents
    ]
    assert is_missing(roberta_run.load_labels(tmp_path, documents))
    found = []
    for name, given in {"wrong": wrong, "right": documents}.items():
        recording.record(
            given, tmp_path / roberta_run.RUN, tmp_path / name, roberta.BASE, False, replace=True
        )
        found.append(roberta_run.load_labels(tmp_path, given))
    blind, run = found
    assert len(run.fits)
    assert blind.fits[list(LABELS)].equals(run.fits[list(LABELS)])
    assert is_missing(roberta_run.load_labels(tmp_path, wrong))  # stale
    assert len(classify(TEXT, tmp_path / "right")) == 3
    with pytest.raises(QgitError, match="different run"):
        recording.record(wrong, tmp_path / roberta_run.RUN, tmp_path / "wrong", roberta.BASE, False)

    validated = run.fits.query("fit == 'cross-validated'")
    whole = run.curve.query("model == 'roberta' and documents == 21")
    assert validated.predicted.tolist() == whole.predicted.tolist()
    assert validated.gold.tolist() == [label for d in documents if d.fold < 8 for label in d.labels]


def test_a_damaged_or_newer_run_is_named(real_data, tmp_path):
    folder = shutil.copytree(RUNS / roberta_run.RUN, tmp_path / roberta_run.RUN)
    table = folder / store.table_file(roberta_run.TABLES[0])
    table.write_bytes(table.read_bytes()[:-99])
    with pytest.raises(QgitError, match="damaged"):
        roberta_run.load_labels(tmp_path, corpus.load())
    (folder / "run.json").write_text('{"format": 2}')
    with pytest.raises(QgitError, match="format version 2"):
        roberta_run.load_labels(tmp_path, corpus.load())


def test_two_classes_pool_the_probabilities_and_drop_the_errors():
    rows = [("other", 0.4, 0.3, 0.3), ("nominal", 0.6, 0.2, 0.2), ("error", 1, 0, 0), ("nominal", 0, 1, 0)]
    merged = roberta_run.two_classes(pd.DataFrame(rows, columns=["gold", *LABELS[:3]]))
    assert merged.correct.tolist() == [True, True, False]
