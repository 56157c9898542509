"""Open IE 4, the n-ary core of the OpenIE 5 that Li et al. used: running it, and its recorded relations.

It lacks OpenIE 5's handling of numbers and conjunctions, and its licence is for research only. The recorded
table has a row for each sentence: a fingerprint of its tokens, and the `notation` of its relations.
"""

import json
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from qgit_lib import store, workers
from qgit_lib.errors import progress
from qgit_lib.relations import Relation, openie5

RUN = "openie-4"
COMMAND = "make java && qgit record openie"
PATIENCE = 60.0  # seconds for one sentence, which usually takes a twentieth of one
MOST_IN_A_ROW = 5  # sentences that may stop the tool before it counts as broken itself

type Words = tuple[str, ...]

log = logging.getLogger(__name__)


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
        found = openie5.relations_of(output, distinct)
    notations = {
        _key(words): " ".join(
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
        return [list(map(Relation.from_notation, table.get(_key(words), "").split())) for words in sentences]


def _key(words: Words) -> str:
    return store.fingerprint(words)[:10]
