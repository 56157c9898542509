"""The default models, and what happens if they cannot be downloaded."""

import json
import re
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

import qgit_lib
from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.own_text.asking.rows import ask_rows
from qgit_lib.own_text.readers.records import Row
from qgit_lib.pretrained import reader
from qgit_lib.pretrained.grounding import invented
from qgit_lib.pretrained.named import SHIPPED, load_generator
from qgit_lib.questions import runs, squad

TEXT = "Ines Varga was a Hungarian chemist. She discovered the dye in 1911."


@pytest.fixture(scope="module")
def hub():
    (
        load_generator("flan-t5"),
        reader.load_reader("auto"),
        qgit_lib.classify_it("It is.", model="roberta"),
    )


def test_the_default_names_who_she_is_and_keeps_a_negation(hub):
    (asked,) = qgit_lib.ask(TEXT, "1911")
    assert (asked.model, asked.failed_check) == ("flan-t5", None)
    assert "Varga" in asked.question and not invented(asked.question, TEXT)
    assert asked.relation not in asked._repr_html_()  # the model did not read it
    (asked,) = qgit_lib.ask("Norway never joined the European Union.", "Norway")
    assert re.search(r"never|not|n't", asked.question)


def test_an_unsure_question_is_dropped_unless_the_user_gave_its_answer(hub, monkeypatch):
    proposed = qgit_lib.ask(TEXT)
    middle = sorted(found.score for found in proposed)[len(proposed) // 2]
    monkeypatch.setattr("qgit_lib.own_text.asking.writer.LEAST_SCORE", middle - 1e-4)
    sure = [found.question for found in proposed if found.score >= middle]
    assert [found.question for found in qgit_lib.ask(TEXT)] == sure and len(sure) < len(proposed)
    weakest = min(proposed, key=lambda found: found.score)
    (given,) = qgit_lib.ask(TEXT, weakest.answer)
    assert (given.question, given.failed_check) == (weakest.question, None)


def test_the_default_knows_weather_time_and_clefts(hub):
    for text in ("It is snowing.", "It is ten past six.", "It was Tom who rang the bell."):
        (found,) = qgit_lib.classify_it(text)
        assert (found.label, found.model) == ("non-referential", "roberta")


def test_the_first_questions_come_before_the_rest_are_written(hub, monkeypatch, caplog):
    model, written = load_generator("flan-t5"), []
    predict = model.predict
    monkeypatch.setattr(
        model, "predict", lambda data, **options: written.append(data) or predict(data, **options)
    )
    next(ask_rows(Row(str(i), TEXT, "1911") for i in range(400)))
    assert sum(map(len, written)) < 10
    assert "400 answers" in caplog.text and "to-the-point" in caplog.text


def test_the_shipped_adapter_gives_the_recorded_questions_from_raw_text(
    hub, real_data, as_recorded, monkeypatch
):
    run = runs.load_run("du-flan-t5-compact-s0")
    assert disk.checksum(SHIPPED[run.name]) == run.record["weights_sha256"]
    monkeypatch.setattr("qgit_lib.own_text.asking.writer.EARLIER", [run.config.earlier_sentences] * 2)
    recorded = set(run.predictions()["id"])
    items = [item for item in squad.items("du", "test") if item.id in recorded][::170]
    assert len(items) == 12 and sum(as_recorded(run, items, "flan-t5")) >= 11


def test_a_relation_goes_to_a_model_that_reads_one(hub):
    text = "Ana Kovač, a baker from Split, opened a shop in Leeds and sold it in 2004."
    assert {found.model for found in qgit_lib.ask(text, "Ana Kovač", each_relation=True)} == {"to-the-point"}
    with pytest.raises(QgitError, match="flan-t5 reads no relation"):
        qgit_lib.ask(text, "Leeds", model="flan-t5", relation="Ana; opened; in Leeds")


def test_a_relation_of_ones_own_is_what_the_model_reads():
    text = "The daily mean temperature in January, the area's coldest month, is 32.6 °F."
    relations = (
        "(January; [is]; the area's coldest month)",
        "The daily mean temperature in January; is; 32.6 °F",
    )
    first, second = (qgit_lib.ask(text, "January", relation=relation)[0] for relation in relations)
    assert first.example.relation_words == ["January", "is", "the", "area", "'s", "coldest", "month"]
    assert first.example.relation.subject == (first.example.answer.start,)
    assert second.relation == f"({relations[1]})" and first.score != second.score
    for call in ({"relation": "January"}, {"relation": relations[0], "each_relation": True}):
        with pytest.raises(QgitError, match="relation"):
            qgit_lib.ask(text, "January", **call)


@pytest.mark.parametrize(
    "call, absent, model",
    [
        (["ask", TEXT, "--answer", "1911"], "google/flan-t5-base", "to-the-point"),
        (["ask", TEXT, "--model", "t5"], reader.READER, "to-the-point"),
        (["it", "I like it."], "FacebookAI/roberta-base", "features"),
    ],
)
def test_without_a_download_nothing_stands_in_and_the_papers_model_is_named(
    call, absent, model, qgit, tmp_path
):
    load_generator("t5")
    t5 = "models--google-t5--t5-small"
    (tmp_path / t5).symlink_to(Path(HF_HUB_CACHE, t5))
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = qgit(*call, env=offline)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{absent} is not on this machine" in done.stderr and f"{model} needs no download" in done.stderr
    done = qgit(*call[:2], "--model", model, "--json", env=offline)
    assert done.returncode == 0 and json.loads(done.stdout.splitlines()[0])["model"] == model
