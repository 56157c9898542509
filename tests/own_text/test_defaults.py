"""The default models, with the model hub and without it."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import qgit_lib
from qgit_lib import corpora, store
from qgit_lib.errors import QgitError
from qgit_lib.own_text import asking, checks
from qgit_lib.own_text.asking import ask_rows
from qgit_lib.own_text.records import Row
from qgit_lib.questions import runs, squad
from qgit_lib.questions.grounding import invented
from qgit_lib.questions.systems import load_generator

TEXT = "Ines Varga was a Hungarian chemist. She discovered the dye in 1911."


@pytest.fixture(scope="module")
def hub():
    try:
        (
            load_generator("flan-t5"),
            checks.load_reader("auto"),
            qgit_lib.classify_it("It is.", model="roberta"),
        )
    except store.HubError as error:
        pytest.skip(str(error))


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
    monkeypatch.setattr(asking, "LEAST_SCORE", middle - 1e-4)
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
    assert "about 400 answers" in caplog.text and "to-the-point" in caplog.text


def test_the_shipped_adapter_gives_the_recorded_questions_from_raw_text(
    hub, real_data, as_recorded, monkeypatch
):
    run = runs.load_run("du-flan-t5-compact-s0")
    assert corpora.checksum(runs.SHIPPED[run.name]) == run.record["weights_sha256"]
    monkeypatch.setattr(asking, "EARLIER", [run.config.earlier_sentences] * 2)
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


@pytest.fixture
def broken_hub(tmp_path):
    """The environment of a new machine whose hub answers the first `good` requests, and then fails."""
    servers = []

    def start(good):
        asked = []

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                if "/resolve/" in self.path:  # a model's file; the hub's client asks other things too
                    asked.append(self.path)
                self.send_response(200 if len(asked) <= good else 404 if good else 503)
                self.end_headers()

            do_GET = do_HEAD

            def log_message(self, *_):
                pass

        servers.append(server := HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
        return asked, hub | {"HF_HUB_CACHE": str(tmp_path), "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    "call, model", [(["ask", TEXT, "--answer", "1911"], "to-the-point"), (["it", "I like it."], "features")]
)
def test_without_the_hub_the_papers_model_answers_after_one_try_and_says_so(call, model, qgit, broken_hub):
    asked, env = broken_hub(good=0)
    done = qgit(*call, "--json", env=env)
    assert (done.returncode, json.loads(done.stdout)["model"], len(asked)) == (0, model, 1)
    assert f"smaller model, {model}, answers" in done.stderr and "Downloading" not in done.stderr


def test_a_download_is_announced_with_its_size_and_a_named_model_has_no_stand_in(qgit, broken_hub):
    done = qgit("ask", TEXT, "--model", "flan-t5", env=broken_hub(good=1)[1])
    assert (done.returncode, done.stdout) == (2, "")
    assert "Downloading google/flan-t5-base (990 MB)" in done.stderr


def test_the_manual_has_the_tables_that_the_labels_give():
    import usability

    assert usability.report() in (Path(__file__).parents[2] / "docs" / "your-own-text.md").read_text("utf-8")
