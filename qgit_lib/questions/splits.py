"""The Du and Zhou splits of SQuAD as tables of parsed examples."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib import cache, corpora, disk, parsing
from qgit_lib.errors import QgitWarning, progress
from qgit_lib.questions import squad
from qgit_lib.questions.examples import EXAMPLES_VERSION, PIPELINE_VERSION, Example, Passage, cached_parses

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
            cache.fingerprint([sorted((i.context, i.question, i.answer) for i in p) for p in parts])
        )

    checksums = _checksums(split)
    unofficial = [name for name, checksum in checksums.items() if checksum != corpora.SOURCES[name].sha256]
    data = cache.derived("data.txt", (split, checksums), write).read_text()
    return {"data": data, "pipeline": PIPELINE_VERSION, "unofficial_files": unofficial}


def _checksums(split: str) -> dict[str, str]:
    return {name: disk.checksum(corpora.locate(name)) for name in squad.files(split)}


def _table(split: str, part: str) -> Path:
    def write(path: Path) -> None:
        log.info("Preparing %s %s; this is done once", split, part)
        items = squad.items(split, part)
        table = table_of(passages(items, squad.source_file(split, part)))
        if split == "zhou" and part != "train":
            table["kept"] = True  # Table 3 has as many rows as were released
        table.to_parquet(path, compression="zstd")

    key = PIPELINE_VERSION, EXAMPLES_VERSION, SHOWN, _checksums(split)
    return cache.derived(f"{split}-{part}.parquet", key, write)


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
        sentence, example = passage.example(*item.place, item.question)
        texts = item.id, item.article, sentence, item.answer, item.question
        measures = example.passes_filter, example.distance
        lengths = len(example.words), len(example.question)
        rows.append((*texts, *measures, *lengths, example.to_json()))
    return pd.DataFrame(rows, columns=[*SHOWN, "example"])


def du_source() -> str:
    """The fingerprint of the sentences that an extractor's recorded positions count in."""
    found = origin("du")
    return cache.fingerprint(found["data"], found["pipeline"])
