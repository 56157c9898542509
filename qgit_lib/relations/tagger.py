"""AllenNLP's neural OpenIE tagger: running it in an environment of its own, recording it and training it.

The tagger labels a sentence once for each of its verbs. A recorded table has a row for each id, with its
sentence's length in tokens and the `notation` of its relations, which spaces separate. A small tagger is
trained on OIE2016 (Stanovsky et al. 2016 and 2018), with AllenNLP's own trainer.
"""

import json
import logging
import math
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import batched, islice
from pathlib import Path
from statistics import geometric_mean
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from qgit_lib import corpora, parsing, store
from qgit_lib.errors import QgitError, progress
from qgit_lib.relations import Relation, carb
from qgit_lib.workers import Worker, WorkerStopped, environment

if TYPE_CHECKING:
    from spacy.tokens import Doc

SCRIPT = Path(__file__).with_name("tagger_worker.py")

PUBLISHED, TRAINED = "openie-model.2020.03.26.tar.gz", "tagger.tar.gz"
BATCH = 64  # verbs a request
PREDICATE = ("BV", "V", "AV")  # before the verb, the verb, after it
AUXILIARIES = frozenset(
    "am is are was were be been being 'm 's 're has have had having 've 'd do does did".split()  # noqa: SIM905
)


RUN = "allennlp-tagger"
COMMAND = "make allennlp && qgit tagger train && qgit tagger record"

type Table = Mapping[str, tuple[int, Sequence[Relation]]]


EPOCHS, TRAINING_BATCH = 12, 32
COMMON_WORDS = 20_000  # that have a vector, beside the corpus's own
HELD_OUT = 20  # one sentence in so many chooses the epoch

log = logging.getLogger(__name__)


def find_python() -> Path:
    """The interpreter of the environment that `QGIT_ALLENNLP` names, or else of the checkout's."""
    folder = environment("allennlp")
    if not (python := folder / "bin" / "python").is_file():
        raise QgitError(
            f"AllenNLP's environment is not at {folder}. Build it in a checkout with: make allennlp "
            "(QGIT_ALLENNLP names one that is elsewhere)."
        )
    return python


def start() -> Worker:
    """A worker in AllenNLP's environment, for a `with` block."""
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
    return store.cache_folder() / "allennlp"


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


def begin_run(runs: Path, record: store.Record, replace: bool = False) -> store.Recording:
    """Claim the run's folder. `record` has the tagger's `archive`, and the `sources`.

    Those are, under each table's name, a fingerprint of the sentences that the table indexes.
    """

    def identity(record: store.Record) -> dict[str, object]:
        return {"tagger": record["archive"]["sha256"], "sentences": record["sources"]}

    return store.Recording(
        runs / RUN, record, identity, list(map(store.table_file, record["sources"])), replace
    )


def as_frame(table: Table) -> pd.DataFrame:
    """`table` as a run records it."""
    rows = [(id, tokens, " ".join(map(Relation.notation, found))) for id, (tokens, found) in table.items()]
    return pd.DataFrame(rows, columns=["id", "tokens", "relations"])


def read_table(runs: Path | str | None, name: str, source: str) -> Table | None:
    """The table `name`, or None if it is not recorded or its sentences were other than `source`."""
    if (run := store.find_run(runs, RUN, COMMAND, lambda run: run["sources"][name] == source)) is None:
        return None
    with store.reading(run.folder / store.table_file(name)):
        rows = run.table(name).itertuples(index=False)
        return {
            id: (int(tokens), list(map(Relation.from_notation, found.split()))) for id, tokens, found in rows
        }


def recorded_tuples(runs: Path | str | None = None) -> list[carb.CarbTuple]:
    """The tagger's tuples for CaRB's sentences, from the folder `runs`. There are none if it lacks them."""
    benchmark = benchmark_sentences()
    if (table := read_table(runs, "carb", store.fingerprint(benchmark))) is None:
        return []
    return [carb.CarbTuple.of(r, text.split()) for id, text in benchmark.items() for r in table[id][1]]


def benchmark_sentences() -> dict[str, str]:
    """CaRB's sentences, by their line from 1."""
    return {str(n): text for n, text in enumerate(carb.sentences(corpora.locate("carb/dev.txt")), 1)}


class Frame(NamedTuple):
    """One verb of a sentence, with the BIO tags of AllenNLP's published tagger."""

    words: tuple[str, ...]
    verb: int
    tags: list[str]


def read_frames(path: Path) -> Iterator[Frame]:
    """OIE2016's format: under a header, a token a line, and a blank line after each verb's sentence.

    Its argument numbers do not follow word order, and a small model that is unsure of one says O. So here
    ARG0 is the lowest-numbered one before the verb, ARG2 any other before it, and ARG1 any after it.
    """
    _, _, text = path.read_text("utf-8-sig").partition("\n")
    for block in re.split(r"\n\s*\n", text.strip()):
        rows = [line.split("\t") for line in block.split("\n")]
        roles = [row[7].strip().partition("-")[0] for row in rows]
        verb = int(rows[0][4])
        if roles[verb] != "P":  # 71 frames point at another occurrence of their verb
            verb = roles.index("P")
        subject = min(roles[:verb], default="")
        tags, last = [], ("", "")
        for i, role in enumerate(roles):
            if role == "P":
                label = "BV" if i < verb else "AV" if i > verb else "V"
            else:
                label = "ARG1" if i > verb else "ARG0" if role == subject else "ARG2"
            tags.append("O" if role == "O" else f"{'I' if last == (role, label) else 'B'}-{label}")
            last = role, label
        yield Frame(tuple(row[1] for row in rows), verb, tags)


