"""The fit behind the rules' confidences. The weights that the models were trained with stay near it."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from qgit_lib.relations import Relation, carb, rules
from qgit_lib.relations.carb import parse_sentences


def cues_and_credits(sentences, gold):
    """For each candidate relation, how often each cue applies, and the precision that CaRB credits to it."""
    gold, counts, credits = carb._by_sentence(gold), [], []
    for doc in parse_sentences(sentences):
        words, candidates = [token.text for token in doc], rules._candidates(doc[:])
        tuples = [carb.CarbTuple.of(Relation(s, p, tuple(rest), 0), words) for s, p, *rest in candidates]
        if references := gold.get(carb._key(" ".join(words))):
            precisions = np.array([[carb._compare(t, wanted)[0] for t in tuples] for wanted in references])
            counts += [[cues.count(cue) for cue in rules.WEIGHTS] for cues in candidates.values()]
            credits += list(carb._one_to_one(precisions))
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
