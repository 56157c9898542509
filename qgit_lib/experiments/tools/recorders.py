"""What `qgit record` runs for each tool's short name."""

from pathlib import Path

from qgit_lib import store
from qgit_lib.experiments.recorded import it_study, qa_check
from qgit_lib.experiments.tools import (
    record_it_classifier,
    record_openie,
    record_parses,
    record_qa,
    record_sentences,
)
from qgit_lib.it import corpus


def record(name: str, runs: Path, replace: bool = False, device: str = "auto") -> store.Run:
    """Run the tool `name`, and record its output in the folder `runs`."""
    match name:
        case "it-seeds":
            return it_study.record(corpus.load(), runs, replace)
        case "it-classifier":
            return record_it_classifier.record(corpus.load(), runs, replace)
        case "openie":
            return record_openie.record(runs, replace)
        case "sentences":
            return record_sentences.record(runs, replace)
        case "qa":
            return record_qa.record(qa_check.checked_systems(runs), replace, device)
    return record_parses.record(corpus.load(), name, runs, replace)
