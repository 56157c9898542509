"""Recording Open IE 4's relations for the Du split.

Open IE 4 is the n-ary core of the OpenIE 5 that Li et al. used. It lacks OpenIE 5's handling of numbers and
conjunctions, and its licence is for research only. The recorded table has a row for each sentence: a
fingerprint of its tokens, and the `notation` of its relations.
"""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from qgit_lib import cache, store, workers
from qgit_lib.errors import progress
from qgit_lib.experiments import run_writer
from qgit_lib.experiments.tools import environments, notation
from qgit_lib.experiments.tools.openie_output import relations_of
from qgit_lib.questions import squad
from qgit_lib.questions.examples import Example
from qgit_lib.questions.splits import du_source, load_examples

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
            with environments.java("openie") as worker:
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


def record(runs: Path, overwrite: bool = False) -> store.Run:
    """Record the relations of every sentence of the Du split, in the folder `runs`."""
    tool = next((jar.stem for jar in environments.jars("openie") if jar.name.startswith("openie")), "unknown")
    recording = run_writer.Recording(
        runs / RUN, {"tool": tool, "source": du_source()}, ["relations"], overwrite
    )
    examples = (example for part in squad.PARTS for example in load_examples("du", part))
    distinct = list(dict.fromkeys(example.words for example in examples))
    rows = extract(
        [" ".join(words) for words in distinct], cache.cache_folder() / "journals" / f"{tool}.jsonl"
    )
    with TemporaryDirectory() as scratch:
        output = Path(scratch, "rows.tsv")
        output.write_text("".join(filter(None, rows.values())), "utf-8")
        found = relations_of(output, distinct)
    table = pd.DataFrame({"sentence": list(map(_fingerprint, found))})
    rounded = ([replace(one, confidence=round(one.confidence, 3)) for one in own] for own in found.values())
    table["relations"] = list(map(notation.write, rounded))
    results = {"sentences": len(distinct), "failed": sum(found is None for found in rows.values())}
    return recording.finish(results, {"relations": table})


def find(runs: Path | str | None = None) -> store.Run | None:
    """The run, if the folder `runs` has one for today's Du split."""
    return store.find_run(runs, RUN, source=du_source())


def with_openie(examples: pd.Series, runs: Path | str | None = None) -> pd.Series | None:
    """Examples of the Du split with Open IE 4's relations, if the folder `runs` has them recorded.

    A sentence that was never recorded has none: another processor's rounding can move a sentence break.
    """
    run = find(runs)
    if run is None:
        return None
    with store.reading(run.folder):
        table = dict(run.table("relations").to_numpy())
        relations = [notation.read(table.get(_fingerprint(example.words), "")) for example in examples]
    return pd.Series(map(Example.with_relations, examples, relations))


def _fingerprint(words: Words) -> str:
    return cache.fingerprint(words)[:10]
