"""The extractor's promises hold on random trees, which are worse than any parser's mistakes."""

import random

import pytest
from spacy.tokens import Doc
from spacy.vocab import Vocab

from qgit_lib.own_text import asserted
from qgit_lib.relations.rules import extract

WORDS = [
    "(",
    ")",
    "[",
    "]",
    ",",
    ",",
    ";",
    '"',
    "and",
    "but",
    "nor",
    "never",
    "who",
    "that",
    "between",
    "to",
    "Mr.",
    "cat",
    "ran",
    ".",
]
DEPS = (  # noqa: SIM905
    "nsubj nsubj nsubjpass csubj expl aux auxpass neg prt dobj attr acomp prep agent pobj pcomp advmod xcomp "
    "ccomp advcl conj conj cc relcl acl appos preconj compound det poss punct mark dep parataxis"
).split()
TAGS = [("VBD", "VERB"), ("VBN", "VERB"), ("VB", "AUX"), ("NN", "NOUN"), ("NNP", "PROPN"), ("WRB", "ADV")]


def random_parse(seed):
    draw = random.Random(seed)
    size = draw.randint(1, 25)
    order = draw.sample(range(size), size)
    heads, deps = list(range(size)), ["ROOT"] * size
    for k, i in enumerate(order[1:], 1):
        heads[i], deps[i] = draw.choice(order[:k]), draw.choice(DEPS)
    tags, pos = zip(*draw.choices(TAGS, k=size), strict=True)
    entities = draw.choices(["O", "O", "B-PERSON", "B-ORG", "B-DATE"], k=size)
    words = draw.choices(WORDS, k=size)
    return Doc(Vocab(), words, heads=heads, deps=deps, tags=list(tags), pos=list(pos), ents=entities)


@pytest.mark.parametrize("extractor", [extract, asserted.extract], ids=["rules", "stated"])
def test_relations_are_well_formed_distinct_and_ranked(extractor):
    total = 0
    for seed in range(1500):
        doc = random_parse(seed)
        for token in doc:
            doc.vocab[token.text].lower_ = token.text.lower()
        relations = extractor(doc[:])
        total += len(relations)
        confidences = [relation.confidence for relation in relations]
        assert confidences == sorted(confidences, reverse=True), seed
        assert all(0 < confidence < 1 for confidence in confidences), seed
        assert len({relation.phrases for relation in relations}) == len(relations), seed
        for relation in relations:
            assert all(relation.phrases), seed
            assert all(p in ("be", "is", "of", "not") or 0 <= p < len(doc) for p in relation.pieces), seed
    assert total > 1500


@pytest.mark.parametrize("dep", ["conj", "appos", "xcomp"])
def test_a_tree_deeper_than_the_call_stack(dep):
    size = 1100
    heads, deps = [1, 1, *range(1, size - 1)], ["nsubj", "ROOT", "dobj", *[dep] * (size - 3)]
    doc = Doc(Vocab(), ["cat"] * size, heads=heads, deps=deps, pos=["NOUN", "VERB", *["NOUN"] * (size - 2)])
    assert any(len(relation.pieces) == size for relation in extract(doc[:]))


def test_an_empty_span_has_no_relations():
    assert extract(Doc(Vocab(), words=[])[:]) == []
