"""Running Open IE 4 over the Du split's sentences, and recording its relations."""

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
from qgit_lib.experiments.recorded import notation, run_writer
from qgit_lib.experiments.recorded.openie import RUN, fingerprint
from qgit_lib.experiments.recorded.openie_output import relations_of
from qgit_lib.experiments.tools import environments
from qgit_lib.questions import squad
from qgit_lib.questions.splits import du_source, load_examples

PATIENCE = 60.0  # seconds for one sentence, which usually takes a twentieth of one
MOST_IN_A_ROW = 5  # sentences that may stop the tool before it counts as broken itself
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
    table = pd.DataFrame({"sentence": list(map(fingerprint, found))})
    rounded = ([replace(one, confidence=round(one.confidence, 3)) for one in own] for own in found.values())
    table["relations"] = list(map(notation.write, rounded))
    results = {"sentences": len(distinct), "failed": sum(found is None for found in rows.values())}
    return recording.finish(results, {"relations": table})