def without(frames: Iterable[Frame], sentences: Iterable[str]) -> list[Frame]:
    """Drop the frames on `sentences`, on parts or extensions of them, and on them with other figures."""

    def letters(text: str) -> str:
        return re.sub(r"-[lr][rsc]b-|[^a-z]", "", text.lower())

    barred = set(map(letters, sentences)) - {""}
    texts = ((frame, letters(" ".join(frame.words))) for frame in frames)
    return [frame for frame, text in texts if not any(text in other or other in text for other in barred)]


def train_tagger(archive: Path) -> dict[str, Any]:
    """Write the archive, and return the trainer's metrics."""
    store.check_writable(archive.parent)
    with start() as worker, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        everything = [f for name in corpora.OIE2016 for f in read_frames(corpora.locate(name))]
        frames = without(everything, carb.sentences(corpora.locate("carb/dev.txt")))
        log.info(
            "%d tuples, after dropping %d on CaRB's sentences", len(frames), len(everything) - len(frames)
        )
        steps = EPOCHS * math.ceil(_write_data(frames, folder) / TRAINING_BATCH)
        common = 0 if corpora.on_sample() else COMMON_WORDS
        words = _write_vectors([word for frame in frames for word in frame.words], common, folder)
        metrics = worker.ask(train=_config(folder, words, steps), folder=str(folder / "run"))
        for _ in progress(range(steps), "Training the tagger", unit="batch"):
            metrics = worker.ask()
        store.write(archive, (folder / "run" / "model.tar.gz").read_bytes())
    return metrics


def _write_data(frames: Sequence[Frame], folder: Path) -> int:
    """Write the training and development frames with spaCy's tags, and count the former."""
    sentences = list(dict.fromkeys(frame.words for frame in frames))
    docs = progress(parsing.parse_tokens(sentences, one_sentence=True), "Tagging", len(sentences), "sentence")
    pos = {words: [token.tag_ for token in doc] for words, doc in zip(sentences, docs, strict=True)}
    held_out = set(sentences[::HELD_OUT])
    parts: dict[str, list[object]] = {"train": [], "dev": []}
    for frame in frames:
        parts["dev" if frame.words in held_out else "train"].append(
            frame._asdict() | {"pos": pos[frame.words]}
        )
    for name, rows in parts.items():
        (folder / f"{name}.json").write_text(json.dumps(rows))
    return len(parts["train"])


def _write_vectors(own: Sequence[str], common: int, folder: Path) -> int:
    """Write GloVe's format, for the corpus's `own` words and the `common` commonest words of English."""
    known = parsing.pipeline().vocab
    words = {word.lower() for word in [*own, *islice(filter(str.islower, parsing.by_frequency()), common)]}
    usable = sorted(word for word in words if known.has_vector(word) and word.split() == [word])
    with (folder / "vectors.txt").open("w", encoding="utf-8") as file:
        for word in usable:
            print(word, *map("{:.3f}".format, known.get_vector(word).tolist()), file=file)
    return len(usable)


def _config(folder: Path, words: int, steps: int) -> dict[str, Any]:
    """Stanovsky et al.'s inputs, word vectors and parts of speech, under a narrow two-layer BiLSTM."""
    vectors = str(folder / "vectors.txt")
    indexers = {
        "tokens": {"type": "single_id", "lowercase_tokens": True},
        "pos": {"type": "single_id", "namespace": "pos", "feature_name": "tag_"},
    }
    embedders = {
        "tokens": {
            "embedding_dim": 300,
            "projection_dim": 48,
            "pretrained_file": vectors,
            "trainable": False,
        },
        "pos": {"embedding_dim": 32, "vocab_namespace": "pos"},
    }
    encoder = {"input_size": 96, "hidden_size": 96, "num_layers": 2, "bidirectional": True, "dropout": 0.3}
    return {
        "dataset_reader": {"type": "qgit", "token_indexers": indexers},
        "train_data_path": str(folder / "train.json"),
        "validation_data_path": str(folder / "dev.json"),
        "vocabulary": {
            "pretrained_files": {"tokens": vectors},
            "min_pretrained_embeddings": {"tokens": words},
            "only_include_pretrained_words": True,
        },
        "model": {
            "type": "srl",
            "text_field_embedder": {"token_embedders": embedders},
            "binary_feature_dim": 16,
            "embedding_dropout": 0.2,
            "encoder": {"type": "lstm"} | encoder,
            "ignore_span_metric": True,  # it is PropBank's, and needs Perl
        },
        "data_loader": {
            "batch_sampler": {"type": "bucket", "batch_size": TRAINING_BATCH, "sorting_keys": ["tokens"]}
        },
        "trainer": {
            "num_epochs": EPOCHS,
            "optimizer": {"type": "adamw", "lr": 5e-3},
            "learning_rate_scheduler": {"type": "linear_with_warmup", "warmup_steps": steps // 20},
            "grad_norm": 1.0,
            "cuda_device": -1,
            "callbacks": [{"type": "qgit"}],
            "run_confidence_checks": False,
        },
    }
