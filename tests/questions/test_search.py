"""Beam search over tables that give each next column's probability from the last two columns."""

from itertools import product

import pytest
import torch

from qgit_lib.questions.config import Search
from qgit_lib.questions.search import beam_search, top

START, END, WORDS = 0, 1, (2, 3, 4)


def random_tables(seed, inputs=4):
    scores = 2 * torch.randn(inputs, 5, 5, 5, generator=torch.Generator().manual_seed(seed))
    scores[..., START] = -torch.inf
    return scores.log_softmax(-1)


def search(tables, allowed=None, **settings):
    def step(context, state, previous):
        return context["table"][torch.arange(len(previous)), state[0], previous], (previous,)

    first = (torch.full((len(tables),), START),)
    return beam_search(step, {"table": tables}, first, START, END, Search(**settings), allowed=allowed)


def log_probability(table, words):
    path = [START, START, *words, END]
    return sum(table[a][b][c] for a, b, c in zip(path, path[1:], path[2:], strict=False))


def repeats(words, n):
    grams = [tuple(words[i : i + n]) for i in range(len(words) - n + 1)]
    return n > 0 and len(set(grams)) < len(grams)


def exhaustive(table, max_words, length_penalty=0.0, no_repeat=0):
    """Every allowed sequence as (rank score, words), best first."""
    sequences = [list(words) for n in range(1, max_words + 1) for words in product(WORDS, repeat=n)]
    scored = [(log_probability(table, w) / (len(w) + 1) ** length_penalty, w) for w in sequences]
    return sorted([(score, w) for score, w in scored if not repeats(w, no_repeat)], reverse=True)


@pytest.mark.parametrize("length_penalty", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("no_repeat", [0, 1, 2, 3])
def test_a_beam_that_holds_everything_equals_exhaustive_search(length_penalty, no_repeat):
    tables = random_tables(no_repeat)
    settings = {"max_words": 4, "length_penalty": length_penalty, "no_repeat": no_repeat}
    for table, beam in zip(tables.tolist(), search(tables, beam=120, **settings), strict=True):
        wanted = exhaustive(table, **settings)
        assert [found.rank_score for found in beam] == pytest.approx([score for score, _ in wanted], abs=1e-4)
        assert sorted(found.columns for found in beam) == sorted(words for _, words in wanted)
        assert beam[0].columns == wanted[0][1]


def test_stopping_early_loses_nothing_without_a_length_penalty():
    """A beam of 108 holds all candidates for a fourth word, and fills long before the sixth."""
    tables = random_tables(0, inputs=12)
    for table, beam in zip(tables.tolist(), search(tables, beam=108, max_words=6), strict=True):
        assert beam[0].columns == exhaustive(table, 6)[0][1]


@pytest.mark.parametrize("length_penalty", [0.0, 1.0])
@pytest.mark.parametrize("no_repeat", [0, 2])
def test_beam_one_is_greedy(length_penalty, no_repeat):
    tables = random_tables(1, inputs=40)
    beams = search(tables, beam=1, max_words=6, length_penalty=length_penalty, no_repeat=no_repeat)
    for table, [found] in zip(tables.tolist(), beams, strict=True):
        words = []
        while len(words) < 6:
            a, b = [START, START, *words][-2:]
            allowed = [w for w in WORDS if not repeats([*words, w], no_repeat)] + [END] * bool(words)
            if (best := max(allowed, key=table[a][b].__getitem__)) == END:
                break
            words.append(best)
        assert found.columns == words


@pytest.mark.parametrize("beam", [2, 3, 7])
def test_a_narrow_beam_is_ranked_truly_scored_and_the_same_alone(beam):
    tables, settings = random_tables(beam, 12), {"max_words": 7, "length_penalty": 1.0, "no_repeat": 2}
    for table, found in zip(tables, search(tables, beam=beam, **settings), strict=True):
        assert [found] == search(table[None], beam=beam, **settings)
        assert found == sorted(found, reverse=True)
        assert len({tuple(hypothesis.columns) for hypothesis in found}) == beam
        for rank_score, total, words in found:
            assert 1 <= len(words) <= 7 and not repeats(words, 2)
            assert total == pytest.approx(log_probability(table.tolist(), words), abs=1e-4)
            assert rank_score == pytest.approx(total / (len(words) + 1))


@pytest.mark.parametrize("beam", [1, 3, 7])
def test_a_shared_context_changes_nothing_but_the_work(beam):
    tables, sizes = random_tables(beam, 12), []

    def step(context, state, previous):
        inputs = len(context["table"])
        sizes.append((inputs, len(previous)))
        rows = torch.arange(inputs).repeat_interleave(len(previous) // inputs)
        return context["table"][rows, state[0], previous], (previous,)

    settings, first = {"beam": beam, "length_penalty": 1.0, "no_repeat": 2}, (torch.full((12,), START),)
    found = beam_search(step, {"table": tables}, first, START, END, Search(**settings), shared=True)
    assert found == search(tables, **settings)
    assert sizes[:2] == [(12, 12), (12, 12 * beam)]
    assert sizes[-1][0] < 12  # some inputs were dropped on the way


@pytest.mark.parametrize("columns", [5, 127, 128, 129, 2031])
@pytest.mark.parametrize("k", [1, 3])
def test_searching_by_blocks_finds_the_top_columns(columns, k):
    scores = torch.randn(300, columns, generator=torch.Generator().manual_seed(columns))
    scores[:100, 2:4] += 9  # the best share a block
    scores[50:150, -1] += 9  # or lie after the last whole one
    scores[200:, 3:-1] = -torch.inf
    assert all(map(torch.equal, top(scores, k), scores.topk(k)))


def test_a_wider_beam_finds_what_greedy_search_misses():
    after = torch.tensor(  # by the last column alone
        [
            [0, 0, 0.6, 0.4, 0],
            [0, 1, 0, 0, 0],
            [0, 0.4, 0, 0.3, 0.3],
            [0, 0.9, 0, 0, 0.1],
            [0, 1, 0, 0, 0],
        ]
    )
    table = after.log().expand(1, 5, 5, 5)
    assert search(table, beam=1)[0][0].columns == [2]
    assert [found.columns for found in search(table, beam=2)[0]] == [[3], [2]]


def test_a_constrained_search_finds_the_best_of_the_sequences_that_are_allowed():
    def allowed(row, words, whole):
        return WORDS[row % 3] not in words[1:] and not (whole and words[-1:] == [2])

    tables = random_tables(0)
    for row, beam in enumerate(search(tables, allowed, beam=120, max_words=4)):
        wanted = [words for _, words in exhaustive(tables[row].tolist(), 4) if allowed(row, words, True)]
        assert [found.columns for found in beam] == wanted
    assert search(tables, lambda *_: False, max_words=4) == [[]] * 4
