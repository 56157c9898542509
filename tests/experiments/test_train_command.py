"""`qgit pack` and `qgit train`, as a user runs them."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from qgit_lib import store
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.pretrained.named import SHIPPED_RUN, weights_of
from qgit_lib.questions import training
from qgit_lib.questions.batching import encode
from qgit_lib.questions.runs import load_run

# A training host has neither of these packages.
BARE = "import sys; sys.modules.update(spacy=None, pycocoevalcap=None); from qgit_lib.cli import main; main()"


def test_a_killed_command_resumes_without_spacy_and_ends_the_same(call, tiny_pack, tiny_examples, tmp_path):
    replace(tiny_pack, train=encode(tiny_examples * 40, tiny_pack.vocabulary)).save(tmp_path / "tiny.pack")
    arguments = "train to-the-point --pack tiny.pack --preset smoke --device cpu --out"
    command = [sys.executable, "-c", BARE, *arguments.split(), "killed"]
    env = os.environ | {
        "QGIT_CACHE": str(tmp_path / "cache"),
        "OMP_NUM_THREADS": str(torch.get_num_threads()),
    }

    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        reached = any(line.startswith("Epoch 2:") for line in process.stderr)
        process.kill()
    assert reached and not list(tmp_path.glob("killed/*/run.json"))
    resumed = subprocess.run(command, env=env, capture_output=True, text=True)
    assert resumed.returncode == 0 and "Resuming after step" in resumed.stderr

    status, printed, _ = call(f"{arguments} whole")
    whole, killed = load_run(printed.strip()), load_run(resumed.stdout.strip())
    assert status == 0 and whole.folder != killed.folder
    assert weights_of(killed).read_bytes() == weights_of(whole).read_bytes()
    assert killed.predictions().equals(whole.predictions())
    assert killed.record["curve"] == whole.record["curve"]


def test_a_pack_of_the_sample_is_written_where_asked(call, tmp_path):
    assert call("pack --split du --sample --preset smoke --out new/du.pack")[:2] == (0, "new/du.pack\n")
    assert load_pack(tmp_path / "new/du.pack").split == "du"


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_toy_pack_or_other_vectors_leave_the_committed_run_alone(call, tiny_pack, tmp_path, monkeypatch):
    committed = tmp_path / "reports/runs"
    shutil.copytree(store.default_runs() / SHIPPED_RUN, committed / SHIPPED_RUN)
    monkeypatch.setattr(store, "default_runs", lambda: committed)
    before, real = files(committed), load_run(SHIPPED_RUN).origin
    vocabulary = replace(tiny_pack.vocabulary, vector_source=real["vectors"])
    replace(tiny_pack, vocabulary=vocabulary).save(tmp_path / "toy.pack")
    replace(tiny_pack, vocabulary=vocabulary, origin=real).save(tmp_path / "cut.pack")
    replace(tiny_pack, origin=real).save(tmp_path / "vectors.pack")

    assert call("train to-the-point --pack toy.pack")[:2] == (0, f"runs/{SHIPPED_RUN}\n")
    assert call("train to-the-point --pack vectors.pack")[1] == "runs/du-to-the-point-vectors-compact-s0\n"
    monkeypatch.delattr(training, "train")  # so a refusal must come before training
    for arguments in ("--pack toy.pack --out reports/runs", "--pack cut.pack"):
        status, _, said = call(f"train to-the-point {arguments}")
        assert status == 2 and "different run (what differs: data)" in said
    assert files(committed) == before


@pytest.mark.parametrize(
    "command", ["train no-relation --split du --sample --preset smoke", "record sentences --sample"]
)
def test_a_recorded_run_is_left_alone_until_it_is_to_be_replaced(call, command):
    folder = Path(call(command)[1].strip())
    record = folder / "run.json"
    record.write_text(record.read_text() + "\n")
    before = files(folder)
    status, printed, said = call(command)
    assert (status, printed, files(folder)) == (0, f"{folder}\n", before) and "already recorded" in said
    assert call(f"{command} --replace")[0] == 0 and files(folder) != before


def test_a_second_file_of_one_name_keeps_the_first_model_and_the_notes(call, tmp_path, monkeypatch):
    monkeypatch.setattr("qgit_lib.own_text.training.MOST_EPOCHS", 1)
    for subject in ("biology", "history"):
        rows = "".join(f"Mira sold {n} {subject} books.,Mira,Who sold books?\n" for n in range(12))
        (tmp_path / subject).mkdir()
        (tmp_path / subject / "faq.csv").write_text(f"context,answer,question\n{rows}")
    command = "train to-the-point --preset smoke --data {}/faq.csv"
    run = load_run(call(command.format("biology"))[1].strip())
    (notes := run.folder / "predictions-mine.tsv.gz").write_text("mine")
    before = files(run.folder)
    status, _, said = call(command.format("history"))
    assert (status, files(run.folder)) == (2, before) and "--replace" in said and "Epoch" not in said
    assert call(command.format("history") + " --replace")[0] == 0
    assert load_run(run.folder).origin["data"] != run.origin["data"] and notes.read_text() == "mine"


def write_openie5(path, sentences):
    """For each sentence, one tuple of its first three words."""
    rows = (
        ["0.9", "", *(f"Part({word},List(null))" for word in text.split()[:3]), text] for text in sentences
    )
    path.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")


def test_a_split_is_packed_and_trained_with_openie5s_relations(call, tmp_path):
    assert call("pack --split du --sample --sentences --out sentences.txt")[0] == 0
    sentences = (tmp_path / "sentences.txt").read_text("utf-8").splitlines()
    assert len(set(sentences)) == len(sentences)
    write_openie5(tmp_path / "all.tsv", sentences)
    write_openie5(tmp_path / "one.tsv", sentences[-1:])
    for name in ("all", "one"):
        assert call(f"pack --split du --sample --preset smoke --openie5 {name}.tsv --out {name}.pack")[0] == 0
    whole, partial = load_pack(tmp_path / "all.pack"), load_pack(tmp_path / "one.pack")
    for part in (whole.train, whole.dev, whole.test):
        starts = part.spans[:, :2, 0, None] + range(3)
        assert set(part.lengths("relation")) == {3}
        assert (part.tokens[0, starts[:, 0]] == part.tokens[0, starts[:, 1]]).all()
    assert (partial.train.lengths("relation") == partial.train.lengths("sentence")).all()

    status, printed, _ = call("train to-the-point --split du --sample --preset smoke --openie5 all.tsv")
    assert (status, printed) == (0, "runs/du-to-the-point-openie-smoke-s0\n")
    assert load_run(printed.strip()).record["origin"]["relations"] == whole.origin["relations"]


def test_own_data_is_trained_with_openie5s_relations(call, tmp_path, monkeypatch):
    monkeypatch.setattr("qgit_lib.own_text.training.MOST_EPOCHS", 1)
    texts = [f"Mira sold {n} boats in June." for n in range(12)]
    rows = "".join(f"{text}\tMira\tWho sold boats?\n" for text in texts)
    (tmp_path / "own.tsv").write_text(f"context\tanswer\tquestion\n{rows}")
    write_openie5(tmp_path / "out.tsv", texts)
    rules, theirs = (
        load_run(call(f"train to-the-point --data own.tsv --preset smoke {more}")[1].strip())
        for more in ("", "--openie5 out.tsv --out other")
    )
    assert "out.tsv" in theirs.record["origin"]["relations"]
    assert rules.record["curve"][0]["dev_perplexity"] != theirs.record["curve"][0]["dev_perplexity"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("train bert --split du", "Unknown system 'bert'. The systems are: to-the-point"),
        ("train s2s --split du --preset huge", "Unknown preset 'huge'. The presets are: compact"),
        ("train s2s --split du --device tpu", "Unknown device 'tpu'"),
        ("train s2s --split du --device cuda", "cuda was asked for, but"),
        ("train s2s --split du --seed -1", "The seed must be"),
        ("train s2s --split li", "Unknown split 'li'. The splits are: du, zhou"),
        ("train s2s", "exactly one of"),
        ("train s2s --split du --pack junk", "exactly one of"),
        ("train s2s --pack junk --vectors junk", "--vectors cannot be used"),
        ("train s2s --pack junk --sample", "--sample goes with --split"),
        ("train s2s --split du --start-from junk", "--start-from goes with --data"),
        ("train s2s --split du --stop", "--stop goes with the presets paper and"),
        ("train s2s --split du --preset paper --notebook --stop", "--stop goes with"),
        ("train s2s --pack tiny.pack --preset paper --stop", "has no unfinished run"),
        ("train s2s --pack absent", "There is no pack absent"),
        ("train s2s --pack junk", "junk is cut off or is not a pack"),
        ("train s2s --pack tiny.pack --out junk/runs", "junk/runs"),
        ("train s2s --split du --base junk", "--base goes with t5"),
        ("train t5 --data junk", "takes neither --data nor --vectors"),
        ("train t5 --split du --preset paper", "The presets are: compact, compact-no-relation"),
        ("train t5 --pack tiny.pack", "not a pack for t5"),
        ("train s2s --pack junk --openie5 junk", "--openie5 cannot be used"),
        ("pack --split du --sample --openie5 junk --out x", "--format column"),
        ("pack --split du --sample --openie5 other.tsv --out x", "relations for 0 of the"),
        ("tagger train --sample", "Give --archive too"),
        ("tagger train --archive junk", "junk exists"),
        ("pack --split du --sample --out junk", "junk exists, and is not the kind"),
        ("pack --split du --sample --system t5 --out tiny.pack", "tiny.pack exists, and is not the kind"),
        ("pack --split du --sample --sentences --out junk", "junk exists"),
        ("train s2s --data a.csv --data b.csv", "--data takes one value, and is given 2 times"),
        ("ask Text --answer a --answer=b", "--answer takes one value"),
        ("relations junk --archive junk", "--archive goes with"),
        ("pack --split li --out x", "Unknown split 'li'"),
        ("pack --split du --preset huge --out x", "Unknown preset 'huge'"),
    ],
)
def test_an_unusable_call_gets_one_line_and_status_2(
    arguments, message, call, tiny_pack, monkeypatch, tmp_path
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    (tmp_path / "junk").write_text("junk")
    write_openie5(tmp_path / "other.tsv", ["Birds eat seed."])
    tiny_pack.save(tmp_path / "tiny.pack")
    status, printed, said = call(arguments)
    assert (status, printed) == (2, "")
    assert message in said and said.count("\n") == 1
    assert (tmp_path / "junk").read_text() == "junk"
