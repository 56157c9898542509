"""Making packs, from a split or from a user's own questions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qgit_lib import cache, corpora
from qgit_lib.questions import splits
from qgit_lib.questions.encoding import encode
from qgit_lib.questions.examples import Example
from qgit_lib.questions.pack import FORMAT, Pack


def split_pack(split: str, words: int, sample: bool = False, glove: Path | None = None) -> Path:
    """The cached pack of `split`, with a vocabulary of `words` words."""

    def kept(part: str) -> Sequence[Example]:
        return splits.load_examples(split, part, sample)[
            splits.load_split(split, part, sample)["kept"]
        ].tolist()

    def write(path: Path) -> None:
        from qgit_lib.questions.vectors import build_vocabulary

        train = kept("train")
        vocabulary = build_vocabulary(train, words, glove)
        test = [replace(example, question=()) for example in splits.load_examples(split, "test", sample)]
        ids = splits.load_split(split, "test", sample)["id"].tolist()
        parts = encode(train, vocabulary), encode(kept("dev"), vocabulary), encode(test, vocabulary, ids)
        Pack(split, origin, vocabulary, *parts).save(path)

    origin = splits.origin(split, sample)
    return cache.derived(f"{split}.pack", (FORMAT, origin, words, glove and corpora.checksum(glove)), write)
