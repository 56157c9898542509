"""SQuAD's training file without parsing it, from its recorded sentence breaks and the rules' relations.

Parsing it takes minutes, and Tables 2 and 3 need nothing else from the parser. The tokens, the filter and the
choice of relation are still computed here, from the user's own copy. The examples have no tags to train on.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

import pandas as pd

from qgit_lib import cache, corpora, disk, parsing, store
from qgit_lib.errors import progress
from qgit_lib.experiments.recorded import notation
from qgit_lib.questions import splits, squad
from qgit_lib.questions.examples import EXAMPLES_VERSION, Example, Passage, Sentence

RUN, TABLES = "squad-sentences", ("breaks", "relations")


def find(runs: Path | str | None = None) -> store.Run | None:
    """The run, if the folder `runs` has one for this corpus and these rules."""
    return store.find_run(runs, RUN, source=source())


def load_split(split: str, part: str, runs: Path | str | None = None) -> pd.DataFrame:
    """`splits.load_split`, from the record if that has the part."""
    table = _table(split, part, runs, splits.SHOWN)
    return splits.load_split(split, part) if table is None else table


def load_examples(split: str, part: str, runs: Path | str | None = None) -> pd.Series:
    """`splits.load_examples`, from the record if that has the part."""
    table = _table(split, part, runs, ["article", "example"])
    return splits.load_examples(split, part) if table is None else table["example"].map(Example.from_json)


def _table(split: str, part: str, runs: Path | str | None, columns: list[str]) -> pd.DataFrame | None:
    run = find(runs) if squad.source_file(split, part) == squad.TRAIN_FILE else None
    if run is None:
        return None
    files = [corpora.locate(squad.TRAIN_FILE), *(run.folder / store.table_file(name) for name in TABLES)]
    key = splits.SHOWN, list(map(disk.checksum, files))
    path = cache.derived(
        "untagged.parquet", key, lambda path: splits.table_of(_passages(run)).to_parquet(path)
    )
    table = pd.read_parquet(path, columns=columns)
    return (
        table[table["article"].isin(squad.du_articles(part))].reset_index(drop=True)
        if split == "du"
        else table
    )


def source() -> str:
    found = splits.origin("zhou")
    return cache.fingerprint(found["data"], found["pipeline"], EXAMPLES_VERSION)


def paragraph_numbers(items: Sequence[squad.Item]) -> dict[str, int]:
    """Paragraphs are numbered in alphabetical order, which is the same in every copy of the file."""
    return {text: number for number, text in enumerate(sorted({item.context for item in items}))}


class _RecordedPassage(Passage):
    """Bare tokens. `relations` has the notation of those of each sentence, by its tokens."""

    def __init__(self, text: str, breaks: list[int], relations: Mapping[range, str]) -> None:
        super().__init__(text, parsing.tokenise(text), breaks)
        self.relations = relations

    def sentence(self, answer: range) -> Sentence:
        tokens, _ = self.window(answer)
        if tokens not in self.relations:  # another copy of SQuAD has a few answers in other sentences
            return Passage(self.text, next(parsing.parse([self.text]))).sentence(answer)
        ends = tokens.start, tokens.stop
        if ends not in self._sentences:
            text = self.text[self.starts[tokens[0]] : self.ends[tokens[-1]]]
            relations = notation.read(self.relations[tokens])
            self._sentences[ends] = Sentence(tokens.start, text, self.doc[slice(*ends)], relations)
        return self._sentences[ends]


def _passages(run: store.Run) -> Iterator[tuple[squad.Item, Passage]]:
    items = squad.items("zhou", "train")
    numbers, breaks = paragraph_numbers(items), run.table("breaks")["breaks"].tolist()
    relations: dict[int, dict[range, str]] = defaultdict(dict)
    for paragraph, first, tokens, found in run.table("relations").itertuples(index=False):
        relations[int(paragraph)][range(int(first), int(first) + int(tokens))] = found
    for text, own in groupby(progress(items, "Reading", unit="question"), lambda item: item.context):
        passage = _RecordedPassage(
            text, list(map(int, breaks[numbers[text]].split())), relations[numbers[text]]
        )
        yield from ((item, passage) for item in own)
