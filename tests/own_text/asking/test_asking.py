import json
import math
import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest

import qgit_lib
from qgit_lib import disk, parsing
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text import batches, cutting, passages
from qgit_lib.own_text.asking.rows import ask_rows
from qgit_lib.own_text.readers.records import Row
from qgit_lib.pretrained.generators import model_file
from qgit_lib.pretrained.named import SHIPPED, SHIPPED_RUN, find_weights, load_generator, weights_of
from qgit_lib.questions import runs, squad
from qgit_lib.questions.batching import Batcher, encode
from qgit_lib.questions.config import OWN_PRESETS
from qgit_lib.questions.evaluation import ABLATIONS, TABLE_4
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.search import Prediction
from qgit_lib.questions.systems import SYSTEMS, build
from qgit_lib.report.inspection import inspect

TEXT = "Ana Kovač opened the bakery in 1998. It sells 400 loaves in Leeds on Saturdays."


def test_the_shipped_weights_give_the_recorded_predictions_from_raw_text(real_data, as_recorded):
    run = runs.load_run(SHIPPED_RUN)
    assert disk.checksum(SHIPPED[SHIPPED_RUN]) == run.record["weights_sha256"]
    items = squad.items("du", "test")
    items = [item for start in range(0, len(items), 400) for item in items[start : start + 10]]
    same = as_recorded(run, items)
    assert len(same) == len(items) and sum(same) >= 0.98 * len(same)


def test_the_command_asks_with_the_shipped_model(qgit):
    done = qgit("ask", TEXT, "--answer", "1998", "--json", "--model", "to-the-point")
    assert (done.returncode, done.stderr) == (0, "")
    record = json.loads(done.stdout)
    assert (
        " ".join(record)
        == "id sentence answer answer_start relation question score leans_on_it failed_check model"
    )
    assert re.fullmatch(r"(When|In what year|What year) .*Kovač.*\?", record["question"])


def test_the_score_is_the_mean_probability_that_training_would_give(own_run):
    (asked,) = qgit_lib.ask(TEXT, "1998", model=own_run.folder)
    assert (asked.sentence, asked.answer_start) == ("Ana Kovač opened the bakery in 1998.", 31)
    assert asked.relation == "(Ana Kovač; opened; the bakery; in 1998)"
    model = load_generator(own_run.folder)
    data = encode([replace(asked.example, question=asked.words)], model.vocabulary)
    probabilities, _ = model(next(Batcher(data, "cpu")([np.array([0])])))
    assert asked.score == pytest.approx(math.exp(probabilities.log().mean().item()), rel=1e-3)


def test_answers_are_proposed_in_order_and_without_overlap(own_run):
    ask = partial(qgit_lib.ask, model=own_run.folder, checks=False)
    asked = ask(TEXT)
    assert {"Ana Kovač", "the bakery", "1998", "400 loaves", "Leeds"} <= {
        question.answer for question in asked
    }
    assert all(TEXT.startswith(question.answer, question.answer_start) for question in asked)
    assert all(a.answer_start + len(a.answer) <= b.answer_start for a, b in pairwise(asked))
    assert len(ask(TEXT, max_answers=1)) == 2
    with pytest.warns(QgitWarning, match="Nothing in the text"):
        assert ask("Stop it now!") == ()


@pytest.mark.parametrize("answer", ["Leeds", "the baker's son", "1998"])
def test_curly_quotes_change_nothing_but_the_quotes(answer):
    curly = "The baker’s son didn’t open “The Miller’s Loaf” in Leeds until 1998."
    (asked,), (plain,) = (
        qgit_lib.ask(text, answer, model="to-the-point") for text in (curly, parsing.straight_quotes(curly))
    )
    assert (asked.example, asked.score, asked.sentence) == (plain.example, plain.score, curly)
    for name in ("question", "relation", "answer"):
        assert parsing.straight_quotes(getattr(asked, name)) == getattr(plain, name)
        assert not set(getattr(asked, name)) & set("'\"")
    assert "Miller’s" in asked._repr_html_()


