"""Pretrained models, from a folder and from a hub of this test's own. See `make test-newest`."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from transformers import AutoConfig, AutoModel, AutoTokenizer, RobertaConfig, RobertaModel

from qgit_lib.errors import QgitError
from qgit_lib.pretrained.hub import PINNED, from_pretrained


@pytest.fixture
def folder(tmp_path):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1, "intermediate_size": 8}
    RobertaModel(RobertaConfig(vocab_size=20, **sizes)).save_pretrained(tmp_path)
    return tmp_path


def test_a_folder_loads_and_a_damaged_one_is_named(folder):
    assert from_pretrained(AutoModel, str(folder)).config.hidden_size == 8
    with pytest.raises(QgitError, match="tokeniser's files are missing"):
        from_pretrained(AutoTokenizer, folder)
    (folder / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(QgitError, match="does not hold a usable model"):
        from_pretrained(AutoModel, folder)
    with pytest.raises(QgitError, match="There is no folder"):
        from_pretrained(AutoModel, str(folder / "absent"))


def test_a_base_models_own_code_is_never_offered_to_the_user(tmp_path, monkeypatch):
    offers = []
    monkeypatch.setattr("builtins.input", lambda prompt: offers.append(prompt) or "n")
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    with pytest.raises(QgitError, match="custom code"):
        from_pretrained(AutoConfig, tmp_path)
    assert not offers


NAME = "FacebookAI/roberta-base"
LOAD = f"""
import resource, sys, transformers
from qgit_lib.pretrained.hub import from_pretrained
model = transformers.AutoModel
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]), -1))
print(from_pretrained(model, {NAME!r}).config.hidden_size)
"""


@pytest.fixture
def hub(folder, tmp_path_factory):
    """A hub that serves `folder` as the pinned revision of NAME, to a machine with an empty cache."""
    files = {f"/{NAME}/resolve/{PINNED[NAME].revision}/{path.name}": path for path in folder.iterdir()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if NAME in self.path:  # the hub's client asks other things too
                server.asked.append(self.path)
            body = files[self.path].read_bytes() if self.path in files else b""
            self.send_response(server.status if body else 404)
            self.send_header("X-Repo-Commit", PINNED[NAME].revision)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            if not body:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
        env |= {
            "HF_HOME": str(tmp_path_factory.mktemp("hub")),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        env.pop("HF_HUB_CACHE", None)

        def load(room=-1):
            command = [sys.executable, "-c", LOAD, str(room)]
            return subprocess.run(command, env=env, capture_output=True, text=True)

        server.status, server.asked, server.load = 200, [], load
        yield server
        server.shutdown()


def test_a_first_download_is_announced_and_later_the_hub_is_not_asked(hub):
    done = hub.load()
    assert done.stdout == "8\n" and f"Downloading {NAME} (500 MB)" in done.stderr, done.stderr
    hub.asked.clear()
    done = hub.load()
    assert (done.stdout, hub.asked) == ("8\n", []) and "Downloading" not in done.stderr


@pytest.mark.parametrize(("status", "room", "cause"), [(403, -1, "403"), (200, 5000, "File too large")])
def test_a_failed_download_gives_its_true_cause_and_a_later_one_works(hub, status, room, cause):
    hub.status = status
    message = hub.load(room).stderr.splitlines()[-1]
    assert "QgitError" in message and cause in message and "features needs no download" in message
    hub.status = 200
    assert hub.load().stdout == "8\n"
