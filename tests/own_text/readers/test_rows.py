import csv
import datetime
import gzip
import io
import json
import random
import tracemalloc

import openpyxl
import pytest

from qgit_lib import corpora
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.readers.files import read_rows
from qgit_lib.own_text.readers.records import Row
from qgit_lib.own_text.scoring import read_predictions
from qgit_lib.questions import squad

TEXT = 'In 1990, Zoë said "go"; we went.'
ROWS = [Row("7", TEXT, "1990", 3), Row("8", "It rained.")]
QUOTED = '"In 1990, Zoë said ""go""; we went."'
CSV = f"id,context,answer,answer_start\n7,{QUOTED},1990,3\n8,It rained.,,\n"
OBJECTS = [{"id": 7, "text": TEXT, "answer": 1990, "answer_start": 3.0}, {"id": 8.0, "text": "It rained."}]
LINES = "".join(json.dumps(one) + "\n" for one in OBJECTS)


@pytest.fixture
def read(tmp_path):
    def run(name, content, **options):
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(data)
        return list(read_rows(tmp_path / name, **options))

    return run


SPELLINGS = {
    "clean.csv": CSV,
    "windows.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "titled.csv": "Text,,,\nMade in May\n\n" + CSV.replace("\n", "\n,,,\n\n"),
    "joined.csv": CSV.replace("\n8", "\nid,context,answer,answer_start\n8"),
    "german.csv": f"sep=;\nID;Sentence;Answer;Answer Start;\n7;{QUOTED};1990;3,0;\n8;It rained.\n",
    "typed.csv": f"id, text, answer, answerStart\n7, {QUOTED}, 1990 , 3\n8, It rained., , n/a",
    "pandas.tsv": f"\tid\tanswer_start\tanswer\ttext\n0\t7\t3.0\t1990\t{QUOTED}\n1\t8\t\t\tIt rained.\n",
    "excel.txt": f"id\ttext\tanswer\tanswer_start\n7\t{TEXT}\t1990\t3\n8\tIt rained.\n",
    "titled.txt": "My rows\n\n" + CSV,
    "table.md": f"# Rows\n\n|id|text|answer|answer_start|\n|-|-|-|-|\n|7|{TEXT}|1990|3|\n|8|It rained.|||\n",
    "lines.jsonl": "\n" + LINES.replace("\n", "\r\n\r\n"),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "fenced.txt": f"\n```\n{LINES}```",
    "fenced.json": f"```json\n{json.dumps(OBJECTS, indent=1)}\n```\n",
    "lines.json": LINES,
    "pretty.jsonl": "".join(json.dumps(one, indent=2) + "\n" for one in OBJECTS),
    "array.json": json.dumps(OBJECTS, indent=1),
    "data.json": json.dumps({"version": {"of": [1]}, "data": OBJECTS}),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_rows(read, name):
    assert read(name, SPELLINGS[name]) == ROWS


@pytest.mark.parametrize("separator", ",;\t")
def test_whatever_a_csv_writer_writes_is_read_back(read, separator):
    chance = random.Random(0)
    texts = [
        "x" + "".join(chance.choices("ab ,;\t\n\"'é\u2028", k=chance.randint(0, 12))) for _ in range(300)
    ]
    texts.append("long " * 200_000)
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert [row.text for row in read("any.csv", file.getvalue())] == texts


@pytest.mark.parametrize("offset", ["1210", "1210.0", "1210,00", "1,210", "1.210", "1 210", "1.21E+03"])
def test_offsets_as_spreadsheets_write_them(read, offset):
    assert read("a.csv", f"text;answer;answer_start\nHe did.;He;{offset}")[0].answer_start == 1210


@pytest.mark.parametrize("column", ["Correct Answer", "answer_text", "answers"])
@pytest.mark.parametrize("text", ["paragraph", "Passage", "page_content", "Content"])
def test_other_names_for_the_columns(read, text, column):
    assert read("a.csv", f"{text},{column}\nHe did.,He\n") == [Row("1", "He did.", "He")]


@pytest.mark.parametrize(
    "cell",
    [
        "{'text': array(['1990', 'In 1990'], dtype=object), 'answer_start': array([3, 0], dtype=int32)}",
        "{'text': ['1990'], 'answer_start': [3]}",
        json.dumps([{"text": "1990", "answer_start": 3}]),
    ],
)
def test_the_answers_that_a_dataset_exports_into_a_cell(read, cell):
    file = io.StringIO()
    csv.writer(file).writerows([("id", "context", "answers"), (7, TEXT, cell)])
    assert read("a.csv", file.getvalue()) == ROWS[:1]


def test_an_answer_in_an_unknown_column_is_never_passed_over(read):
    content = "context,Gold Answer\nHe did.,He\n"
    with pytest.raises(QgitError, match="has the column gold_answer, but none named answer"):
        read("a.csv", content)
    assert read("a.csv", content, ignored=("answer",)) == [Row("1", "He did.")]
    assert read("a.csv", "context,answer,correct_answer\nHe did.,,He\n") == [Row("1", "He did.", "He")]
    assert read("a.csv", "context,answer_type,answer\nHe did.,person\n") == [Row("1", "He did.")]


def test_a_workbook_is_read_as_its_cells_show(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Quiz, May"], [], ["ID", "Context", "Answer", "Answer Start"], [7, TEXT, 1990, 3.0], []):
        book.active.append(row)
    book.active.append([8, "It rained.", None, None, None, "a note beside the table"])
    book.create_sheet("Empty")
    book.create_sheet("Notes").append(["Checked in June"])
    (more := book.create_sheet("More")).append(["text", "answer"])
    more.append(["It rose by 7%.", 0.07])
    more["B2"].number_format = "0%"
    for answer, form in [(1200, '"$"#,##0'), (25000.5, "#,##0.00"), (datetime.date(1976, 7, 4), "d-mmm-yy")]:
        more.append(["Any.", answer])
        more.cell(more.max_row, 2).number_format = form
    book.save(tmp_path / "a.XLSX")
    with pytest.warns(QgitWarning, match="The sheet Notes .* is left out"):
        *rows, dated = read_rows(tmp_path / "a.XLSX")
    assert rows[:2] == ROWS and [row.answer for row in rows[2:]] == ["7%", "$1,200", "25,000.50"]
    assert "into a date" in dated.error
    with pytest.raises(QgitError, match="names question"):
        list(read_rows(tmp_path / "a.XLSX", required=("text", "question")))


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_every_json_value_is_read_and_a_rows_own_data_is_no_row(read, name):
    nested = [one | {"meta": {"data": [{"text": "tag"}]}, "data": [{"text": "tag"}]} for one in OBJECTS]
    assert read(name, "\n\n".join(map(json.dumps, nested))) == ROWS
    assert read(name, "\n".join(json.dumps([one]) for one in OBJECTS)) == ROWS
    squads = (
        {"data": [{"title": "T", "paragraphs": [{"context": one["text"], "qas": [one]}]}], "version": "1"}
        for one in OBJECTS
    )
    assert read(name, "\n".join(map(json.dumps, squads))) == ROWS


def test_commas_in_a_single_column_are_text(read):
    assert [row.text for row in read("one.csv", 'text\nYes, it is.\n"No, not so."')] == [
        "Yes, it is.",
        "No, not so.",
    ]


def test_a_fence_inside_a_cell_is_text(read):
    text = "Type:\n```\nmake\n```\nThen wait."
    for fence in ("", "```\n"):
        assert read("a.csv", f'{fence}text\n"{text}"\n{fence}') == [Row("1", text)]


def test_stray_quotation_marks_swallow_no_rows(read):
    texts = [
        '"Halo" is a song.',
        '"It never closes.',
        "Plain.",
        'He said "no".',
        '"Open.',
        "Plain.",
        'It is 12"',
    ]
    assert [row.text for row in read("a.tsv", "text\tanswer\n" + "\tx\n".join([*texts, ""]))] == texts
    numbered = "".join(f"q{n},{text},x\n" for n, text in enumerate(texts))
    assert [row.text for row in read("a.csv", "id,text,answer\n" + numbered)] == texts


@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("a.csv", "9,Yes, he did.,he,5", "Line 2 has more cells"),
        ("a.csv", "9,,he,5", "no context"),
        ("a.csv", "9,He did.,He,1.5", "'1.5' is not a whole number"),
        ("a.jsonl", '{"id": 9, "text": ', "Line 1 is not valid JSON"),
        ("a.csv", "9,He did.,He,12.000", "not a whole number"),
        ("a.jsonl", "12", "Expected a JSON object"),
        ("a.jsonl", '{"text": ["a"]}', "should be text"),
        ("a.jsonl", '{"text": "\\ud83d"}', "surrogate"),
        ("a.jsonl", '{"context": "a", "answers": {"text": [], "answer_start": []}}', "unanswerable"),
    ],
)
def test_a_bad_row_fails_alone(read, name, bad, message):
    content = CSV.replace("\n", f"\n{bad}\n", 1) if name == "a.csv" else f"{bad}\n{LINES}"
    first, *rest = read(name, content)
    assert message in first.error
    assert rest == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    ids=lambda value: str(value)[:30],
    argvalues=[
        ("a.csv", "", "no rows"),
        ("a.json", "// notes\n" + json.dumps(OBJECTS), "not valid JSON"),
        ("a.csv", "text,answer\n", "no rows"),
        (
            "a.csv",
            "body,answer\nHe did.,He\n",
            "names context .or text, sentence, .*, page_content, content., but has 'body, answer'",
        ),
        ("a.json", json.dumps(OBJECTS) + "\nand more", "not valid JSON, near 'and more'"),
        ("a.DOC", b"\xd0\xcf", "word processor"),
        ("a.sbv", "Any text.", "is subtitles, which qgit does not read"),
        ("a.txt", "1\n00:00:01,200 --> 00:00:04,000\nThe lens, which\n", "is subtitles"),
        ("a.txt", "0:00:01.200,0:00:04.000\nThe lens, which\n", "is subtitles"),
        ("a.xlsx", CSV, "cannot be read as an Excel workbook"),
        ("a.txt", "It rained all day.\n" + CSV, "could be prose or a table, since line 2"),
        ("a.md", "a " * 5_000_001, "past the limit"),
        ("a.csv", "text,Text\na,b\n", "two columns named text"),
        ("a.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-12], "cannot be read"),
        ("a.json", json.dumps({"data": OBJECTS})[:-9], "cut off"),
    ],
)
def test_an_unusable_file_names_the_cause(read, name, content, message):
    with pytest.raises(QgitError, match=message):
        read(name, content)


