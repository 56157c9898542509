import gzip
import json
import random
from contextlib import suppress
from dataclasses import asdict

import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import qgit_lib
from qgit_lib.cli import app
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded.run_writer import add_table
from qgit_lib.own_text.scoring import read_aligned, read_predictions
from qgit_lib.questions import runs, splits, squad
from qgit_lib.questions.config import Config


@pytest.fixture
def items(on_sample):
    return squad.items("du", "test")


def write(folder, **texts):
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    return [folder / name for name in texts]


@pytest.fixture
def score(on_sample, tmp_path, monkeypatch):
    """Run `qgit score --split du` on (id, question) rows, with the sample standing in for SQuAD."""
    test = splits.load_split("du", "test")
    test["kept"] = test.index % 4 > 0  # the real filter keeps all of the sample's test rows
    monkeypatch.setattr(splits, "load_split", lambda split, part: test)

    def run(rows, *options):
        path = tmp_path / "predictions.tsv.gz"
        table = pd.DataFrame(rows, columns=["ID", "Question"]).to_csv(sep="\t", index=False)
        path.write_bytes(gzip.compress(table.encode()))
        arguments = ["score", str(path), "--split", "du", *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    run.test = test
    return run


def test_cased_predictions_are_matched_by_id(score, items):
    result = json.loads(score([(item.id, item.question) for item in reversed(items)], "--json"))
    for protocol in ("per_question", "grouped"):
        assert list(result[protocol]) == ["B1", "B2", "B3", "B4", "METEOR", "ROUGE-L"]
        assert list(result[protocol].values()) == pytest.approx([100] * 6)
    assert result["items"]["grouped"] < result["items"]["per_question"] == len(items)


def test_the_filtered_score_leaves_out_what_the_filter_drops(score):
    rows = [(row.id, row.question if row.kept else "") for row in score.test.itertuples()]
    result = json.loads(score(rows, "--json"))
    assert result["per_question"]["B4"] < 99
    assert result["filtered"]["per_question"]["B4"] == pytest.approx(100)


def test_faulty_ids_are_all_named(score, items):
    rows = [(item.id, "Why?") for item in items[1:]] + [(items[2].id, "How?"), ("stray", "Who?")]
    with pytest.raises(QgitError) as caught:
        score(rows)
    for part in (f"1 missing: {items[0].id}", "1 unknown: stray", f"1 repeated: {items[2].id}"):
        assert part in str(caught.value)


def test_against_a_run(score, items, tmp_path):
    run = tmp_path / "run"
    run.mkdir()
    (run / "run.json").write_text(json.dumps({"format": 1, "split": "du", "config": asdict(Config())}))
    table = pd.DataFrame({"id": [item.id for item in items], "question": "who ?"})
    add_table(runs.load_run(run), "predictions", table)
    rows = [(item.id, item.question) for item in items]
    b1 = json.loads(score(rows, "--against", str(run), "--no-seeds", "--json"))["baselines"][0][
        "per_question"
    ]["B1"]
    assert b1["difference"] == pytest.approx(100 - b1["score"])
    assert 0 < b1["low"] < b1["difference"] < b1["high"]
    assert f"{b1['difference']:+.2f}" in score(rows, "--against", str(run), "--metric", "B1")


def test_a_formula_that_was_never_computed_is_no_empty_prediction(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "question"])
    book.active.append(["a", '="Who" & "?"'])
    book.save(tmp_path / "mine.xlsx")
    with pytest.raises(QgitError, match="row 1: The question is a formula with no stored value"):
        read_predictions(tmp_path / "mine.xlsx")


def test_a_recorded_file_is_read_as_it_was_written(tmp_path):
    questions = ['" halo " is what ?', '" halo ?', "na", 'who sang " halo " ?', ""]
    table = pd.DataFrame({"id": list("12345"), "question": questions})
    add_table(runs.QuestionRun(tmp_path, {}), "predictions", table)
    assert read_predictions(tmp_path / "predictions.tsv.gz") == list(zip("12345", questions, strict=True))


