"""`qgit export`, on tables that a teacher has corrected."""

import csv
import html
import random
import subprocess
import sys

import openpyxl
import pytest
from bs4 import BeautifulSoup
from pygiftparser import parser as gift

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.quiz.export import WRITERS

HEADER = ["id", "sentence", "answer", "question", "model"]
ROWS = [
    ["2", "Zoë built the mill.", "Zoë", "Who built the mill?", "flan-t5"],
    ["3", "It froze at -5 °C.", "'-5 °C", "How cold was it, at night?", "flan-t5"],
    ["", "", "the Danube", "Which river turned the wheel?", ""],
]


@pytest.fixture
def export(command, tmp_path):
    def run(rows, name, *options, header=HEADER, separator=","):
        with (tmp_path / "old_mill.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows([header, *rows])
        command("export", tmp_path / "old_mill.csv", "--output", tmp_path / name, "--replace", *options)
        return (tmp_path / name).read_text("utf-8-sig")

    return run


def texts(page, selector):
    return [tag.text for tag in BeautifulSoup(page, "html.parser").select(selector)]


def awkward(alphabet, count=100):
    chance = random.Random(0)
    return [" ".join(("".join(chance.choices(alphabet, k=8)) + "x").split()) for _ in range(count)]


def test_the_worksheet_has_the_corrections_and_the_files_name(export):
    page = export(ROWS, "a.html")
    assert texts(page, "h1") == ["Old mill", "Answer key: Old mill"]
    assert texts(page, ".text") == []  # a sentence would show its answer
    assert texts(page, ".questions li") == [row[3] for row in ROWS]
    assert texts(page, "#key strong") == ["Zoë", "-5 °C", "the Danube"]
    bare = export(ROWS, "a.html", "--no-lesson", "--title", "<b>Mills</b>")
    assert (texts(bare, ".text"), texts(bare, "h1")[0]) == ([], "<b>Mills</b>")


def test_questions_go_under_their_paragraphs_of_the_lesson(export, tmp_path):
    lesson = tmp_path / "lesson.txt"
    lesson.write_text("It froze at -5 °C. The wheel stood.\n\nSpring came.\n\nZoë built the mill.", "utf-8")
    page = export(ROWS, "a.html", "--lesson", lesson)
    first, second, third = lesson.read_text("utf-8").split("\n\n")
    assert texts(page, ".text, .questions li") == [first, ROWS[1][3], second, third, ROWS[0][3], ROWS[2][3]]
    assert texts(page, "#key strong") == ["-5 °C", "Zoë", "the Danube"]
    lesson.write_text("Spring came.")
    with pytest.raises(QgitError, match="none of the sentences"):
        export(ROWS, "a.html", "--lesson", lesson)


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_quiz(export, command, tmp_path):
    clean = export(ROWS, "a.gift")
    saved = [[row[3], row[2], "mine"] for row in [ROWS[0], [""] * 5, *ROWS[1:]]]
    saved[1][2] = ""
    with pytest.warns(QgitWarning, match="not exported: notes.$"):
        assert export(saved, "a.txt", header=["Question", "Answer", "Notes"], separator=";") == clean
    book = openpyxl.Workbook()
    for row in [HEADER, *ROWS]:
        book.active.append(row)
    book.save(tmp_path / "old_mill.xlsx")
    command("export", tmp_path / "old_mill.xlsx", "--output", tmp_path / "b.gift")
    assert (tmp_path / "b.gift").read_text("utf-8") == clean


def test_another_parser_reads_the_gift_back(export):
    # That parser leaves a doubled backslash as it is, so the next test has those.
    wanted = awkward([*"bc ~=#{}:/<&\n", "::", "//", "$CATEGORY:"])
    parsed = gift.parse(export([["", "", text, text, ""] for text in wanted], "a.gift")).questions
    assert [question.text for question in parsed] == [f"[plain]{text}" for text in wanted]
    assert {repr(question.answer) for question in parsed} == {"Short()"}
    keys = [[option.text.replace("\\", "") for option in question.answer.options] for question in parsed]
    assert keys == [[text] for text in wanted]


@pytest.mark.parametrize(
    ("answer", "written"),
    [
        ("the Danube", "=the Danube =Danube"),
        ("a meander", "=a meander =meander"),
        ("A 1,200 m wall", "=A 1,200 m wall =1,200 m wall =A 1200 m wall =1200 m wall"),
        ("Ohm’s law", "=Ohm’s law =Ohm's law"),
        ("−15", "=−15 =-15"),
        ("1914–18", "=1914–18 =1914-18"),
        ("CO₂", "=CO₂ =CO2"),
        ("Kovač", "=Kovač =Kovac"),
        ("10⁶ ≠ 1,5", "=10⁶ ≠ 1,5"),
        (r"C:\new", r"=C\:\\new"),
        ("l*w", r"=l\\*w"),
        ("a->b", "=a-*>b"),
        ("%50% off", "=%100%%50% off"),
        ("[html]x", "=[plain][html]x"),
    ],
)
def test_a_key_means_nothing_else_to_moodle(export, answer, written):
    assert export([["", "", answer, "What?", ""]], "a.gift") == f"::Old mill 1::[plain]What? {{{written}}}\n"


def test_cards_keep_their_text(export):
    wanted = awkward([*'ab \t\n"#=<>&', "[sound:a.mp3]", "&amp;"])
    lines = export([["", "", text, text, ""] for text in wanted], "a.tsv").splitlines()
    assert lines[:2] == ["#separator:tab", "#html:true"]
    assert not any(line[0] in "#=" or "<" in line or "[sound:" in line for line in lines[2:])
    cards = [list(map(html.unescape, card)) for card in csv.reader(lines[2:], delimiter="\t")]
    assert cards == [[text, text] for text in wanted]


def test_the_guard_against_formulas_comes_off_again(export):
    wanted = awkward("a=+-@; ")
    rows = list(csv.reader(export([["", "", text, "Why?", ""] for text in wanted], "a.csv").splitlines()))
    assert not any(row[2][0] in "=+-@" for row in rows)
    assert texts(export(rows[1:], "a.html", header=rows[0]), "#key strong") == wanted


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "has no questions"),
        ([ROWS[0], ["3", "It froze.", "", "When?", ""]], "Question 2 .* no answer"),
        ([["3", "It froze.", "ice", " ", ""]], "Question 1 .* no question"),
        ([["3", "Add 1/2 cup.", "02-Jan", "How much?", ""]], "made its answer a date"),
        ([[*ROWS[0], "stray"]], "more cells"),
    ],
)
def test_a_faulty_row_is_named_and_the_old_output_stays(export, tmp_path, rows, message):
    (tmp_path / "a.gift").write_text("old")
    with pytest.raises(QgitError, match=message):
        export(rows, "a.gift")
    assert (tmp_path / "a.gift").read_text() == "old"


