"""Making the pack of a split, with the data that a preset or the user asks for."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from qgit_lib import cache, disk, store
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import openie, openie_output
from qgit_lib.experiments.recorded.catalogue import COMMANDS
from qgit_lib.experiments.training.pack import FORMAT, TEXT_FORMAT, Pack
from qgit_lib.experiments.training.vectors import vocabulary_of
from qgit_lib.pretrained.t5_data import split_prompts
from qgit_lib.questions import splits
from qgit_lib.questions.batching import encode
from qgit_lib.questions.config import AnyConfig
from qgit_lib.questions.examples import EXAMPLES_VERSION, Example
from qgit_lib.questions.splits import load_examples, load_split
from qgit_lib.questions.squad import PARTS
from qgit_lib.relations import Relation

log = logging.getLogger(__name__)


def split_pack(split: str, config: AnyConfig, glove: Path | None = None, openie5: Path | None = None) -> Path:
    """The cached pack of `split` for a system. `glove` and `openie5` are files of vectors and relations."""
    if config.reads_text and (glove or openie5):
        raise QgitError(
            f"{config.system} has its own word vectors, and takes no file of vectors or relations."
        )
    origin = splits.origin(split) | openie5_origin(openie5)
    origin |= config.pack_origin
    if config.reads_text:
        parts = (split_prompts(split, part, config) for part in PARTS)
        key: tuple[object, ...] = TEXT_FORMAT, EXAMPLES_VERSION, origin
        return cache.derived(
            f"{split}-t5.pack", key, lambda path: Pack(split, origin, None, *parts).save(path)
        )

    def kept(part: str) -> list[Example]:
        examples = experiment_examples(split, part, config.experiment)
        return examples[splits.load_split(split, part)["kept"][examples.index]].tolist()

    def write(path: Path) -> None:
        test = [replace(e, question=()) for e in experiment_examples(split, "test", config.experiment)]
        train, dev, test = with_openie5(openie5, kept("train"), kept("dev"), test)
        vocabulary = vocabulary_of(train, config.vocabulary, glove)
        ids = splits.load_split(split, "test")["id"].tolist()
        parts = encode(train, vocabulary), encode(dev, vocabulary), encode(test, vocabulary, ids)
        Pack(split, origin, vocabulary, *parts).save(path)

    key = FORMAT, EXAMPLES_VERSION, origin, config.vocabulary, glove and disk.checksum(glove)
    run = openie.find() if config.experiment == "openie" else None
    if run:
        key += (disk.checksum(run.folder / store.table_file("relations")),)
    return cache.derived(f"{split}.pack", key, write)


def split_sentences(split: str) -> bytes:
    """Each sentence of `split` once, tokenised, one a line, for an extractor that runs elsewhere."""
    examples = (example for part in PARTS for example in splits.load_examples(split, part))
    return "".join(dict.fromkeys(" ".join(example.words) + "\n" for example in examples)).encode()


def openie5_origin(path: Path | None) -> dict[str, str]:
    """What a pack and its runs record of where their relations came from. For the rules, nothing."""
    return {"relations": f"OpenIE 5: {path.name} {disk.checksum(path)[:16]}"} if path else {}


def with_openie5(path: Path | None, *parts: list[Example]) -> Sequence[list[Example]]:
    """The `parts` with the relations in OpenIE 5's output file; with no file, as they are.

    OpenIE 5 prints nothing where it finds nothing, so a sentence that the file lacks has no relation.
    """
    if path is None:
        return parts
    found = openie_output.relations_of(path, (example.words for part in parts for example in part))
    matched = sum(map(bool, found.values()))
    message = f"{path} has relations for {matched:,} of the {len(found):,} sentences."
    if not matched:
        raise QgitError(f"{message} Run OpenIE 5 on these; for a split, qgit pack --sentences writes them.")
    log.info(
        "%s", message if matched == len(found) else f"{message} For the others, the whole sentence is used."
    )
    return [[example.with_relations(found[example.words]) for example in part] for part in parts]


def experiment_examples(split: str, part: str, experiment: str | None) -> pd.Series:
    """`load_examples`, as a preset's `experiment` changes them. The index still counts the split's rows.

    "openie" has Open IE 4's relations, "oracle" has those of `with_oracle_relation`, and "tenth"
    keeps a fixed, random tenth of the training articles.
    """
    if experiment == "openie":
        found = openie.with_openie(load_examples(split, part)) if split == "du" else None
        if found is None:
            raise QgitError(
                f"Open IE 4's relations are not recorded for {split}. For du, run: {COMMANDS['openie']}"
            )
        return found
    examples = load_examples(split, part)
    if experiment == "tenth" and part == "train":
        articles = load_split(split, part)["article"]
        titles = pd.Series(sorted(set(articles)))
        return examples[articles.isin(titles.sample(math.ceil(len(titles) / 10), random_state=0))]
    return examples.map(with_oracle_relation) if experiment == "oracle" else examples


def with_oracle_relation(example: Example) -> Example:
    """A control that peeks: of the relations that hold the answer, the most like the question, by F1."""
    asked = Counter(word.lower() for word in example.question)

    def f1(relation: Relation) -> float:
        words = Counter(word.lower() for word in replace(example, relation=relation).relation_words)
        return 2 * (words & asked).total() / (words.total() + asked.total())

    return replace(example, relation=max(example.alternatives, key=f1, default=example.relation))
