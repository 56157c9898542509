import pytest

from qgit_lib import parsing
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.questions import examples
from qgit_lib.questions.examples import PIPELINE_VERSION, Passage, cached_parses

SENTENCE = "Ada Quill, a well-known engineer, rebuilt it in 1901 and sold the flour to Leeds."
TEXT = f"The mill stood idle for years. {SENTENCE}\n\nNobody  complained!"


def parsed(text):
    return Passage(text, next(parsing.parse([text])))


def ask(passage, answer, question=""):
    start = passage.text.index(answer)
    return passage.example(start, start + len(answer), question)


@pytest.fixture(scope="module")
def passage():
    return parsed(TEXT)


def test_the_pipeline_gives_what_the_recorded_runs_were_trained_on(passage):
    sentence, example = ask(passage, "1901", "When wasn't the flour re-built?")
    others = [ask(passage, answer)[1] for answer in ("a well-known engineer", "Leeds", "complained")]
    found = {
        "version": PIPELINE_VERSION,
        "sentence": sentence,
        "words": " ".join(example.words),
        "pos": " ".join(example.pos),
        "ner": {word: tag for word, tag in zip(example.words, example.ner, strict=True) if tag},
        "stop": " ".join(word for word, stop in zip(example.words, example.stop, strict=True) if stop),
        "answer": example.answer,
        "question": " ".join(example.question),
        "filter": (example.passes_filter, example.distance),
        "relations": [e.relation.render(e.words) for e in (example, *others)],
        "alternatives": [(r.render(example.words), r.confidence) for r in example.alternatives],
    }
    assert found == {
        "version": 1,
        "sentence": SENTENCE,
        "words": "Ada Quill , a well-known engineer , rebuilt it in 1901 and sold the flour to Leeds .",
        "pos": "NNP NNP , DT JJ NN , VBD PRP IN CD CC VBD DT NN IN NNP .",
        "ner": {"Ada": "PERSON", "Quill": "PERSON", "1901": "DATE", "Leeds": "GPE"},
        "stop": ", a , it in and the to .",
        "answer": range(10, 11),
        "question": "When was n't the flour re-built ?",
        "filter": (True, 4),
        "relations": [
            "(Ada Quill; rebuilt; it; in 1901)",
            "(Ada Quill; [is]; a well-known engineer)",
            "(Ada Quill; sold; the flour; to Leeds)",
            "(Nobody; complained)",
        ],
        "alternatives": [
            ("(Ada Quill; rebuilt; it; in 1901)", 0.786),
            ("(Ada Quill , a well-known engineer; rebuilt; it; in 1901)", 0.231),
        ],
    }, "Examples have changed. If that is meant, raise PIPELINE_VERSION, update this test and retrain."


@pytest.mark.parametrize(
    "answer, sentence, words",
    [
        ("The", "The mill stood idle for years.", "The"),
        ("known eng", SENTENCE, "well-known engineer"),
        (" 1901 ", SENTENCE, "1901"),
        ("complained!", "Nobody  complained!", "complained !"),
        ("Leeds.\n\nNobody", f"{SENTENCE}\n\nNobody  complained!", "Leeds . Nobody"),
    ],
)
def test_an_answer_gets_the_tokens_and_sentences_that_it_touches(answer, sentence, words, passage):
    text, example = ask(passage, answer)
    assert (text, " ".join(example.words[i] for i in example.answer)) == (sentence, words)


@pytest.mark.parametrize("answer", ["", " ", "\n\n"])
def test_an_empty_answer_is_refused(answer, passage):
    with pytest.raises(QgitError, match="empty"):
        ask(passage, answer)


@pytest.fixture(scope="module")
def endless():
    """One sentence of the numbers from 1000 to 1499."""
    words = [str(n) for n in range(1000, 1500)]
    return Passage(" ".join(words), next(parsing.parse_tokens([words], one_sentence=True)))


@pytest.mark.parametrize("answer, first", [("1003", 1000), ("1250 1251", 1051), ("1499", 1100)])
def test_an_over_long_sentence_is_cut_around_the_answer(answer, first, endless):
    with pytest.warns(QgitWarning, match="500 tokens was cut to the 400"):
        text, example = ask(endless, answer)
    assert (
        list(example.words) == text.split() == [str(n) for n in range(first, first + examples.MAX_SENTENCE)]
    )
    assert [example.words[i] for i in example.answer] == answer.split()
    assert example.relation_words


def test_an_over_long_answer_is_refused(endless):
    with pytest.raises(QgitError, match="500 tokens; the limit is 400"):
        ask(endless, endless.text)


def test_a_cached_parse_gives_the_same_examples(passage, monkeypatch):
    cached_parses([TEXT])
    monkeypatch.delattr(parsing, "parse")
    cached = Passage(TEXT, *cached_parses([TEXT]))
    for answer in ("idle", "1901", "Nobody"):
        assert ask(cached, answer) == ask(passage, answer)
