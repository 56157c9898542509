import math

import pytest

from qgit_lib import parsing
from qgit_lib.errors import QgitError
from qgit_lib.experiments.tools import record_parses
from qgit_lib.it import corpus, features, measures, models, parsers
from qgit_lib.report import published

DOCUMENTS = corpus.load(sample=True)


def test_spacy_keeps_the_positions_and_parts_question_from_answer():
    for document, parse in zip(DOCUMENTS, parsers.parsed(DOCUMENTS), strict=True):
        assert tuple(word.form for sentence in parse for word in sentence) == document.words
        assert {site.word("w").form.lower() for site in features.sites(parse, document.positions)} == {"it"}
        assert next(features.sites(parse, [document.answer_start])).i == 0
        assert all(sum(word.head is None for word in sentence) == 1 for sentence in parse)


def test_an_unknown_feed_is_refused():
    with pytest.raises(QgitError, match="Choose from: tokens"):
        models.held_out(models.Model(feed="raw"), DOCUMENTS, 1)


def test_a_recorded_parse_reads_back_whole_and_holds_no_text(tmp_path, monkeypatch):
    monkeypatch.setitem(parsers.RECORDED, "spacy-sm", parsing.MODEL)
    nlp = parsing.pipeline()
    monkeypatch.setattr("spacy.load", lambda _: nlp)
    run = record_parses.record(DOCUMENTS, "spacy-sm", tmp_path)
    assert parsers.parsed(DOCUMENTS, "spacy-sm", tmp_path) == parsers.parsed(DOCUMENTS)
    assert (run.table("tokens")["lemma"] == "").mean() > 0.7
    recorded, direct = (
        models.held_out(model, DOCUMENTS, 2)
        for model in (models.Model(feed="spacy-sm", runs=str(tmp_path)), models.Model())
    )
    assert recorded.equals(direct)
    assert parsers.parsed(DOCUMENTS[1:], "spacy-sm", tmp_path) is None


def test_a_parser_that_is_not_recorded_scores_as_not_run(tmp_path):
    found = models.held_out(models.Model(feed="nlp4j", runs=str(tmp_path)), DOCUMENTS, 2)
    assert math.isnan(measures.over_seeds(found).value)
    assert parsers.available(DOCUMENTS, tmp_path) == "tokens"


@pytest.mark.parametrize("feed", parsers.RECORDED)
def test_the_committed_parses_are_trees_over_the_corpus(feed, real_data):
    documents = corpus.load()
    for document, sentences in zip(
        parsers.tokenised(documents, feed), parsers.parsed(documents, feed), strict=True
    ):
        assert tuple(word.form for sentence in sentences for word in sentence) == document.words
        for sentence in sentences:
            heads = [word.head for word in sentence]
            assert None in heads and all(head is None or 0 <= head < len(sentence) for head in heads)


@pytest.mark.parametrize("feed", ["nlp4j", "nlp4j-joined"])
def test_nlp4j_finds_the_papers_sentences_in_every_genre(feed, real_data):
    documents, wanted = corpus.load(), published("lee2016", "1")["Sen"].drop("Total")
    counts = list(map(len, parsers.parsed(documents, feed)))
    for genre, count in wanted.items():
        assert (
            sum(n for n, document in zip(counts, documents, strict=True) if document.genre == genre) == count
        )
