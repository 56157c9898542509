import csv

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


@pytest.mark.filterwarnings("error::qgit_lib.errors.QgitWarning")
def test_a_heading_is_printed_with_no_question_and_no_warning(command, tmp_path):
    (tmp_path / "lesson.md").write_text("# The Bakery\n\nAna Kovač opened the bakery in 1998.\n")
    call = "ask", "--input", tmp_path / "lesson.md", "--model", "to-the-point", "--top", 1
    command(*call, "--output", path := tmp_path / "out.html")
    page = BeautifulSoup(path.read_bytes(), "html.parser")
    assert (page.select(".text")[0].text, len(page.select(".questions li"))) == ("The Bakery", 1)
