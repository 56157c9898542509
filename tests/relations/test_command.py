import json
from itertools import islice

import pytest

from qgit_lib import corpora
from qgit_lib.errors import QgitError
from qgit_lib.own_text import extracting
from qgit_lib.relations import carb

SENTENCES = corpora.SAMPLE / "carb/dev.txt"


def test_bad_lines_fail_alone(qgit, tmp_path):
    rows = [b"\xef\xbb\xbfZo\xc3\xab sold the boat.", b"", b"caf\xe9", b"a " * 401, b"x" * 50_000, b"Hello!"]
    (tmp_path / "in.txt").write_bytes(b"\r\n".join(rows))
    done = qgit("relations", tmp_path / "in.txt", env={"PYTHONIOENCODING": "ascii"}, encoding="utf-8")
    first, undecodable, long, endless, last = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1
    assert first["sentence"] == "Zoë sold the boat." and first["tokens"] == [
        "Zoë",
        "sold",
        "the",
        "boat",
        ".",
    ]
    assert first["relations"] == [
        {"subject": "Zoë", "predicate": "sold", "arguments": ["the boat"]}
        | {"confidence": pytest.approx(0.8, abs=0.2), "positions": [[0], [1], [2, 3]]}
    ]
    assert undecodable["id"] == "3" and "UTF-8" in undecodable["error"]
    assert "limit is 400" in long["error"] and "10,000 characters" in endless["error"]
    assert last["id"] == "6" and last["relations"] == []
    assert "Line 4" in done.stderr


def test_carb_rows_from_standard_input_are_the_benchmarks(qgit, tmp_path):
    done = qgit("relations", "-", "--tokenized", "--format", "carb", input=SENTENCES.read_text())
    assert done.returncode == 0
    (tmp_path / "out.tsv").write_text(done.stdout)
    rows = carb.read_tabbed(tmp_path / "out.tsv")
    benchmark = carb.rule_tuples(SENTENCES.read_text().splitlines())
    assert len(rows) > 12 and all(row in benchmark for row in rows)  # less those that are not asserted


@pytest.mark.parametrize(
    ("arguments", "message"), [((SENTENCES, "--extractor", "ollie"), "rules"), (("gone.txt",), "gone.txt")]
)
def test_an_unusable_call(qgit, arguments, message):
    done = qgit("relations", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("content", "message"), [(b" \n\n", "no sentences"), ("Hi".encode("utf-16"), "UTF-8")]
)
def test_an_unusable_file(tmp_path, content, message):
    (tmp_path / "in.txt").write_bytes(content)
    with pytest.raises(QgitError, match=message):
        list(extracting.extract_file(str(tmp_path / "in.txt")))


def test_lines_are_read_a_batch_at_a_time(tmp_path):
    """What is written after the first batch has come out is still read."""
    path = tmp_path / "in.txt"
    path.write_text("Birds sing.\n" * (extracting.BATCH + 1))
    stream = extracting.extract_file(str(path))
    assert len(list(islice(stream, 1))) == 1
    with path.open("a") as file:
        file.write("Dogs bark.\n")
    assert [line.text for line in stream][-1] == "Dogs bark."
