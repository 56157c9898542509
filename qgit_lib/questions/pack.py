"""The prepared pack: all that training and decoding read, in one file that needs no spaCy."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.questions.encoding import Encoded
from qgit_lib.questions.vocabulary import Vocabulary

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Pack:
    """`train` and `dev` are filtered. `test` has every item, and none of their questions."""

    split: str
    origin: dict[str, Any]  # the fingerprints of the data and the pipeline, which each run records
    vocabulary: Vocabulary
    train: Encoded
    dev: Encoded
    test: Encoded

    @property
    def run_origin(self) -> dict[str, Any]:
        """`origin` and the source of the word vectors, as a run from this pack records them."""
        return self.origin | {"vectors": self.vocabulary.vector_source}

    def save(self, path: Path) -> None:
        header = {
            "format": FORMAT,
            "split": self.split,
            "origin": self.origin,
            "vocabulary": self.vocabulary.names(),
        }
        arrays: dict[str, Any] = {"vectors": self.vocabulary.vectors}
        for name, part in {"train": self.train, "dev": self.dev, "test": self.test}.items():
            header[name] = {"ids": part.ids, "extra_words": part.extra_words}
            arrays |= {f"{name}_tokens": part.tokens, f"{name}_spans": part.spans}
        with store.atomic(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load_pack(path: Path) -> Pack:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            header = json.loads(arrays["header"].tobytes())
            store.check_version(path, header["format"], FORMAT)
            parts = [
                Encoded(**header[name], tokens=arrays[f"{name}_tokens"], spans=arrays[f"{name}_spans"])
                for name in ("train", "dev", "test")
            ]
            vocabulary = Vocabulary(**header["vocabulary"], vectors=arrays["vectors"])
    except FileNotFoundError as error:
        raise QgitError(
            f"There is no pack {path}. Make one with: qgit pack --split du --out {path}"
        ) from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise QgitError(f"{path} is cut off or is not a pack. Make it again with: qgit pack") from error
    return Pack(header["split"], header["origin"], vocabulary, *parts)
