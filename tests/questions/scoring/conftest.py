import pytest


@pytest.fixture(scope="session")
def du(oracles):
    """The lines of one file of Du's released model."""
    return lambda name: (oracles / "du-s2s" / name).read_text("utf-8").removesuffix("\n").split("\n")
