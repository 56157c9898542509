"""Running AllenNLP's neural OpenIE tagger, which labels a sentence once for each of its verbs."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import geometric_mean
from typing import TYPE_CHECKING, NamedTuple

from qgit_lib import cache
from qgit_lib.errors import QgitError
from qgit_lib.experiments.tools.environments import environment
from qgit_lib.relations import Relation
from qgit_lib.workers import Worker, WorkerStopped

if TYPE_CHECKING:
    from spacy.tokens import Doc

SCRIPT = Path(__file__).with_name("tagger_worker.py")

PUBLISHED, TRAINED = "openie-model.2020.03.26.tar.gz", "tagger.tar.gz"
BATCH = 64  # verbs a request
PREDICATE = ("BV", "V", "AV")  # before the verb, the verb, after it
AUXILIARIES = frozenset(
    "am is are was were be been being 'm 's 're has have had having 've 'd do does did".split()  # noqa: SIM905
)


log = logging.getLogger(__name__)


def find_python() -> Path:
    """The interpreter of the environment that `QGIT_ALLENNLP` names, or else of the checkout's."""
    folder = environment("allennlp")
    python = folder / "bin" / "python"
    if not python.is_file():
        raise QgitError(
            f"AllenNLP's environment is not at {folder}. Build it in a checkout with: make allennlp "
            "(QGIT_ALLENNLP names one that is elsewhere)."
        )
    return python


def start() -> Worker:
    """A worker in AllenNLP's environment, to be closed by a `with` block."""
    return Worker("AllenNLP", [find_python(), "-I", SCRIPT])  # -I, or PYTHONPATH could mix the environments


class TaggedSentence(NamedTuple):
    """What the tagger reads."""

    words: tuple[str, ...]
    pos: tuple[str, ...]  # Penn tags

    @classmethod
    def of(cls, doc: "Doc") -> "TaggedSentence":
        return cls(tuple(token.text for token in doc), tuple(token.tag_ for token in doc))


type Tagger = Callable[[Sequence[TaggedSentence]], list[list[Relation]]]


def archive_folder() -> Path:
    """Where the cache keeps taggers."""
    return cache.cache_folder() / "allennlp"


def find_archive(named: Path | None = None) -> Path:
    """`named`; or else, from the cache, AllenNLP's published archive before the one trained here."""
    find_python()  # without it no archive is of use, so its message comes first
    folder = archive_folder()
    for path in [named] if named else [folder / PUBLISHED, folder / TRAINED]:
        if path.is_file():
            return path
    raise QgitError(
        f"There is no archive {named}."
        if named
        else f"AllenNLP has no tagger. Save its {PUBLISHED} in {folder}, or train one with: qgit tagger train"
    )


@contextmanager
def open_tagger(archive: Path | None = None) -> Iterator[Tagger]:
    """A function that gives each of some sentences its relations, most confident first."""
    path = find_archive(archive)
    log.info("Loading %s", path)
    with start() as worker:
        try:
            kind = worker.ask(load=str(path.resolve()))
        except WorkerStopped as error:
            raise QgitError(f"{path} is cut off or is not a tagger's archive. {error}") from error
        if kind != "srl":
            raise QgitError(f"{path} holds a model of type {kind}, and an OpenIE tagger's type is srl.")
        yield partial(_extract, worker)


def verbs(sentence: TaggedSentence) -> dict[int, list[int]]:
    """Each verb that is no auxiliary, with the modals, auxiliaries and negation that stand before it."""
    found: dict[int, list[int]] = {}
    chain: list[int] = []
    for i, (text, tag) in enumerate(zip(*sentence, strict=True)):
        word = text.lower().replace("’", "'")
        if tag.startswith("VB"):
            found = {verb: before for verb, before in found.items() if verb not in chain} | {i: chain}
            chain = [*chain, i] if word in AUXILIARIES else []
        elif tag == "MD" or word in ("not", "n't", "never"):
            chain = [*chain, i]
        elif not tag.startswith("RB"):
            chain = []
    return found


def read_tags(
    tags: Sequence[str], probabilities: Sequence[float], verb: int, auxiliaries: Sequence[int] = ()
) -> Relation | None:
    """The relation that one verb's BIO tags stand for. It needs a subject and another argument."""
    predicate = {verb, *auxiliaries, *(i for i, tag in enumerate(tags) if tag[2:] in PREDICATE)}
    spans: list[tuple[int, ...]] = []
    for i, tag in enumerate(tags):
        if tag != "O" and i not in predicate:
            spans.append((*spans.pop(), i) if tag[0] == "I" and spans and spans[-1][-1] == i - 1 else (i,))
    if len(spans) < 2:
        return None
    subject = min(spans, key=lambda span: (span[0] > verb, tags[span[0]][2:], abs(span[0] - verb)))
    arguments = [span for span in spans if span != subject]
    confidence = geometric_mean(p for p, tag in zip(probabilities, tags, strict=True) if tag != "O")
    return Relation(subject, tuple(sorted(predicate)), tuple(arguments), round(confidence, 3))


def _extract(worker: Worker, sentences: Sequence[TaggedSentence]) -> list[list[Relation]]:
    found: dict[TaggedSentence, list[Relation]] = {sentence: [] for sentence in sentences}
    jobs = [(s, *verb) for s in sorted(found, key=lambda s: len(s.words)) for verb in verbs(s).items()]
    for batch in batched(jobs, BATCH):
        replies = worker.ask(tag=[sentence._asdict() | {"verb": verb} for sentence, verb, _ in batch])
        for (sentence, verb, auxiliaries), (tags, probabilities) in zip(batch, replies, strict=True):
            if relation := read_tags(tags, probabilities, verb, auxiliaries):
                found[sentence].append(relation)
    return [sorted(found[sentence], key=lambda relation: -relation.confidence) for sentence in sentences]
