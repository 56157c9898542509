"""The tagger's extractions as a recorded run, so that the notebooks need no AllenNLP.

A table has a row for each id: its sentence's length in tokens, and its relations, which spaces separate.
`0.93;0-2;3,5;6-9` is a confidence, then the token positions of the subject, the predicate and each argument.
"""

import gzip
import json
import zlib
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from qgit_lib.errors import QgitError
from qgit_lib.formats import check_version
from qgit_lib.recorded_tables import write_tables
from qgit_lib.relations.relation import Phrase, Relation

FORMAT = 1
RUN = "allennlp-tagger"

type Table = Mapping[str, tuple[int, Sequence[Relation]]]


def write(runs: Path, record: Mapping[str, Any], tables: Mapping[str, Table]) -> Path:
    """`record["sources"]` has, under each table's name, a fingerprint of the sentences that it indexes."""
    texts = {}
    for name, table in tables.items():
        rows = (f"{id}\t{n}\t{' '.join(map(_spell, found))}\n" for id, (n, found) in table.items())
        texts[f"{name}.tsv.gz"] = "".join(["id\ttokens\trelations\n", *rows])
    write_tables(runs / RUN, {"format": FORMAT, **record}, texts)
    return runs / RUN


def read(runs: Path, name: str, source: str) -> Table | None:
    """The table `name`, or None if it is not recorded or its sentences were other than `source`."""
    path = runs / RUN / "run.json"
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_text("utf-8"))
        check_version(path, record["format"], FORMAT)
        if record["sources"][name] != source:
            return None
        lines = gzip.decompress(path.with_name(f"{name}.tsv.gz").read_bytes()).decode().splitlines()
        rows = (line.split("\t") for line in lines[1:])
        return {id: (int(n), [_relation(text) for text in found.split()]) for id, n, found in rows}
    except (OSError, EOFError, ValueError, KeyError, TypeError, zlib.error) as error:
        raise QgitError(f"{path.parent} is damaged. Restore it, or run: qgit tagger record") from error


def _spell(relation: Relation) -> str:
    def ranges(phrase: Phrase) -> str:
        runs = ([p for _, p in run] for _, run in groupby(enumerate(phrase), lambda at: int(at[1]) - at[0]))
        return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)

    return ";".join([str(relation.confidence), *map(ranges, relation.phrases)])


def _relation(text: str) -> Relation:
    def positions(phrase: str) -> Phrase:
        ends = (part.split("-") for part in phrase.split(","))
        return tuple(i for end in ends for i in range(int(end[0]), int(end[-1]) + 1))

    confidence, *phrases = text.split(";")
    subject, predicate, *arguments = map(positions, phrases)
    return Relation(subject, predicate, tuple(arguments), float(confidence))
