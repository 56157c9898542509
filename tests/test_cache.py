import pytest

from qgit_lib import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("QGIT_CACHE", str(tmp_path))


def test_a_file_is_made_once_for_each_key(tmp_path):
    made = []

    def derive(key):
        return cache.derived("rows.tsv.gz", key, lambda path: made.append(path.write_text(str(key))))

    first, again, other = derive({"a": 1, "b": 2}), derive({"b": 2, "a": 1}), derive({"a": 1, "b": 3})
    assert first == again != other and len(made) == 2
    assert first.is_relative_to(tmp_path) and first.name.endswith(".tsv.gz")


def test_an_interrupted_write_leaves_nothing_to_be_mistaken_for_a_result(tmp_path):
    def interrupted(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.derived("a.txt", 1, interrupted)
    assert not list((tmp_path / "derived").iterdir())
    assert cache.derived("a.txt", 1, lambda path: path.write_text("whole")).read_text() == "whole"
