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

from qgit_lib.errors import QgitError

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
    assert export(saved, "a.gift", header=["Question", "Answer", "Notes"], separator=";") == clean
    book = openpyxl.Workbook()
    for row in [HEADER, *ROWS]:
        book.active.append(row)
    book.save(tmp_path / "old_mill.xlsx")
    command("export", tmp_path / "old_mill.xlsx", "--output", tmp_path / "b.gift")
    assert (tmp_path / "b.gift").read_text("utf-8") == clean


def test_another_parser_reads_the_gift_back(export):
    # That parser leaves a doubled backslash as it is, so the next test has those.
    wanted = awkward([*"ab ~=#{}:/<&\n", "::", "//", "$CATEGORY:"])
    parsed = gift.parse(export([["", "", text, text, ""] for text in wanted], "a.gift")).questions
    assert [question.text for question in parsed] == [f"[plain]{text}" for text in wanted]
    assert {repr(question.answer) for question in parsed} == {"Short()"}
    keys = [[option.text.replace("\\", "") for option in question.answer.options] for question in parsed]
    assert keys == [[text] for text in wanted]


@pytest.mark.parametrize(
    ("answer", "written"),
    [
        ("the Danube", "=the Danube =Danube"),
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


def test_neither_input_is_ever_the_output(export, tmp_path):
    (tmp_path / "lesson.html").write_text("<p>Zoë built the mill.", "utf-8")
    for name in ("old_mill.csv", "lesson.html"):
        with pytest.raises(QgitError, match="is the input"):
            export(ROWS, name, "--lesson", tmp_path / "lesson.html")


def test_no_model_is_loaded(tmp_path):
    (tmp_path / "a.csv").write_text("question,answer\nWho?,Ana\n")
    code = (
        "import sys; from qgit_lib.cli import app; app(['export', 'a.csv', '--output', 'a.gift'], "
        "standalone_mode=False); assert not {'torch', 'transformers', 'spacy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert "{=Ana}" in (tmp_path / "a.gift").read_text()