def test_required_columns(read):
    with pytest.raises(QgitError, match="names question"):
        read("a.csv", CSV, required=("text", "question"))
    assert read("a.tsv", "id\tquestion\nq\t\n", required=("id", "question")) == [Row("q")]


def test_squad_json():
    path = corpora.SAMPLE / squad.DEV_FILE
    firsts = [answers[0] for answers in squad.read_squad(path)]
    assert list(read_rows(path)) == [
        Row(a.id, a.context, a.answer, a.answer_start, a.question) for a in firsts
    ]


def test_a_prediction_is_read_whatever_stands_beside_it(tmp_path):
    rows = [{"answers": []}, {"answer_start": "soon"}, {"context": ["a", "b"]}]
    text = json.dumps([{"id": i, "question": "Why?"} | row for i, row in enumerate(rows)])
    (tmp_path / "a.json").write_text(text)
    assert read_predictions(tmp_path / "a.json") == [("0", "Why?"), ("1", "Why?"), ("2", "Why?")]


def test_squad_2_and_its_flat_form(read):
    qas = [
        {"id": 1, "question": "Why?", "answers": [], "is_impossible": True},
        {"id": 2, "question": "When?", "answers": [{"text": " 1990", "answer_start": "2"}]},
    ]
    first, second = read("a.json", json.dumps({"data": [{"paragraphs": [{"context": TEXT, "qas": qas}]}]}))
    assert (first.id, "unanswerable" in first.error) == ("1", True)
    assert second == Row("2", TEXT, "1990", 3, "When?")
    flat = {
        "id": "2",
        "context": TEXT,
        "question": "When?",
        "answers": {"text": ["1990"], "answer_start": [3]},
    }
    assert read("a.jsonl", json.dumps(flat)) == [second]


@pytest.mark.parametrize("suffix", ["txt", "csv", "jsonl"])
def test_memory_does_not_grow_with_the_file(tmp_path, suffix):
    text, count = "word " * 1000 + ".", 1000
    path = tmp_path / f"long.{suffix}"
    contents = {
        "txt": f"{text}\n" * count,
        "csv": "text\n" + f"{text}\n" * count,
        "jsonl": (json.dumps({"text": text}) + "\n") * count,
    }
    path.write_text(contents[suffix])
    tracemalloc.start()
    try:
        assert sum(row.text == text for row in read_rows(path)) == count
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()
