"""The Du and Zhou splits of SQuAD as tables of parsed examples, with the relations of any extractor."""

import logging
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib import corpora, parsing, store
from qgit_lib.errors import QgitError, QgitWarning, progress
from qgit_lib.questions import squad
from qgit_lib.questions.examples import EXAMPLES_VERSION, PIPELINE_VERSION, Example, Passage, cached_parses
from qgit_lib.relations import openie, tagger

SHOWN = ["id", "article", "sentence", "answer", "question", "kept", "distance", "length", "question_length"]

log = logging.getLogger(__name__)


def load_split(split: str, part: str) -> pd.DataFrame:
    """Every item of "train", "dev" or "test" in corpus order, before the filter.

    Columns: `id`, `article`, and `sentence`, `answer` and `question` as SQuAD spells them; `kept`, whether
    the filter of §3.1 keeps the item; `distance`, as in Table 1; and, in tokens, the sentence's
    `length` and the `question_length`.
    """
    return pd.read_parquet(_table(split, part), columns=SHOWN)


def load_examples(split: str, part: str, rows: pd.Index | None = None) -> pd.Series:
    """The `Example` for each row of `load_split`, or for some of its `rows`."""
    stored = pd.read_parquet(_table(split, part), columns=["example"])["example"]
    return (stored if rows is None else stored[rows]).map(Example.from_json)


def fixed_sample(table: pd.DataFrame, size: int) -> pd.DataFrame:
    """`size` rows of a split, the same ones each time, for work that is too slow for all."""
    return table.sample(min(size, len(table)), random_state=0).sort_index()


def origin(split: str) -> dict[str, Any]:
    """What a run on `split` depends on. Copies that differ only in ids or offsets agree on `data`."""

    def write(path: Path) -> None:
        parts = [squad.items(split, part) for part in squad.PARTS]
        path.write_text(
            store.fingerprint([sorted((i.context, i.question, i.answer) for i in p) for p in parts])
        )

    checksums = _checksums(split)
    unofficial = [name for name, checksum in checksums.items() if checksum != corpora.SOURCES[name].sha256]
    data = store.derived("data.txt", (split, checksums), write).read_text()
    return {"data": data, "pipeline": PIPELINE_VERSION, "unofficial_files": unofficial}


def _checksums(split: str) -> dict[str, str]:
    return {name: corpora.checksum(corpora.locate(name)) for name in squad.files(split)}


def _table(split: str, part: str) -> Path:
    def write(path: Path) -> None:
        log.info("Preparing %s %s; this is done once", split, part)
        items = squad.items(split, part)
        table = table_of(passages(items, squad.source_file(split, part)))
        if split == "zhou" and part != "train":
            table["kept"] = True  # Table 3 has as many rows as were released
        table.to_parquet(path, compression="zstd")

    return store.derived(
        f"{split}-{part}.parquet",
        (PIPELINE_VERSION, EXAMPLES_VERSION, SHOWN, _checksums(split)),
        write,
    )


def passages(items: Sequence[squad.Item], file: str) -> Iterator[tuple[squad.Item, Passage]]:
    """Each item with its parsed paragraph. Only the articles that the items are from are parsed."""
    paragraphs: dict[str, dict[str, None]] = {item.article: {} for item in items}
    for item, *_ in squad.read_squad(corpora.locate(file)):
        paragraphs.get(item.article, {})[item.context] = None
    articles = [list(own) for own in paragraphs.values()]
    parsed = progress(
        parsing.in_threads(cached_parses, articles), f"Parsing {file}", len(articles), "article"
    )
    found = {
        text: Passage(text, doc)
        for texts, docs in zip(articles, parsed, strict=True)
        for text, doc in zip(texts, docs, strict=True)
    }
    # SQuAD has a few over-long "sentences".
    with warnings.catch_warnings(action="ignore", category=QgitWarning):
        yield from ((item, found[item.context]) for item in progress(items, "Reading", unit="question"))


