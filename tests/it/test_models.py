from dataclasses import replace

import pytest

from qgit_lib.errors import QgitError
from qgit_lib.it import corpus, models

DOCUMENTS = corpus.load(sample=True)
M1 = models.Model().learning(epochs=3)


def relabelled(folds):
    return [replace(d, labels=("error",) * len(d.labels)) if d.fold in folds else d for d in DOCUMENTS]


def test_m4_is_m2_merged_and_m3_is_a_model_of_its_own():
    found = {name: models.cross_validated(model, DOCUMENTS, 2) for name, model in models.family(M1).items()}
    merged = found["M2"].predicted.replace({"other": models.MERGED, "non-referential": models.MERGED})
    assert found["M4"].predicted.tolist() == merged.tolist() != found["M3"].predicted.tolist()
    assert set(found["M3"].gold) == set(found["M4"].gold) == {"nominal", models.MERGED}
    assert len(found["M1"]) - len(found["M2"]) == (found["M1"].gold == "error").sum() > 0


def test_only_m0_lacks_the_positions():
    lacking = [n for n, m in models.family(M1).items() if "rdw" not in models.Experiment(m, DOCUMENTS).names]
    assert lacking == ["M0"]


def test_held_out_labels_do_not_reach_the_predictions():
    first, second = (models.held_out(M1, documents, 2) for documents in (DOCUMENTS, relabelled({7, 8, 9})))
    assert set(first.split) == {"development", "evaluation"}
    assert first.predicted.equals(second.predicted) and not first.gold.equals(second.gold)


def test_cross_validation_sees_neither_evaluation_nor_the_fold_that_it_predicts():
    clean = models.cross_validated(M1, DOCUMENTS, 2)
    assert clean.equals(models.cross_validated(M1, relabelled({8, 9}), 2))
    same = clean.predicted == models.cross_validated(M1, relabelled({3}), 2).predicted
    assert same[clean.fold == 3].all() and not same.all()


def test_the_cutoff_spares_only_the_bias_and_real_values():
    experiment = models.Experiment(M1.adding("h.v").learning(cutoff=1000), DOCUMENTS)
    weights = experiment.fit(models.TRAINING, 1)[0]
    learnt = {
        name.partition("=")[0] for name, row in zip(experiment.names, weights, strict=True) if row.any()
    }
    assert learnt == {"bias", "rpw", "rdw", "rps", "h.v"}


def test_a_seed_gives_the_same_answers_among_any_number_of_seeds():
    few, many = (models.held_out(M1.learning(cutoff=1), DOCUMENTS, seeds) for seeds in (12, 23))
    assert few.equals(many[many.seed < 12])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: M1.without("w+1"), r"no feature 'w\+1'. It has: bias, w.p"),
        (lambda: M1.without("w+3.p"), "no feature"),
        (lambda: M1.learning(rates=0.5), "no setting 'rates'. It has: rate, batch"),
        (lambda: M1.learning(loss="log"), "The losses are: hinge, logistic"),
        (lambda: M1.learning(cutoff=-1), "cannot be negative"),
        *(
            (lambda slot=slot: M1.adding(slot), "Unknown feature .* The features are: bias")
            for slot in ("h+1.p", "x.p", "w1.p", "w+1.q", "w+1", "w.dm", "w+1.p w+2.v", "")
        ),
    ],
)
def test_an_unknown_name_is_refused_with_the_known_ones(change, message):
    with pytest.raises(QgitError, match=message):
        change()


def test_no_training_at_all_is_refused():
    with pytest.raises(QgitError, match="at least one"):
        models.held_out(M1.learning(epochs=0), DOCUMENTS, 1)


def test_m1_clearly_beats_the_commonest_class_on_the_real_corpus(real_data):
    predictions = models.cross_validated(models.Model(), corpus.load(), 1)
    assert predictions.correct.mean() > (predictions.gold == "nominal").mean() + 0.04
