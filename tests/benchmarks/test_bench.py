"""No test here judges a speed: they check the work that is timed, and the arithmetic on the times."""

import runpy
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import measuring
import ours
import pipeline
import timing
import top_rate
from job import STEPS, make_job, typical
from measuring import FULL_SIZE, KERNELS, OURS, PEERS, PLAIN, Measured, measure
from qgit_lib import store
from qgit_lib.cli import app
from qgit_lib.questions.scoring import meteor
from qgit_lib.questions.splits import load_examples, load_split
from tables import full_size_report, report


@pytest.fixture(scope="module")
def job(sampled):
    with sampled():
        return make_job()


@pytest.fixture
def no_peers(monkeypatch, tmp_path):
    monkeypatch.setenv("QGIT_ALLENNLP", str(tmp_path / "allennlp"))
    monkeypatch.setenv("QGIT_OPENNMT", str(tmp_path / "opennmt"))


def rows(markdown):
    """Each table row's other cells, by its first. A later table's row of the same name is added on."""
    found = {}
    for line in markdown.splitlines():
        if line.startswith("|"):
            first, *cells = (cell.strip() for cell in line.strip("|").split("|"))
            found.setdefault(first, []).extend(cells)
    return found


@pytest.mark.parametrize(("task", "part"), [("training", "train"), ("decoding", "dev")])
def test_the_peers_get_the_pairs_that_we_get(job, task, part, on_sample):
    examples = load_examples("du", part)[load_split("du", part)["kept"]].tolist()
    assert job[task]
    for pairs, numbers in zip(job[task], job[f"{task}_rows"], strict=True):
        for pair, row in zip(pairs, numbers, strict=True):
            words, *_, bio = zip(*pair["sentence"], strict=True)
            assert words == tuple(map(str.lower, examples[row].words))
            assert [i for i, tag in enumerate(bio) if tag != "0"] == list(examples[row].answer)
            question = list(map(str.lower, examples[row].question))
            assert pair.get("question") == (question if task == "training" else None)


def test_the_batches_are_as_long_as_the_whole_on_average():
    spans = np.random.default_rng(0).gamma(3, 10, (600, 4, 2))
    chosen = np.concatenate(typical(list(np.arange(600)[:, None]), SimpleNamespace(spans=spans), 6))
    assert len(set(chosen)) == 6
    assert spans[chosen, :, 1].mean(0) == pytest.approx(spans[..., 1].mean(0), rel=0.1)


def test_the_clock_takes_the_median_of_whole_passes_after_warming_up(monkeypatch):
    now, costs, done = [0], iter([100, 1, 1, 2, 2, 9, 9, 1000]), []

    def work(batch):
        now[0] += next(costs)
        done.append(batch)
        return now[0]

    clock = SimpleNamespace(perf_counter=lambda: now[0], process_time=lambda: 2 * now[0])
    monkeypatch.setattr(timing, "time", clock)
    timed = timing.time_task(work, "ab", seconds=7)
    assert timed == {"seconds": 4, "cores": 2, "first": [101, 102], "last": [115, 124]}
    assert "".join(done) == "bababab"


