import json
from dataclasses import asdict, replace

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded.run_writer import add_table
from qgit_lib.questions import runs, splits
from qgit_lib.questions.config import configure
from qgit_lib.questions.evaluation import Evaluation
from qgit_lib.report.explorer import Explorer, cards, side_by_side


@pytest.fixture
def du(on_sample, tmp_path):
    return Evaluation("du", "smoke", tmp_path / "runs")


@pytest.fixture
def files(du, tmp_path):
    """Two systems that ask the reference's question, but for the second's fourth and sixth."""
    test = du.test[["id", "question"]]
    other = test["question"].copy()
    other[3], other[5] = "<b>Zebra</b> $1 $2", f"{other[5]} okapi"
    test.to_csv(tmp_path / "same.csv", index=False)
    test.assign(question=other).iloc[::-1].to_csv(tmp_path / "other.csv", index=False)
    return [tmp_path / "same.csv", tmp_path / "other.csv"]


def test_the_items_where_systems_differ_most_come_first(du, files):
    table = side_by_side(du, files)
    assert list(table.index[:2]) == [3, 5] and len(table) == len(du.test)
    assert table["difference"].iloc[0] == 1 and (table["difference"].iloc[2:] == 0).all()


def test_each_filter_keeps_just_its_items(du, files):
    test = du.test
    assert set(side_by_side(du, files, "near").index) == set(test.index[test["distance"] <= 10])
    assert set(side_by_side(du, files, "far").index) == set(test.index[test["distance"] > 10])
    who = test.index[test["question"].str.contains(r"(?i)\bwho\b")]
    assert len(who) and set(side_by_side(du, files, question_word="who").index) == set(who)
    assert list(side_by_side(du, files, text="OKAPI").index) == [5]
    assert side_by_side(du, files, "far", "why", "(nowhere").empty


def test_a_card_marks_the_answer_and_keeps_a_question_as_text(du, files):
    page = BeautifulSoup(cards(du, side_by_side(du, files).head(1)).data, "html.parser")
    assert "<b>Zebra</b> $1 $2" in page.text and du.test["sentence"][3] in page.text and not page.select("b")
    marked = "".join(span.text for span in page.select("span[title*=answer]")[1:])
    assert marked == du.test["answer"][3] and page.select("span[title*=predicate]")[1:]


@pytest.mark.parametrize(
    ("systems", "cause"), [(["hybrid"], "at least two"), (["hybrid", "hibrid"], "no file or run hibrid")]
)
def test_an_unusable_choice_is_named(du, systems, cause):
    with pytest.raises(QgitError, match=cause):
        side_by_side(du, systems)


def test_the_controls_drive_the_table_and_show_a_fault(du, files):
    explorer = Explorer(du)
    explorer.systems.options, explorer.systems.value = ["hybrid"], ["hybrid"]
    assert "at least two" in explorer.result.value
    explorer.file.value = str(files[1])
    assert f"{len(du.test)} items" in explorer.result.value and "not run" in explorer.result.value
    explorer.page.value = 99
    assert "Page 4 of 4" in explorer.result.value
    explorer.text.value = "okapi"
    assert (
        explorer.page.value == 1 and "okapi" in explorer.result.value and "Zebra" not in explorer.result.value
    )
    pd.read_csv(files[0]).head(3).to_csv(files[0], index=False)
    explorer.file.value = str(files[0])
    assert "missing" in explorer.fault.value


def record(folder, split, config):
    """A run that asks its own system's name of every item that it decodes."""
    test = splits.load_split(split, "test")
    decoded = splits.fixed_sample(test, config.recorded_items) if config.recorded_items else test
    run = folder / runs.run_name(split, config)
    run.mkdir(parents=True)
    about = {"format": 1, "split": split, "config": asdict(config), "origin": splits.origin(split)}
    (run / "run.json").write_text(json.dumps(about))
    add_table(runs.load_run(run), "predictions", decoded[["id"]].assign(question=f"{config.system} ?"))
    return run


def test_a_system_that_decodes_a_sample_keeps_just_those_items(du, files):
    record(du.runs, "du", configure("flan-t5", "smoke"))
    table = side_by_side(du, ["flan-t5", files[0]])
    assert len(table) == 8 and (table["flan-t5"] == "flan-t5 ?").all()
    assert (table[str(files[0])] == table["reference"]).all()


@pytest.mark.parametrize(
    "cut",
    [
        lambda table: table,
        lambda table: table.reset_index(drop=True),
        lambda table: table.drop(columns=["difference", "reference"]),
        lambda table: table.filter(like="other.csv"),
        lambda table: table.assign(long=True, words=3),
    ],
)
def test_cards_show_the_right_item_however_the_table_is_cut_down(du, files, cut):
    table = side_by_side(du, files).query("0 < difference < 1")
    page = BeautifulSoup(cards(du, cut(table)).data, "html.parser")
    marked = "".join(span.text for span in page.select("span[title*=answer]")[1:])
    assert "okapi" in page.text and du.test["sentence"][5] in page.text and marked == du.test["answer"][5]


def test_the_controls_keep_the_chosen_systems_on_another_split_and_take_a_run_of_the_users_own_class(du):
    for split, system in [
        ("du", "hybrid"),
        ("du", "t5"),
        ("du", "flan-t5"),
        ("zhou", "hybrid"),
        ("zhou", "ass2s"),
    ]:
        record(du.runs, split, configure(system, "smoke"))
    own = record(du.runs, "zhou", replace(configure(preset="smoke"), system="MyGate@1a2b3c4d"))
    explorer = Explorer(du)
    assert explorer.systems.options == ("hybrid", "ass2s", "t5", "flan-t5")
    explorer.systems.value = ("ass2s", "t5")
    explorer.split.value = "zhou"
    assert explorer.systems.value == ("ass2s", "t5") and "ass2s ?" in explorer.result.value
    for path in ("absent.csv", "~nobody/a.csv", "a" * 5000, "a\0b", ",", str(du.runs)):
        explorer.file.value = path
        assert "Yours is left out" in explorer.fault.value and "ass2s ?" in explorer.result.value
    explorer.file.value = f"my_gate.py:{own.name}"
    assert "MyGate@1a2b3c4d ?" in explorer.result.value
