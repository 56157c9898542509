"""Training a small tagger on OIE2016 (Stanovsky et al. 2016 and 2018), with AllenNLP's own trainer."""

import json
import logging
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from qgit_lib import corpora, disk, parsing
from qgit_lib.errors import progress
from qgit_lib.experiments.tools.tagger import start
from qgit_lib.relations import carb

log = logging.getLogger(__name__)


EPOCHS, TRAINING_BATCH = 12, 32
COMMON_WORDS = 20_000  # that have a vector, beside the corpus's own
HELD_OUT = 20  # one sentence in so many chooses the epoch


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
    disk.check_writable(archive.parent)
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
        disk.write(archive, (folder / "run" / "model.tar.gz").read_bytes())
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