def test_every_number_that_a_spreadsheet_changed_is_named(export):
    changed = {"3/4": "03/04/27", "0042": "42", "2.50": "2.5", "9,000": "9000", "2:1": "02:01:00 AM"}
    changed |= {"5%": "5.00%", "$30": "$30.00", "2E3": "2.00E+03", "May 1945": "May-45"}
    kept = [["", "It sank to −8 in the 1990s.", key, "What?", ""] for key in ("-8", "1990", "eight")]
    kept.append(["", "", "12", "What is 3 times 4?", ""])
    with pytest.raises(QgitError) as error:
        export([*kept, *(["", f"It is {was}.", key, "What?", ""] for was, key in changed.items())], "a.gift")
    assert all(key in line for key, line in zip(changed.values(), str(error.value).splitlines(), strict=True))
    assert texts(export(kept, "a.html"), "#key strong") == [row[2] for row in kept]


def test_of_two_commands_that_write_one_new_file_only_the_first_succeeds(command, tmp_path, monkeypatch):
    def write_after_another(_):
        (tmp_path / "a.gift").write_text("the other's")
        return "mine"

    monkeypatch.setitem(WRITERS, ".gift", write_after_another)
    (tmp_path / "a.csv").write_text("question,answer\nWho?,Ana\n")
    with pytest.raises(QgitError, match="exists"):
        command("export", tmp_path / "a.csv", "--output", tmp_path / "a.gift")
    assert (tmp_path / "a.gift").read_text() == "the other's"


def test_neither_input_is_ever_the_output(export, command, tmp_path):
    (tmp_path / "lesson.html").write_text("<p>Zoë built the mill.", "utf-8")
    (tmp_path / "link.html").symlink_to("lesson.html")
    for name in ("old_mill.csv", "lesson.html", "link.html"):
        with pytest.raises(QgitError, match="is the input"):
            export(ROWS, name, "--lesson", tmp_path / "lesson.html")
    with pytest.raises(QgitError, match="is the input"):
        command("ask", "--input", tmp_path / "lesson.html", "--output", tmp_path / "link.html", "--replace")


def test_no_model_is_loaded(tmp_path):
    (tmp_path / "a.csv").write_text("question,answer\nWho?,Ana\n")
    code = (
        "import sys; from qgit_lib.cli import app; app(['export', 'a.csv', '--output', 'a.gift'], "
        "standalone_mode=False); assert not {'torch', 'transformers', 'spacy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert "{=Ana}" in (tmp_path / "a.gift").read_text()
