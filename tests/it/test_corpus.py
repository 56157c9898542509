from collections import Counter

import pandas as pd
import pytest

from qgit_lib import corpora
from qgit_lib.errors import QgitError
from qgit_lib.it import corpus
from qgit_lib.report.papers import published

ROW = 'Yahoo Answer\tHealth\t<20\t2\t" Is [[it]] bad ? >>>>> [[It]] hurts .\t1,2'


def written(tmp_path, text):
    path = tmp_path / "corpus.tsv"
    path.write_bytes(text.encode())
    return path


def test_a_row_is_read_with_names_for_codes_and_quotes_as_text(tmp_path):
    (document,) = corpus.read(written(tmp_path, ROW))
    assert document.words == ('"', "Is", "it", "bad", "?", "It", "hurts", ".")
    assert (document.answer_start, document.positions) == (5, (2, 5))
    assert (document.genre, document.size, document.labels) == ("Health", 20, ("non-referential", "nominal"))


def test_a_row_without_a_separator_is_all_question(tmp_path):
    (document,) = corpus.read(written(tmp_path, ROW.replace(" >>>>>", "")))
    assert document.answer_start == len(document.words) == 8


def test_blank_lines_line_ends_and_a_byte_order_mark_do_not_shift_the_split(tmp_path):
    text = (corpora.SAMPLE / corpus.FILE).read_text("utf-8")
    saved = "\ufeff" + text.replace("\n", "\t\r\n\t\t\r\n").replace("Health", "HEALTH")
    assert corpus.read(written(tmp_path, saved)) == corpus.load(sample=True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\t", ";", "1 tab-separated"),
        ("Health", "Sport", "nine genres"),
        ("<20", "small", "size"),
        ("1,2", "1,5", "codes"),
        ("1,2", "1", "2 marked and 1 labelled"),
        ("[[It]]", "It", "1 marked"),
        ('" Is [[it]] bad ? >>>>> [[It]] hurts .', '""" Is [[it]] bad ? >>>>> [[It]] hurts ."', "quoted"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(QgitError, match=f"line 2.*{cause}"):
        corpus.read(written(tmp_path, f"{ROW}\n{ROW.replace(old, new)}\n"))


def test_the_sample_has_every_genre_label_and_split():
    its = corpus.instances(corpus.load(sample=True))
    assert all(its[column].value_counts().min() > 0 for column in ("genre", "label", "split"))
    assert its["size"].nunique() >= 3


@pytest.mark.parametrize(("table", "by"), [("1", "genre"), ("4", "split")])
def test_the_real_class_counts_are_the_papers(real_data, table, by):
    its = corpus.instances(corpus.load())
    paper = published("lee2016", table).drop("Total", errors="ignore")[["C1", "C2", "C3", "C4"]]
    assert pd.crosstab(its[by], its.label).to_numpy().tolist() == paper.to_numpy().tolist()


def test_joining_moves_the_positions_and_never_crosses_into_the_answer():
    words = ("It", "s", "late", "for", "it", "s", "it", "s", "it")
    document = corpus.Document(0, "Health", 20, words, 5, (0, 4, 6, 8), ("other",) * 4)
    found = corpus.joined(document)
    assert found.words == ("Its", "late", "for", "it", "s", "its", "it")
    assert (found.answer_start, found.positions) == (4, (0, 3, 5, 6))


def test_joining_gives_the_papers_tokens_in_every_genre(real_data):
    tokens = Counter()
    for document in corpus.load():
        tokens[document.genre] += len(corpus.joined(document).words)
    assert tokens.total() == 103_797
    assert tokens == published("lee2016", "1")["Tok"].drop("Total").to_dict()
