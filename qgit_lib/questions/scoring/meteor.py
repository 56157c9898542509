"""METEOR 1.5 for English. The jar aligns each pair of texts; the score is computed here from its counts.

The 23 counts: hypothesis and reference lengths; their function words; for each matcher (exact, stem, synonym,
paraphrase) the content and then the function words matched in each; chunks; and the words matched in each.
"""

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

from qgit_lib.errors import progress

ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
_LENGTHS, _FUNCTION_WORDS, _MATCHES = slice(2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED = 20, slice(21, 23)

COUNTS = 23
PATIENCE = 90.0  # seconds of silence; the first answer waits for a 60 MB paraphrase table to load
REMEMBERED = 200_000  # pairs, which the two protocols, subsets and similar systems have in common

type Pair = tuple[str, str]


def statistics(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """Each hypothesis's counts against its best reference: (items, 23). Raises `Unavailable`."""
    pairs = [(text, one) for text, several in zip(hypotheses, references, strict=True) for one in several]
    counts = align(pairs)
    # A pair that matches whole and in one piece is not fragmented, alone or in a sum.
    whole = (_matches(counts).sum(axis=(-3, -2)) == counts[:, _LENGTHS]).all(axis=1)
    counts[whole & (counts[:, _CHUNKS] == 1), _CHUNKS] = 0
    scores = meteor(counts).round(10)  # so that a tie goes to the first reference on every machine
    ends = np.cumsum([len(several) for several in references]).tolist()
    return counts[[start + scores[start:end].argmax() for start, end in zip([0, *ends], ends, strict=False)]]


def _matches(counts: np.ndarray) -> np.ndarray:
    """(..., matcher, content or function, hypothesis or reference)"""
    return counts[..., _MATCHES].reshape(*counts.shape[:-1], 4, 2, 2)


def meteor(summed: np.ndarray) -> np.ndarray:
    """METEOR in percent from summed `statistics`: (..., 23) -> (...)."""
    summed = np.asarray(summed, dtype=float)
    function = summed[..., _FUNCTION_WORDS]
    lengths = DELTA * (summed[..., _LENGTHS] - function) + (1 - DELTA) * function
    matches = np.einsum("...mks,m,k->...s", _matches(summed), MATCHER_WEIGHTS, [DELTA, 1 - DELTA])
    matched = summed[..., _MATCHED].mean(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = np.moveaxis(matches / lengths, -1, 0)
        mean = 1 / ((1 - ALPHA) / precision + ALPHA / recall)
        penalty = GAMMA * (summed[..., _CHUNKS] / matched) ** BETA
    return np.where(matched == 0, 0.0, 100 * mean * (1 - penalty))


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
    """The jar that pycocoevalcap ships, kept running because it takes seconds to start.

    Threads feed and drain it, so a full pipe cannot block it and its silence can be timed.
    """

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