def test_each_relation_gets_a_question(own_run):
    text = "Ana Kovač, a baker from Split, opened a shop in Leeds and sold it in 2004."
    asked = qgit_lib.ask(text, "Ana Kovač", each_relation=True, model=own_run.folder)
    assert len({question.relation for question in asked}) == len(asked) >= 3
    assert all("Ana Kovač" in question.relation for question in asked)
    assert asked[0].relation == qgit_lib.ask(text, "Ana Kovač", model=own_run.folder)[0].relation
    (across,) = qgit_lib.ask(TEXT, "998. It", each_relation=True, model=own_run.folder)
    assert across.sentence == TEXT


def test_a_bad_row_never_ends_a_batch(command, own_run, tmp_path):
    rows = [
        {"id": 7, "context": TEXT, "answer": "LEEDS", "answer_start": 57},
        {"id": "absent", "context": TEXT, "answer": "York"},
        {"id": "long", "context": "a " * 500_001, "answer": "a"},
        {"id": "unanswerable", "context": TEXT, "answers": []},
        {"id": "no words", "context": "?!"},
        {"id": "twice", "context": "In 1998 and 1998.", "answer": 1998},
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.warns(QgitWarning, match="Row twice: The answer '1998' occurs 2 times"):
        status, records, messages = command(
            "ask", "--input", tmp_path / "rows.jsonl", "--model", own_run.folder, "--json"
        )
    assert status == 1
    assert [record["id"] for record in records] == [str(row["id"]) for row in rows]
    assert ["error" in record for record in records] == [False, True, True, True, True, False]
    assert (records[0]["answer"], records[0]["answer_start"]) == ("Leeds", 60)
    assert "1,000,000" in records[2]["error"] and "Row absent" in messages


def test_the_rows_above_a_fault_in_the_file_are_answered(own_run):
    def rows():
        yield Row("1", TEXT, "1998")
        raise QgitError("cut off")

    asked = ask_rows(rows(), own_run.folder)
    assert next(asked)[1].answer == "1998"
    with pytest.raises(QgitError, match="cut off"):
        next(asked)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        [" "],
        ["rows.csv"],
        [TEXT, "--input", "rows.csv"],
        ["--input", "absent.csv"],
        [TEXT, "--answer-start", "3"],
        [TEXT, "--answer", ""],
        [TEXT, "--model", "absent"],
        [TEXT, "--model", __file__],
    ],
)
def test_an_unusable_call_is_refused(command, arguments):
    with pytest.raises(QgitError):
        command("ask", *arguments)


