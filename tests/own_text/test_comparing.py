"""`qgit score` with several seeds and baselines, and its tables."""

import json
import random
import shutil
from dataclasses import asdict

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import qgit_lib
from qgit_lib.cli import app
from qgit_lib.errors import QgitError
from qgit_lib.experiments.run_writer import add_table
from qgit_lib.questions import runs, splits
from qgit_lib.questions.config import configure
from qgit_lib.questions.evaluation import Evaluation

RUNS = "reports-sample/runs"


def score(*arguments):
    return CliRunner().invoke(app, ["score", *arguments], catch_exceptions=False).stdout


def scored(*arguments):
    return json.loads(score(*arguments, "--json"))


def spoilt(questions, share, seed):
    """The questions with that share of their words replaced."""
    chance = random.Random(seed)
    return [" ".join("x" if chance.random() < share else w for w in one.split()) for one in questions]


@pytest.fixture
def test(on_sample, tmp_path, monkeypatch):
    """The sample's test set, of which the filter drops a quarter, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    test = splits.load_split("du", "test")
    test["kept"] = test.index % 4 > 0
    monkeypatch.setattr(splits, "load_split", lambda split, part: test)
    return test


@pytest.fixture
def save(test):
    def save(name, share, seed=0):
        test[["id"]].assign(question=spoilt(test["question"], share, seed)).to_csv(name, index=False)
        return name

    return save


@pytest.fixture
def du(test, tmp_path):
    """Three recorded seeds of two systems."""
    for system, share in (("to-the-point", 0.2), ("hybrid", 0.3)):
        for seed in range(3):
            config = configure(system, "smoke", seed)
            folder = tmp_path / RUNS / runs.run_name("du", config)
            folder.mkdir(parents=True)
            about = {"format": 1, "split": "du", "config": asdict(config), "origin": splits.origin("du")}
            (folder / "run.json").write_text(json.dumps(about))
            table = test[["id"]].assign(question=spoilt(test["question"], share, f"{system}{seed}"))
            add_table(runs.load_run(folder), "predictions", table)
    return Evaluation("du", "smoke", RUNS)


def test_two_recorded_systems_get_the_figures_of_table_4(du):
    found = scored("to-the-point", "--split", "du", "--against", "hybrid")
    gain = du.gain("to-the-point", du, "hybrid")[0]["B4"]
    wanted = {"difference": gain.value, "low": gain.low, "high": gain.high, "p": gain.p}
    assert found["against"]["per_question"]["B4"] == pytest.approx(
        wanted | {"score": du.mean_of_seeds("hybrid")["B4"].value}
    )
    grouped = du.mean_of_seeds("to-the-point", grouped=True)["R-L"].value
    assert found["filtered"]["grouped"]["ROUGE-L"] == pytest.approx(grouped)


def test_each_kind_of_baseline_gets_its_mean_on_the_chosen_rows(du, test, save):
    mine = [save(f"s{seed}.csv", 0.1, seed) for seed in range(2)]
    theirs = f"{save('t0.csv', 0.5, 0)},{save('t1.csv', 0.5, 1)}"
    against = ["--against", "hybrid", "--against", "du-hybrid-smoke-s1", "--against", theirs]
    for options, rows in (([], test["kept"]), (["--all-rows"], test.index)):
        found = scored(*mine, "--split", "du", *against, *options)["baselines"]
        assert [(one["name"], len(one["files"])) for one in found] == [
            ("hybrid", 3),
            ("du-hybrid-smoke-s1", 1),
            ("theirs", 2),
        ]
        b4 = {
            name: qgit_lib.score(pd.read_csv(name)["question"][rows], test["question"][rows]).per_question[
                "B4"
            ]
            for name in [*mine, "t0.csv", "t1.csv"]
        }
        difference = (b4["s0.csv"] + b4["s1.csv"] - b4["t0.csv"] - b4["t1.csv"]) / 2
        assert found[2]["per_question"]["B4"]["difference"] == pytest.approx(difference)


def test_one_lucky_seed_wins_only_if_seeds_are_left_out(du, save):
    mine = save("lucky.csv", 0), save("poor.csv", 0.35)
    for option, wins in (("--seeds", False), ("--no-seeds", True)):
        found = scored(*mine, "--split", "du", "--against", "hybrid", option)["against"]
        assert (found["per_question"]["B4"]["p"] < 0.05) == wins == (not found["seeds"])


def test_a_single_seed_borrows_the_spread_of_the_recorded_runs(du, save):
    call = save("mine.csv", 0.1), "--split", "du", "--against", save("theirs.csv", 0.2)
    wide, narrow = (scored(*call, one)["against"]["per_question"]["B4"] for one in ("--seeds", "--no-seeds"))
    assert wide["low"] < narrow["low"] < narrow["high"] < wide["high"]


def test_aligned_lines_are_compared_and_the_table_says_whether_seeds_count(test, tmp_path):
    texts = {"gold": test["question"], "base": spoilt(test["question"], 0.6, 0)}
    texts |= {f"mine-s{seed}": spoilt(test["question"], 0.1, seed) for seed in range(3)}
    for name, lines in texts.items():
        (tmp_path / name).write_text("\n".join(lines))
    call = "--references", "gold", "--against", "base"
    found = scored("mine-s0", "mine-s1", "mine-s2", *call)["against"]
    b4 = found["per_question"]["B4"]
    assert b4["score"] == pytest.approx(qgit_lib.score(texts["base"], texts["gold"]).per_question["B4"])
    assert found["seeds"] and 0 < b4["low"] < b4["difference"] < b4["high"]
    assert "do not allow for training seeds against base" in score("mine-s0", *call, "--format", "markdown")

    (tmp_path / "base").write_text("\n".join(texts["base"][1:]))
    with pytest.raises(QgitError, match="base has 36"):
        score("mine-s0", *call)
    for name, lines in texts.items():
        (tmp_path / name).write_text("\n".join(lines[:9]))
    with pytest.raises(QgitError, match="needs 10 lines or more"):
        score("mine-s0", *call)


def test_every_format_has_the_same_figures_the_signature_and_a_name_as_text(du, save):
    call = save("a_b & 50%.csv", 0.1), "--split", "du", "--against", save("<b>|*x*.csv", 0.4)
    found = scored(*call)
    b4 = found["against"]["per_question"]["B4"]
    text, markdown, latex = (score(*call, "--format", form) for form in ("text", "markdown", "latex"))
    for table in (text, markdown, latex):
        assert f"{b4['score']:.2f}" in table and f"{b4['difference']:+.2f}" in table
    assert found["signature"] in text and found["signature"] in markdown and "split:du" in latex
    page = MarkdownIt().enable("table").render(markdown)
    assert "<td>a_b &amp; 50%</td>" in page and "<td>&lt;b&gt;|*x*</td>" in page
    assert "\na\\_b \\& 50\\% & 1 & " in latex


def test_files_of_one_name_are_told_apart_by_their_folders(du, save, tmp_path):
    (tmp_path / "old").mkdir()
    found = scored(save("out.csv", 0.1), "--split", "du", "--against", save("old/out.csv", 0.4))["against"]
    assert found["name"] == "old/out.csv" and found["per_question"]["B4"]["difference"] > 0


def test_your_name_is_kept_when_a_baseline_would_have_it_too(du, save):
    table = score(save("a.csv", 0.1), "--split", "du", "--against", save("b.csv", 0.4), "--name", "b")
    assert [line.split()[0] for line in table.splitlines()[1:3]] == ["b", "b.csv"]


def test_a_name_is_the_reports_run_even_if_the_user_has_trained_it_again(du, test):
    call = "to-the-point", "--split", "du", "--against", "du-hybrid-smoke-s0"
    before = scored(*call)
    again = runs.load_run(shutil.copytree(f"{RUNS}/du-hybrid-smoke-s0", "runs/du-hybrid-smoke-s0"))
    add_table(again, "predictions", test[["id"]].assign(question="what ?"))
    assert scored(*call) == before


def test_a_run_on_another_test_set_is_refused_with_the_likely_cause(du):
    run = du.run("hybrid")
    add_table(run, "predictions", run.predictions()[:5])
    with pytest.raises(QgitError, match="has 5 questions, and this test set has 37 .* --sample"):
        score(run.name, "--split", "du")


def test_a_run_with_other_vectors_is_no_further_seed(du):
    run = du.run("hybrid")
    (run.folder / "run.json").write_text(json.dumps(run.record | {"origin": run.origin | {"vectors": "own"}}))
    with pytest.raises(QgitError, match="differ in their model or settings"):
        score(run.name, "du-hybrid-smoke-s1", "--split", "du")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.csv", "short.csv"], r"short.csv needs one row for each of the 37 test ids.\n  1 missing"),
        (["a.csv", "--against", "short.csv"], "short.csv needs one row"),
        (["a.csv", "copy.csv"], "a.csv and copy.csv have the very same questions"),
        (["du-hybrid-smoke-s0", "du-to-the-point-smoke-s1"], "differ in their model or settings"),
        (["a.csv", "--against", "hibrid"], "no file or run hibrid.* hybrid"),
        (["a.csv", "--against", "s2s"], "s2s has no run on du here. .*: qgit train s2s .* --sample$"),
        (["a.csv", "--against", "hybrid,to-the-point"], "hybrid stands for all its seeds"),
        (["a.csv", "--against", "hybrid", "--preset", "smok"], "Unknown preset 'smok'"),
        (["a.csv", "--against", "hybrid", "--against", "hybrid"], "hybrid is given twice"),
        (["a.csv", "--against", ","], "name is empty"),
        (["a.csv", "--metric", "BLEU"], "Unknown metric"),
    ],
)
def test_bad_input_is_refused_by_its_cause(du, save, arguments, cause):
    save("a.csv", 0.1), save("copy.csv", 0.1)
    pd.read_csv("a.csv")[1:].to_csv("short.csv", index=False)
    with pytest.raises(QgitError, match=cause):
        score(*arguments, "--split", "du")