def test_aligned_lines_when_java_dies(qgit, tmp_path, fake_java):
    ours, theirs = write(tmp_path, ours="Who won the Cup?\r\n", theirs="who won the cup ?\n\n")
    done = qgit("score", ours, "--references", theirs, "--json", env={"PATH": fake_java("exit 1")})
    result = json.loads(done.stdout)
    assert (done.returncode, result["grouped"], result["per_question"]["METEOR"]) == (0, None, None)
    assert result["per_question"]["B4"] == pytest.approx(100)
    assert "METEOR is left out" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "either --split"),
        (["--split", "squad"], "Unknown split"),
        (["--split", "du"], "no file or run"),
        (["--split", "du", "--sources", "s"], "--sources goes with"),
        (["--references", "r", "--grouped"], "--grouped needs"),
        (["--split", "du", "--against", "t0.csv", "t1.csv"], "must stand together"),
        (["--references", "gold0.txt", "gold1.txt"], "must stand together"),
    ],
)
def test_unusable_calls(qgit, tmp_path, options, message):
    done = qgit("score", tmp_path / "absent.tsv", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def aligned(folder, ours, *theirs, sources=None):
    texts = {"ours": ours} | {f"gold{n}": text for n, text in enumerate(theirs)}
    predictions, *references = write(folder, **texts)
    test = read_aligned([predictions], references, *write(folder, sources=sources) if sources else [])
    return list(test[predictions]), list(test["question"]), list(test.get("sentence", []))


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("a\n\nc", ["x\ny\nz\n\n"], (["a", "", "c"], [["x"], ["y"], ["z"]])),
        ("a\n\n", ["x\ny\n"], (["a", ""], [["x"], ["y"]])),
        ("\ufeffa\r\n\r\nb\r\n", ["x\n\ny\n"], (["a", "b"], [["x"], ["y"]])),
        ("a\rb\nc\n", ["x\ny\rz\n"], (["a b", "c"], [["x"], ["y z"]])),
        ("a\rb\r", ["x\ny\n"], (["a", "b"], [["x"], ["y"]])),
        ("\x1b[1;32ma\x1b[0m\nb\0\n", ["x\ny\n"], (["a", "b"], [["x"], ["y"]])),
        ("a\u2028b\n", ["x\n"], (["a\u2028b"], [["x"]])),
        ("a\nb\n", ["x\n\n", "p\nq\n"], (["a", "b"], [["x", "p"], ["q"]])),
    ],
)
def test_line_n_is_scored_against_line_n(tmp_path, ours, theirs, expected):
    assert aligned(tmp_path, ours, *theirs)[:2] == expected


def test_wherever_lines_are_empty_none_is_shifted(tmp_path):
    chance, read = random.Random(0), 0
    for _ in range(300):
        ours, theirs, sources = (
            "".join(f"w{n}" * (chance.random() < 0.85) + "\n" for n in range(4)) for _ in "123"
        )
        with suppress(QgitError):
            for prediction, (reference,), source in zip(
                *aligned(tmp_path, ours, theirs, sources=sources), strict=True
            ):
                assert prediction in ("", reference) and source == reference
            read += 1
    assert 50 < read < 250


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ("a\n", "x\ny\n", "has 1; .* has 2"),
        ("a\n", "", "no references"),
        ("a\n\nc\nd\n", "a\nb\nc\n\n", "Line 4 of .*gold0 is empty"),
        ("id\tquestion\n", "x\n", "a table"),
        ("Question\nWho?\n", "Question\nWho?\n", "a table"),
        *(
            (
                "Who?\nWhy?\n",
                f"{form.format(1, 'Who?')}\n{form.format(2, 'Why?')}\n",
                "gold0 is a table or a list",
            )
            for form in (
                '{{"id": {}, "question": "{}"}}',
                "{}\t{}",
                "{},{}",
                "{}. {}",
                "Q{}: {}",
                "{} {}",
                "It rained.,{1}",
                '"{1}"',
                "| {} | {} |",
            )
        ),
    ],
)
def test_lines_that_do_not_align_or_are_not_plain_are_refused(tmp_path, ours, theirs, message):
    with pytest.raises(QgitError, match=message):
        aligned(tmp_path, ours, theirs)


def test_sentences_in_quotation_marks_are_sources(tmp_path):
    sources = ['"Go," he said, "now."', '"Stay."']
    assert aligned(tmp_path, "a\nb", "x\ny", sources="\n".join(sources))[2] == sources


def test_a_tables_extension_is_refused_as_lines(tmp_path):
    ours, theirs = write(tmp_path, **{"ours.txt": "Who?", "gold.csv": "Who?"})
    with pytest.raises(QgitError, match="gold.csv is a table"):
        read_aligned([ours], [theirs])


def test_several_references_score_as_dus_pooled_ones_do_in_any_order(tmp_path):
    ours = ["Who built the old mill?", "When did the school first open?"]
    first = ["Who built the mill by the weir?", "In which year did lessons start?"]
    second = ["Who owned the old mill?", "When did the school open its doors?"]
    files = write(tmp_path, ours="\n".join(ours), first="\n".join(first), second="\n".join(second))
    pooled = qgit_lib.score(ours * 2, first + second, ["a", "b"] * 2).grouped
    assert pooled["B1"] > max(qgit_lib.score(ours, one).per_question["B1"] for one in (first, second))
    listed = qgit_lib.score(ours, list(zip(first, second, strict=True)))
    assert listed.per_question == pytest.approx(pooled) and listed.signature.endswith("|refs:2")
    for a, b in (files[1:], files[:0:-1]):
        arguments = ["score", files[0], "--references", a, "--references", b, "--json"]
        printed = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout
        assert json.loads(printed)["per_question"] == pytest.approx(pooled)
