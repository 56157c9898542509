"""The committed question runs are whole, and learnt."""

import pytest

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.pretrained.named import SHIPPED_RUN
from qgit_lib.questions import evaluation, runs, squad

NAMES = [f"{split}-*-{preset}-*/" for split in ("du", "zhou") for preset in ("compact", "paper")]
RECORDED = sorted(run for name in NAMES for run in store.default_runs().glob(name))
PLANNED = {runs.run_name(*cell) for cell in evaluation.grid("paper")}
TEST_ITEMS = {"du": 11_877, "zhou": 8_964}
LEAST_DEV_BLEU = {"s2s": 6, "ass2s": 8}  # and 10 for a system that can copy; less points to a bug


@pytest.mark.parametrize("folder", RECORDED, ids=lambda folder: folder.name)
def test_a_recorded_run_asks_once_about_every_item(folder):
    run = runs.load_run(folder)
    assert run.name == runs.run_name(run.split, run.config)
    assert run.record["dev"]["B4"] >= LEAST_DEV_BLEU.get(run.config.system, 10)
    asked = run.predictions()
    assert len(asked) == asked["id"].nunique() == (run.config.recorded_items or TEST_ITEMS[run.split])
    assert asked["question"].str.strip().all() and not asked["question"].str.contains("<unk>").any()


@pytest.mark.parametrize("folder", [run for run in RECORDED if run.name in PLANNED], ids=lambda run: run.name)
def test_a_full_size_run_follows_the_plan_and_has_all_that_the_notebooks_read(folder):
    run = runs.load_run(folder)
    assert run.is_current(runs.load_run(f"{run.split}-to-the-point-compact-s0").origin)
    perplexity = run.curve.set_index("epoch")["dev_perplexity"]
    assert 12 <= len(perplexity) <= 15 and run.record["best_epoch"] == perplexity.idxmin()
    assert ("dev_length_normalised" in run.record) == (run.config.seed == 0)

    variants = ["length-normalised"]
    if run.name == "du-to-the-point-paper-openie-s0":
        for control in ("wrong-relation", "empty-relation"):
            variants += [control, f"{control}-length-normalised"]
    usual = run.predictions()
    for other in map(run.predictions, variants):
        assert other["id"].equals(usual["id"]) and not other["question"].equals(usual["question"])


def test_an_unknown_system_is_no_missing_run(tmp_path, on_sample):
    du = evaluation.Evaluation("du", "smoke", tmp_path)
    for asked in (du.questions, du.estimate):
        with pytest.raises(QgitError, match="Unknown system 'Our model'. The systems are: to-the-point"):
            asked("Our model")
    assert du.questions("hybrid") is None and list(du.missing("s2s")) == ["du-s2s-smoke-s0"]
    assert du.recorded_seeds("hybrid") == [] and du.seeds("hybrid") == [0]
    command = du.missing()["du-hybrid-smoke-s2"]
    assert command == "qgit train hybrid --split du --preset smoke --seed 2 --sample"


@pytest.mark.parametrize(("split", "part"), [("Du", "test"), ("du", "validation")])
def test_an_unknown_split_or_part_is_not_read_as_another(split, part, on_sample):
    with pytest.raises(QgitError, match="Unknown .* are: "):
        squad.items(split, part)


def test_the_questions_for_each_relation_count_only_under_the_rules_that_ranked_them(monkeypatch):
    run = runs.load_run(SHIPPED_RUN)
    assert run.has("each-relation")
    monkeypatch.setattr(runs, "EXAMPLES_VERSION", 0)
    assert not run.has("each-relation")
