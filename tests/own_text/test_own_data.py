import csv
import random
from dataclasses import asdict
from itertools import count

import pytest

from qgit_lib import weights_files
from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text import training
from qgit_lib.pretrained.generators import ADAPTER
from qgit_lib.pretrained.named import load_generator
from qgit_lib.questions import runs, squad
from qgit_lib.questions import training as loop
from qgit_lib.questions.config import configure


@pytest.fixture
def write(sample_file, tmp_path):
    def write(name, count=40, extra=()):
        items = [answers[0] for answers in squad.read_squad(sample_file)][:count]
        rows = [(item.id, item.context, item.answer, item.answer_start, item.question) for item in items]
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [("id", "context", "answer", "answer_start", "question"), *rows, *extra]
            )
        return tmp_path / name

    return write


def tune(data, start, out, system="to-the-point"):
    return training.train_on_file(data, configure(system), "cpu", out, None, str(start.folder))[0]


def test_a_small_file_takes_enough_steps_to_learn(own_run):
    assert own_run.config.epochs > configure(preset="smoke").epochs
    assert own_run.curve["dev_perplexity"].min() < own_run.curve["dev_perplexity"].iloc[0] / 1.5


def test_the_command_names_skipped_rows_and_its_result_can_ask(command, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "MOST_EPOCHS", 1)
    data = write(
        "du.csv", extra=[("lost", "A text.", "absent", "", "Why?"), ("mute", "A text.", "text", "", "")]
    )
    status, out, messages = command("train", "hybrid", "--data", data, "--preset", "smoke", "--device", "cpu")
    assert (status, out) == (1, "runs/own-du-hybrid-smoke-s0\n")
    assert all(
        part in messages for part in ("Row lost", "Row mute", "--start-from", "ask --model runs/own-du")
    )
    status, records, _ = command(
        "ask", "Ana left in 1998.", "--model", "own-du-hybrid-smoke-s0", "--json", "--no-checks"
    )
    assert status == 0 and {record["answer"] for record in records} == {"Ana", "1998"}


def test_fine_tuning_keeps_the_architecture_and_resumes_after_a_kill(
    own_run, write, tmp_path, monkeypatch, caplog
):
    data = write("faq.csv")
    whole = tune(data, own_run, tmp_path / "whole")
    assert (whole.config.width, whole.config.output_words) == (
        own_run.config.width,
        own_run.config.output_words,
    )
    assert whole.config.rate < own_run.config.rate
    assert load_generator(whole.folder).vocabulary.words == load_generator(own_run.folder).vocabulary.words

    measure, epochs = loop.perplexity, count(1)

    def killed(*arguments):
        if next(epochs) == 3:
            raise KeyboardInterrupt
        return measure(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "perplexity", killed)
        tune(data, own_run, tmp_path / "resumed")
    with caplog.at_level("INFO", "qgit_lib"):
        resumed = tune(data, own_run, tmp_path / "resumed")
    assert "Resuming" in caplog.text
    assert resumed.record["weights_sha256"] == whole.record["weights_sha256"]
    with pytest.raises(QgitError, match="would replace"):
        tune(data, whole, tmp_path / "whole")
    with pytest.raises(QgitError, match="differs: the file's rows, or how this release parses them"):
        tune(write("faq.csv", 11), own_run, tmp_path / "whole")


def test_fine_tuning_that_does_harm_says_so(own_run, write, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "TUNING_RATE", 100)
    with pytest.warns(QgitWarning, match="no better"):
        tune(write("faq.csv"), own_run, tmp_path)


def test_unusable_training_calls_are_refused(own_run, write, tmp_path):
    with pytest.raises(QgitError, match="at least 10"):
        tune(write("few.csv", 9), own_run, tmp_path)
    with pytest.raises(QgitError, match="one context"):
        tune(write("one.csv", 0, [("", "Ana left.", "Ana", "", "Who left?")] * 12), own_run, tmp_path)
    with pytest.raises(QgitError, match="cannot be tuned as hybrid"):
        tune(write("faq.csv"), own_run, tmp_path, "hybrid")
    assert not list(tmp_path.glob(f"*/{runs.WEIGHTS}"))


def test_a_t5_model_is_refused_before_its_base_is_looked_for(write, tmp_path):
    header = {"format": 1, "config": asdict(configure("t5", base=str(tmp_path / "absent")))}
    (tmp_path / "t5").write_bytes(weights_files.weights_file({}, **{ADAPTER: header}))
    with pytest.raises(QgitError, match="cannot be tuned on your own data"):
        training.train_on_file(write("faq.csv"), configure(), "cpu", tmp_path, None, str(tmp_path / "t5"))


def test_held_out_rows_share_no_context_and_are_the_smaller_part(tmp_path):
    rng = random.Random(0)
    for _ in range(300):
        groups = [[context] * rng.choice([1, 5, 9, 60]) for context in range(rng.randint(2, 30))]
        if sum(map(len, groups)) >= training.FEWEST_ROWS:
            train, dev = training._held_out(groups, tmp_path)
            assert sorted(train + dev) == sum(groups, []) and not set(train) & set(dev)
            assert 0 < len(dev) <= len(train)
