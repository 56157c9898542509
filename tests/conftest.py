import os
import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test touches the user's cache or downloads a corpus."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QGIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("QGIT_OFFLINE", "1")
        yield


@pytest.fixture(scope="session")
def oracles():
    """Other people's system outputs with known scores."""
    if not (SHARED / "oracles").is_dir():
        pytest.skip("the oracles are not beside this checkout")
    return SHARED / "oracles"


@pytest.fixture(scope="session")
def real_data():
    """The folder of the real corpora."""
    from qgit_lib import corpora

    if corpora.missing():
        pytest.skip("QGIT_DATA does not name a folder with the corpora")
    return corpora.folder()


@pytest.fixture(scope="session")
def allennlp_python():
    """The interpreter of AllenNLP's environment."""
    from qgit_lib.errors import QgitError
    from qgit_lib.relations.tagger.process import find_python

    try:
        return find_python()
    except QgitError:
        pytest.skip("AllenNLP's environment is missing: make allennlp")


@pytest.fixture(scope="session")
def qgit():
    """Run the command as a user would: qgit("score", path, env={...})."""

    def run(*arguments, env=None, **options):
        command = [sys.executable, "-m", "qgit_lib", *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, env=os.environ | (env or {}), **options
        )

    return run
