"""The METEOR 1.5 jar that pycocoevalcap ships, kept running because it takes seconds to start."""

import atexit
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np

from qgit_lib.progress import progress

COUNTS = 23
PATIENCE = 90.0  # seconds of silence; the first answer waits for a 60 MB paraphrase table to load
REMEMBERED = 200_000  # pairs, which the two protocols, subsets and similar systems have in common

type Pair = tuple[str, str]


class Unavailable(Exception):
    """METEOR cannot be computed, for the reason given."""


def align(pairs: Sequence[Pair]) -> np.ndarray:
    """The jar's counts for each (hypothesis, reference) of normalised text: (pairs, 23)."""
    java = shutil.which("java") or shutil.which("java", path=Path(sys.executable).parent)
    if java is None:
        raise Unavailable("Java was not found. Install it, for example with: conda install openjdk")
    package = find_spec("pycocoevalcap")
    for folder in (package and package.submodule_search_locations) or ():
        if (path := Path(folder, "meteor", "meteor-1.5.jar")).is_file():
            return _aligner(java, path).align(pairs)
    raise Unavailable("its jar was not found. Install it with: pip install pycocoevalcap==1.2")


class _Aligner:
    """One JVM. Threads feed and drain it, so a full pipe cannot block it and its silence can be timed."""

    def __init__(self, java: str, path: Path) -> None:
        options = ["-Xmx2G", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-Duser.language=en"]
        self.command = [java, *options, "-jar", os.fspath(path), "-", "-", "-stdio", "-l", "en", "-norm"]
        self.process: subprocess.Popen[bytes] | None = None
        self.lines: SimpleQueue[bytes] = SimpleQueue()
        self.known: dict[Pair, bytes] = {}
        self.hung = False  # once is enough: a notebook would otherwise wait again for every file
        self.lock = threading.Lock()
        atexit.register(self.stop)

    def align(self, pairs: Sequence[Pair]) -> np.ndarray:
        with self.lock:
            if len(self.known) > REMEMBERED:
                self.known.clear()
            if new := [pair for pair in dict.fromkeys(pairs) if pair not in self.known]:
                try:
                    self.known.update(self.ask(new))
                except BaseException:
                    self.stop()  # its unread answers would be taken for those of the next batch
                    raise
            counts = b"".join(self.known[pair] for pair in pairs)
        return np.frombuffer(counts, np.int16).reshape(-1, COUNTS).copy()

    def ask(self, pairs: list[Pair]) -> dict[Pair, bytes]:
        if self.hung:
            raise Unavailable(f"Java gave no answer for {PATIENCE:g} seconds.")
        if self.process is None or self.process.poll() is not None:
            self.start()
        request = "".join(f"SCORE ||| {reference} ||| {hypothesis}\n" for hypothesis, reference in pairs)
        arguments = (self.process, request.encode(errors="replace"))
        threading.Thread(target=_feed, args=arguments, daemon=True).start()
        return {pair: self.answer() for pair in progress(pairs, "METEOR", unit="pair")}

    def answer(self) -> bytes:
        remark = b""
        try:
            while line := self.lines.get(timeout=PATIENCE):
                with suppress(ValueError):
                    if len(counts := np.array(line.split(), float)) == COUNTS:
                        return counts.astype(np.int16).tobytes()
                remark = remark if line[:1].isspace() else line  # the JVM's own message, less its stack trace
        except Empty:
            self.hung = True
            raise Unavailable(f"Java gave no answer for {PATIENCE:g} seconds.") from None
        raise Unavailable(f"Java stopped ({remark.decode(errors='replace').strip() or 'no message'}).")

    def start(self) -> None:
        self.stop()
        pipe = subprocess.PIPE
        try:
            self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT)
        except OSError as error:
            raise Unavailable(f"Java did not start ({error}).") from error
        self.lines = SimpleQueue()
        threading.Thread(target=_drain, args=(self.process, self.lines), daemon=True).start()

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None


_aligner = cache(_Aligner)


def _feed(process: subprocess.Popen[bytes], request: bytes) -> None:
    assert process.stdin
    # Past Python's buffer, whose lock a blocked thread would still hold when the interpreter exits.
    with suppress(OSError):  # a dead JVM is reported by the reader
        rest = memoryview(request)
        while rest:
            rest = rest[os.write(process.stdin.fileno(), rest) :]


def _drain(process: subprocess.Popen[bytes], lines: SimpleQueue[bytes]) -> None:
    assert process.stdout
    with process.stdout:
        for line in process.stdout:
            lines.put(line)
    lines.put(b"")
