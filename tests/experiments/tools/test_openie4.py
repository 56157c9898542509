"""Open IE 4's driver, against a stand-in for Java that can be told to crash or stall."""

import random
import sys

import pytest

from qgit_lib import workers
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import notation, openie
from qgit_lib.experiments.tools import record_openie
from qgit_lib.relations import Relation

STAND_IN = f"""#!{sys.executable}
import json, os, sys, time
print('"ready"', flush=True)
for line in sys.stdin:
    sentence = json.loads(line)["sentence"]
    with open(os.environ["ASKED"], "a") as asked:
        print(sentence, file=asked)
    if "crash" in sentence:
        os._exit(1)
    time.sleep(60 * ("stall" in sentence))
    subject, verb, rest = sentence.split(" ", 2)
    kinds = dict(zip([subject, "[is] " + verb, rest], ["SimpleArgument", "Relation", "SimpleArgument"]))
    row = ["0.87654", "", *(f"{{kind}}({{text}},List([0, 1)))" for text, kind in kinds.items()), sentence]
    print(json.dumps(None if "throw" in sentence else "\\t".join(row) + "\\n"), flush=True)
"""


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """The sentences that the stand-in has been given."""
    for path in (tmp_path / "java/bin/jjs", tmp_path / "java/jars/openie/openie-test.jar"):
        path.parent.mkdir(parents=True)
        path.write_text(STAND_IN)
        path.chmod(0o755)
    for name, path in {"QGIT_JAVA": "java", "ASKED": "asked", "QGIT_CACHE": "cache"}.items():
        monkeypatch.setenv(name, str(tmp_path / path))
    monkeypatch.setattr(record_openie, "PATIENCE", 1.0)
    return lambda: (tmp_path / "asked").read_text().splitlines()


def test_it_survives_bad_sentences_and_records_the_rest(asked, tmp_path, on_sample, example_of, monkeypatch):
    texts = [
        "Ada built mills",
        "Bo will crash",
        "Cy will stall",
        "Di will throw",
        "Ed sold wool",
        "Fay may crash",
    ]
    examples = [example_of(f"*{text}") for text in [*texts, "Never seen"]]
    monkeypatch.setattr(record_openie, "load_examples", lambda *_: examples[:-1])
    run = record_openie.record(tmp_path)
    assert (run.record["sentences"], run.record["failed"]) == (6, 4) and asked() == texts
    found = [list(example.alternatives) for example in openie.with_openie(examples, tmp_path)]
    wanted = [Relation((0,), ("is", 1), ((2,),), 0.877)]
    assert found == [wanted, [], [], [], wanted, [], []]
    assert "Ada" not in run.table("relations").to_csv()
    monkeypatch.setattr(openie, "du_source", lambda: "another corpus")
    assert openie.with_openie(examples, tmp_path) is None


def test_it_resumes_after_a_kill_in_the_middle_of_a_line(asked, tmp_path):
    journal, texts = (
        tmp_path / "journal",
        ["Ada built mills", "Bo will crash", "Ed sold wool", "Flo sang songs"],
    )
    first = record_openie.extract(texts, journal)
    journal.write_bytes(journal.read_bytes()[:-20])
    assert record_openie.extract(texts, journal) == first == record_openie.extract(texts, journal)
    assert asked() == [*texts, texts[-1]]


def test_a_tool_that_always_stops_is_an_error_and_loses_no_sentence(asked, tmp_path):
    with pytest.raises(workers.WorkerStopped, match="Open IE"):
        record_openie.extract([f"Number {n} crash" for n in range(9)], tmp_path / "journal")
    assert len(asked()) == record_openie.MOST_IN_A_ROW and not (tmp_path / "journal").read_text()


def test_a_missing_tool_names_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("QGIT_JAVA", str(tmp_path))
    with pytest.raises(QgitError, match="make java"):
        record_openie.record(tmp_path)


def test_any_relation_survives_its_notation():
    draw = random.Random(0)
    for _ in range(500):
        pieces = [*range(6), *range(6), "is", "a b", "1-2", "=;,", "é"]
        phrases = [tuple(draw.choices(pieces, k=draw.randrange(5))) for _ in range(draw.randrange(2, 5))]
        relation = Relation(phrases[0], phrases[1], tuple(phrases[2:]), draw.random())
        assert notation.read(notation.write([relation] * 2)) == [relation] * 2
    assert notation.write([Relation((0, 1, 2), ("is", 3), ((5, 6),), 0.93)]) == "0.93;0-2;=is,3;5-6"
