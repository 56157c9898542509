"""`qgit score` with several seeds and baselines, and its tables."""

import json
import random
import re
import shutil
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import qgit_lib
from qgit_lib import stats
from qgit_lib.cli import app
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.experiments.recorded.run_writer import add_table
from qgit_lib.own_text.comparing import Standings
from qgit_lib.own_text.entries import Entry
from qgit_lib.questions import runs, splits
from qgit_lib.questions.config import configure
from qgit_lib.questions.evaluation import METRICS, Evaluation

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
    assert found["baselines"][0]["per_question"]["B4"] == pytest.approx(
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
            ("Hybrid model", 3),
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
        found = scored(*mine, "--split", "du", "--against", "hybrid", option)["baselines"][0]
        assert (found["per_question"]["B4"]["p"] < 0.05) == wins == (not found["seeds"])


def test_one_file_is_tested_as_that_very_file_and_the_caption_says_so(du, save):
    call = save("mine.csv", 0.1), "--split", "du", "--against", save("theirs.csv", 0.2), "--against", "hybrid"
    (file, system), (plain_file, plain_system) = (
        scored(*call, o)["baselines"] for o in ("--seeds", "--no-seeds")
    )
    assert file == plain_file and not file["seeds"] and not system["seeds"]
    assert system["per_question"]["B4"]["low"] < plain_system["per_question"]["B4"]["low"]
    assert "do not allow for the training seeds of mine; theirs, and so" in score(
        *call, "--format", "markdown"
    )


def test_two_systems_that_match_no_four_words_do_not_differ_in_bleu_4(test):
    for name, words in (("a.csv", 3), ("b.csv", 2)):
        questions = [" ".join(re.findall(r"\w+", one)[:words] + ["x"] * 8) for one in test["question"]]
        test[["id"]].assign(question=questions).to_csv(name, index=False)
    found = scored("a.csv", "--split", "du", "--against", "b.csv")["baselines"][0]["per_question"]
    assert found["B3"]["p"] < 0.05 and found["B4"]["p"] == 1


def false_positives(seeds, noise, rounds=100):
    """How often p < 0.05 against a recorded system that is truly as good, and whose seeds differ by 1.

    Yours differ by `noise`, and the articles add an error of 1. Each metric is a trial of its own.
    """
    chance, p = np.random.default_rng(0), []
    articles = [stats.Estimate(np.r_[0, chance.normal(size=stats.DRAWS)])] * len(METRICS)
    yours, theirs = (
        Entry("yours", dict.fromkeys(range(seeds))),
        Entry("ours", dict.fromkeys(range(3)), "ours"),
    )
    for _ in range(rounds):
        recorded = pd.DataFrame(chance.normal(size=(12, len(METRICS))), np.repeat(range(4), 3), METRICS)
        evaluation = SimpleNamespace(
            lender=SimpleNamespace(repeated=True),
            seed_noise=lambda name, count, *_, scores=recorded: stats.seed_noise(scores, name, count),
        )
        test_set = pd.Series(articles, METRICS) + chance.normal(size=len(METRICS))
        standings = Standings(None, yours, [theirs], evaluation)
        vars(standings)["_by_seed"] = {
            "yours": [test_set + chance.normal(0, noise, len(METRICS)) for _ in range(seeds)],
            "ours": [row.map(lambda x: 0 * articles[0] + x) for _, row in recorded.loc[0].iterrows()],
        }
        p += [lead.p for lead in standings.difference(theirs)]
    return np.mean(np.array(p) < 0.05)


@pytest.mark.parametrize("seeds, noise", [(2, 3), (2, 5), (3, 5)])
def test_a_noisy_system_that_is_no_better_seldom_wins(seeds, noise):
    assert 0.01 < false_positives(seeds, noise) < 0.05


@pytest.fixture
def own_set(test):
    """The sample's test items as a test set of the user's, with a context for each."""
    own = test[["id", "answer", "question"]].assign(context=[f"Text {n}." for n in range(len(test))])
    own.to_json("test.json", orient="records")
    return own


def test_a_test_set_of_ones_own_is_matched_by_id_in_any_form(own_set, save):
    mine, theirs = [save(f"mine-s{seed}.csv", 0.1, seed) for seed in range(2)], save("theirs.csv", 0.6)
    b4 = [
        qgit_lib.score(pd.read_csv(name)["question"], own_set["question"]).per_question["B4"]
        for name in [*mine, theirs]
    ]
    pd.read_csv(theirs)[::-1].to_csv(theirs, index=False)
    own_set.to_csv("excel.txt", sep="\t", index=False)
    for references in ("test.json", "excel.txt"):
        found = scored(*mine, "--references", references, "--against", theirs)["baselines"][0]
        assert found["per_question"]["B4"]["difference"] == pytest.approx((b4[0] + b4[1]) / 2 - b4[2])
    latex = score(
        *mine, "--references", "test.json", "--against", f"Their model: {theirs}", "--format", "latex"
    )
    assert "\nTheir model & 1 & " in latex and "draws of contexts" in latex


def test_rows_without_ids_go_by_number_and_one_that_training_skips_is_left_out(own_set):
    own_set.loc[1, ["answer", "is_impossible"]] = "", "true"
    own_set.drop(columns="id").to_csv("test.csv", index=False)
    questions = own_set["question"].mask(own_set.index == 1, "")
    pd.DataFrame({"id": own_set.index + 1, "question": questions})[::-1].to_csv("mine.csv", index=False)
    with pytest.warns(QgitWarning, match="1 of the test items .* row 2: .* unanswerable"):
        found = scored("mine.csv", "--references", "test.csv")
    assert found["per_question"]["B4"] == pytest.approx(100) and found["items"]["per_question"] == 36


def test_rows_of_one_id_are_its_references_if_they_share_a_context(own_set, save):
    call = save("mine.csv", 0.5), "--references", "test.json", "--references", "more.csv"
    more = own_set.assign(question=pd.read_csv("mine.csv")["question"] + " Why?")
    more.to_csv("more.csv", index=False)
    found = scored(*call)
    assert found["signature"].endswith("refs:2") and found["per_question"]["B4"] > 80
    more.assign(context="Another.").to_csv("more.csv", index=False)
    with pytest.raises(QgitError, match="more.csv gives the id .* to a second context"):
        score(*call)


def test_what_ask_writes_for_a_test_set_can_be_scored(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        ("a", "Ana opened the mill.", "Ana", "Name the founder."),
        ("a", "Ana opened the mill.", "Ana", "Who was the miller?"),
        ("b", "It ran for six years.", "6 years", "How long did it run?"),
    ]
    pd.DataFrame(rows, columns=["id", "context", "answer", "question"]).to_json("own.json", orient="records")
    command("ask", "--input", "own.json", "--model", "to-the-point", "--no-checks", "--output", "mine.csv")
    with pytest.warns(QgitWarning, match="1 of the test items .* row b: Its answer is not in its context"):
        found = scored("mine.csv", "--references", "own.json")
    assert found["items"]["per_question"] == 1 and found["signature"].endswith("refs:2")
    pd.DataFrame({"id": "a", "question": ["Who?", "Why?"]}).to_csv("mine.csv", index=False)
    with pytest.warns(QgitWarning), pytest.raises(QgitError, match="1 repeated: a"):
        score("mine.csv", "--references", "own.json")


def test_questions_on_one_context_are_drawn_together(own_set, save):
    own_set.assign(context=own_set.index % 9).to_csv("test.csv", index=False)
    with pytest.raises(QgitError, match="needs 10 contexts or more, and there are 9"):
        score(save("mine.csv", 0.1), "--references", "test.csv", "--against", save("theirs.csv", 0.5))


@pytest.mark.parametrize("where", [("--split", "du"), ("--references", "test.json")])
@pytest.mark.parametrize("column", ["model_output", "candidate", "prediction"])
def test_a_file_whose_questions_are_the_references_is_refused_whatever_its_columns(own_set, where, column):
    real, written = (
        own_set["question"].str.lower().str.replace("?", " ?"),
        spoilt(own_set["question"], 0.3, 0),
    )
    own_set[["id"]].assign(question=real, **{column: written}).to_csv("mine.csv", index=False)
    with pytest.raises(QgitError, match=f"question holds the references.* id, question, {column}"):
        score("mine.csv", *where)
    own_set[["id"]].assign(question=written, **{column: real}).to_csv("mine.csv", index=False)
    assert scored("mine.csv", *where)["per_question"]["B4"] < 80


def test_rows_have_the_papers_names_or_a_models_own_or_the_users(du):
    for version in ("1a", "2b"):
        run = runs.load_run(shutil.copytree(du.run("hybrid").folder, f"du-Mine@{version}-smoke+epochs=3-s0"))
        run.record["config"] |= {"system": f"Mine@{version}", "preset": "smoke+epochs=3"}
        (run.folder / "run.json").write_text(json.dumps(run.record))
    first, second = (f"du-Mine@{version}-smoke+epochs=3-s0" for version in ("1a", "2b"))

    def names(*baselines):
        table = score(first, "--split", "du", "--format", "markdown", *(f"--against={b}" for b in baselines))
        return [line.split("|")[1].strip() for line in table.splitlines()[2 : 3 + len(baselines)]]

    assert names("hybrid", f"Old: β=1: {second}") == ["Mine, epochs=3", "Hybrid model", "Old: β=1"]
    assert names(second) == [first, second]


def test_the_figure_is_saved_with_the_names_as_text_and_overwrites_nothing(du, save):
    call = save("a.csv", 0.1), "--split", "du", "--against", "hybrid", "--name", "$β_{$", "--figure"
    score(*call, "mine.svg")
    assert "$β_{$" in (drawn := Path("mine.svg").read_text("utf-8")) and "Hybrid model" in drawn
    Path("mine.pdf").write_text("My paper")
    for name, cause in (("mine.pdf", "exists"), ("a.doc", "must end in .pdf")):
        with pytest.raises(QgitError, match=cause):
            score(*call, name)
    score(*call, "mine.pdf", "--replace")
    assert Path("mine.pdf").read_bytes().startswith(b"%PDF") and b"Type3" not in Path("mine.pdf").read_bytes()


def test_aligned_lines_are_compared_and_the_table_says_whether_seeds_count(test, tmp_path):
    texts = {"gold": test["question"], "base": spoilt(test["question"], 0.6, 0)}
    texts |= {f"mine-s{seed}": spoilt(test["question"], 0.1, seed) for seed in range(3)}
    for name, lines in texts.items():
        (tmp_path / name).write_text("\n".join(lines))
    call = "--references", "gold", "--against", "base"
    found = scored("mine-s0", "mine-s1", "mine-s2", *call)["baselines"][0]
    b4 = found["per_question"]["B4"]
    assert b4["score"] == pytest.approx(qgit_lib.score(texts["base"], texts["gold"]).per_question["B4"])
    assert 0 < b4["low"] < b4["difference"] < b4["high"]
    assert "training seeds of base, and so" in (
        table := score("mine-s0", "mine-s1", *call, "--format", "markdown")
    )
    assert "between the given seeds of mine" in table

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
    b4 = found["baselines"][0]["per_question"]["B4"]
    text, markdown, latex = (score(*call, "--format", form) for form in ("text", "markdown", "latex"))
    for table in (text, markdown, latex):
        assert f"{b4['score']:.2f}" in table and f"{b4['difference']:+.2f}" in table
    assert found["signature"] in text and found["signature"] in markdown and "split:du" in latex
    page = MarkdownIt().enable("table").render(markdown)
    assert "<td>a_b &amp; 50%</td>" in page and "<td>&lt;b&gt;|*x*</td>" in page
    assert "\na\\_b \\& 50\\% & 1 & " in latex


def test_files_of_one_name_are_told_apart_by_their_folders(du, save, tmp_path):
    (tmp_path / "old").mkdir()
    found = scored(save("out.csv", 0.1), "--split", "du", "--against", save("old/out.csv", 0.4))["baselines"][
        0
    ]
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
        (["a.csv", "--against", "hybrid", "--against", "hybrid"], "Hybrid model is given twice"),
        (["a.csv", "--against", ","], "name is empty"),
        (["a.csv", "--metric", "BLEU"], "Unknown metric"),
    ],
)
def test_bad_input_is_refused_by_its_cause(du, save, arguments, cause):
    save("a.csv", 0.1), save("copy.csv", 0.1)
    pd.read_csv("a.csv")[1:].to_csv("short.csv", index=False)
    with pytest.raises(QgitError, match=cause):
        score(*arguments, "--split", "du")
