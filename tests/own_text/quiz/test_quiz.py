import random
from itertools import permutations

import pytest
from bs4 import BeautifulSoup

import qgit_lib
from qgit_lib.errors import QgitWarning
from qgit_lib.own_text.results import BLANK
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


TAUGHT = {
    "geyser": "A geyser is a hot spring that throws water into the air.",
    "basalt": "Lava that cools quickly at the surface turns into basalt.",
    "Glaciers": "Glaciers carve deep valleys out of hard mountain rock.",
    "water table": "The water table rises after a long spell of heavy rain.",
    "humus": "Dead leaves slowly rot into a dark layer of humus.",
    "Monsoons": "Monsoons bring most of the year’s rain to southern Asia.",
}
short_quiz = pytest.mark.filterwarnings("ignore:The text gave only")


@pytest.fixture
def quiz(command, tmp_path, monkeypatch):
    """The quiz on a lesson in Markdown, as keys by question. No model can be loaded."""
    monkeypatch.delattr("qgit_lib.own_text.asking.writer.load_generator")

    def run(paragraphs, count, *options):
        (path := tmp_path / "lesson.md").write_text("\n\n".join(paragraphs), "utf-8")
        status, records, _ = command("ask", "--input", path, "--json", "--count", count, *options)
        assert not status and all((one["model"], one["score"]) == ("written-out", None) for one in records)
        return {one["question"]: one["answer"] for one in records}

    return run


def in_bold(term):
    return TAUGHT[term].replace(term, f"**{term}**")


@pytest.mark.parametrize("seed", range(6))
def test_a_key_fills_its_blank_to_give_the_lessons_sentence_and_is_in_no_question(seed):
    draw = random.Random(seed)
    facts = [*TAUGHT.values(), "Glaciers grind basalt into a fine grey flour over centuries."]
    facts, count = draw.sample(facts, len(facts)) + draw.choices(facts, k=3), draw.randint(2, 4)
    text = " ".join(facts)
    found = qgit_lib.ask(text, count=count, terms=(term.upper() for term in TAUGHT))
    assert len({asked.sentence for asked in found}) == len(found) == count
    assert [asked.answer_start for asked in found] == sorted(asked.answer_start for asked in found)
    assert not any(one.answer in other.question for one, other in permutations(found, 2))
    for asked in found:
        assert asked.question.replace(BLANK, asked.answer) == asked.sentence and asked.sentence in facts
        assert text[asked.answer_start :].startswith(asked.answer) and "no model" in asked._repr_html_()


def test_a_quiz_is_spread_over_the_file(quiz):
    assert list(quiz(map(in_bold, TAUGHT), 3).values()) == list(TAUGHT)[::2]


def test_the_glossary_comes_first_then_marked_terms_then_subjects_that_recur(quiz):
    tides = "Spring tides occur when the Moon lines up with the Sun. Sailors fear spring tides."
    once = "Sand dunes creep slowly across the desert with the wind."
    lesson = [once, tides, *FACTS, in_bold("basalt"), "## Glossary", f"levee\n: {GLOSSARY['levee']}"]
    assert list(quiz(lesson, 1).values()) == ["levee"]
    assert list(quiz(lesson, 2).values()) == ["basalt", "levee"]
    with pytest.warns(QgitWarning, match="only 3 of the 9"):
        assert list(quiz(lesson, 9).values()) == ["Spring tides", "basalt", "levee"]


@short_quiz
@pytest.mark.parametrize(
    "lesson",
    [
        "It is a myth that **lightning** never strikes the same place twice.",
        "Many sailors believed that **whistling** raises storms on the open sea.",
        "**Goldfish** forget everything within a few short seconds. This is a myth.",
        "## Common misconceptions\n\n**Goldfish** forget everything within a few short seconds.",
        "## Myths\n\n### Fish\n\n**Goldfish** forget everything within a few short seconds.",
        "## Myth\n\n## Fact\n\n## Myth\n\n**Goldfish** forget everything within a few short seconds.",
        "**Magma** rises through these cracks in the crust of the planet.",
        "However, **magma** rises through cracks in the crust of the planet.",
        "**Magma** rises through cracks in the crust, as Figure 3 shows.",
        "Explain why **magma** rises through cracks in the crust of the planet.",
        "**Magma** that reaches the surface is no longer called magma by geologists.",
        "**Adenosine triphosphate** (ATP) carries energy around every living cell.",
        "**Tenant farmers**: Most counties gave the vote only to owners of land.",
        "**Tom Baker** built a stone bridge over the river in **1902**.",
        "- **1066**: Battle of Hastings\n- **1215**: Signing of Magna Carta",
    ],
)
def test_what_is_no_fact_or_is_unclear_alone_gets_no_blank(quiz, lesson):
    assert list(quiz([lesson, "## Rocks", in_bold("basalt")], 5).values()) == ["basalt"]


def test_no_definition_is_cut_out_of_the_prose(quiz):
    sentence = "In most school kitchens, {} is the fat of choice."
    assert quiz([sentence.format("**butter**")], 1) == {sentence.format(BLANK): "butter"}


