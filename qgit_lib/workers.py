"""Tools that cannot share our environment: where theirs are, and talking to a process that runs in one."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from qgit_lib import store
from qgit_lib.errors import QgitError

PATIENCE = 180.0  # seconds for one reply; the first also waits for the tool to load
JAVA_TOOLS = {"nlp4j": "NLP4J", "openie": "Open IE"}


class WorkerStopped(QgitError):
    """The worker ended before it replied."""


class WorkerStalled(QgitError):
    """The worker gave no reply in time, and was stopped."""


def environment(name: str) -> Path:
    """The folder that `QGIT_<NAME>` gives, or else the one that `make <name>` builds in the checkout."""
    built = store.PACKAGE.parent / f".conda-{name}"
    return Path(os.environ.get(f"QGIT_{name.upper()}") or built).expanduser().absolute()


class Worker:
    """One process, which lasts as long as the `with` block. It takes and gives a line of JSON at a time."""

    def __init__(self, name: str, command: Sequence[str | Path]) -> None:
        self.name, self.command = name, command

    def __enter__(self) -> Self:
        self.messages = tempfile.TemporaryFile()  # a pipe would fill up and block it
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.messages
        )
        return self

    def __exit__(self, *_: object) -> None:
        with self.messages, suppress(BrokenPipeError), self.process:
            self.process.kill()

    def ask(self, patience: float | None = None, **request: object) -> Any:
        """Send `request`, if there is one, and return the next reply."""
        assert self.process.stdin and self.process.stdout
        hung, patience = threading.Event(), patience or PATIENCE

        def give_up() -> None:
            hung.set()
            self.process.kill()  # which ends a blocked write or read

        watchdog = threading.Timer(patience, give_up)
        watchdog.start()
        try:
            with suppress(BrokenPipeError):
                self.process.stdin.write(f"{json.dumps(request)}\n".encode() if request else b"")
                self.process.stdin.flush()
            if (line := self.process.stdout.readline()).endswith(b"\n"):
                return json.loads(line)
            status = self.process.wait()
        finally:
            watchdog.cancel()
        if hung.is_set():
            raise WorkerStalled(
                f"{self.name}'s worker gave no reply for {patience:g} seconds, and was stopped."
            )
        if status < 0:
            raise QgitError(f"{self.name}'s worker was killed by signal {-status}. Is memory short?")
        self.messages.seek(0)
        last = self.messages.read().decode(errors="replace").strip().rpartition("\n")[2][-300:]
        if last.startswith(("ModuleNotFoundError", "ImportError")):
            raise QgitError(
                f"{self.name}'s environment is broken ({last}). Delete it, and run: make {self.name.lower()}"
            )
        raise WorkerStopped(f"{self.name}'s worker stopped with status {status} ({last or 'no message'}).")


def jars(tool: str) -> list[Path]:
    """The files of one of `JAVA_TOOLS`."""
    if not (found := sorted((environment("java") / "jars" / tool).glob("*.jar"))):
        raise QgitError(
            f"{JAVA_TOOLS[tool]} is not in {environment('java')}. Fetch it in a checkout with: make java "
            "(QGIT_JAVA names an environment that is elsewhere)."
        )
    return found


@contextmanager
def java(tool: str) -> Iterator[Worker]:
    """One of `JAVA_TOOLS`, loaded. `java_worker.js` says what it can be asked."""
    options = ["-J-Xmx5g", "-J-XX:+UseSerialGC", "-cp", os.pathsep.join(map(str, jars(tool)))]
    script = Path(__file__).with_name("java_worker.js")
    with Worker(
        JAVA_TOOLS[tool], [environment("java") / "bin" / "jjs", *options, script, "--", tool]
    ) as worker:
        worker.ask()  # it says when it is ready
        yield worker
