"""SQuAD, its two splits, and the packs made from them."""

import json
import re
import shutil
from dataclasses import astuple, replace

import numpy as np
import pytest

from qgit_lib import corpora, disk
from qgit_lib.errors import QgitError
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.experiments.training.preparing import split_pack
from qgit_lib.questions import splits, squad
from qgit_lib.questions.config import Config
from qgit_lib.questions.examples import Example


def letters(text):
    return "".join(re.findall("[a-z0-9]", re.sub(r"-[lr][rsc]b-", "", text.lower())))


@pytest.fixture
def sample(tmp_path, monkeypatch, on_sample):
    """A copy of the sample, which the test may change."""
    monkeypatch.setattr(corpora, "SAMPLE", shutil.copytree(corpora.SAMPLE, tmp_path / "sample"))
    return corpora.SAMPLE


def write_squad(path, context, *questions):
    """Each question is (id, text, [(answer, offset), ...])."""
    qas = [
        {"id": id, "question": text, "answers": [{"text": a, "answer_start": at} for a, at in answers]}
        for id, text, answers in questions
    ]
    path.write_text(json.dumps({"data": [{"title": "T", "paragraphs": [{"context": context, "qas": qas}]}]}))


def test_the_real_du_split(real_data):
    parts = [squad.items("du", part) for part in squad.PARTS]
    articles = [{item.article for item in part} for part in parts]
    assert list(map(len, parts)) == [75_722, 10_570, 11_877]
    assert list(map(len, articles)) == [398, 48, 44] and len(set.union(*articles)) == 490


def test_the_real_zhou_split_is_traced_back_to_squad(real_data):
    assert len(squad.items("zhou", "train")) == 87_599
    other_answers = 0
    for part, size in (("dev", 8_965), ("test", 8_964)):
        items = squad.items("zhou", part)
        assert len({item.id for item in items}) == len(items) == size
        paths = (corpora.locate(f"zhou/dev.txt.shuffle.{part}.{name}") for name in squad.ZHOU_COLUMNS)
        columns = (path.read_text("utf-8").strip().split("\n") for path in paths)
        for item, source, tags, question in zip(items, *columns, strict=True):
            assert letters(item.question) == letters(question)
            answer = [word for word, tag in zip(source.split(" "), tags.split(), strict=False) if tag != "O"]
            other_answers += letters(item.answer) != letters(" ".join(answer))
    assert other_answers <= 4


def test_zhou_rows_find_their_own_answer_and_its_own_occurrence(sample):
    answers = [("Ada", 0), ("Ada", 16), ("Ada (a smith)", 16)]
    write_squad(sample / squad.DEV_FILE, "Ada came. Later Ada (a smith) left.", ("x", "Who's gone?", answers))
    later = "later ada -lrb- a smith -rrb- left ."
    rows = [(later, "O B I I I I O O"), (later, "O B O O O O O O"), ("ada came .", "B O O")]
    columns = [*zip(*rows, strict=True), ["who 's gone ?"] * 3]
    for name, lines in zip(squad.ZHOU_COLUMNS, columns, strict=True):
        (sample / f"zhou/dev.txt.shuffle.test.{name}").write_text("\n".join(lines) + "\n")
    items = squad.items("zhou", "test")
    assert [(item.answer, item.answer_start) for item in items] == answers[::-1]
    assert [item.id for item in items] == ["1", "2", "3"]


def test_lists_that_do_not_fit_squad_are_named(sample):
    (sample / "du/doclist-test.txt").write_text("Atlantis\n")
    with pytest.raises(QgitError, match="doclist-test.txt names articles that SQuAD lacks.*Atlantis"):
        squad.items("du", "test")
    questions = sample / "zhou/dev.txt.shuffle.dev.target.txt"
    questions.write_text("atlantis " + questions.read_text())
    with pytest.raises(QgitError, match="Line 1 of .*target.txt is not a question of SQuAD dev"):
        squad.items("zhou", "dev")


def test_the_fingerprint_follows_the_text_and_not_ids_offsets_or_order(sample):
    def fingerprint(context, *questions):
        write_squad(sample / squad.TRAIN_FILE, context, *questions)
        disk._checksum.cache_clear()  # the file may change twice within one tick of its clock
        return splits.origin("zhou")["data"]

    text, who, what = "Ada met Ada.", ("a", "Who?", [("Ada", 0)]), ("b", "Did what?", [("met", 4)])
    original = fingerprint(text, who, what)
    assert fingerprint(text, what, ("other", "Who?", [("Ada", 8)])) == original
    changed = [
        fingerprint("Ada met Ida.", who, what),
        fingerprint(text, ("a", "Whom?", [("Ada", 0)]), what),
        fingerprint(text, ("a", "Who?", [("Ada met", 0)]), what),
        fingerprint(text, who),
    ]
    assert len({original, *changed}) == 5


@pytest.mark.parametrize("split, part, message", [("li", "dev", "split 'li'"), ("du", "all", "part 'all'")])
def test_an_unknown_split_or_part(split, part, message, on_sample):
    with pytest.raises(QgitError, match=f"Unknown {message}"):
        splits.load_split(split, part)


@pytest.mark.parametrize("split", squad.SPLITS)
@pytest.mark.parametrize("part", squad.PARTS)
def test_each_item_has_its_row_and_its_example(split, part, on_sample):
    table, examples = splits.load_split(split, part), splits.load_examples(split, part)
    items = squad.items(split, part)
    assert items
    for item, row, example in zip(items, table.itertuples(), examples, strict=True):
        assert (row.id, row.question, row.answer) == (item.id, item.question, item.answer)
        assert item.answer in row.sentence and row.sentence in item.context
        assert letters(item.answer) in letters("".join(example.words[i] for i in example.answer))
        assert row.length == len(example.words)


def test_the_filter_spares_zhous_released_rows_and_the_test_items_of_a_pack(tmp_path, monkeypatch, on_sample):
    monkeypatch.setenv("QGIT_CACHE", str(tmp_path))
    monkeypatch.setattr(Example, "passes_filter", property(lambda example: example.question[0] == "What"))
    for split in squad.SPLITS:
        tables = [splits.load_split(split, part) for part in squad.PARTS]
        assert [table["kept"].all() for table in tables] == [False, split == "zhou", split == "zhou"]
        pack = load_pack(split_pack(split, Config(vocabulary=50)))
        assert [len(pack.train), len(pack.dev)] == [table["kept"].sum() for table in tables[:2]]
        assert pack.test.ids == tables[2]["id"].tolist()


def test_a_pack_holds_no_test_question_and_knows_only_training_words(on_sample):
    pack = load_pack(split_pack("du", Config(vocabulary=20_000)))
    assert set(pack.test.lengths("question")) == {2}
    seen = {word.lower() for e in splits.load_examples("du", "train") for word in e.words + e.question}
    assert set(pack.vocabulary.words[4:]) <= seen and pack.test.extra_words
    assert pack.origin == splits.origin("du")
    assert len(load_pack(split_pack("du", Config(vocabulary=30))).vocabulary.words) == 30


def test_a_pack_comes_back_as_it_was_saved(tiny_pack, tmp_path):
    saved = replace(tiny_pack, test=replace(tiny_pack.test, ids=list("αβγδεζ")))
    saved.save(tmp_path / "tiny.pack")
    np.testing.assert_equal(astuple(load_pack(tmp_path / "tiny.pack")), astuple(saved))
