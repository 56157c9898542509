"""METEOR 1.5 for English. The jar aligns each pair of texts; the score is computed here from its counts.

The 23 counts: hypothesis and reference lengths; their function words; for each matcher (exact, stem, synonym,
paraphrase) the content and then the function words matched in each; chunks; and the words matched in each.
"""

import atexit
import shutil
import sys
import threading
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import batched, pairwise
from pathlib import Path

import numpy as np

from qgit_lib.errors import QgitError, progress
from qgit_lib.workers import Worker, WorkerStalled

ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
_LENGTHS, _FUNCTION_WORDS, _MATCHES = slice(2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED = 20, slice(21, 23)

COUNTS = 23
PATIENCE = 90.0  # seconds of silence; the first answer waits for a 60 MB paraphrase table to load
BATCH = 128  # pairs, whose counts fit in the smallest pipe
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
    bounds = np.cumsum([0, *map(len, references)]).tolist()
    return counts[[start + scores[start:end].argmax() for start, end in pairwise(bounds)]]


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
    folders = package.submodule_search_locations if package else None
    for folder in folders or ():
        jar = Path(folder, "meteor", "meteor-1.5.jar")
        if jar.is_file():
            return _aligner(java, jar).align(pairs)
    raise Unavailable("its jar was not found. Install it with: pip install pycocoevalcap==1.2")


class _Aligner:
    """The jar that pycocoevalcap ships, kept running because it takes seconds to start."""

    def __init__(self, java: str, jar: Path) -> None:
        options = ["-Xmx2G", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-Duser.language=en"]
        self.command = [java, *options, "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"]
        self.worker: Worker | None = None
        self.known: dict[Pair, bytes] = {}
        self.stalled = ""  # once is enough: a notebook would otherwise wait again for every file
        self.lock = threading.Lock()
        atexit.register(self.stop)

    def align(self, pairs: Sequence[Pair]) -> np.ndarray:
        with self.lock:
            if len(self.known) > REMEMBERED:
                self.known.clear()
            new = [pair for pair in dict.fromkeys(pairs) if pair not in self.known]
            for batch in progress(list(batched(new, BATCH)), "METEOR", unit="batch"):
                self.known.update(zip(batch, self.ask(batch), strict=True))
            counts = b"".join(self.known[pair] for pair in pairs)
        return np.array(counts.split(), float).astype(np.int16).reshape(-1, COUNTS)

    def ask(self, pairs: Sequence[Pair]) -> list[bytes]:
        if self.stalled:
            raise Unavailable(self.stalled)
        request = "".join(f"SCORE ||| {reference} ||| {hypothesis}\n" for hypothesis, reference in pairs)
        try:
            self.worker = self.worker or Worker("Java", self.command, rb"(\d+\.0\s){%d}\s*" % COUNTS)
            return self.worker.exchange(request, len(pairs), PATIENCE)
        except BaseException as error:
            self.stop()  # its unread answers would be taken for those of the next batch
            if isinstance(error, WorkerStalled):
                self.stalled = str(error)
            if isinstance(error, QgitError | OSError):
                raise Unavailable(str(error)) from error
            raise

    def stop(self) -> None:
        if self.worker:
            self.worker.close()
            self.worker = None


_aligner = cache(_Aligner)
