"""T5's pack: a split as text, in one file that needs no spaCy."""

import json
import lzma
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from qgit_lib import cache, store
from qgit_lib.errors import QgitError
from qgit_lib.questions.examples import EXAMPLES_VERSION
from qgit_lib.questions.t5.prompts import Prompt, prompt

FORMAT = 1
PARTS = ("train", "dev", "test")


class Row(NamedTuple):
    id: str
    prompt: Prompt
    question: str  # empty for a test item, and for a dev item that the filter drops


@dataclass(frozen=True, eq=False)
class TextPack:
    """`train` is filtered. `dev` and `test` have every item."""

    split: str
    origin: dict[str, Any]
    train: list[Row]
    dev: list[Row]
    test: list[Row]

    def save(self, path: Path) -> None:
        store.write(path, lzma.compress(json.dumps({"format": FORMAT} | vars(self)).encode()))


def load_pack(path: Path) -> TextPack:
    try:
        stored = json.loads(lzma.decompress(path.read_bytes()))
        store.check_version(path, stored["format"], FORMAT)
        parts = [[Row(id, Prompt(*texts), asked) for id, texts, asked in stored[part]] for part in PARTS]
        return TextPack(stored["split"], stored["origin"], *parts)
    except (OSError, ValueError, KeyError, TypeError, lzma.LZMAError) as error:
        raise QgitError(
            f"{path} is missing, cut off or not a pack for t5. Make one with: qgit pack --system t5"
        ) from error


def split_pack(split: str, sample: bool = False) -> Path:
    """The cached pack of `split`."""
    from qgit_lib.questions import splits

    def rows(part: str) -> list[Row]:
        table = splits.load_split(split, part, sample)
        table["prompt"] = list(map(prompt, table["sentence"], splits.load_examples(split, part, sample)))
        table["question"] = table["question"].where(table["kept"] & (part != "test"), "")
        if part == "train":
            table = table[table["kept"]].assign(id="")
        return list(map(Row, table["id"], table["prompt"], table["question"]))

    origin = splits.origin(split, sample)
    return cache.derived(
        f"{split}-t5.pack",
        (FORMAT, EXAMPLES_VERSION, origin),
        lambda path: TextPack(split, origin, *map(rows, PARTS)).save(path),
    )
