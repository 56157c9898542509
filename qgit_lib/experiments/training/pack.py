"""A pack: all that training and decoding read, in one file that needs no spaCy.

The recurrent systems share a pack of word ids, a NumPy `.npz`. T5's is text, as JSON under xz.
"""

import json
import lzma
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.pretrained.t5_prompts import Prompt, Prompts
from qgit_lib.questions.batching import Encoded
from qgit_lib.questions.config import AnyConfig, Config
from qgit_lib.questions.runs import OWN_SPLIT
from qgit_lib.questions.squad import PARTS
from qgit_lib.questions.vocabulary import Vocabulary

FORMAT = 1
TEXT_FORMAT = 2  # in version 1, a prompt has no earlier sentences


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

    def check_kind(self, config: AnyConfig) -> None:
        """Refuse a system that reads another kind of pack."""
        made_for = self.vocabulary is None, self.origin.get("system")
        if made_for != (config.reads_text, config.pack_origin.get("system")):
            system = config.system
            raise QgitError(f"This is not a pack for {system}. Make one with: qgit pack --system {system}")

    def check_for(self, config: AnyConfig) -> None:
        """Refuse a system or a preset that needs another pack. A user's own data suits any preset."""
        self.check_kind(config)
        keys = "experiment", "sizes", "vocabulary"
        same = all(self.origin.get(key) == config.pack_origin.get(key) for key in keys)
        if not (same or self.split.startswith(OWN_SPLIT)):
            system = config.system if config.reads_text else Config.system  # the rest share one pack
            raise QgitError(
                f"The pack does not hold the data of the preset {config.preset}. Make one with: "
                f"qgit pack --system {system} --preset {config.plain_preset}, and the run's settings if any."
            )

    def save(self, path: Path) -> None:
        """Write the file that `load_pack` reads."""
        header: dict[str, Any] = {"format": FORMAT, "split": self.split, "origin": self.origin}
        parts = {name: getattr(self, name) for name in PARTS}
        if self.vocabulary is None:
            header["format"] = TEXT_FORMAT
            header |= {name: list(zip(*vars(part).values(), strict=True)) for name, part in parts.items()}
            return disk.write(path, lzma.compress(json.dumps(header).encode()))
        header["vocabulary"] = self.vocabulary.names()
        arrays: dict[str, Any] = {"vectors": self.vocabulary.vectors}
        for name, part in parts.items():
            header[name] = {"ids": part.ids, "extra_words": part.extra_words}
            arrays |= {f"{name}_tokens": part.tokens, f"{name}_spans": part.spans}
        with disk.atomic(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load_pack(path: Path) -> Pack:
    """A pack of either kind."""
    hint = "(for t5, add --system t5)"
    if not path.is_file():
        raise QgitError(f"There is no pack {path}. Make one with: qgit pack --split du --out {path} {hint}")
    damage = (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
    try:
        return _load_ids(path) if zipfile.is_zipfile(path) else _load_text(path)
    except damage as error:
        raise QgitError(
            f"{path} is cut off or is not a pack. Make it again with: qgit pack {hint}"
        ) from error


def _load_ids(path: Path) -> Pack[Encoded]:
    with path.open("rb") as file, np.load(file) as arrays:
        header = json.loads(arrays["header"].tobytes())
        disk.check_version(path, header["format"], FORMAT)
        parts = (
            Encoded(**header[n], tokens=arrays[f"{n}_tokens"], spans=arrays[f"{n}_spans"]) for n in PARTS
        )
        vocabulary = Vocabulary(**header["vocabulary"], vectors=arrays["vectors"])
        return Pack(header["split"], header["origin"], vocabulary, *parts)


def _load_text(path: Path) -> Pack[Prompts]:
    with lzma.open(path) as file:
        stored = json.load(file)
    disk.check_version(path, stored["format"], TEXT_FORMAT)
    parts = (
        Prompts([id for id, _, _ in rows], [Prompt(*texts) for _, texts, _ in rows], [q for _, _, q in rows])
        for rows in map(stored.__getitem__, PARTS)
    )
    return Pack(stored["split"], stored["origin"], None, *parts)
