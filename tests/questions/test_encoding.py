"""The vocabulary, ids, batches, and the controls that spoil them."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from qgit_lib.experiments.training import decodings
from qgit_lib.questions.batching import BEGIN, INSIDE, OUTSIDE, Batcher, by_length, encode, shuffled
from qgit_lib.questions.examples import Example
from qgit_lib.questions.vocabulary import END, SPECIAL, commonest_words
from qgit_lib.relations import Relation


def texts(data, vocabulary, rows=None):
    """Each example's sentence, relation, answer and question, read back from one batch."""
    words = vocabulary.words + data.extra_words
    batch = next(Batcher(data, torch.device("cpu"))([np.arange(len(data)) if rows is None else rows]))
    columns = [
        [[words[i] for i in ids[mask]] for ids, mask in zip(t.word, t.mask, strict=True)] for t in batch
    ]
    return [list(row) for row in zip(*columns, strict=True)]


@pytest.fixture(scope="module")
def varied(example_of, tiny_vocabulary):
    chance = random.Random(0)
    lengths = [(chance.randint(5, 60), chance.randint(1, 5), chance.randint(3, 20)) for _ in range(1003)]
    return encode([example_of("*a" + " b" * s, range(m), "c " * q) for s, m, q in lengths], tiny_vocabulary)


def test_the_vocabulary_takes_the_commonest_words_and_puts_those_of_questions_first(example_of):
    examples = [example_of("*Mill mill MILL mill rare <unk> <unk> old old", question="Why why WHY old")]
    assert commonest_words(examples, 7) == [*SPECIAL, "why", "old", "mill"]
    assert commonest_words(examples, 5) == [*SPECIAL, "mill"]
    assert commonest_words(examples, 100) == [*SPECIAL, "why", "old", "mill", "rare"]


def test_the_vocabulary_does_not_depend_on_the_order_of_examples(tiny_examples):
    assert commonest_words(tiny_examples, 20) == commonest_words(tiny_examples[::-1], 20)


def test_an_example_survives_json(example_of):
    relation = Relation((0,), ("is",), ((1, "of"), (2,)), 0.75)
    example = replace(example_of('*Zoë/PERSON " 北', question="who ?"), alternatives=(relation,))
    assert Example.from_json(example.to_json()) == example


def test_every_word_comes_back_from_a_batch_known_or_not(tiny_examples, tiny_data, tiny_vocabulary):
    rows = np.array([5, 2, 4, 0])
    for row, found in zip(rows, texts(tiny_data, tiny_vocabulary, rows), strict=True):
        e = tiny_examples[row]
        wanted = e.words, e.relation_words, [e.words[i] for i in e.answer], ("<s>", *e.question, "</s>")
        assert found == [[word.lower() for word in sequence] for sequence in wanted]


def test_features(example_of, batch_of):
    batch = batch_of([example_of("A NATO/ORG *Mill/GPE *of 1901/DATE", (3, "is", 2))])
    assert batch.sentence.case.tolist() == [[1, 2, 1, 0, 0]]
    assert batch.sentence.pos.tolist() == [[2, 1, 2, 1, 1]]
    assert batch.sentence.ner.tolist() == [[0, 0, 2, 0, 1]]  # ORG is not in this vocabulary
    assert batch.sentence.bio.tolist() == [[OUTSIDE, OUTSIDE, BEGIN, INSIDE, OUTSIDE]]
    assert batch.relation.bio.tolist() == [[INSIDE, OUTSIDE, BEGIN]]


def test_text_that_spells_a_special_word_is_only_text(example_of, batch_of):
    batch = batch_of([replace(example_of("*a b c d", question="</s> <pad>"), words=SPECIAL)])
    assert batch.sentence.word.min() > END and batch.question.word[0, 1:-1].min() > END


def test_padding_is_zero_and_no_longer_than_it_must_be(tiny_examples, batch_of):
    for *fields, mask in batch_of(tiny_examples):
        assert mask[:, -1].any() and not mask.all()
        assert not torch.stack(fields)[:, ~mask].any()


def test_no_examples_make_no_batches(tiny_vocabulary):
    data = encode([], tiny_vocabulary)
    assert list(Batcher(data, torch.device("cpu"))(by_length(data, 4))) == []


@pytest.mark.parametrize("size", [1, 7, 16, 2000])
def test_every_example_is_in_one_batch_and_at_most_one_batch_is_short(size, varied):
    for plan in (by_length(varied, size), shuffled(varied, size, 0, 1)):
        assert sorted(np.concatenate(plan)) == list(range(len(varied)))
        assert sorted(map(len, plan), reverse=True) == list(map(len, by_length(varied, size)))
        assert max(map(len, plan)) <= size and len(plan) == -(-len(varied) // size)


def test_the_seed_and_the_epoch_decide_the_batches(varied):
    def batches(seed, epoch):
        return [frozenset(rows.tolist()) for rows in shuffled(varied, 8, seed, epoch)]

    assert batches(0, 1) == batches(0, 1)
    for other in (batches(0, 2), batches(1, 1)):
        assert len(set(other) & set(batches(0, 1))) < len(other) / 2
        assert sum(a == b for a, b in zip(other, batches(0, 1), strict=True)) < 5


def test_shuffled_batches_are_mostly_not_padding(varied):
    lengths = varied.lengths("sentence")
    assert sum(len(rows) * lengths[rows].max() for rows in shuffled(varied, 8, 0, 1)) < 1.2 * lengths.sum()


def test_the_controls_change_the_relation_alone(tiny_data, tiny_vocabulary):
    before = texts(tiny_data, tiny_vocabulary)
    wrong = texts(decodings.wrong_relation(tiny_data), tiny_vocabulary)
    empty = texts(decodings.empty_relation(tiny_data), tiny_vocabulary)
    assert wrong == [[s, before[i - 3][1], a, q] for i, (s, _, a, q) in enumerate(before)]
    assert empty == [[s, ["<unk>"], a, q] for s, _, a, q in before]
    assert texts(tiny_data, tiny_vocabulary) == before
