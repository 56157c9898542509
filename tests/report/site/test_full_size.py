"""The report with mock runs at the paper's own size, on the sample."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

from qgit_lib.experiments.execution import execute
from qgit_lib.experiments.recorded.run_writer import add_table
from qgit_lib.questions import evaluation, runs, splits
from qgit_lib.questions.full_size import FullSize
from qgit_lib.report.claims import Claims
from qgit_lib.report.site import answers
from qgit_lib.report.site.carried import evidence_of, read_outputs
from qgit_lib.report.site.evidence import Evidence
from qgit_lib.report.site.summary_plots import summary_plot

ROOT = Path(__file__).resolve().parents[3]
COMMITTED = Evidence.read(ROOT / "reports")
pytestmark = pytest.mark.usefixtures("on_sample")


def record(folder, system, seed, words=99, normalised_words=1, dev=(16, 15), split="du", whole_within=-1):
    """A run that asks the first `words` of each reference. `dev` is its BLEU-4 under each search.

    Up to the distance `whole_within`, it asks the whole reference.
    """
    config, test = evaluation.full_size_config(split, system, seed), splits.load_split(split, "test")
    about = {"format": 1, "split": split, "config": asdict(config), "origin": splits.origin(split)}
    about |= {"curve": [{"epoch": epoch} for epoch in range(1, 14)], "best_epoch": 10, "dev": {"B4": dev[0]}}
    if seed == 0:
        about["dev_length_normalised"] = {"B4": dev[1]}
    (run := folder / runs.run_name(split, config)).mkdir(parents=True)
    (run / "run.json").write_text(json.dumps(about))
    for variant, count in {"": words, "length-normalised": normalised_words}.items():
        asked = test["question"].str.split().str[:count].str.join(" ")
        asked = asked.mask(test["distance"] <= whole_within, test["question"])
        add_table(runs.load_run(run), runs.table_name(variant), test[["id"]].assign(question=asked))


def outputs(stem, folder):
    parameters = {"sample": True, "preset": "smoke", "runs": str(folder)}
    return read_outputs(stem, execute(ROOT / "notebooks" / f"{stem}.ipynb", parameters, folder))


def beside_the_committed(mocked):
    """The committed evidence on the small copies, with the `mocked` evidence on the full size."""

    def large(claim):
        return claim.claim.startswith("With §3.3")

    listed = [
        *(one for one in COMMITTED.claims.listed if not large(one)),
        *filter(large, mocked.claims.listed),
    ]
    lines = "variant.str.startswith('full size') or table.str.endswith('full size')"
    results = pd.concat([COMMITTED.results.query(f"not ({lines})"), mocked.results.query(lines)])
    return Evidence(Claims(tuple(listed)), results)


@pytest.mark.parametrize(
    ("rival_words", "rival_seeds", "verdict", "sentence"),
    [
        (4, 3, "holds", "At the paper's own size, the idea does help."),
        (99, 2, "no effect found", "At the paper's own size, we find no gain"),
        (4, 1, "not run", "we have too few runs for a verdict"),
    ],
    ids=["a gain", "no gain", "a missing seed"],
)
def test_the_report_takes_the_result_in(rival_words, rival_seeds, verdict, sentence, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # without Java there is no METEOR, which decides nothing
    for seed in range(3):
        record(tmp_path, "to-the-point", seed)
    for seed in range(rival_seeds):
        record(tmp_path, "no-relation", seed, rival_words)
    mocked = evidence_of(outputs("04_du_zhou_results", tmp_path))
    evidence = beside_the_committed(mocked)
    decided = verdict != "not run"
    assert evidence["full_gain"].verdict == verdict
    assert evidence["full_level"].verdict == ("reached" if decided else "not run")
    assert evidence["full_lead"].verdict == evidence["full_zhou_gain"].verdict == "not run"
    listed = mocked.table("li2019", "the full-size runs").query("column == 'last epoch'")
    assert list(listed["ours"]) == [13] * (3 + rival_seeds)

    for name in ("in-short", "li2019", "04_du_zhou_results"):
        written = answers.answer(name, evidence, "readme")
        assert sentence in written and "we find no gain from" in written and "left out" not in written
        assert ("too few runs" in written) != decided
        assert "normalised" not in written  # development chose the other search
    for name in ("li2019", "04_du_zhou_results", "13_why_the_results_differ"):
        written = answers.answer(name, evidence, "readme")
        for question in ("does the model reach its BLEU-4 on Du?", "does the relation help on Du?"):
            assert (f"own size, {question}" in written) == decided

    du, _, gains = summary_plot("li2019", evidence).axes
    points = {line.get_label(): list(line.get_xdata()) for line in du.lines}
    assert points["ours, full size"] == [100] and max(points["ours, small"]) < 20
    assert any("full size" in label.get_text() for label in gains.get_yticklabels()) == decided


@pytest.mark.parametrize(("words", "rival_words"), [(99, 2), (2, 99)], ids=["a lead", "a loss"])
def test_one_pair_shows_its_figures_and_decides_nothing(words, rival_words, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    record(tmp_path, "to-the-point", 0, words=2, normalised_words=words, dev=(15, 16))
    record(tmp_path, "no-relation", 0, words=1, normalised_words=rival_words, dev=(15, 16))
    record(tmp_path, "to-the-point", 1, normalised_words=5)  # which has no partner yet
    evidence = beside_the_committed(evidence_of(outputs("04_du_zhou_results", tmp_path)))
    assert evidence["full_gain"].verdict == evidence["full_level"].verdict == "not run"
    assert evidence["full_zhou_gain"].rests_on.endswith("0 of to-the-point and 0 of no-relation")
    scores = evidence["pair_with"].ours, evidence["pair_without"].ours
    assert scores[words < rival_words] == 100 and evidence["written_with"].ours < 5
    assert evidence["pair_gain"].ours == pytest.approx(scores[0] - scores[1], abs=0.02)

    written = answers.answer("li2019", evidence, "readme")
    assert "scores {:.2f} BLEU-4 with the relation and {:.2f} without it".format(*scores) in written
    assert written.count("**No verdict**") == 2 and "left out" not in written
    assert ("short of the published" in written) == (scores[0] < 16.27)
    assert "chance could still explain" not in written  # written for a gain whose interval includes zero
    assert not any("§3.3" in claim.claim for claim in answers.main_claims("li2019", evidence))
    assert "no verdict" in summary_plot("li2019", evidence).axes[2].get_yticklabels()[-1].get_text()


def test_notebook_13_gives_the_same_verdict_and_its_answer_follows(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for seed in range(2):
        record(tmp_path, "to-the-point", seed)
        record(tmp_path, "no-relation", seed, 4)
    first, second = (outputs(stem, tmp_path) for stem in ("04_du_zhou_results", "13_why_the_results_differ"))
    written = answers.answer("full-size", evidence_of(second), "notebook")
    assert "the idea does help" in written and "reach the published score on Du" in written
    assert "one pair" not in written
    worded = [claim.claim for claim in evidence_of(first + second).claims.listed]
    assert len(set(worded)) == len(worded)
    assert len(evidence_of(first + second).table("li2019", "the first pair at full size")) == 2 * 4


def test_notebook_05_finds_a_gain_that_is_only_far_away_and_under_the_chosen_search(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for seed in range(2):
        record(tmp_path, "to-the-point", seed, normalised_words=99, dev=(15, 16))
        record(tmp_path, "no-relation", seed, normalised_words=4, dev=(15, 16), whole_within=10)
    table = evidence_of(outputs("05_distance", tmp_path)).table("li2019", "gain by distance at both sizes")
    gain = table.query("row == '5a' and variant == 'full size'").set_index("column")["ours"]
    assert gain["BLEU points, near"] == 0
    assert gain["far − near, points"] == gain["BLEU points, far"] > 30


@pytest.mark.parametrize(
    ("rivals_dev", "chosen", "score"), [((16, 16.5), "as written", 100), ((16, 17.5), "length-normalised", 0)]
)
def test_the_mean_on_development_chooses_the_search_whatever_test_says(rivals_dev, chosen, score, tmp_path):
    record(tmp_path, "to-the-point", 0, dev=(16, 15))
    assert FullSize("du", tmp_path).chosen is None
    record(tmp_path, "no-relation", 0, dev=rivals_dev)
    du = FullSize("du", tmp_path, meteor=False)
    assert (du.chosen, du.level("to-the-point")["B4"].value) == (chosen, pytest.approx(score, abs=0.01))


def test_the_intervals_take_their_spread_from_the_full_size_seeds(tmp_path):
    for seed, words in enumerate([5, 7]):
        record(tmp_path, "to-the-point", seed, words)
        record(tmp_path, "no-relation", seed, words)
    du = FullSize("du", tmp_path, meteor=False)
    level = du.level("to-the-point")["B4"]
    assert du.decides() and not du.decides("hybrid") and not FullSize("zhou", tmp_path).decides()
    assert level.high - level.low > 20  # the small copies' seeds differ by under one point


def test_the_grid_has_three_seeds_of_four_systems_on_both_splits_with_the_deciding_pairs_first():
    names = [runs.run_name(*cell) for cell in evaluation.grid("paper")]
    deciding = [
        f"du-{one}-s{seed}" for seed in range(3) for one in ("to-the-point-paper-openie", "no-relation-paper")
    ]
    assert len(set(names)) == 24 and names[:6] == deciding and "zhou-mp-gsa-paper-s2" in names
