"""Open IE: reading the output of versions 4 and 5 as relations over our own tokens, and recording version 4.

Character offsets in the output serve only to choose between repeats of a phrase. After OpenIE 5 splits a
conjunction they count in a sentence that it does not print, and for numbers it gives none.

Open IE 4 is the n-ary core of the OpenIE 5 that Li et al. used. It lacks OpenIE 5's handling of numbers and
conjunctions, and its licence is for research only. The recorded table has a row for each sentence: a
fingerprint of its tokens, and the `notation` of its relations.
"""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from qgit_lib import store, workers
from qgit_lib.errors import QgitError, progress
from qgit_lib.relations import Phrase, Piece, Relation
from qgit_lib.relations.carb import CarbTuple, read_confidence, tabbed_rows

BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
SPELLINGS = BRACKETS | dict.fromkeys(["``", "''", "“", "”"], '"') | dict.fromkeys("`‘’", "'")
SPELLING = re.compile("|".join(SPELLINGS))
# What OpenIE prints besides its rows: its progress in loading and running, and a box that says it is ready.
_BANNER = re.compile(
    r"\.+|\*[ *]*(OpenIE.* is ready \*)?|(Loading|Initializing|Process(ing|ed) file)\b[^\t]*|\[\w+\][^\t]*"
)


RUN = "openie-4"
COMMAND = "make java && qgit record openie"
PATIENCE = 60.0  # seconds for one sentence, which usually takes a twentieth of one
MOST_IN_A_ROW = 5  # sentences that may stop the tool before it counts as broken itself

type Words = tuple[str, ...]

log = logging.getLogger(__name__)


def relations_of(path: Path, sentences: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], list[Relation]]:
    """The file's relations for each of the tokenised `sentences`, however it spaces or quotes them."""
    rows = defaultdict(list)
    for row in openie5_rows(path):
        rows[_key(row.sentence)].append(row)
    found = {}
    for words in dict.fromkeys(sentences):
        relations = []
        for row in rows.get(_key("".join(words)), ()):
            subject, predicate, *arguments = (
                sum((align(text, words, len(_plain(row.sentence[:at]))) for text, at in phrase), ())
                for phrase in row.phrases
            )
            relations.append(Relation(subject, predicate, tuple(arguments), row.confidence))
        found[words] = sorted(dict.fromkeys(relations), key=lambda relation: -relation.confidence)
    return found


def _plain(text: str) -> str:
    return "".join(SPELLING.sub(lambda mark: SPELLINGS[mark[0]], text.casefold()).split())


def _key(sentence: str) -> str:
    return re.sub(r"\W", "", _plain(sentence))


def align(text: str, words: Sequence[str], near: int) -> Phrase:
    """The phrase `text` as positions in `words`. What the sentence lacks is a supplied word.

    The longest runs are matched first, each near the last. `near` counts characters, without spaces.
    """
    plain = [_plain(word) for word in words]
    sentence = "".join(plain)
    owner = [i for i, word in enumerate(plain) for _ in word]
    # A match may start or end inside a token such as "fume-filled", but not between two of its letters.
    edges = {0, *accumulate(map(len, plain))} | {i for m in re.finditer(r"\W", sentence) for i in m.span()}

    pieces: list[Piece] = []
    left = text.split()
    while left:
        for size in range(len(left), 0, -1):
            run = _plain("".join(left[:size]))
            starts = [at for at in edges if sentence.startswith(run, at) and at + len(run) in edges]
            if starts:
                start = min(starts, key=lambda at: (bool(pieces) and at < near, abs(at - near), at))
                near = start + len(run)
                pieces += [i for i in dict.fromkeys(owner[start:near]) if i not in pieces]
                break
        else:
            pieces.append(left[0].strip("[]") or left[0])
        left = left[size:]
    return tuple(pieces)


class OpenIE5Row(NamedTuple):
    """`phrases` are the subject, the predicate and each argument, each as texts with their offsets."""

    sentence: str
    confidence: float
    phrases: list[list[tuple[str, int]]]


def openie5_rows(path: Path) -> Iterator[OpenIE5Row]:
    """OpenIE 5's own rows: confidence, context, subject, relation, arguments and sentence.

    As in CaRB, a tuple's context goes before its subject.
    """

    def parts(field: str) -> list[tuple[str, int]]:
        return [(text, int(at or 0)) for text, at in re.findall(r"\w\((.*?),List\([\[{]?(\d{,9})", field)]

    for place, (confidence, *fields, sentence) in tabbed_rows(
        path, 6, " Run OpenIE 5 with --format column.", _BANNER
    ):
        context, subject, predicate, arguments = map(parts, fields[:4])
        if not (subject and predicate) or (fields[3] and not arguments):
            raise QgitError(f"{place} has a phrase that is not in OpenIE 5's form, Kind(text,List(offsets)).")
        if not _text(subject + predicate).startswith(_text(context)):
            subject = context + subject
        phrases = [subject, predicate, *([argument] for argument in arguments)]
        yield OpenIE5Row(sentence, read_confidence(confidence, place), phrases)


