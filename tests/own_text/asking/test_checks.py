"""The checks on questions about users' text, and which question is kept."""

from functools import partial

import pytest

import qgit_lib
from qgit_lib import corpora, parsing
from qgit_lib.errors import QgitWarning
from qgit_lib.own_text.asking.checks import fault
from qgit_lib.own_text.asking.rows import ask_rows
from qgit_lib.own_text.lexicon import Lexicon
from qgit_lib.own_text.readers.records import Row
from qgit_lib.pretrained.grounding import invented, teachable
from qgit_lib.questions import squad
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.search import Prediction

NORWAY = "Norway never joined the European Union."
BRIDGE = "Engineers warned that the bridge was no longer safe after they found cracks."
TRIP = "The expedition visited Peru, Chile and Bolivia in 1932."
SOUP = "Maya gave her grandfather the soup after she came home."
BELIEF = "Sailors believed that whistling raises storms."
CONDITION = "If Lee had won the battle, Britain would have sent ships."


@pytest.mark.parametrize(
    "sentence, answer, question, wanted",
    [
        (NORWAY, "Norway", "What country never joined the European Union?", None),
        (NORWAY, "Norway", "Which country didn’t join the European Union?", None),
        (NORWAY, "Norway", "What country joined the European Union?", "negation"),
        (NORWAY, "the European Union", "What is Norway a member of?", "negation"),
        (NORWAY, "never", "When did Norway join the European Union?", None),
        (BRIDGE, "Engineers", "Who warned that the bridge was safe?", "negation"),
        (BRIDGE, "cracks", "What did engineers find?", None),
        ("Ada left without her coat in May.", "May", "When did Ada leave with her coat?", "negation"),
        (
            "Mars has no rings and orbits the Sun in 687 days.",
            "687 days",
            "How long is a year on Mars?",
            None,
        ),
        ("Mars has no rings.", "Mars", "Which planet has rings?", "negation"),
        ("Whales are mammals, not fish.", "mammals", "What are whales?", None),
        ("Not long after the war, Ana opened a shop in Leeds.", "Leeds", "Where did Ana open a shop?", None),
        ("Historians do not think that Nero burned Rome.", "Nero", "Who burned Rome?", "negation"),
        ("Ana did not go to Paris because she was ill.", "ill", "Why did Ana go to Paris?", "negation"),
        (
            "Ana did not buy the house that stands in Leeds.",
            "Leeds",
            "Where is the house Ana bought?",
            "negation",
        ),
        ("Ana does not eat meat or drink wine.", "wine", "What does Ana drink?", "negation"),
        ("Ana refused to leave in 1955.", "1955", "When did Ana leave?", "negation"),
        ("Ana refused to leave in 1955.", "1955", "When did Ana refuse to leave?", None),
        ("Ana passed the exam in 1998.", "1998", "When did Ana fail the exam?", "negation"),
        ("Denis joined the club in 1998.", "1998", "When did Denis not join the club?", "negation"),
        ("There are three types of rock.", "three", "How many types of rock are there?", None),
        (TRIP, "1932", "When did the expedition go there?", "pronoun"),
        ("I bought a bike in Leeds.", "Leeds", "Where did I buy a bike?", "pronoun"),
        ("Prices rise in May.", "Prices", "What rises in May in May?", "stutter"),
        ("Ada not only sang but danced.", "Ada", "Who sang?", None),
        (TRIP, "Peru", "What country did the expedition not visit?", "negation"),
        (TRIP, "Bolivia", "Along with Chile, Chile and Chile, what was visited?", "stutter"),
        (TRIP, "1932", "When did the the expedition visit Peru?", "stutter"),
        (TRIP, "Bolivia", "Along with Peru and Chile, what country did the expedition visit?", None),
        (TRIP, "The expedition", "Which expedition visited Peru?", "answer"),
        (TRIP, "1932", "When in 1932 was Peru visited?", "answer"),
        ("Farmers often settle on slopes.", "Farmers", "Who often settle on slopes?", "agreement"),
        ("Farmers often settle on slopes.", "Farmers", "Who often settles on slopes?", None),
        (SOUP, "the soup", "What did she give her grandfather?", "pronoun"),
        (SOUP, "the soup", "What did Maya give him?", "pronoun"),
        (SOUP, "the soup", "What did this girl give away?", "pronoun"),
        (SOUP, "the soup", "What did the cooks bring to him?", "pronoun"),
        (SOUP, "Maya", "Who made it?", "pronoun"),
        (SOUP, "the soup", "What did Maya give her grandfather after she came home?", None),
        (SOUP, "the soup", "After she came home, what did Maya give away?", None),
        (TRIP, "1932", "In what year did they visit Peru?", "pronoun"),
        ("It is a myth that Nero burned Rome.", "Nero", "Who burned Rome?", "assertion"),
        (BELIEF, "storms", "What does whistling raise?", "assertion"),
        (BELIEF, "storms", "What did sailors believe whistling raises?", None),
        (BELIEF, "Sailors", "Who found that whistling raises storms?", "assertion"),
        (BELIEF, "Sailors", "Who believed that whistling raises storms?", None),
        (CONDITION, "Lee", "Who would have won the battle?", "assertion"),
        (CONDITION, "Britain", "Who sent ships?", "assertion"),
        (CONDITION, "Britain", "Who would have sent ships if Lee had won the battle?", None),
        ("Mars was once thought to have canals.", "canals", "What does Mars have?", "assertion"),
        ("According to legend, Remus died in Rome.", "Rome", "Where did Remus die?", "assertion"),
        ("All metals except mercury are solid.", "mercury", "Which metal is solid?", "assertion"),
        ("Galileo showed that Jupiter has four moons.", "four", "How many moons does Jupiter have?", None),
        ("Ana Ruiz said that the roof cost $900.", "$900", "How much did the roof cost?", None),
        ("Children aged < 12 travel free in Graz.", "Graz", "Where do children aged 12 travel?", "symbol"),
        ("Children aged < 12 travel free in Graz.", "Graz", "Where do children aged < 12 travel?", None),
        ("A coil of 20 Ω heats the tank.", "the tank", "What does a coil of 20 heat?", "symbol"),
        ("A coil of 20 Ω heats the tank.", "the tank", "What does the coil heat?", None),
        ("The dish held 10⁹ cells in May.", "May", "When did the dish hold 109 cells?", "symbol"),
        ("A gap of 3 μm stops the spark.", "the spark", "What does a gap of 3 m stop?", "symbol"),
    ],
)
def test_each_fault_is_named_and_a_sound_question_passes(sentence, answer, question, wanted):
    (doc,) = parsing.parse([sentence])
    start = sentence.index(answer)
    assert fault(question, doc.char_span(start, start + len(answer)), doc[:]) == wanted


