"""Where the tools that cannot share our environment are, and starting those that run under Java 8."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.workers import Worker

JAVA_TOOLS = {"nlp4j": "NLP4J", "openie": "Open IE"}


def environment(name: str) -> Path:
    """The folder that `QGIT_<NAME>` gives, or else the one that `make <name>` builds in the checkout."""
    built = store.PACKAGE.parent / f".conda-{name}"
    return Path(os.environ.get(f"QGIT_{name.upper()}") or built).expanduser().absolute()


def jars(tool: str) -> list[Path]:
    """The files of one of `JAVA_TOOLS`."""
    if not (found := sorted((environment("java") / "jars" / tool).glob("*.jar"))):
        raise QgitError(
            f"{JAVA_TOOLS[tool]} is not in {environment('java')}. Fetch it in a checkout with: make java "
            "(QGIT_JAVA names an environment that is elsewhere)."
        )
    return found


@contextmanager
def java(tool: str, program: str | None = None) -> Iterator[Worker]:
    """One of `JAVA_TOOLS`, loaded. `program` is another function of `java_worker.js` than the tool's own."""
    options = ["-J-Xmx5g", "-J-XX:+UseSerialGC", "-cp", os.pathsep.join(map(str, jars(tool)))]
    script = Path(__file__).with_name("java_worker.js")
    command: list[str | Path] = [environment("java") / "bin" / "jjs", *options, script, "--", program or tool]
    with Worker(JAVA_TOOLS[tool], command) as worker:
        worker.ask()  # it says when it is ready
        yield worker