def read_tuples(path: Path) -> list[CarbTuple]:
    """OpenIE 5's output for `carb.measure`. As in CaRB, a tuple needs a second argument."""
    return [
        CarbTuple(sentence, confidence, _text(predicate), tuple(map(_text, [subject, *arguments])))
        for sentence, confidence, (subject, predicate, *arguments) in openie5_rows(path)
        if arguments
    ]


def _text(parts: list[tuple[str, int]]) -> str:
    return " ".join(text for text, _ in parts)


def extract(sentences: Sequence[str], journal: Path) -> dict[str, str | None]:
    """The tool's rows for each sentence, or None for one that crashed or stalled it.

    Each answer is added to the file `journal` at once, so a second call goes on where the first was stopped.
    """
    done: dict[str, str | None] = {}
    for line in journal.read_text("utf-8").split("\n") if journal.exists() else ():
        with suppress(ValueError):  # a kill may have cut the last line short
            done.update(json.loads(line))
    waiting = [sentence for sentence in sentences if sentence not in done]
    left, stopped = iter(progress(waiting, "Open IE", unit="sentence")), []
    journal.parent.mkdir(parents=True, exist_ok=True)
    with journal.open("a", encoding="utf-8", buffering=1) as file:
        while waiting and waiting[-1] not in done:
            with workers.java("openie") as worker:
                for sentence in left:
                    try:
                        done[sentence] = worker.ask(PATIENCE, sentence=sentence)
                    except (workers.WorkerStopped, workers.WorkerStalled) as error:
                        log.warning("%s The sentence is left without relations: %.60s", error, sentence)
                        done[sentence] = None
                        stopped.append(sentence)
                        if len(stopped) == MOST_IN_A_ROW:
                            raise
                        break
                    # A failure is final only once the tool has shown that it still works.
                    file.write("\n" + json.dumps({one: done[one] for one in (*stopped, sentence)}))
                    file.flush()
                    stopped.clear()
    return {sentence: done[sentence] for sentence in sentences}


def record(sentences: Iterable[Words], source: str, runs: Path, overwrite: bool = False) -> store.Run:
    """Record the relations of `sentences` in the folder `runs`. `source` fingerprints their corpus."""
    tool = next((jar.stem for jar in workers.jars("openie") if jar.name.startswith("openie")), "unknown")
    recording = store.Recording(
        runs / RUN,
        {"tool": tool, "source": source},
        lambda run: {"tool": run["tool"], "sentences": run["source"]},
        [store.table_file("relations")],
        overwrite,
    )
    distinct = list(dict.fromkeys(sentences))
    rows = extract(
        [" ".join(words) for words in distinct], store.cache_folder() / "journals" / f"{tool}.jsonl"
    )
    with TemporaryDirectory() as scratch:
        (output := Path(scratch, "rows.tsv")).write_text("".join(filter(None, rows.values())), "utf-8")
        found = relations_of(output, distinct)
    notations = {
        _fingerprint(words): " ".join(
            replace(one, confidence=round(one.confidence, 3)).notation() for one in relations
        )
        for words, relations in found.items()
    }
    table = pd.DataFrame({"sentence": list(notations), "relations": list(notations.values())})
    results = {"sentences": len(distinct), "failed": sum(found is None for found in rows.values())}
    return recording.finish(results, {"relations": table})


def recorded(
    sentences: Iterable[Words], source: str, runs: Path | str | None = None
) -> list[list[Relation]] | None:
    """The relations of each of `sentences`, or None if the folder `runs` has none recorded for `source`.

    A sentence that was never recorded has none: another processor's rounding can move a sentence break.
    """
    if (run := store.find_run(runs, RUN, COMMAND, lambda run: run["source"] == source)) is None:
        return None
    with store.reading(run.folder):
        table = dict(run.table("relations").to_numpy())
        return [
            list(map(Relation.from_notation, table.get(_fingerprint(words), "").split()))
            for words in sentences
        ]


def _fingerprint(words: Words) -> str:
    return store.fingerprint(words)[:10]
