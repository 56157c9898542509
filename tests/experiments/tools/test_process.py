"""The worker's failures, with small programs standing in for AllenNLP's interpreter."""

import sys

import pytest

from qgit_lib import corpora, workers
from qgit_lib.errors import QgitError
from qgit_lib.experiments.tools import tagger


@pytest.fixture
def environment(tmp_path, monkeypatch):
    def make(program=""):
        python = tmp_path / "env" / "bin" / "python"
        python.parent.mkdir(parents=True)
        python.write_text(f"#!{sys.executable}\nimport os, sys, time\n{program}\n")
        python.chmod(0o755)
        monkeypatch.setenv("QGIT_ALLENNLP", str(tmp_path / "env"))

    return make


@pytest.mark.parametrize(
    "arguments",
    [("relations", corpora.SAMPLE / "carb/dev.txt", "--extractor", "allennlp"), ("tagger", "train")],
)
def test_a_missing_environment_names_its_command(qgit, tmp_path, arguments):
    done = qgit(*arguments, env={"QGIT_ALLENNLP": str(tmp_path)})
    assert (done.returncode, done.stdout) == (2, "")
    assert "make allennlp" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("size", [1, 1_000_000], ids=["a short request", "one that fills the pipe"])
@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("sys.exit('x' * 200_000 + '\\nout of luck')", r"stopped with status 1 \(out of luck\)"),
        ("print('[1, ', end='')", r"stopped with status 0 \(\[1, \)"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("import no_allennlp_here", "broken.*make allennlp"),
        ("time.sleep(600)", "no reply for 0.5 seconds"),
        ("os.close(1); time.sleep(600)", "no reply for 0.5 seconds"),
    ],
)
def test_a_worker_that_dies_or_hangs(environment, monkeypatch, program, message, size):
    environment(program)
    if "sleep" in program:
        monkeypatch.setattr(workers, "PATIENCE", 0.5)
    with pytest.raises(QgitError, match=message), tagger.start() as worker:
        worker.ask(tag="x" * size)
    assert worker.process.returncode is not None


def test_a_worker_that_dies_after_a_reply(environment):
    environment("print(input(), flush=True)")
    with tagger.start() as worker:
        assert worker.ask(tag="é\n") == {"tag": "é\n"}
        with pytest.raises(QgitError, match="stopped"):
            worker.ask(tag="more")


def test_the_published_archive_is_preferred_and_a_named_one_is_never_replaced(
    environment, tmp_path, monkeypatch
):
    environment()
    monkeypatch.setenv("QGIT_CACHE", str(tmp_path))
    with pytest.raises(QgitError, match="qgit tagger train"):
        tagger.find_archive()
    tagger.archive_folder().mkdir()
    for name in (tagger.TRAINED, tagger.PUBLISHED):
        (tagger.archive_folder() / name).touch()
        assert tagger.find_archive().name == name
    with pytest.raises(QgitError, match="no archive .*gone"):
        tagger.find_archive(tmp_path / "gone")


def test_an_archive_of_another_model_is_refused(environment, tmp_path):
    environment("input(); print('\"srl_bert\"')")
    (tmp_path / "other").touch()
    with pytest.raises(QgitError, match="type srl_bert"), tagger.open_tagger(tmp_path / "other"):
        pass
