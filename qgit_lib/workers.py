"""A child process that answers each line with a line, and is stopped if it falls silent."""

import json
import re
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from qgit_lib.errors import QgitError

PATIENCE = 180.0  # seconds for one exchange; the first also waits for the tool to load


class WorkerStopped(QgitError):
    """The worker ended before it replied."""


class WorkerStalled(QgitError):
    """The worker gave no reply in time, and was stopped."""


class Worker:
    """One process, which runs until it is closed. A line that does not match `reply` is only a message."""

    def __init__(self, name: str, command: Sequence[str | Path], reply: bytes = rb".*\n") -> None:
        self.name, self.reply = name, re.compile(reply)
        self.messages = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  # a pipe would fill and block it
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self.messages)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the process."""
        with self.messages, suppress(BrokenPipeError), self.process:
            self.process.kill()

    def ask(self, patience: float | None = None, **request: object) -> Any:
        """Send `request` as JSON, if there is one, and return the next reply."""
        (reply,) = self.exchange(f"{json.dumps(request)}\n" if request else "", 1, patience or PATIENCE)
        return json.loads(reply)

    def exchange(self, request: str, count: int, patience: float) -> list[bytes]:
        """Send `request`, and return the next `count` replies, which together must fit in a pipe."""
        assert self.process.stdin and self.process.stdout
        hung, replies = threading.Event(), []

        def give_up() -> None:
            hung.set()
            self.process.kill()  # which ends a blocked write or read

        watchdog = threading.Timer(patience, give_up)
        watchdog.start()
        try:
            with suppress(BrokenPipeError):
                self.process.stdin.write(request.encode(errors="replace"))
                self.process.stdin.flush()
            for line in self.process.stdout:
                if self.reply.fullmatch(line):
                    replies.append(line)
                else:
                    self.messages.write(line)
                if len(replies) == count:
                    return replies
            status = self.process.wait()
        finally:
            watchdog.cancel()
        if hung.is_set():
            raise WorkerStalled(
                f"{self.name}'s worker gave no reply for {patience:g} seconds, and was stopped."
            )
        raise self._failure(status)

    def _failure(self, status: int) -> QgitError:
        if status < 0:
            return QgitError(f"{self.name}'s worker was killed by signal {-status}. Is memory short?")
        self.messages.seek(0)
        said = re.findall(r"(?m)^\S.*", self.messages.read().decode(errors="replace"))  # not a stack trace
        last = said[-1][-300:] if said else "no message"
        if last.startswith(("ModuleNotFoundError", "ImportError")):
            cure = f"Delete it, and run: make {self.name.lower()}"
            return QgitError(f"{self.name}'s environment is broken ({last}). {cure}")
        return WorkerStopped(f"{self.name}'s worker stopped with status {status} ({last}).")
