import csv
import gzip
import io
import json
import random
import tracemalloc

import pytest

from qgit_lib import corpora
from qgit_lib.errors import QgitError
from qgit_lib.questions import squad
from qgit_lib.questions.scoring.files import read_predictions
from qgit_lib.rows import Row, read_rows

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


def test_plain_text(read):
    wrapped = "The tower, which was built of granite on the northern tip of\nSelby Island, opened in 1847."
    rows = read("notes.txt", f"Text\n\nIt rained, then; it stopped.\n{wrapped}\n\n\nThe end")
    texts = ["Text", "It rained, then; it stopped.", wrapped.replace("\n", " "), "The end"]
    assert rows == [Row(str(number), text) for number, text in enumerate(texts, 1)]


def test_commas_in_a_single_column_are_text(read):
    assert [row.text for row in read("one.csv", 'text\nYes, it is.\n"No, not so."')] == [
        "Yes, it is.",
        "No, not so.",
    ]


def test_a_fence_inside_a_cell_is_text(read):
    text = "Type:\n```\nmake\n```\nThen wait."
    assert read("a.csv", f'text\n"{text}"\n') == [Row("1", text)]


def test_stray_quotation_marks_swallow_no_rows(read):
    texts = ['"Halo" is a song.', '"It never closes.', "Plain.", 'He said "no".']
    assert [row.text for row in read("a.tsv", "text\tanswer\n" + "\tx\n".join(texts))] == texts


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
    [
        ("a.csv", "", "no rows"),
        ("a.json", "// notes\n" + json.dumps(OBJECTS), "not valid JSON"),
        ("a.csv", "text,answer\n", "no rows"),
        (
            "a.csv",
            "passage,answer\nHe did.,He\n",
            "names context or text or sentence, but has 'passage,answer'",
        ),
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
    path = corpora.locate(squad.DEV_FILE, sample=True)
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


@pytest.mark.parametrize("suffix", ["txt", "csv", "jsonl", "json"])
def test_memory_does_not_grow_with_the_file(tmp_path, suffix):
    text, count = "word " * 1000 + ".", 1000
    article = {"paragraphs": [{"context": text, "qas": [{"question": "Why?"}]}]}
    path = tmp_path / f"long.{suffix}"
    contents = {
        "txt": f"{text}\n" * count,
        "csv": "text\n" + f"{text}\n" * count,
        "jsonl": (json.dumps({"text": text}) + "\n") * count,
        "json": json.dumps({"data": [article] * count}),
    }
    path.write_text(contents[suffix])
    tracemalloc.start()
    try:
        assert sum(row.text == text for row in read_rows(path)) == count
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()
