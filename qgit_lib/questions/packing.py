"""Making packs, from a split or from a user's own questions."""

from dataclasses import replace
from pathlib import Path

from qgit_lib import cache, corpora
from qgit_lib.questions import splits, squad
from qgit_lib.questions.encoding import encode
from qgit_lib.questions.examples import EXAMPLES_VERSION, Example
from qgit_lib.questions.extractors import openie5_origin, with_openie5
from qgit_lib.questions.pack import FORMAT, Pack


def split_pack(
    split: str, words: int, sample: bool = False, glove: Path | None = None, openie5: Path | None = None
) -> Path:
    """The cached pack of `split`, with a vocabulary of `words` words. `openie5` has its relations."""

    def kept(part: str) -> list[Example]:
        return splits.load_examples(split, part, sample)[
            splits.load_split(split, part, sample)["kept"]
        ].tolist()

    def write(path: Path) -> None:
        from qgit_lib.questions.vectors import build_vocabulary

        test = [replace(example, question=()) for example in splits.load_examples(split, "test", sample)]
        train, dev, test = with_openie5(openie5, kept("train"), kept("dev"), test)
        vocabulary = build_vocabulary(train, words, glove)
        ids = splits.load_split(split, "test", sample)["id"].tolist()
        parts = encode(train, vocabulary), encode(dev, vocabulary), encode(test, vocabulary, ids)
        Pack(split, origin, vocabulary, *parts).save(path)

    origin = splits.origin(split, sample) | openie5_origin(openie5)
    return cache.derived(
        f"{split}.pack", (FORMAT, EXAMPLES_VERSION, origin, words, glove and corpora.checksum(glove)), write
    )


def split_sentences(split: str, sample: bool = False) -> Path:
    """A cached file with each sentence of `split` once, tokenised, for an extractor that runs elsewhere."""

    def write(path: Path) -> None:
        examples = (example for part in squad.PARTS for example in splits.load_examples(split, part, sample))
        path.write_text("".join(dict.fromkeys(" ".join(e.words) + "\n" for e in examples)), "utf-8")

    return cache.derived(f"{split}-sentences.txt", splits.origin(split, sample), write)
