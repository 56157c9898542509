"""A pack: all that training and decoding read, in one file that needs no spaCy.

The recurrent systems share a pack of word ids, a NumPy `.npz`. T5's is text, as JSON under xz.
"""

import json
import lzma
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qgit_lib import corpora, store
from qgit_lib.errors import QgitError
from qgit_lib.questions import grounding, splits
from qgit_lib.questions.batching import Encoded, encode
from qgit_lib.questions.config import T5_SYSTEMS, AnyConfig, FlanConfig, T5Config
from qgit_lib.questions.examples import EXAMPLES_VERSION, Example
from qgit_lib.questions.models.t5 import Prompt, Prompts
from qgit_lib.questions.squad import PARTS
from qgit_lib.questions.vocabulary import Vocabulary, build_vocabulary
from qgit_lib.relations import openie

FORMAT = 1
TEXT_FORMAT = 2  # in version 1, a prompt has no earlier sentences
WHY = 8  # how much likelier flan-t5 is to learn from a "why" question: SQuAD has few, and teachers want them


@dataclass(frozen=True, eq=False)
class Pack[Data: (Encoded, Prompts)]:
    """The pairs that pass the paper's filter, to train on, and every test item without its question."""

    split: str
    origin: dict[str, Any]  # the fingerprints of the data and the pipeline, which each run records
    vocabulary: Vocabulary | None  # T5 has its own
    train: Data
    dev: Data
    test: Data

    @property
    def run_origin(self) -> dict[str, Any]:
        """`origin` and the source of any word vectors, as a run from this pack records them."""
        return self.origin | ({"vectors": self.vocabulary.vector_source} if self.vocabulary else {})

    def check_for(self, system: str) -> None:
        """Refuse a system that reads the other kind of pack."""
        made_for = None if self.vocabulary else self.origin.get("system", "t5")
        if made_for != (system if system in T5_SYSTEMS else None):
            raise QgitError(f"This is not a pack for {system}. Make one with: qgit pack --system {system}")

    def save(self, path: Path) -> None:
        """Write the file that `load_pack` reads."""
        header: dict[str, Any] = {"format": FORMAT, "split": self.split, "origin": self.origin}
        parts = {name: getattr(self, name) for name in PARTS}
        if self.vocabulary is None:
            header["format"] = TEXT_FORMAT
            header |= {name: list(zip(*vars(part).values(), strict=True)) for name, part in parts.items()}
            return store.write(path, lzma.compress(json.dumps(header).encode()))
        header["vocabulary"] = self.vocabulary.names()
        arrays: dict[str, Any] = {"vectors": self.vocabulary.vectors}
        for name, part in parts.items():
            header[name] = {"ids": part.ids, "extra_words": part.extra_words}
            arrays |= {f"{name}_tokens": part.tokens, f"{name}_spans": part.spans}
        with store.atomic(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load_pack(path: Path) -> Pack:
    """A pack of either kind."""
    t5 = "(for t5, add --system t5)"
    if not path.is_file():
        raise QgitError(f"There is no pack {path}. Make one with: qgit pack --split du --out {path} {t5}")
    try:
        return _load_ids(path) if zipfile.is_zipfile(path) else _load_text(path)
    except (
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise QgitError(f"{path} is cut off or is not a pack. Make it again with: qgit pack {t5}") from error


def _load_ids(path: Path) -> Pack[Encoded]:
    with path.open("rb") as file, np.load(file) as arrays:
        header = json.loads(arrays["header"].tobytes())
        store.check_version(path, header["format"], FORMAT)
        parts = (
            Encoded(**header[n], tokens=arrays[f"{n}_tokens"], spans=arrays[f"{n}_spans"]) for n in PARTS
        )
        vocabulary = Vocabulary(**header["vocabulary"], vectors=arrays["vectors"])
        return Pack(header["split"], header["origin"], vocabulary, *parts)


def _load_text(path: Path) -> Pack[Prompts]:
    with lzma.open(path) as file:
        stored = json.load(file)
    store.check_version(path, stored["format"], TEXT_FORMAT)
    parts = (
        Prompts([id for id, _, _ in rows], [Prompt(*texts) for _, texts, _ in rows], [q for _, _, q in rows])
        for rows in map(stored.__getitem__, PARTS)
    )
    return Pack(stored["split"], stored["origin"], None, *parts)


def split_pack(split: str, config: AnyConfig, glove: Path | None = None, openie5: Path | None = None) -> Path:
    """The cached pack of `split` for a system. `glove` and `openie5` are files of vectors and relations."""
    if isinstance(config, T5Config) and (glove or openie5):
        raise QgitError(
            f"{config.system} has its own word vectors, and takes no file of vectors or relations."
        )
    origin = splits.origin(split) | splits.openie5_origin(openie5)
    origin |= {"experiment": config.experiment} if config.experiment else {}
    if isinstance(config, T5Config):
        if isinstance(config, FlanConfig):
            origin |= {"system": config.system, "sizes": config.sizes}
        parts = (_prompts(split, part, config) for part in PARTS)
        key: tuple[object, ...] = TEXT_FORMAT, EXAMPLES_VERSION, origin
        return store.derived(
            f"{split}-t5.pack", key, lambda path: Pack(split, origin, None, *parts).save(path)
        )

    def kept(part: str) -> list[Example]:
        examples = splits.experiment_examples(split, part, config.experiment)
        return examples[splits.load_split(split, part)["kept"][examples.index]].tolist()

    def write(path: Path) -> None:
        test = [replace(e, question=()) for e in splits.experiment_examples(split, "test", config.experiment)]
        train, dev, test = splits.with_openie5(openie5, kept("train"), kept("dev"), test)
        vocabulary = build_vocabulary(train, config.vocabulary, glove)
        ids = splits.load_split(split, "test")["id"].tolist()
        parts = encode(train, vocabulary), encode(dev, vocabulary), encode(test, vocabulary, ids)
        Pack(split, origin, vocabulary, *parts).save(path)

    key = FORMAT, EXAMPLES_VERSION, origin, config.vocabulary, glove and corpora.checksum(glove)
    if config.experiment == "openie" and (run := store.Run.read(store.default_runs() / openie.RUN)):
        key += (corpora.checksum(run.folder / store.table_file("relations")),)
    return store.derived(f"{split}.pack", key, write)


def _prompts(split: str, part: str, config: T5Config) -> Prompts:
    """T5 decodes dev, so there it also gets the items that the filter drops."""
    table = splits.load_split(split, part)
    inputs = [splits.load_examples(split, part), table["sentence"]]
    if isinstance(config, FlanConfig):
        inputs.append(pd.Series(splits.earlier_sentences(split, part, config.earlier_sentences)))
    table["prompt"] = list(map(Prompt.of, *inputs))
    table["question"] = table["question"].where(table["kept"] & (part != "test"), "")
    if part == "train":
        table = table[table["kept"]].assign(id="")
    if isinstance(config, FlanConfig):
        table = (
            _lessons(table, config.pairs)
            if part == "train"
            else splits.fixed_sample(table, config.recorded_items)
        )
    return Prompts(*(table[column].tolist() for column in ("id", "prompt", "question")))


def _lessons(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """A fixed sample of the pairs that are fit to learn from."""
    table = table.assign(question=table["question"].str.strip())
    sources = [prompt.source for prompt in table["prompt"]]
    table = table[grounding.teachable(table["question"].tolist(), table["answer"].tolist(), sources)]
    weights = np.where(table["question"].str.startswith("Why"), WHY, 1)
    draws = np.random.default_rng(0).exponential(1 / weights)  # the least are a weighted sample
    return table.iloc[np.sort(draws.argsort()[:count])]


def split_sentences(split: str) -> bytes:
    """Each sentence of `split` once, tokenised, one a line, for an extractor that runs elsewhere."""
    examples = (example for part in PARTS for example in splits.load_examples(split, part))
    return "".join(dict.fromkeys(" ".join(example.words) + "\n" for example in examples)).encode()