def table_of(items: Iterable[tuple[squad.Item, Passage]]) -> pd.DataFrame:
    """The `SHOWN` columns, and the `example` as JSON, for items with their paragraphs."""
    rows = []
    for item, passage in items:
        id, article, _, question, answer, _ = vars(item).values()
        sentence, example = passage.example(*item.place, question)
        measures = example.passes_filter, example.distance
        lengths = len(example.words), len(example.question)
        rows.append((id, article, sentence, answer, question, *measures, *lengths, example.to_json()))
    return pd.DataFrame(rows, columns=[*SHOWN, "example"])


def earlier_sentences(split: str, part: str, count: int) -> list[str]:
    """For each row of `load_split`, the `count` sentences of its paragraph before the answer's."""
    return [
        passage.earlier(passage.tokens(*item.place), count)
        for item, passage in passages(squad.items(split, part), squad.source_file(split, part))
    ]


def openie5_origin(path: Path | None) -> dict[str, str]:
    """What a pack and its runs record of where their relations came from. For the rules, nothing."""
    return {"relations": f"OpenIE 5: {path.name} {corpora.checksum(path)[:16]}"} if path else {}


def with_openie5(path: Path | None, *parts: list[Example]) -> Sequence[list[Example]]:
    """The `parts` with the relations in OpenIE 5's output file; with no file, as they are.

    OpenIE 5 prints nothing where it finds nothing, so a sentence that the file lacks has no relation.
    """
    if path is None:
        return parts
    found = openie.relations_of(path, (example.words for part in parts for example in part))
    matched = sum(map(bool, found.values()))
    message = f"{path} has relations for {matched:,} of the {len(found):,} sentences."
    if not matched:
        raise QgitError(f"{message} Run OpenIE 5 on these; for a split, qgit pack --sentences writes them.")
    log.info(
        "%s", message if matched == len(found) else f"{message} For the others, the whole sentence is used."
    )
    return [[example.with_relations(found[example.words]) for example in part] for part in parts]


def tagger_examples(runs: Path | str | None = None) -> pd.Series | None:
    """`load_examples("du", "test")` with AllenNLP's relations, if the folder `runs` has them recorded."""
    if (table := tagger.read_table(runs, "du-test", du_source())) is None:
        return None
    examples = []
    for id, example in zip(load_split("du", "test")["id"], load_examples("du", "test"), strict=True):
        tokens, relations = table[id]
        # Another processor's rounding can move a sentence break, and then the positions mean nothing.
        examples.append(example.with_relations(relations if tokens == len(example.words) else []))
    return pd.Series(examples)


def du_source() -> str:
    """The fingerprint of the sentences that an extractor's recorded positions count in."""
    found = origin("du")
    return store.fingerprint(found["data"], found["pipeline"])


def record_openie(runs: Path, replace: bool = False) -> Path:
    """Record Open IE 4's relations for every sentence of the Du split."""
    sentences = (example.words for part in squad.PARTS for example in load_examples("du", part))
    return openie.record(sentences, du_source(), runs, replace).folder


def with_openie(examples: pd.Series, runs: Path | str | None = None) -> pd.Series | None:
    """Examples of the Du split with Open IE 4's relations, if the folder `runs` has them recorded."""
    found = openie.recorded((example.words for example in examples), du_source(), runs)
    return None if found is None else pd.Series(map(Example.with_relations, examples, found))


def experiment_examples(split: str, part: str, experiment: str | None) -> pd.Series:
    """`load_examples`, as a preset's `experiment` changes them. The index still counts the split's rows.

    "openie" has Open IE 4's relations, "oracle" has those of `Example.with_oracle_relation`, and "tenth"
    keeps a fixed, random tenth of the training articles.
    """
    if experiment == "openie":
        if split != "du" or (found := with_openie(load_examples(split, part))) is None:
            raise QgitError(
                f"Open IE 4's relations are not recorded for {split}. For du, run: {openie.COMMAND}"
            )
        return found
    examples = load_examples(split, part)
    if experiment == "tenth" and part == "train":
        articles = load_split(split, part)["article"]
        titles = pd.Series(sorted(set(articles)))
        return examples[articles.isin(titles.sample(math.ceil(len(titles) / 10), random_state=0))]
    return examples.map(Example.with_oracle_relation) if experiment == "oracle" else examples
