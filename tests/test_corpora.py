import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from qgit_lib import corpora, disk
from qgit_lib.corpora import Download, MissingCorpus
from qgit_lib.errors import QgitError, QgitWarning

QUESTION = {"question": "Who?", "answers": [{"text": "Ada", "answer_start": 3}]}
SQUAD = {"data": [{"paragraphs": [{"context": "By Ada.", "qas": [QUESTION, QUESTION]}]}]}
FILES = {"a/rows.tsv": b"one\t1\ntwo\t2\n", "b/squad.json": json.dumps(SQUAD).encode()}
BOTH = ["a", "b"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        self.server.asked.append(name)
        if name not in self.server.files:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(FILES[name])))
        self.end_headers()
        self.wfile.write(self.server.files[name])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The only source of corpora is this test's own server."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = dict(FILES), []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        sources = {
            n: Download(hashlib.sha256(body).hexdigest(), f"{address}/{n}") for n, body in FILES.items()
        }
        monkeypatch.setattr(corpora, "SOURCES", sources)
        monkeypatch.setenv("QGIT_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("QGIT_OFFLINE")
        yield server
        server.shutdown()


def put(name, content):
    path = corpora.folder() / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)


def is_official(name):
    return disk.checksum(corpora.locate(name)) == corpora.SOURCES[name].sha256


def test_corpora_are_downloaded_once_into_the_cache(server, tmp_path, monkeypatch):
    monkeypatch.delenv("QGIT_DATA")
    monkeypatch.setenv("QGIT_CACHE", str(tmp_path))
    assert corpora.missing(BOTH) == corpora.missing(BOTH) == []
    assert server.asked == list(FILES)
    assert (tmp_path / "corpora/a/rows.tsv").read_bytes() == FILES["a/rows.tsv"]
    assert is_official("a/rows.tsv")


def test_offline_asks_for_nothing_and_says_where_each_file_goes(server, tmp_path, monkeypatch):
    monkeypatch.setenv("QGIT_OFFLINE", "1")
    for name, message in zip(FILES, corpora.missing(BOTH), strict=True):
        assert f"Save {corpora.SOURCES[name].url} as {tmp_path / name}" in message
    assert server.asked == []


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        (None, "could not be downloaded"),
        (b"one\t1\n", "could not be downloaded"),
        (b"one\t1\ntwo\t3\n", "checksum"),
    ],
)
def test_a_bad_download_leaves_no_file_and_a_later_one_mends_it(server, tmp_path, served, cause):
    server.files = {"a/rows.tsv": served} if served else {}
    with pytest.raises(MissingCorpus, match=cause):
        corpora.locate("a/rows.tsv")
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
    server.files = FILES
    assert corpora.locate("a/rows.tsv").read_bytes() == FILES["a/rows.tsv"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a/rows.tsv", b"\xef\xbb\xbfone\t1\r\n\r\ntwo\t2\r\n"),
        ("b/squad.json", json.dumps(SQUAD, indent=2).encode()),
    ],
)
def test_a_resaved_copy_is_accepted_but_not_called_official(server, name, content):
    put(name, content)
    assert corpora.locate(name).read_bytes() == content
    assert not is_official(name) and server.asked == []


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_off_at_any_byte_is_refused(server, name):
    for length in range(len(FILES[name].rstrip())):
        put(name, FILES[name][:length])
        with pytest.raises(QgitError, match="cut off or corrupt"):
            corpora.missing(BOTH)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a/rows.tsv", b"one,1\ntwo,2\n"),
        ("a/rows.tsv", b"\xff\xfe\t1\ntwo\t2\n"),
        ("b/squad.json", b"<html>Not found</html>"),
        ("b/squad.json", b"[1, 2]"),
        ("b/squad.json", FILES["b/squad.json"].replace(b"By Ada", b"Ada")),
    ],
)
def test_a_corrupt_file_is_an_error_and_not_a_reason_to_use_the_sample(server, name, content):
    put(name, content)
    with pytest.raises(QgitError, match="cut off or corrupt") as raised:
        corpora.locate(name)
    assert not isinstance(raised.value, MissingCorpus)


@pytest.mark.parametrize(
    ("name", "old", "new"), [("a/rows.tsv", b"\t2", b"\t1"), ("b/squad.json", b"Who?", b"Why?")]
)
def test_a_changed_copy_is_refused_unless_it_is_asked_for(server, name, old, new, monkeypatch):
    put(name, FILES[name].replace(old, new))
    with pytest.raises(QgitError, match="matches no known copy.*QGIT_ALLOW_CHANGED=1"):
        corpora.locate(name)
    monkeypatch.setenv("QGIT_ALLOW_CHANGED", "1")
    with pytest.warns(QgitWarning, match=f"{name} is changed"):
        corpora.locate(name)
    assert corpora.changed(["a", "b"]) == [name]


def test_every_real_file_is_known_after_saving_it_on_windows(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("QGIT_DATA", str(tmp_path))
    for name in corpora.SOURCES:
        if (real_data / name).exists():
            put(name, (real_data / name).read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
            corpora.locate(name)
    assert corpora.changed() == [] and (tmp_path / "squad/train-v1.1.json").exists()


def test_a_corpus_is_fetched_only_for_what_reads_it(server):
    assert corpora.missing(["b"]) == [] and server.asked == ["b/squad.json"]
