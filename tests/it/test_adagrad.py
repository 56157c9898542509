import numpy as np
import pytest
from scipy.sparse import csr_array

from qgit_lib.it.adagrad import EPSILON, Learner, dual_averaging, train


def problem(seed):
    generator = np.random.default_rng(seed)
    # Eighths add up exactly, so the order of a sum cannot tip a comparison.
    x = generator.integers(1, 9, (80, 12)) / 8 * (generator.random((80, 12)) < 0.3)
    x[5] = 0
    return x, (x @ generator.normal(size=(12, 3))).argmax(axis=1), np.sort(generator.integers(0, 99, 80))


def plainly(x, y, documents, learner, seed):
    """The algorithm one instance and one weight at a time."""
    weights, sums, squares = np.zeros((3, x.shape[1], 3))
    generator, step = np.random.default_rng(seed), 0
    for _ in range(learner.epochs):
        names = np.unique(documents)
        names = names[np.argsort(generator.permutation(len(names)))]
        seen = np.zeros(x.shape[1])
        for start in range(0, len(names), learner.batch):
            step += 1
            gradient, touched = np.zeros_like(weights), np.zeros(weights.shape, bool)
            batch = names[start : start + learner.batch]
            for i in np.concatenate([np.flatnonzero(documents == name) for name in batch]):
                seen += x[i] != 0
                row = x[i] * (seen > learner.cutoff)
                scores = sum(row[f] * weights[f] for f in range(x.shape[1]))
                pull = np.zeros(3)
                pull[y[i]] = 1
                if learner.loss == "hinge":
                    pull[np.argmax(scores - pull)] -= 1
                else:
                    pull -= np.exp(scores) / np.exp(scores).sum()
                gradient += np.outer(row, pull)
                touched |= np.outer(row, pull) != 0
            sums += gradient
            squares += gradient**2
            for cell in np.ndindex(weights.shape):
                if touched[cell]:
                    excess = max(abs(sums[cell]) - learner.penalty * step, 0)
                    weights[cell] = (
                        np.sign(sums[cell]) * excess * learner.rate / (EPSILON + np.sqrt(squares[cell]))
                    )
    return weights


@pytest.mark.parametrize(
    "settings",
    [{}, {"loss": "logistic"}, {"cutoff": 1}, {"cutoff": 3}, {"batch": 1}],
    ids=str,
)
@pytest.mark.parametrize("data", [0, 1])
def test_all_seeds_at_once_equal_the_plain_algorithm_for_each(data, settings):
    x, y, documents = problem(data)
    learner = Learner(rate=0.5, penalty=0.02, epochs=4, **settings)
    *_, weights = train(csr_array(x), y, documents, 3, learner, [3, 7])
    for found, seed in zip(weights, [3, 7], strict=True):
        np.testing.assert_allclose(found, plainly(x, y, documents, learner, seed), atol=1e-9)


@pytest.mark.parametrize(
    ("g", "G", "t", "weight"),
    [
        (3, 4, 2, 0.5),  # 0.5 / 2 × (3 - 1)
        (-3, 4, 2, -0.5),
        (3, 16, 2, 0.25),  # larger gradients so far make a smaller step
        (3, 4, 4, 0.25),  # the penalty grows with every batch
        (3, 4, 6, 0),
        (-3, 4, 9, 0),  # it never turns a weight's sign
        (0, 0, 1, 0),  # a feature that has not been seen
    ],
)
def test_the_update_rule_by_hand(g, G, t, weight):
    found = dual_averaging(np.array([g]), np.array([G]), t, rate=0.5, penalty=0.5)
    assert found.tolist() == pytest.approx([weight], rel=1e-5, abs=0)


def test_one_step_by_hand():
    # Class 1 is gold and class 0 its rival, so the gradient is ±2 and the weight η (2 - λ) / √4.
    (weights,) = train(csr_array([[2.0]]), np.array([1]), np.array([0]), 3, Learner(epochs=1), [0])
    assert weights[0, 0] == pytest.approx([-0.09995, 0.09995, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("cutoff", "epochs", "read"),
    [(0, 1, [1, 2, 3, 1]), (1, 1, [0, 1, 2, 1]), (2, 1, [0, 0, 1, 1]), (1, 2, [0, 2, 4, 2])],
)
def test_the_cutoff_by_hand(cutoff, epochs, read):
    # The features occur once, twice, three times and once, and the last is spared. The rate is too low to
    # meet the margin, so each occurrence that is read adds 1 to the gradient of the epoch's one batch.
    x = csr_array([[1.0, 1, 1, 1], [0, 1, 1, 0], [0, 0, 1, 0]])
    learner = Learner(rate=0.01, penalty=0.5, epochs=epochs, cutoff=cutoff)
    counted = np.array([True, True, True, False])
    *_, weights = train(x, np.ones(3, int), np.zeros(3), 2, learner, [0], counted)
    wanted = [0.01 * (g - 0.5 * epochs) / np.sqrt(g**2 / epochs) if g else 0 for g in read]
    assert weights[0, :, 1] == pytest.approx(wanted, rel=1e-4)


def test_it_learns_and_the_penalty_makes_zeros():
    x, y, documents = problem(0)
    free, sparse = (
        list(train(csr_array(x), y, documents, 3, Learner(1, 5, penalty, 30), [0]))[-1][0]
        for penalty in (0, 0.05)
    )
    assert ((x @ free).argmax(axis=1) == y).mean() > 0.9
    assert np.count_nonzero(sparse) < np.count_nonzero(free)
