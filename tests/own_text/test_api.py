import subprocess
import sys

import pytest
from bs4 import BeautifulSoup
from IPython.lib.pretty import pretty

import qgit_lib


def test_importing_the_api_loads_nothing_heavy():
    code = (
        "import sys; from qgit_lib import *; print({'numpy', 'spacy', 'torch', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_command_starts_without_the_readers_that_a_training_host_lacks():
    code = "import sys, qgit_lib.cli; print({'bs4', 'markdown_it', 'openpyxl', 'spacy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_markup_in_a_text_shows_as_text(own_run):
    text = 'Ana sold it to <b onclick="x">Bo</b> & <script>Cy</script> for $5 or $6 in 1998.'
    results = (
        qgit_lib.ask(text, model=own_run.folder, checks=False),
        qgit_lib.classify_it(text, model="features"),
        qgit_lib.extract_relations(text),
    )
    for result in results:
        page = BeautifulSoup(result._repr_html_(), "html.parser")
        assert len(result) and {tag.name for tag in page.find_all()} <= {"div", "span", "strong", "sub"}
        assert '<b onclick="x">Bo</b>' in page.get_text()
        assert all(part.count("$") < 2 for part in page.strings)


def test_a_result_names_what_made_it(own_run):
    text = "Ana sold it in 1998."
    makers = {
        own_run.folder.name: qgit_lib.ask(text, "1998", model=own_run.folder),
        "by features": qgit_lib.classify_it(text, model="features"),
        "rules": qgit_lib.extract_relations(text),
    }
    for maker, result in makers.items():
        assert maker in pretty(result) and maker in result._repr_html_()


def test_an_empty_result_says_so():
    results = {
        "no question": qgit_lib.Questions(),
        "There is no": qgit_lib.classify_it("Ana left.", model="features"),
        "No relation": qgit_lib.extract_relations("Hello!"),
    }
    for message, result in results.items():
        assert message in pretty(result) and message in result._repr_html_()


def test_the_relation_and_the_answer_are_highlighted(own_run):
    (asked,) = qgit_lib.ask("It rained. Ana Kovač opened the bakery in 1998.", "1998", model=own_run.folder)
    spans = BeautifulSoup(asked._repr_html_(), "html.parser").select("span[title]")
    assert [(span["title"], span.text) for span in spans] == [
        ("subject", "Ana Kovač"),
        ("predicate", "opened"),
        ("argument", "the bakery"),
        ("argument", "in "),
        ("argument, answer", "1998"),
    ]


@pytest.mark.filterwarnings("ignore:METEOR")
def test_score_gives_both_protocols(monkeypatch):
    from qgit_lib.questions.scoring import meteor

    def unavailable(*_):
        raise meteor.Unavailable("Java takes seconds to start")

    monkeypatch.setattr(meteor, "statistics", unavailable)
    references = ["Who opened the bakery in Leeds?", "When did the shop first open?"]
    scores = qgit_lib.score([references[0]] * 2, iter(references), ["one sentence"] * 2)
    assert scores.per_question["B4"] < 60 and scores.grouped["B4"] == pytest.approx(100)
    assert "<td>100.00</td>" in scores._repr_html_()


@pytest.mark.parametrize(
    "call",
    [
        lambda model: qgit_lib.ask("Ana left.", "Bo", model=model),
        lambda model: qgit_lib.ask("Ana left in 1998.", 1998, model=model),
        lambda model: qgit_lib.ask("Ana left.", answer_start=0, model=model),
        lambda model: qgit_lib.ask("Ana left.", "Ana", answer_start="25", model=model),
        lambda model: qgit_lib.ask("Ana left.", terms=None, model=model),
        lambda model: qgit_lib.ask("Ana left.", max_answers=0, model=model),
        lambda model: qgit_lib.ask("Ana left.", count=0, model=model),
        lambda model: qgit_lib.ask("Ana left.", count=2, top=2, model=model),
        lambda model: qgit_lib.ask("Ana left.", terms="Ana", model=model),
        lambda model: qgit_lib.ask(["Ana left."], model=model),
        lambda model: qgit_lib.ask("Ana \udcff left.", model=model),
        lambda _: qgit_lib.extract_relations("a" * 1_000_001),
        lambda _: qgit_lib.score("Who left?", "Who left?"),
        lambda _: qgit_lib.score_split({}, "squad"),
    ],
)
def test_an_unusable_call_is_a_qgit_error(call, own_run):
    with pytest.raises(qgit_lib.QgitError):
        call(own_run.folder)
