import json
import os
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path
from urllib.parse import unquote

import httpx
import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """`make lab` on a copy of the notebooks: their folder, and a function that gives a path's address."""
    if not (ROOT / ".conda" / ".installed").exists():
        pytest.skip("the environment was not built by make")
    folder = tmp_path_factory.mktemp("lab")
    shutil.copytree(ROOT / "notebooks", folder / "notebooks")
    (folder / ".conda").symlink_to(ROOT / ".conda")
    app = {"open_browser": False, "expose_app_in_browser": True, "news_url": None}
    app["check_for_updates_class"] = "jupyterlab.NeverCheckForUpdate"
    settings = {"ServerApp": {"ip": "127.0.0.1", "allow_root": True}, "LabApp": app}
    (folder / "jupyter_config.json").write_text(json.dumps(settings))
    own = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"], str(folder))
    command = ["make", "--file", ROOT / "Makefile", "--assume-old=.conda/.installed", "lab"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "start_new_session": True}
    with subprocess.Popen(command, cwd=folder, env=os.environ | own, text=True, **options) as server:
        timer = threading.Timer(600, os.killpg, [server.pid, signal.SIGKILL])
        timer.start()
        try:
            printed = (re.search(r"(http://127\S+)/lab\S*\?(token=\w+)", line) for line in server.stdout)
            root, token = next(filter(None, printed)).groups()
            threading.Thread(target=server.stdout.read, daemon=True).start()  # or its log would fill the pipe
            # It prints its address a moment before it listens.
            with httpx.Client(
                transport=httpx.HTTPTransport(retries=6), trust_env=False, timeout=60
            ) as client:
                assert client.get(f"{root}/api/contents/00_start_here.ipynb?{token}").json()["content"][
                    "cells"
                ]
                yield folder / "notebooks", lambda name: f"{root}/doc/tree/{name}?{token}&reset"
                client.post(f"{root}/api/shutdown?{token}")  # which ends its kernels too
                server.wait(60)
        finally:
            timer.cancel()
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(120_000)
    yield page
    page.close()


def follow(page, link, target):
    """Click, and wait until `target` stands in the upper part of the window."""
    link.click()
    near_the_top = "e => e.getBoundingClientRect().top > 0 && e.getBoundingClientRect().top < 450"
    page.wait_for_function(near_the_top, arg=target.element_handle(), timeout=20_000)
    page.wait_for_timeout(500)  # cells that are laid out late would push it away again
    assert target.evaluate(near_the_top)


def test_an_answers_links_land_on_their_sections(lab, page):
    _, address = lab
    page.goto(address("04_du_zhou_results.ipynb"))
    links = page.locator(".jp-MarkdownCell table a[href^='#']")
    links.first.wait_for()
    assert links.count() >= 3
    for link in reversed(links.all()):
        section = unquote(link.get_attribute("href")[1:])
        follow(page, link, page.locator(f'[data-jupyter-id="{section}"]'))


def test_a_verdicts_link_leads_to_its_table_once_the_notebook_has_run(lab, page, write_notebook):
    folder, address = lab
    table = """
from qgit_lib.report import Claim, claims, compare
compare("li2019", "mine", {"a": {"B4": 1.5}})"""
    verdict = 'claims(Claim("li2019", "1", "It helps", "positive", ours=1, link="mine#li2019-mine"))'
    write_notebook(folder / "mine.ipynb", table, *["# Filler\n\ntext\n\ntext"] * 20, verdict)
    page.goto(address("mine.ipynb"))
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    follow(page, page.get_by_role("link", name="It helps"), page.locator("#li2019-mine"))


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
