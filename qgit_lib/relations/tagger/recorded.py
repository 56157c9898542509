"""The tagger's extractions as a recorded run, so that the notebooks need no AllenNLP.

A table has a row for each id: its sentence's length in tokens, and its relations, which spaces separate.
`0.93;0-2;3,5;6-9` is a confidence, then the token positions of the subject, the predicate and each argument.
"""

import gzip
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from qgit_lib import store
from qgit_lib.relations.relation import Phrase, Relation

RUN = "allennlp-tagger"

type Table = Mapping[str, tuple[int, Sequence[Relation]]]


def begin(runs: Path, record: store.Record, replace: bool = False) -> store.Recording:
    """Claim the run's folder. `record` has the tagger's `archive`, and the `sources`.

    Those are, under each table's name, a fingerprint of the sentences that the table indexes.
    """

    def identity(record: store.Record) -> dict[str, object]:
        return {"tagger": record["archive"]["sha256"], "sentences": record["sources"]}

    return store.Recording(runs / RUN, record, identity, list(map(_file, record["sources"])), replace)


def finish(recording: store.Recording, results: store.Record, tables: Mapping[str, Table]) -> None:
    """Record the run that `begin` claimed a folder for."""
    contents = {}
    for name, table in tables.items():
        rows = (f"{id}\t{n}\t{' '.join(map(_spell, found))}\n" for id, (n, found) in table.items())
        contents[_file(name)] = store.gzipped("".join(["id\ttokens\trelations\n", *rows]))
    recording.finish(results, contents)


def read(runs: Path, name: str, source: str) -> Table | None:
    """The table `name`, or None if it is not recorded or its sentences were other than `source`."""
    record = store.read_record(runs / RUN)
    with store.reading(runs / RUN / store.RECORD):
        if record is None or record["sources"][name] != source:
            return None
    with store.reading(path := runs / RUN / _file(name)):
        rows = (line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines()[1:])
        return {id: (int(n), [_relation(text) for text in found.split()]) for id, n, found in rows}


def _file(table: str) -> str:
    return f"{table}.tsv.gz"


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
