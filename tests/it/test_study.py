import shutil
from dataclasses import replace

import pandas as pd
import pytest
from scipy.stats import ttest_ind

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import catalogue, it_classifier, it_protocols, it_study
from qgit_lib.experiments.recorded.it_study import PLAIN, Study
from qgit_lib.experiments.tools import record_it_classifier
from qgit_lib.it import corpus, models

DOCUMENTS = corpus.load(sample=True)


def ordered(answers):
    return answers.sort_values(["seed", "instance"], ignore_index=True)


def test_repeated_cross_validation_predicts_every_instance_once_a_repeat_and_unseen():
    found = it_protocols.repeatedly_cross_validated(models.Model(), DOCUMENTS, 2)
    assert found.groupby("instance").seed.agg(sorted).tolist() == [[0, 1]] * len(corpus.instances(DOCUMENTS))
    experiment = models.Experiment(models.Model(), DOCUMENTS)
    seen = experiment.predict(experiment.fit(range(10), 1), range(10))
    assert found.correct.mean() < seen.correct.mean() - 0.1


def test_the_best_epoch_scores_as_the_best_of_the_shorter_runs():
    def scores(protocol, epochs):
        found = protocol(models.Model().learning(epochs=epochs), DOCUMENTS, 3)
        return found.groupby(["seed", "split"]).correct.sum()

    each = pd.concat([scores(models.held_out, epochs) for epochs in range(1, 5)], axis=1)
    assert scores(it_protocols.at_best_epoch, 4).tolist() == each.max(axis=1).tolist()


def test_the_choice_does_not_read_the_evaluation_set(tmp_path):
    spoilt = [
        d if d.fold in models.SEEN else replace(d, labels=("error",) * len(d.labels)) for d in DOCUMENTS
    ]
    first, second = (Study(documents, tmp_path, epochs=1, cv_seeds=1) for documents in (DOCUMENTS, spoilt))
    assert len(first.settings) == 12 and first.chosen == second.chosen
    assert first.validated[PLAIN].equals(second.validated[PLAIN])


def test_answers_are_not_recorded_without_the_parses(tmp_path):
    for record in (it_study.record, record_it_classifier.record):
        with pytest.raises(QgitError, match="qgit record nlp4j"):
            record(DOCUMENTS, tmp_path)


def test_the_committed_runs_are_current(real_data):
    assert catalogue.missing(None, "nlp4j-joined", "it-seeds", "it-classifier") == {}


def test_the_recorded_answers_are_those_that_training_gives(real_data):
    study = Study(corpus.load())
    m4 = models.family(study.m1)["M4"]
    recorded = study.answers(models.held_out, m4, it_study.SEEDS).query("seed < 3")
    pd.testing.assert_frame_equal(ordered(recorded), ordered(models.held_out(m4, study.documents, 3)))


def test_a_copied_run_is_read_but_not_for_another_model_or_other_code(real_data, tmp_path, monkeypatch):
    for name in ("it-nlp4j", it_study.RUN):
        shutil.copytree(store.default_runs() / name, tmp_path / name)
    study = Study(corpus.load(), tmp_path)
    plain = study.settings[PLAIN]
    monkeypatch.setattr(models, "cached", lambda *_: "trained")
    assert len(study.answers(models.held_out, plain, it_study.SEEDS)) == it_study.SEEDS * (209 + 474)
    assert study.answers(models.held_out, plain.without("h.dm"), it_study.SEEDS) == "trained"

    code = shutil.copytree(store.PACKAGE / "it", tmp_path / "it")
    (code / "adagrad.py").write_text("# another learner")
    monkeypatch.setattr(models, "__file__", str(code / "models.py"))
    assert Study(study.documents, tmp_path).answers(models.held_out, plain, it_study.SEEDS) == "trained"


@pytest.mark.parametrize("split", ["development", "evaluation"])
def test_our_port_agrees_with_the_authors_classifier_within_seed_noise(split, real_data):
    study = Study(corpus.load())
    recorded = it_classifier.answers(study)

    def by_seed(setting):
        ours = study.answers(models.held_out, study.settings[setting], it_study.SEEDS)
        return [
            found[found.split == split].groupby("seed").correct.mean() for found in (ours, recorded[setting])
        ]

    assert ttest_ind(*by_seed(study.chosen)).pvalue > 0.05
    # Without a cutoff the means can be told apart, but differ by less than single seeds do.
    ours, theirs = by_seed(PLAIN)
    assert abs(ours.mean() - theirs.mean()) < theirs.std()