def test_the_count_of_operations_is_that_of_the_equations(job):
    job = job | {"config": job["config"] | {"system": "no-relation"}}
    H, V, D = job["config"]["width"], job["config"]["output_words"], job["vector_width"]
    inputs = D + len(job["tags"]) * job["config"]["feature_width"]

    def forward(pairs, steps):
        S = max(len(pair["sentence"]) for pair in pairs)
        encoder = S * 4 * H * (inputs + H // 2) + 4 * H * H
        step = 4 * H * (D + H) + H * H + 2 * S * H + 2 * H * H + H * V + H
        return 2 * len(pairs) * (encoder + steps * step)

    counted = ours.describe(job)["operations"]
    assert counted["decoding"] == sum(forward(pairs, 1 + 3 * (STEPS - 1)) for pairs in job["decoding"])
    bare, padded = (
        sum(forward(pairs, 1 + length([len(p["question"]) for p in pairs])) for pairs in job["training"])
        for length in (np.mean, max)
    )
    assert 3 * bare < counted["training"] < 3 * padded  # each product has two gradients


@pytest.mark.parametrize(
    "asked, wanted",
    [
        ({"bfloat16": False}, ["float32"]),
        ({"bfloat16": True}, ["float32", "plain"]),
        ({"bfloat16": True, "float32": False, "kernels": True}, ["memory", "decoding", "kernels"]),
    ],
)
def test_each_way_to_train_is_timed_only_where_the_job_asks(asked, wanted, job, monkeypatch):
    def note(name, result=None):
        calls.append(name)
        return result or np.float32(1)

    calls = []
    monkeypatch.setattr(ours, "train_step", lambda *_, float32=False: note("float32" if float32 else "plain"))
    monkeypatch.setattr(ours.kernels, "train_step", lambda *_: note("kernels"))
    monkeypatch.setattr(ours.kernels, "decoding", lambda _: note("decoding", nullcontext()))
    monkeypatch.setattr(ours.allocator, "keep_freed_memory", lambda: note("memory"))
    for _, work, batches in list(ours.prepare(job | asked))[1:]:
        work(batches[0])
    assert calls == wanted


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("seconds", [[2, 4], [4, 2]])
def test_the_top_rate_is_the_faster_librarys(seconds, monkeypatch):
    times = iter(seconds)
    monkeypatch.setattr(top_rate, "time_task", lambda *_: {"seconds": next(times)})
    assert top_rate.top_rate(torch.float32, 0) == top_rate.SIDE**3


def test_the_full_size_tables_arithmetic(job):
    def path(training, decoding, **rest):
        return Measured({"bfloat16": {"seconds": training}, "decoding": {"seconds": decoding}}, 900.0, **rest)

    job = job | {"training": [[0]] * 4, "decoding": [[0] * 30]}
    counts = {
        "rates": {"float32": 100e9, "bfloat16": 400e9},
        "operations": {"training": 400e9, "decoding": 60e9},
    }
    table = rows(full_size_report(job, {PLAIN: path(4, 3, **counts), KERNELS: path(2, 1)}))
    assert table[PLAIN] == ["1.00", "100 (25%)", "10.0", "20 (20%)", "900"]
    assert table[KERNELS] == ["0.50", "200 (50%)", "30.0", "60 (60%)", "900"]
    assert table["Top rate"] == ["", "400", "", "100", ""]
    text = full_size_report(job, {name: measure(name, job | {"bfloat16": False}) for name in FULL_SIZE})
    assert not rows(text) and "has no bfloat16" in text


def test_scoring_is_never_timed_from_a_cache(job, monkeypatch):
    aligned, compared = [], []
    monkeypatch.setattr(meteor, "align", lambda pairs: aligned.extend(pairs) or np.ones((len(pairs), 23)))
    monkeypatch.setattr(
        "qgit_lib.questions.scoring.scores.rouge", lambda text, wanted: compared.append((text, *wanted)) or 0
    )
    tasks = {name: rest for name, *rest in pipeline.prepare(job)}
    for name in ("overlap", "meteor"):
        timing.time_task(*tasks[name], seconds=0)
    size = len(job["questions"])
    assert (len(set(aligned)), len(set(compared))) == (3 * size, 6 * size)


@pytest.mark.may_skip
@pytest.mark.parametrize("name", [OURS[1], *PEERS])
def test_each_system_decodes_every_sentence_to_one_length_and_learns(name, job):
    found = measure(name, job)
    if found.why_not.startswith("not installed"):
        pytest.skip(f"{name} is {found.why_not}")
    assert not found.why_not
    assert found.tasks["decoding"]["last"] == [[STEPS] * len(pairs) for pairs in job["decoding"]]
    assert sum(found.tasks["training"]["last"]) < sum(found.tasks["training"]["first"])


def test_the_tables_arithmetic(job):
    def system(training, decoding, **rest):
        tasks = {"training": {"seconds": training, "cores": 2}, "decoding": {"seconds": decoding, "cores": 1}}
        return Measured(tasks, 1234.0, "9.9", "2.0", {"float32": 100e9}, **rest)

    steps = {"parsing": {"seconds": 2, "last": [5000]}, "meteor": {"seconds": 1, "last": [0]}}
    found = {
        "no-relation": system(2, 1, operations={"training": 150e9, "decoding": 40e9}),
        "to-the-point": Measured(why_not="stopped", failed=True),
        "AllenNLP CopyNet": system(16, 10),
        "OpenNMT-py": Measured(why_not="absent"),
        "pipeline": Measured(steps),
        "defaults": Measured({"ask t5": {"seconds": 4, "last": [6, 4]}}),
    }
    found["no-relation"].tasks["bfloat16"] = {"seconds": 1.25}
    text = report(job | {"training": [[0] * 60, [0] * 40], "decoding": [[0] * 30]}, found)
    table = rows(text)
    assert table["`no-relation`"] == [
        "2.0",
        "50.0",
        "30.0",
        "1,234",
        "2.0, 1.0",
        "100",
        "75 (75%)",
        "40 (40%)",
        "80.0",
        "1.6",
    ]
    assert table["AllenNLP CopyNet 9.9"][1:3] == ["6.2", "3.0"]
    assert {name: cells for name, cells in table.items() if "against" in name} == {
        "`no-relation` against AllenNLP CopyNet": ["8.0", "10.0"]
    }
    assert table["`qgit ask`, by `t5`"] == ["2.5 checked questions/s"]
    assert table["Parsing"] == ["2,500 tokens/s"]
    assert table["Scoring: with METEOR"] == ["METEOR is unavailable"]
    assert text.endswith("to-the-point: stopped\n\nOpenNMT-py: absent")


def test_the_command_measures_every_step_and_says_how_to_get_the_peers(qgit, no_peers, job):
    done = qgit("bench", "--sample")
    assert done.returncode == 0, done.stdout + done.stderr
    table = rows(done.stdout)
    for name in OURS:
        assert all(float(cell.replace(",", "")) > 0 for cell in table[f"`{name}`"][1:3])
    for step in ("Parsing", "Extraction by the rules", "Scoring: BLEU and ROUGE-L", "Scoring: with METEOR"):
        assert table[step][0].endswith("/s")
    assert sum(name.startswith("`qgit ") for name in table) == 2
    assert "run: make allennlp" in done.stdout and "run: make opennmt" in done.stdout
    assert "Times as fast" not in table
    assert (KERNELS in table) == job["bfloat16"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'Traceback\nImportError: onmt' >&2; exit 1", "stopped with status 1 (ImportError: onmt)"),
        ("kill -9 $$", "stopped with status -9 (no message)"),
        (
            """for last; do :; done; echo '{"tasks": {"decoding": {"last": [[12, 5]]}}}' > "$last" """,
            "decoded [5, 12] steps, not 12",
        ),
    ],
)
def test_a_peer_that_fails_is_named_and_the_status_is_1(
    script, message, no_peers, tmp_path, monkeypatch, capsys
):
    python = tmp_path / "opennmt" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f"#!/bin/sh\n{script}\n")
    python.chmod(0o755)
    monkeypatch.setattr(measuring, "measure", lambda n, job: measure(n, job) if n in PEERS else Measured())
    monkeypatch.setattr(sys, "argv", ["run.py", "--sample"])
    with pytest.raises(SystemExit) as stopped:
        runpy.run_module("run", run_name="__main__")
    assert stopped.value.code == 1
    assert f"OpenNMT-py: {message}" in capsys.readouterr().out


def test_the_command_ends_with_the_scripts_status(tmp_path, monkeypatch):
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks" / "run.py").write_text("import sys; sys.exit(len(sys.argv))")
    monkeypatch.setattr(store, "checkout", lambda: tmp_path)
    calls = "bench", "bench --sample", "bench --sample --full-size"
    assert [CliRunner().invoke(app, call).exit_code for call in calls] == [1, 2, 3]
