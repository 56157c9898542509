import sys

import pytest

from qgit_lib import cli


@pytest.fixture
def call(monkeypatch, capsys, tmp_path):
    """The command in this process, which saves importing torch: its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.logging.getLogger("qgit_lib"), "handlers", [])
    monkeypatch.setattr(cli.warnings, "formatwarning", cli.warnings.formatwarning)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["qgit", *arguments.split()])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, *capsys.readouterr()

    return run
