import pytest


@pytest.fixture(scope="session")
def du(oracles):
    """The lines of one file of Du's released model."""
    return lambda name: (oracles / "du-s2s" / name).read_text("utf-8").removesuffix("\n").split("\n")


@pytest.fixture
def fake_java(tmp_path):
    """A PATH on which `java` is the given shell script."""

    def install(script):
        java = tmp_path / "bin" / "java"
        java.parent.mkdir(exist_ok=True)
        java.write_text(f"#!/bin/sh\n{script}\n")
        java.chmod(0o755)
        return f"{java.parent}:/usr/bin:/bin"

    return install