@pytest.mark.parametrize(
    "question, begun, whole",
    [
        ("When did Kovac", True, True),
        ("When did Kov", True, False),
        ("When did Kov open", False, False),
        ("When did Mad", False, False),
        ("Madonna", False, False),
        ("When did Bill", False, False),
        ("When did Ana Ko", True, False),
        ("When did Ana Lodz", False, False),
        ("What was the third loaf", False, False),
        ("Who made CO2", True, True),
        ("Approximately how", True, True),
        ("Who sold 1,", True, False),
        ("Who sold 1,500", True, True),
        ("Who sold 15", False, False),
        ("Which ten", True, False),  # it may go on as "tenant"
        ("Which ten loaves", False, False),
        ("Who left Lodz's", True, True),
    ],
)
def test_t5_may_only_begin_a_name_that_the_text_has(question, begun, whole):
    allows = Lexicon("Ana Kovač sold 1,500 loaves in Łódź, made CO₂ and paid the bill.").allows_pieces
    assert (allows(question.split(), False), allows(question.split(), True)) == (begun, whole)


def test_the_papers_model_invents_no_name_once_its_search_is_constrained():
    texts = [
        "Ines Varga was a Hungarian chemist. She discovered the dye in 1911.",
        "The Kelso Viaduct crosses the Tweed. It was built in 1850.",
        "Maya found a puppy. She wrapped it in her scarf. He quietly filled a bowl with warm milk.",
    ]
    rows = [Row("", text, text.split()[-1].strip(".")) for text in texts]
    items = [answers[0] for answers in squad.read_squad(corpora.SAMPLE / squad.TRAIN_FILE)]
    rows += [Row("", item.context, item.answer, item.answer_start) for item in items]

    def made_up(checks):
        asked = list(ask_rows(rows, "to-the-point", checks=checks))
        assert len(asked) == len(rows)
        return [word for row, found in asked for word in invented(found.question, row.text)]

    assert made_up(False) and not made_up(True)


def test_only_well_formed_questions_that_keep_to_their_source_are_taught():
    source = "Ana opened the bakery in Leeds in 1998."
    questions = {
        "When did Ana open the bakery?": True,
        "When did Ana open the bakery in York?": False,
        "When did she open the bakery?": False,
        "when did Ana open the bakery": False,
        "When in 1998 did Ana open the bakery?": False,
        "When did Ana open the bakrey?": False,
    }
    every = [*questions, *["When did Ana open the bakery?"] * 1_000]
    found = teachable(every, ["1998"] * len(every), [source] * len(every))
    assert found[: len(questions)] == list(questions.values())


