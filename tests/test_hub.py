import os
import subprocess
import sys

import pytest
from transformers import AutoModel, AutoTokenizer, RobertaConfig, RobertaModel

from qgit_lib.errors import QgitError
from qgit_lib.store import PINNED, pretrained


@pytest.fixture
def folder(tmp_path):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1, "intermediate_size": 8}
    RobertaModel(RobertaConfig(vocab_size=20, **sizes)).save_pretrained(tmp_path)
    return tmp_path


def test_a_folder_loads_and_a_damaged_one_is_named(folder):
    assert pretrained(AutoModel, str(folder)).config.hidden_size == 8
    with pytest.raises(QgitError, match="tokeniser's files are missing"):
        pretrained(AutoTokenizer, folder)
    (folder / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(QgitError, match="does not hold a usable model"):
        pretrained(AutoModel, folder)
    with pytest.raises(QgitError, match="There is no folder"):
        pretrained(AutoModel, str(folder / "absent"))


@pytest.mark.parametrize("name", PINNED)
def test_a_shipped_models_base_is_asked_for_by_revision_in_the_cache_and_at_the_hub(name, monkeypatch):
    monkeypatch.setattr("qgit_lib.store._begin_download", lambda *_: None)
    asked = []

    class Absent:
        def from_pretrained(source, revision, local_files_only=False):
            asked.append((source, revision, local_files_only))
            raise OSError("absent")

    with pytest.raises(QgitError):
        pretrained(Absent, name)
    assert asked == [(name, PINNED[name].revision, local) for local in (True, False)]


def test_without_the_hub_the_message_says_so(tmp_path):
    code = "import transformers as t, qgit_lib.store as s; s.pretrained(t.AutoConfig, 'google-t5/t5-small')"
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert "HubError: google-t5/t5-small is not on this machine, and the model hub cannot" in done.stderr
