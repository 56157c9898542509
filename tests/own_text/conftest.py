import json

import pytest

from qgit_lib import corpora
from qgit_lib.own_text.training import train_on_file
from qgit_lib.questions import squad
from qgit_lib.questions.config import configure


@pytest.fixture(scope="session")
def sample_file():
    return corpora.SAMPLE / squad.TRAIN_FILE


@pytest.fixture(scope="session")
def own_run(sample_file, tmp_path_factory):
    """A tiny model, trained as a user would train one."""
    run, skipped = train_on_file(
        sample_file, configure(preset="smoke"), "cpu", tmp_path_factory.mktemp("runs"), None, None
    )
    assert skipped == 0
    return run


@pytest.fixture
def command(capsys, caplog):
    """Run a subcommand in this process, which has spaCy loaded: (status, JSON records or text, messages)."""
    from qgit_lib.cli import app

    def run(*arguments):
        caplog.clear()
        with caplog.at_level("INFO", "qgit_lib"):
            status = app(list(map(str, arguments)), standalone_mode=False)
        out = capsys.readouterr().out
        return status, [*map(json.loads, out.splitlines())] if "--json" in arguments else out, caplog.text

    return run
