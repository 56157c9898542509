import random
import re
from itertools import permutations

import pytest

import qgit_lib
from qgit_lib.errors import QgitWarning
from qgit_lib.own_text import standards
from qgit_lib.own_text.passages import parse_contexts
from qgit_lib.own_text.proposing import Proposal, propose
from qgit_lib.own_text.writer import Request
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.search import Prediction

PEOPLE = ["Ana Ruiz", "Tom Baker", "Ines Varga", "Omar Haddad", "Lucy Chen", "Paul Meyer"]
DEEDS = [
    "painted a famous mural",
    "built a stone bridge",
    "founded a small school",
    "opened a public library",
    "designed a steam engine",
    "planted a large orchard",
]
FACTS = [f"{who} {deed} in {1901 + i}." for i, (who, deed) in enumerate(zip(PEOPLE, DEEDS, strict=True))]


@pytest.fixture
def written(own_run, monkeypatch):
    """Stands in for the model, with one that puts a question word for the answer. It lists its answers."""
    answers = []

    def question(example):
        before, after = example.words[: example.answer.start], example.words[example.answer.stop : -1]
        answers.append(" ".join(example.words[example.answer.start : example.answer.stop]))
        if answers[-1].isdigit():
            return [*before, "what", "year", "?"]
        return [*before, "who" if answers[-1] in PEOPLE else "what", *after, "?"]

    def predict(_, inputs, **__):
        return [[Prediction([word.lower() for word in question(one.example)], -1.0, 9)] for one in inputs]

    monkeypatch.setattr(QuestionModel, "read", lambda _, inputs: inputs)
    monkeypatch.setattr(QuestionModel, "predict", predict)
    return answers


@pytest.mark.parametrize("seed", range(6))
def test_a_quiz_is_spread_and_no_question_gives_away_a_key(seed, written, own_run):
    draw = random.Random(seed)
    facts, count = draw.choices(FACTS, k=6) + FACTS, draw.randint(2, 6)
    draw.shuffle(facts)
    quiz = qgit_lib.ask(" ".join(facts), count=count, model=own_run.folder)
    assert len({asked.sentence for asked in quiz}) == len(quiz) == count
    assert [asked.answer_start for asked in quiz] == sorted(asked.answer_start for asked in quiz)
    assert not any(one.answer in other.question for one, other in permutations(quiz, 2))


def test_only_as_many_questions_are_written_as_are_needed_one_for_each_part(written, own_run):
    quiz = qgit_lib.ask(" ".join(FACTS), count=3, model=own_run.folder)
    assert [FACTS.index(asked.sentence) // 2 for asked in quiz] == [0, 1, 2]
    assert len(written) == 3


def test_the_count_is_for_the_whole_file_and_top_for_each_paragraph(written, own_run, command, tmp_path):
    term = "A **levee** is an earthen wall that holds back a river."
    (path := tmp_path / "lesson.md").write_text("\n\n".join(["# Works", *FACTS, term]))
    call = "ask", "--input", path, "--model", own_run.folder, "--json"
    status, records, _ = command(*call, "--count", 2)
    assert (status, len(records), records[-1]["answer"], written[0]) == (0, 2, "A levee", "A levee")
    assert [record["sentence"] for record in command(*call, "--top", 1)[1]] == [*FACTS, term.replace("*", "")]


def test_terms_come_first_and_a_short_text_gives_a_short_quiz(written, own_run):
    text = " ".join([*FACTS[:2], "The aorta carries fresh blood to the cells."])
    (asked,) = qgit_lib.ask(text, count=1, terms=["aorta"], model=own_run.folder)
    assert asked.answer == "The aorta"
    with pytest.warns(QgitWarning, match="only 3 of the 9"):
        assert len(qgit_lib.ask(text, count=9, model=own_run.folder)) == 3


def test_a_failed_row_is_reported_beside_a_quiz_on_given_answers(written, own_run, command, tmp_path):
    rows = [f"{fact},{who}" for fact, who in zip(FACTS, PEOPLE, strict=True)]
    (path := tmp_path / "rows.csv").write_text("\n".join(["context,answer", *rows, f"{FACTS[0]},York"]))
    status, records, _ = command("ask", "--input", path, "--model", own_run.folder, "--json", "--count", 2)
    assert status == 1 and "York" in records[0]["error"]
    assert [record["answer"] for record in records[1:]] == [PEOPLE[0], PEOPLE[3]]


GEYSER = "A geyser is a hot spring that throws water into the air."
RADAR = "Police radar relies on echoes to measure the speed of cars."


@pytest.mark.parametrize(
    "text, key, good, bad",
    [
        (RADAR, "echoes", "What does police radar rely on?", "What does police radar relies on?"),
        (RADAR, "echoes", "Police radar relies on what?", "Police radar relies on something?"),
        (RADAR, "echoes", "What does police radar rely on?", "Why does police radar measure speed?"),
        (RADAR, "echoes", "What does police radar rely on?", "What does the first police radar rely on?"),
        (
            RADAR,
            "Police radar",
            "What measures the speed of cars by relying on echoes?",
            "What relies on echoes?",
        ),
        (
            "Sea otters live in cold coastal waters.",
            "Sea otters",
            "What lives in cold coastal waters?",
            "What fish lives in cold coastal waters?",
        ),
        (
            "In 1830, the Kelso Railway carried passengers with a steam engine.",
            "the Kelso Railway",
            "What carried passengers with a steam engine?",
            "What was the steam engine that carried passengers?",
        ),
        (
            "Glaciers carve deep valleys, and rivers deposit fine silt.",
            "Glaciers",
            "What carves deep valleys?",
            "What carves fine silt?",
        ),
        (
            "Amylase speeds up this reaction in human saliva.",
            "Amylase",
            "What speeds up a reaction in human saliva?",
            "What speeds up the reaction in human saliva?",
        ),
        (GEYSER, "A geyser", "What is a hot spring that throws water into the air?", "What is a hot spring?"),
        (
            GEYSER,
            "a hot spring that throws water into the air",
            "What is a geyser?",
            "What is a geyser called?",
        ),
    ],
)
def test_a_question_for_a_quiz_is_sound_true_and_clear_alone(text, key, good, bad):
    (passage,) = parse_contexts([text])
    place = re.search(key, text).span()
    proposal = next(
        (found for found in propose(passage, 5) if found[:2] == place), Proposal(*place, "phrase")
    )
    request = Request(passage, proposal, passage.sentence(passage.tokens(*place)), passage.example(*place)[1])
    assert standards.are_met(good, request, alone=True)
    assert not standards.are_met(bad, request, alone=True)