GLOSSARY = {
    "delta": "a fan of silt at the mouth of a river",
    "levee": "an earthen wall that holds back floods",
    "river": "a large natural stream of water that flows to the sea",
    "weir": "a low dam that raises the level of a stream",
    "aquifer": "porous rock that stores water underground",
    "oxbow": "a curved lake left by an old meander",
}


@pytest.mark.parametrize("entry", ["{}\n: {}", "- **{}**: {}.", "{} – {}", "**{}**\n\n{}"])
def test_a_glossarys_term_is_the_key_unless_another_entry_has_it(entry, quiz):
    asked = quiz([FACTS[0], "## Glossary", *(entry.format(*pair) for pair in GLOSSARY.items())], 6)
    wanted = {f"What is the term for {GLOSSARY[term]}?": term for term in ("delta", "levee", "weir", "oxbow")}
    wanted[f"Which term is defined as “{GLOSSARY['aquifer']}”?"] = "aquifer"
    assert asked == wanted | {"What is meant by “river”?": GLOSSARY["river"]}


@pytest.mark.parametrize(("opening", "kept"), [("(x + y) ", "(x + y) "), ("(plural: means) ", "")])
def test_a_definition_loses_only_a_bracket_with_another_form_of_its_term(quiz, opening, kept):
    asked = quiz(["## Glossary", f"**mean**: {opening}halved"], 1)
    assert list(asked.values()) == [f"{kept}halved"]


def test_every_format_carries_a_blank_and_a_definition(quiz, command, tmp_path):
    meaning, table = "the costs that a firm pays out in cash", tmp_path / "quiz.csv"
    lesson = [in_bold("geyser"), FACTS[0], "## Glossary", f"cash costs\n: {meaning}"]
    asked = quiz(lesson, 2, "--output", table)
    blank = TAUGHT["geyser"].replace("geyser", BLANK)
    assert asked == {blank: "geyser", "What is meant by “cash costs”?": meaning}
    saved = {}
    for suffix in (".html", ".gift", ".tsv"):
        command("export", table, "--lesson", tmp_path / "lesson.md", "--output", table.with_suffix(suffix))
        saved[suffix] = table.with_suffix(suffix).read_text("utf-8")
    page = BeautifulSoup(saved[".html"], "html.parser")
    printed = [question.replace(BLANK, BLANK * 2) for question in asked]  # with room for handwriting
    assert [item.text for item in page.select(".overleaf li")] == printed  # and not under its sentence
    assert [item.text for item in page.select("#key strong")] == list(asked.values())
    assert saved[".tsv"].splitlines()[2:] == ["\t".join(card) for card in asked.items()]
    assert f"{blank} {{=geyser}}" in saved[".gift"] and f"{{####[plain]{meaning}}}" in saved[".gift"]


def test_a_given_answer_comes_before_any_blank(written, own_run):
    text = f"{TAUGHT['basalt']} {FACTS[0]}"
    for count, models in {1: [str(own_run.folder)], 2: ["written-out", str(own_run.folder)]}.items():
        found = qgit_lib.ask(text, PEOPLE[0], count=count, terms=["basalt"], model=own_run.folder)
        assert [asked.model for asked in found] == models


def test_a_failed_row_is_reported_beside_a_quiz_on_given_answers(written, own_run, command, tmp_path):
    rows = [f"{fact},{who}" for fact, who in zip(FACTS, PEOPLE, strict=True)]
    (path := tmp_path / "rows.csv").write_text("\n".join(["context,answer", *rows, f"{FACTS[0]},York"]))
    status, records, _ = command("ask", "--input", path, "--model", own_run.folder, "--json", "--count", 2)
    assert status == 1 and "York" in records[0]["error"]
    assert [record["answer"] for record in records[1:]] == [PEOPLE[0], PEOPLE[3]]


@pytest.mark.parametrize("seed", range(4))
def test_no_top_question_gives_away_anothers_key(seed, written, own_run):
    facts = random.Random(seed).choices(FACTS, k=6) + FACTS
    found = qgit_lib.ask(" ".join(facts), top=5, model=own_run.folder)
    assert len({asked.sentence for asked in found}) == len(found) == 5
    assert not any(one.answer in other.question for one, other in permutations(found, 2))


def test_top_writes_only_as_many_questions_as_are_needed_one_for_each_part(written, own_run):
    found = qgit_lib.ask(" ".join(FACTS), top=3, model=own_run.folder)
    assert [FACTS.index(asked.sentence) // 2 for asked in found] == [0, 1, 2]
    assert len(written) == 3


def test_top_is_for_each_paragraph_and_takes_a_marked_term_first(written, own_run, command, tmp_path):
    last = f"{FACTS[2]} {in_bold('geyser')}"
    (path := tmp_path / "lesson.md").write_text("\n\n".join(["# Works", *FACTS[:2], last]))
    records = command("ask", "--input", path, "--model", own_run.folder, "--json", "--top", 1)[1]
    assert [record["sentence"] for record in records] == [*FACTS[:2], TAUGHT["geyser"]]


def test_top_names_a_paragraph_that_got_no_question(written, own_run, command, tmp_path):
    (path := tmp_path / "lesson.md").write_text(f"{FACTS[0]}\n\nThey sold this mill in 1950.")
    with pytest.warns(QgitWarning, match="Row 2: Nothing"):
        command("ask", "--input", path, "--model", own_run.folder, "--top", 1)
