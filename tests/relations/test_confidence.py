"""The fit behind the rules' confidences. The weights that the models were trained with stay near it."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from qgit_lib.relations import Relation, carb, rules, tree
from qgit_lib.relations.carb import parse_sentences


def cues_and_credits(sentences, gold):
    """For each candidate relation, how often each cue applies, and the precision that CaRB credits to it."""
    counts, credits = [], []
    for doc in parse_sentences(sentences):
        words, candidates = [token.text for token in doc], rules.candidates(tree.read(doc[:]))
        tuples = [carb.CarbTuple.of(Relation(s, p, tuple(rest), 0), words) for s, p, *rest in candidates]
        found = carb.precisions(tuples, gold)
        if len(found):
            counts += [[cues.count(cue) for cue in rules.WEIGHTS] for cues in candidates.values()]
            credits += list(found)
    return counts, np.array(credits)


def test_the_weights_are_those_that_the_even_half_of_carb_gives(real_data):
    even = carb.halves(real_data / "carb/dev.txt")["even"]
    counts, credits = cues_and_credits(even, carb.read_gold(real_data / "carb/dev.tsv"))
    # A relation with credit c counts as c of a right one and 1 - c of a wrong one.
    right, shares = np.repeat([True, False], len(counts)), np.concatenate([credits, 1 - credits])
    fit = LogisticRegression().fit(counts * 2, right, shares)
    fitted = dict(zip(rules.WEIGHTS, fit.coef_[0], strict=True))
    assert (fit.intercept_[0], fitted) == (
        pytest.approx(rules.BASE, abs=0.1),
        pytest.approx(rules.WEIGHTS, abs=0.1),
    )
