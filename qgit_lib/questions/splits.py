"""The Du and Zhou splits as tables of parsed examples."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import pandas as pd

from qgit_lib import cache, corpora
from qgit_lib.errors import QgitWarning
from qgit_lib.progress import progress
from qgit_lib.questions import overlap, squad
from qgit_lib.questions.examples import EXAMPLES_VERSION, PIPELINE_VERSION, Example

SHOWN = ["id", "article", "sentence", "answer", "question", "kept", "distance", "length", "question_length"]

log = logging.getLogger(__name__)


def load_split(split: str, part: str, sample: bool = False) -> pd.DataFrame:
    """Every item of "train", "dev" or "test" in corpus order, before the filter.

    Columns: `id`, `article`, and `sentence`, `answer` and `question` as SQuAD spells them; `kept`, whether
    the filter of §3.1 keeps the item; `distance`, as in Table 1; and, in tokens, the sentence's
    `length` and the `question_length`.
    """
    return pd.read_parquet(_table(split, part, sample), columns=SHOWN)


def load_examples(split: str, part: str, sample: bool = False) -> pd.Series:
    """The `Example` for each row of `load_split`."""
    return pd.read_parquet(_table(split, part, sample), columns=["example"])["example"].map(Example.from_json)


def origin(split: str, sample: bool = False) -> dict[str, Any]:
    """What a run on `split` depends on. Copies that differ only in ids or offsets agree on `data`."""

    def write(path: Path) -> None:
        parts = [squad.items(split, part, sample) for part in squad.PARTS]
        path.write_text(
            cache.fingerprint([sorted((i.context, i.question, i.answer) for i in p) for p in parts])
        )

    checksums = _checksums(split, sample)
    unofficial = [name for name, checksum in checksums.items() if checksum != corpora.SOURCES[name].sha256]
    data = cache.derived("data.txt", (split, checksums), write).read_text()
    return {"data": data, "pipeline": PIPELINE_VERSION, "unofficial_files": unofficial}


def _checksums(split: str, sample: bool) -> dict[str, str]:
    return {name: corpora.checksum(corpora.locate(name, sample)) for name in squad.files(split)}


def _table(split: str, part: str, sample: bool) -> Path:
    def write(path: Path) -> None:
        log.info("Preparing %s %s; this is done once", split, part)
        items = squad.items(split, part, sample)
        table = pd.DataFrame(
            _rows(items, squad.source_file(split, part), sample), columns=[*SHOWN, "example"]
        )
        if split == "zhou" and part != "train":
            table["kept"] = True  # Table 3 has as many rows as were released
        table.to_parquet(path, compression="zstd")

    return cache.derived(
        f"{split}-{part}.parquet",
        (PIPELINE_VERSION, EXAMPLES_VERSION, SHOWN, _checksums(split, sample)),
        write,
    )


def _rows(items: Sequence[squad.Item], file: str, sample: bool) -> list[tuple[object, ...]]:
    from qgit_lib.questions.passages import Passage, cached_parses  # with a warm cache, spaCy is never loaded

    contexts = list(
        dict.fromkeys(answers[0].context for answers in squad.read_squad(corpora.locate(file, sample)))
    )
    parses = dict(zip(contexts, cached_parses(contexts, file), strict=True))
    rows: list[tuple[object, ...]] = []
    passage = None
    with warnings.catch_warnings(
        action="ignore", category=QgitWarning
    ):  # SQuAD has a few over-long "sentences"
        for item in progress(items, "Extracting relations", unit="question"):
            id, article, context, question, answer, start = astuple(item)
            if passage is None or passage.text != context:
                passage = Passage(context, parses[context])
            sentence, example = passage.example(start, start + len(answer), question)
            measures = overlap.passes_filter(example), overlap.distance(example)
            lengths = len(example.words), len(example.question)
            rows.append((id, article, sentence, answer, question, *measures, *lengths, example.to_json()))
    return rows
