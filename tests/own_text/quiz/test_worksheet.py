import csv
import os
import subprocess
import sys

import pytest
from bs4 import BeautifulSoup

from qgit_lib.errors import QgitError

TEXTS = ['=HYPERLINK("x") paid Zoë in 1998;+2 later.', "Bo sold <script>x</script> & {{ 1 }} in 2004."]


@pytest.fixture
def ask(command, tmp_path):
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("id", "context", "answer"), ("@a", TEXTS[0], "Zoë"), ("b", TEXTS[1], 2004)]
        )
    call = "ask", "--input", tmp_path / "rows.csv", "--model", "to-the-point", "--json", "--output"
    return lambda *more: command(*call, *more)[1]


def test_no_cell_of_the_table_is_a_formula(ask, tmp_path):
    printed = ask(path := tmp_path / "out.CSV")
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [list(row) for row in rows] == [list(record) for record in printed]
    assert (rows[0]["id"], rows[0]["answer"]) == ("'@a", "Zoë")
    assert [row["sentence"] for row in rows] == ["'" + TEXTS[0].replace(";+", ";'+"), TEXTS[1]]


def test_the_worksheet_has_the_texts_as_text_and_the_answers_only_in_its_key(ask, tmp_path):
    printed = ask(path := tmp_path / "out.html")
    page = BeautifulSoup(path.read_bytes(), "html.parser")
    assert [text.text for text in page.select(".text")] == TEXTS and not page.find("script")
    assert [item.text for item in page.select(".questions li")] == [record["question"] for record in printed]
    assert [own["start"] for own in page.select(".questions")] == ["1", "2"]
    assert [answer.text for answer in page.select("#key strong")] == ["Zoë", "2004"]


def test_no_file_is_replaced_unasked(ask, tmp_path):
    (path := tmp_path / "mine.html").write_text("mine")
    with pytest.raises(QgitError, match="--replace"):
        ask(path)
    with pytest.raises(QgitError, match="must end in .csv"):
        ask(tmp_path / "out.docx")
    assert path.read_text() == "mine"
    ask(path, "--replace")
    assert "Answer key" in path.read_text()


def test_a_closed_pipe_does_not_stop_the_output_file(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    call = (
        "ask",
        "Ana opened the bakery in 1998.",
        "--model",
        "to-the-point",
        "--output",
        tmp_path / "out.csv",
    )
    assert subprocess.run([sys.executable, "-m", "qgit_lib", *call], stdout=writer).returncode == 0
    assert "1998" in (tmp_path / "out.csv").read_text()


def test_after_a_bad_byte_the_user_hears_that_nothing_was_written(ask, tmp_path, caplog):
    with (tmp_path / "rows.csv").open("ab") as file:
        file.write(b"\n" * 100_000 + b"c,caf\xe9,x\n")
    with pytest.raises(QgitError, match="not UTF-8"):
        ask(tmp_path / "out.csv")
    assert "out.csv was not written" in caplog.text and not (tmp_path / "out.csv").exists()


@pytest.mark.filterwarnings("error::qgit_lib.errors.QgitWarning")
@pytest.mark.parametrize("options", [(), ("--no-lesson",)])
def test_export_prints_the_worksheet_that_ask_did(command, tmp_path, options):
    lesson = tmp_path / "lesson.md"
    lesson.write_text("# The Bakery\n\n## Ana opened it in May.\n\nAna Kovač opened the bakery in 1998.\n")
    call = "ask", "--input", lesson, "--model", "to-the-point", "--top", 1, "--output"
    command(*call, path := tmp_path / "out.html", *options)
    page = BeautifulSoup(path.read_bytes(), "html.parser")
    assert (page.title.text, page.h1.text, len(page.select(".questions li"))) == (
        "The Bakery",
        "The Bakery",
        1,
    )
    printed = [] if options else ["Ana opened it in May.", "Ana Kovač opened the bakery in 1998."]
    assert [text.text for text in page.select("h2, .text")] == printed

    command(*call, tmp_path / "quiz.csv")
    command(
        "export", tmp_path / "quiz.csv", "--lesson", lesson, "--output", tmp_path / "again.html", *options
    )
    assert (tmp_path / "again.html").read_text() == path.read_text()