@pytest.fixture
def ask(own_run, monkeypatch):
    """Ask about the bakery with a model whose beam for each answer is given."""

    def call(beams, *arguments, **options):
        found = [[Prediction(text.split(), -1.0 - i, 5) for i, text in enumerate(beam)] for beam in beams]
        monkeypatch.setattr(QuestionModel, "predict", lambda *_, **__: found)
        return qgit_lib.ask(
            "Ana Kovač opened the bakery in 1998.", *arguments, model=own_run.folder, **options
        )

    return call


def test_the_best_question_that_passes_is_kept_and_a_failed_or_repeated_one_is_dropped(ask):
    beams = [
        ["who opened it ?", "who opened the bakery ?", "who began ?"],
        ["what bakery ?"],
        ["who began ?"],
    ]
    assert [found.question for found in ask(beams)] == ["Who opened the bakery?", "Who began?"]
    assert [found.answer for found in ask([["who began ?"]] * 3)] == ["Ana Kovač"]
    assert len(ask([["who began ?"]] * 3, checks=False)) == 3
    with pytest.warns(QgitWarning, match="usable question"):
        assert ask([["who opened it ?"]] * 3) == ()


def test_a_given_answer_keeps_its_best_question_with_the_check_that_it_failed(ask):
    (found,) = ask([["when in 1998 ?", "when did it open ?"]], "1998")
    assert (found.question, found.failed_check) == ("When in 1998?", "answer")
    assert "holds its answer" in found.remarks


def test_a_given_answer_inside_a_myth_is_marked(own_run, monkeypatch):
    beam = [Prediction(["who", "burned", "rome", "?"], -1.0, 5)]
    monkeypatch.setattr(QuestionModel, "predict", lambda _, data, **__: [beam] * len(data))
    ask = partial(qgit_lib.ask, "It is a myth that Nero burned Rome.", "Nero", model=own_run.folder)
    (checked,) = ask(each_relation=True)
    assert checked.failed_check == "assertion" and "myth" in checked.relation
    assert "(Nero; burned; Rome)" in [found.relation for found in ask(each_relation=True, checks=False)]


@pytest.mark.parametrize(
    "sentence, written, wanted",
    [
        ("Children aged < 12 travel free in Graz.", "aged 12", "aged < 12"),
        ("The dish held 10⁹ cells in Graz.", "109 cells", "10⁹ cells"),
        ("The pump moved Na⁺ and Ca²⁺ in Graz.", "Na+ and Ca2+", "Na⁺ and Ca²⁺"),
        ("The lake froze at −5 °C in Graz.", "at -5 °C", "at −5 °C"),
    ],
)
def test_a_symbol_that_the_model_cannot_write_is_copied_back(sentence, written, wanted, own_run, monkeypatch):
    beam = [Prediction(f"where {written} ?".split(), -1.0, 5)]
    monkeypatch.setattr(QuestionModel, "predict", lambda *_, **__: [beam])
    (found,) = qgit_lib.ask(sentence, "Graz", model=own_run.folder)
    assert (found.question, found.failed_check) == (f"Where {wanted}?", None)


def test_the_qa_model_is_asked_down_the_beam_until_it_finds_the_answer(ask, monkeypatch):
    seen = []

    def replies(questions, texts, device):
        seen.extend(questions)
        return ["in 1998" if question.startswith("When") else "Ana" for question in questions]

    monkeypatch.setattr(QuestionModel, "libraries", ("torch", "transformers"))
    monkeypatch.setattr("qgit_lib.pretrained.reader.replies", replies)
    (found,) = ask([["who began ?", "when in 1998 ?", "when did ana begin ?", "when was that ?"]], "1998")
    assert (found.failed_check, seen) == (None, ["Who began?", "When did Ana begin?"])
    assert ask([["who began ?"]], "1998")[0].failed_check == "qa"


def test_a_capital_that_only_starts_the_sentence_is_not_copied(own_run, monkeypatch):
    beam = [Prediction(["where", "does", "Stainless", "steel", "melt", "?"], -1.0, 5)]
    monkeypatch.setattr(QuestionModel, "predict", lambda *_, **__: [beam])
    monkeypatch.setattr(QuestionModel, "cased", True)
    (found,) = qgit_lib.ask("Stainless steel melts in a kiln.", "a kiln", model=own_run.folder)
    assert found.question == "Where does stainless steel melt?"
