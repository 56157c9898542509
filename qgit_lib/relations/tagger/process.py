"""Talking to the worker in AllenNLP's environment."""

import json
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from qgit_lib.environments import environment
from qgit_lib.errors import QgitError

PATIENCE = 180.0  # seconds for one reply; the first also waits for AllenNLP's imports
SCRIPT = Path(__file__).with_name("worker.py")


class WorkerStopped(QgitError):
    """The worker ended before it replied."""


def find_python() -> Path:
    """The interpreter of the environment that `QGIT_ALLENNLP` names, or else of the checkout's."""
    folder = environment("allennlp")
    if not (python := folder / "bin" / "python").is_file():
        raise QgitError(
            f"AllenNLP's environment is not at {folder}. Build it in a checkout with: make allennlp "
            "(QGIT_ALLENNLP names one that is elsewhere)."
        )
    return python


class Worker:
    """One process, which lasts as long as the `with` block."""

    def __enter__(self) -> Self:
        command = [str(find_python()), "-I", str(SCRIPT)]  # -I, or PYTHONPATH could mix the two environments
        self.messages = tempfile.TemporaryFile()  # a pipe would fill up and block it
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.messages
        )
        return self

    def __exit__(self, *_: object) -> None:
        with self.messages, suppress(BrokenPipeError), self.process:
            self.process.kill()

    def ask(self, **request: object) -> Any:
        """Send `request`, if there is one, and return the next reply."""
        assert self.process.stdin and self.process.stdout
        hung = threading.Event()

        def give_up() -> None:
            hung.set()
            self.process.kill()  # which ends a blocked write or read

        watchdog = threading.Timer(PATIENCE, give_up)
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
            raise QgitError(f"AllenNLP's worker gave no reply for {PATIENCE:g} seconds, and was stopped.")
        if status < 0:
            raise QgitError(f"AllenNLP's worker was killed by signal {-status}. Is memory short?")
        self.messages.seek(0)
        last = self.messages.read().decode(errors="replace").strip().rpartition("\n")[2][-300:]
        if last.startswith(("ModuleNotFoundError", "ImportError")):
            raise QgitError(f"AllenNLP's environment is broken ({last}). Delete it, and run: make allennlp")
        raise WorkerStopped(f"AllenNLP's worker stopped with status {status} ({last or 'no message'}).")
