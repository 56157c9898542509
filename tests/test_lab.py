import json
import os
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).resolve().parents[1]


def test_make_lab_serves_the_first_notebook(tmp_path):
    if not (ROOT / ".conda" / ".installed").exists():
        pytest.skip("the environment was not built by make")
    settings = {"ServerApp": {"ip": "127.0.0.1", "allow_root": True}, "LabApp": {"open_browser": False}}
    (tmp_path / "jupyter_config.json").write_text(json.dumps(settings))
    folders = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"], str(tmp_path))
    command = ["make", "--assume-old=.conda/.installed", "lab"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "start_new_session": True}
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | folders, text=True, **options) as lab:
        timer = threading.Timer(120, os.killpg, [lab.pid, signal.SIGKILL])
        timer.start()
        try:
            found = next(
                filter(None, (re.search(r"(http://127\S+)/lab\S*(\?token=\w+)", line) for line in lab.stdout))
            )
            address = f"{found[1]}/api/contents/00_start_here.ipynb{found[2]}"
            # It prints its address a moment before it listens.
            with httpx.Client(
                transport=httpx.HTTPTransport(retries=6), trust_env=False, timeout=60
            ) as client:
                assert client.get(address).json()["content"]["cells"]
        finally:
            timer.cancel()
            os.killpg(lab.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("installed", "given", "used"),
    [("mamba", "{folder}", "mamba"), ("", "{folder}", "{folder}/bin/conda"), ("mamba", "conda", "conda")],
)
def test_conda_may_name_the_tool_or_as_on_githubs_runners_its_folder(installed, given, used, tmp_path):
    for tool in filter(None, ["home/bin/conda", installed]):
        (tmp_path / tool).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / tool).touch(0o755)
    (tmp_path / "environment.yml").touch()
    folder = tmp_path / "home"
    command = [shutil.which("make"), "--dry-run", "--file", ROOT / "Makefile", ".conda/.built"]
    env = {"PATH": str(tmp_path), "CONDA": given.format(folder=folder)}
    printed = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    assert f"=true {used.format(folder=folder)} env" in printed