def test_a_model_goes_by_its_name_folder_or_file(own_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").symlink_to(own_run.folder.parent)
    for name in (own_run.name, own_run.folder, weights_of(own_run)):
        assert find_weights(name).resolve() == weights_of(own_run).resolve()
    with pytest.raises(QgitError, match=own_run.name):
        find_weights("misspelt")


@pytest.mark.parametrize("system", [name for name in SYSTEMS if name not in OWN_PRESETS])
def test_every_recurrent_system_can_ask_and_be_inspected(system, own_run, tmp_path):
    trained = load_generator(own_run.folder)
    model = build(replace(trained.config, system=system), trained.vocabulary)
    (tmp_path / "model").write_bytes(model_file(model, model.round_to_stored()))
    (asked,) = qgit_lib.ask(TEXT, "1998", model=tmp_path / "model", checks=False)
    assert asked.question.endswith("?") and "<unk>" not in asked.question and 0 < asked.score <= 1
    seen = inspect(load_generator(tmp_path / "model"), asked.example)
    assert tuple(seen.question) == asked.words
    if seen.a_s is None and system not in (*TABLE_4.values(), *ABLATIONS):
        return  # a reader's own system need not show its attention
    assert seen.a_s.shape == (len(seen.steps), len(asked.example.words))
    assert seen.a_m is None or seen.a_m.shape == (len(seen.steps), len(seen.relation))
    np.testing.assert_allclose(seen.a_s.sum(1), 1, rtol=1e-4)


def test_the_picture_has_both_attentions_and_three_gates_and_reads_no_tex(own_run):
    import matplotlib.pyplot as plt

    from qgit_lib.report.inspection import plot_inspection

    (asked,) = qgit_lib.ask(r"Ana paid a$\frac$b in 1998.", "1998", model=own_run.folder)
    plot_inspection(inspect(load_generator(own_run.folder), asked.example))
    figure = plt.gcf()
    figure.canvas.draw()
    plt.close(figure)
    assert [(len(axes.images), len(axes.lines)) for axes in figure.axes[:3]] == [(1, 0), (1, 0), (0, 3)]


def test_a_long_text_is_parsed_in_pieces_that_end_with_sentences(own_run, monkeypatch):
    monkeypatch.setattr(passages, "pieces", partial(cutting.pieces, size=300))
    lengths = []
    parse = parsing.parse
    monkeypatch.setattr(parsing, "parse", lambda texts: lengths.extend(map(len, texts)) or parse(texts))
    sentences = [f"The baker sold {1000 + i} loaves in Leeds." for i in range(40)]
    text = "  ".join(sentences) + " " * 700 + "!" * 400
    rows = [Row(str(i), text, str(1000 + i)) for i in range(39)]
    assert [question.sentence for _, question in ask_rows(rows, own_run.folder)] == sentences[:39]
    assert max(lengths) <= 300 and sum(lengths) <= len(text)


def test_two_threads_parse_as_one_does(sample_file, monkeypatch):
    texts = list({answers[0].context for answers in squad.read_squad(sample_file)})
    monkeypatch.setattr(passages, "PIECES_AT_ONCE", 1)
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    threaded = [context.doc.to_json() for context in passages.parse_contexts(texts)]
    assert threaded == [next(parsing.parse([text])).to_json() for text in texts]


def test_a_shared_text_is_analysed_once_until_it_is_forgotten(monkeypatch):
    monkeypatch.setattr("qgit_lib.own_text.batches.BATCH_ROWS", 2)
    monkeypatch.setattr("qgit_lib.own_text.batches.REMEMBERED_CHARACTERS", 350)  # three texts
    seen = []
    rows = [Row(str(i), text) for i, text in enumerate("abcabcdefgab")]
    results = list(batches.analysed(rows, lambda texts: seen.extend(texts) or map(str.upper, texts)))
    assert results == [(row, row.text.upper()) for row in rows]
    assert "".join(seen) == "abcdefgab"


def test_it_labels_each_row_and_goes_past_a_bad_one(command, tmp_path):
    (tmp_path / "rows.csv").write_text("id,text\na,It rains. I like it.\nb,\nc,Nothing here.\nd,Drop IT\n")
    status, records, _ = command("it", "--model", "features", "--input", tmp_path / "rows.csv", "--json")
    assert status == 1
    assert [(record["id"], record.get("start")) for record in records] == [
        ("a", 0),
        ("a", 17),
        ("b", None),
        ("d", 5),
    ]
    assert list(records[0]) == ["id", "start", "end", "label", "probabilities", "model"]
    status, out, _ = command("it", "--model", "features", "I like it.\x1b[2J")
    assert status == 0 and "I like [it]." in out and "\x1b" not in out


@pytest.mark.parametrize(
    "fault", [{"answers": []}, {"answer_start": "soon"}, {"answer": [1]}, {"question": [1]}]
)
def test_it_needs_nothing_of_a_row_but_its_text(fault, command, tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps({"text": "I like it."} | fault))
    status, records, _ = command("it", "--model", "features", "--input", tmp_path / "rows.jsonl", "--json")
    assert (status, [record["start"] for record in records]) == (0, [7])


@pytest.mark.parametrize(
    "options, wanted",
    [
        ([], [("When was it opened?", True), ("Who opened it?", True), ("Who left?", False)]),
        (
            ["--stand-alone"],
            [("When was the bakery opened?", False), ("Who opened it?", True), ("Who left?", False)],
        ),
    ],
)
def test_a_leaning_question_is_marked_and_can_give_way(options, wanted, command, own_run, monkeypatch):
    beams = [
        ["when was it opened ?", "when did it open ?", "when was the bakery opened ?"],
        ["who opened it ?", "who built it ?"],
        ["who left ?", "who went ?"],
    ]
    found = [
        [Prediction(words, -1.0 - i, len(words) + 1) for i, words in enumerate(map(str.split, beam))]
        for beam in beams
    ]
    monkeypatch.setattr(QuestionModel, "predict", lambda *_, **__: found)
    call = "ask", "Ana Kovač opened the bakery in 1998.", "--model", own_run.folder, "--no-checks", *options
    _, records, _ = command(*call, "--json")
    assert [(record["question"], record["leans_on_it"]) for record in records] == wanted
    assert records[0]["score"] == pytest.approx(math.exp(-3 / 7 if options else -1 / 6), abs=1e-4)
    assert command(*call)[1].count('leans on "it"') == sum(flag for _, flag in wanted)
