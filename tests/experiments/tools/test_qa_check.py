import re

import pandas as pd
import pytest

from qgit_lib.experiments.recorded import qa_check
from qgit_lib.experiments.recorded.run_writer import add_table
from qgit_lib.experiments.tools import record_qa
from qgit_lib.experiments.training import recording
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.experiments.training.preparing import split_pack
from qgit_lib.pretrained import reader
from qgit_lib.pretrained.grounding import invented
from qgit_lib.questions import splits, squad
from qgit_lib.questions.config import configure
from qgit_lib.questions.evaluation import Evaluation

TEXT = "In 1998, Maya's bakery sold 1,500 loaves in New York."


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("When did Maya sell 1,500 loaves in New York?", []),
        ("When did Madonna sell 500 loaves?", ["Madonna", "500"]),
        ("Where was the BAKERY in 1999, I wonder?", ["1999"]),
    ],
)
def test_only_names_and_numbers_that_the_text_lacks_are_invented(question, found):
    assert invented(question, TEXT) == found


def test_overlap_is_squads_f1():
    assert reader.overlap("The New York.", "new york") == 1
    assert reader.overlap("New York City", "York") == 0.5
    assert reader.overlap("the", "a") == reader.overlap("Leeds", "York") == 0


def test_the_qa_model_finds_answers_also_at_the_end_of_a_long_text():
    long = "The river runs past fields and woods. " * 120 + TEXT
    found = reader.replies(["How many loaves were sold?", "When did the bakery sell loaves?"], [long, TEXT])
    assert found == ["1,500", "1998"]


def test_a_record_scores_each_system_until_its_questions_change(on_sample, tmp_path, monkeypatch):
    config = configure("no-relation", "smoke")
    run = recording.record_run(config, load_pack(split_pack("zhou", config)), "cpu", tmp_path)
    answers = splits.load_split("zhou", "test")["answer"].tolist()
    monkeypatch.setattr(record_qa, "replies", lambda *_: ["wrong", *answers[1:]])
    record_qa.record(Evaluation("zhou", "smoke", tmp_path))
    found = (
        qa_check.recorded(zhou := Evaluation("zhou", "smoke", tmp_path)).groupby("system")["answered"].sum()
    )
    assert found.to_dict() == dict.fromkeys(["no-relation", "references"], len(answers) - 1)
    assert qa_check.find(zhou)
    add_table(run, "predictions", pd.DataFrame({"id": zhou.test["id"], "question": "why ?"}))
    assert set(qa_check.recorded(zhou)["system"]) == {"references"} and not qa_check.find(zhou)


def test_inventions_are_judged_against_each_rows_own_paragraph(on_sample):
    items = squad.items("zhou", "test")
    row, year = next((i, y[0]) for i, item in enumerate(items) if (y := re.search(r" \d{4} ", item.context)))
    other = next(i for i, item in enumerate(items) if year.strip() not in item.context)
    found = qa_check.with_inventions(pd.Series(f"what happened in{year}?", [other, row]))
    assert found["invented"].to_dict() == {other: year.strip(), row: ""}
    assert found["question"][row] == f"What happened in {year.strip()}?"
