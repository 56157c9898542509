"""The rules that keep a user's files and runs."""

import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from qgit_lib import disk, store
from qgit_lib.errors import AlreadyRecorded, QgitError
from qgit_lib.experiments.recorded import provenance, run_writer


def begin(folder, data, replace=False):
    return run_writer.Recording(folder, {"data": data}, [], replace, files=["a", "b"])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def room_for(size):
    """As on a full disk, a write past `size` bytes fails."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_old_file_stands_until_the_new_one_is_whole_whoever_else_writes_there(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with disk.atomic(path) as scratch:
        scratch.write_text("new")
        disk.write(tmp_path / "b.txt", b"other")
        assert path.read_text() == "old"
    assert contents(tmp_path) == {"a.txt": b"new", "b.txt": b"other"}


def test_a_private_file_stays_private(tmp_path):
    for name in "ab":
        (tmp_path / name).touch(0o600)
    disk.write(tmp_path / "a", b"new")
    disk.write_together(tmp_path, {"b": b"new"})
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in "ab"] == [0o600, 0o600]


def test_what_a_killed_writer_left_goes_with_the_next_write(tmp_path):
    code = """
import os, pathlib, qgit_lib.disk
with qgit_lib.disk.atomic(pathlib.Path("big")) as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    assert list(tmp_path.rglob("big"))
    disk.write(tmp_path / "another", b"")
    assert contents(tmp_path) == {"another": b""}


def test_a_run_replaces_one_only_if_asked_and_the_users_files_stay(tmp_path):
    folder = tmp_path / "run"
    begin(folder, "biology").finish({}, {}, {"a": b"1", "b": b"1"})
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    with pytest.raises(QgitError, match=r"different run \(what differs: data\).*--out.*--replace"):
        begin(folder, "history")
    assert contents(folder) == before
    with pytest.raises(AlreadyRecorded, match="left as it is.*--replace"):
        begin(folder, "biology")
    assert contents(folder) == before
    for data in ["biology", "history"]:
        run = begin(folder, data, replace=True).finish({"score": 2}, {}, {"a": data.encode()})
        assert store.Run.read(folder) == run and (run.record["data"], run.record["score"]) == (data, 2)
        assert contents(folder) | {"run.json": b""} == {
            "a": data.encode(),
            "notes.txt": b"mine",
            "run.json": b"",
        }
    (kept,) = tmp_path.glob("superseded/*")  # only the run that gave way to a different one
    assert (store.Run.read(kept).record["data"], (kept / "a").read_text()) == ("biology", "biology")
    assert sorted(tmp_path.iterdir()) == [folder, kept.parent]


def test_of_two_different_runs_made_at_once_the_second_to_finish_is_refused(tmp_path):
    first, second = begin(tmp_path / "run", "biology"), begin(tmp_path / "run", "history")
    first.finish({}, {}, {"a": b"1"})
    with pytest.raises(QgitError, match="different run"):
        second.finish({}, {}, {"a": b"2"})
    assert (tmp_path / "run/a").read_bytes() == b"1"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", "mine", "no recorded run"),
        ("run.json", "{}", "damaged"),
        ("run.json", '{"format": 2}', "Upgrade"),
    ],
)
def test_not_even_replace_overwrites_a_file_that_is_not_known_to_be_qgits(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(QgitError, match=message):
        begin(tmp_path, "x", replace=True)


@pytest.mark.parametrize("moves", range(3))
def test_a_run_that_was_stopped_while_moving_in_is_whole_or_absent_and_can_be_recorded(
    tmp_path, monkeypatch, moves
):
    folder, move, left = tmp_path / "run", shutil.move, iter(range(moves, -1, -1))
    begin(folder, "x").finish({}, {}, {"a": b"1", "b": b"1"})
    before = contents(folder)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(shutil, "move", lambda *paths: move(*paths) if next(left) else 1 / 0)
        begin(folder, "x", True).finish({}, {}, {"a": b"2", "b": b"2"})
    assert store.Run.read(folder) is None or contents(folder) == before
    begin(folder, "x", True).finish({}, {}, {"a": b"3"})
    assert set(contents(folder)) == {"a", "run.json"}


def test_a_full_disk_is_named_and_the_old_files_stay(tmp_path):
    import torch

    from qgit_lib.experiments.training.checkpoints import write_checkpoint

    begin(tmp_path, "x").finish({}, {}, {"a": b"1"})
    before, recording = contents(tmp_path), begin(tmp_path, "x", True)
    for write in (
        lambda: recording.finish({}, {}, {"a": b"2", "b": bytes(9000)}),
        lambda: disk.write_together(tmp_path, {"a": b"2", "b": bytes(9000)}),
        lambda: write_checkpoint(tmp_path / "a", {"model": torch.zeros(9000)}),
    ):
        with (
            pytest.raises(QgitError, match=f"{tmp_path}.* cannot be written: File too large"),
            room_for(4000),
        ):
            write()
        assert contents(tmp_path) == before


def test_a_folder_that_cannot_be_written_is_refused_at_the_start(tmp_path):
    tmp_path.chmod(0o500)
    folder = Path("/proc") if os.geteuid() == 0 else tmp_path  # no permission stops root
    with pytest.raises(QgitError, match="runs cannot be written"):
        begin(folder / "runs" / "run", "x")


def test_a_run_records_the_commit_and_whether_the_library_was_edited(tmp_path, monkeypatch):
    def git(*arguments):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *settings, *arguments], cwd=tmp_path, text=True).strip()

    monkeypatch.setattr(store, "PACKAGE", tmp_path / "library")
    disk.write_together(tmp_path, {"pyproject.toml": b"", "notes": b""})
    disk.write(tmp_path / "library/a.py", b"")
    assert provenance.commit() is None
    git("init"), git("add", "."), git("commit", "-m", "First")
    (tmp_path / "notes").write_text("not code")
    recording = begin(tmp_path / "run", "x")
    (tmp_path / "library/a.py").write_text("edited while the run trains")
    assert recording.finish({}, {}).record["commit"] == git("rev-parse", "HEAD")
    assert provenance.commit() == git("rev-parse", "HEAD") + "-dirty"
