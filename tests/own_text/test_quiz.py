import random
import re
from itertools import permutations

import pytest
from pygiftparser import parser as gift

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
    assert (status, len(records), records[-1]["answer"], len(written)) == (0, 2, "A levee", 1)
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
RELY = "What does police radar rely on to measure the speed of cars?"


@pytest.mark.parametrize(
    "text, key, good, bad",
    [
        (RADAR, "echoes", RELY, RELY.replace("rely", "relies")),
        (
            RADAR,
            "echoes",
            "Police radar relies on what to measure speed?",
            "Police radar relies on something?",
        ),
        (RADAR, "echoes", RELY, "Why does police radar measure the speed of cars?"),
        (RADAR, "echoes", RELY, RELY.replace("police", "the first police")),
        (RADAR, "echoes", RELY, "What does police radar rely on?"),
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
            "What carried passengers with a steam engine in 1830?",
            "What was the steam engine that carried passengers in 1830?",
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
    request = Request.of(passage, proposal)
    assert standards.are_met(good, request, alone=True)
    assert not standards.are_met(bad, request, alone=True)


@pytest.mark.parametrize(
    "text, key, question",
    [
        ("Workers pour the mixture into large settling vats.", "the mixture", None),
        ("Wages that a firm pays its employees are costs.", "its employees", None),
        ("Fred earns $10,000 a year from legal advice.", r"\$10,000", None),
        ("Economists use two definitions of cost.", "two definitions", None),
        (
            "Sulfur exhibits metallic lustre in binary sulfides.",
            "metallic lustre",
            "What does sulfur exhibit?",
        ),
        (
            "Nitric acid oxidizes sulfur, with a release of brown gas.",
            "a release of brown gas",
            "What happens when nitric acid oxidizes sulfur?",
        ),
        (
            "The chemistry of sulfur with an oxidation state of 2 resembles that of oxygen.",
            "2",
            "What is the oxidation state of sulfur?",
        ),
        (
            "Arteries carry blood away from the heart.",
            "Arteries",
            "What does blood carry away from the heart?",
        ),
    ],
)
def test_what_cannot_stand_alone_is_not_tried_or_not_kept(text, key, question):
    (passage,) = parse_contexts([text])
    request = Request.of(passage, Proposal(*re.search(key, text).span(), "phrase"))
    assert not (
        standards.are_met(question, request, alone=True) if question else standards.can_stand(request)
    )


def test_the_head_words_of_a_key_stand_in_no_other_question_and_a_sentence_gives_one(written, own_run):
    text = (
        "Concentrated nitric acid oxidizes yellow sulfur in glass flasks. "
        "Pure gold resists nitric acid at high temperatures."
    )
    with pytest.warns(QgitWarning, match="only"):
        quiz = qgit_lib.ask(text, count=6, model=own_run.folder)
    assert quiz and len({asked.sentence for asked in quiz}) == len(quiz)
    assert not any(
        "nitric" in one.answer and "nitric" in other.question for one, other in permutations(quiz, 2)
    )


@pytest.mark.parametrize(
    "text, term, question, key",
    [
        (GEYSER, "geyser", "What is the term for a hot spring that throws water into the air?", "A geyser"),
        ("Tariffs are taxes on imports.", "tariffs", "What is meant by “tariffs”?", "taxes on imports"),
        (
            "Net pay is a cash concept. It means pay less the taxes of the U.S. Treasury.",
            "net pay",
            "Which term is defined as “pay less the taxes of the U.S. Treasury”?",
            "Net pay",
        ),
        (
            "The period in which the heart contracts is known as systole.",
            "systole",
            "What is meant by “systole”?",
            "The period in which the heart contracts",
        ),
    ],
)
def test_a_definition_in_the_prose_needs_no_model(text, term, question, key, written, own_run):
    (asked,) = qgit_lib.ask(text, count=1, terms=[term], model=own_run.folder)
    assert (asked.question, asked.answer, asked.model, asked.score) == (question, key, "written-out", None)
    assert text[asked.answer_start :].startswith(key) and not written
    assert "no model" in asked._repr_html_()


def test_an_example_is_not_taken_for_a_definition(written, own_run):
    text = "Wages that a firm pays its workers are explicit costs. " + FACTS[0]
    (asked,) = qgit_lib.ask(text, count=1, terms=["explicit costs"], model=own_run.folder)
    assert asked.model != "written-out"


GLOSSARY = {
    "delta": "a fan of silt at the mouth of a river",
    "levee": "an earthen wall that holds back floods",
    "river": "a large natural stream of water that flows to the sea",
    "weir": "a low dam that raises the level of a stream",
    "aquifer": "porous rock that stores water underground",
    "oxbow": "a curved lake left by an old meander",
}


@pytest.mark.parametrize("entry", ["{}\n: {}", "- **{}**: {}.", "{} – {}", "**{}**\n\n{}"])
def test_a_glossary_is_asked_about_and_leaves_room_for_a_fact(entry, written, own_run, command, tmp_path):
    entries = [entry.format(*pair) for pair in GLOSSARY.items()]
    (path := tmp_path / "lesson.md").write_text("\n\n".join([*FACTS, "## Glossary", *entries]))
    call = "ask", "--input", path, "--model", own_run.folder, "--json"
    fact, *terms = command(*call, "--count", 5)[1]
    assert fact["sentence"] in FACTS and fact["score"] and len(written) == 1
    assert {(one["id"], one["model"], one["score"]) for one in terms} == {("glossary", "written-out", None)}
    # "River" stands in the definition of "delta", so it is no key.
    assert [one["answer"] for one in terms] == ["delta", "levee", "weir", "aquifer"]
    asked = {one["question"]: one["answer"] for one in command(*call, "--count", 12)[1]}
    assert asked["What is meant by “river”?"] == GLOSSARY["river"]
    assert "glossary" not in {one["id"] for one in command(*call, "--top", 1)[1]}


def test_an_idea_that_a_glossary_defines_twice_is_asked_once(written, own_run, command, tmp_path):
    entries = {
        "buoyancy": "pushing a floating body upwards by the weight of the fluid that it displaces",
        "law of buoyancy": "push a floating body upwards by the weight of the fluid that it displaces",
        "pressure": "the force on each unit of a surface",
        "vapour pressure": "how strongly a liquid tends to evaporate",
    }
    glossary = [f"{term}\n: {meaning}" for term, meaning in entries.items()]
    (path := tmp_path / "lesson.md").write_text("\n\n".join([*FACTS, "## Glossary", *glossary]))
    quiz = command("ask", "--input", path, "--model", own_run.folder, "--json", "--count", 6)[1]
    asked = [one["question"] + one["answer"] for one in quiz]
    assert [sum(word in one for one in asked) for word in ("floating", "surface", "evaporate")] == [1, 1, 1]


def test_every_format_carries_a_written_out_question(written, own_run, command, tmp_path):
    meaning = "the costs that a firm pays out in cash"
    (path := tmp_path / "lesson.md").write_text(f"{FACTS[0]}\n\n## Glossary\n\ncash costs\n: {meaning}")
    table = tmp_path / "quiz.csv"
    command("ask", "--input", path, "--model", own_run.folder, "--count", 1, "--output", table)
    for suffix in ("html", "gift", "tsv"):
        command("export", table, "--output", table.with_suffix(f".{suffix}"))
    saved = {path.suffix: path.read_text("utf-8") for path in tmp_path.glob("quiz.*")}
    assert len(saved) == 4
    assert all("What is meant by “cash costs”?" in text and meaning in text for text in saved.values())
    assert "by no model" in saved[".html"] and "The model" not in saved[".html"]
    (essay,) = gift.parse(saved[".gift"]).questions
    assert repr(essay.answer) == "Essay()"
