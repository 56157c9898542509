"""Every outside tool that has a recorded run: how to find that run, and how to make it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from qgit_lib import corpora, store
from qgit_lib.experiments import it_study, roberta_run
from qgit_lib.experiments.tools import it_classifier, openie, parses, qa_check, sentences, tagger_run
from qgit_lib.it import corpus, parsers
from qgit_lib.questions.evaluation import Evaluation

type Runs = Path | str | None  # a folder of runs; None for reports/runs


class Tool(NamedTuple):
    """`record(runs, replace, device)` is None for a tool that `qgit record` does not run."""

    run: str
    command: str
    find: Callable[[Runs], object]  # None if the run is missing or stale
    record: Callable[[Path, bool, str], store.Run] | None = None


def _parser(feed: str, command: str) -> Tool:
    return Tool(
        f"it-{feed}",
        command,
        lambda runs: parsers.find_run(corpus.load(), feed, runs),
        lambda runs, replace, _: parses.record(corpus.load(), feed, runs, replace),
    )


def _zhou(runs: Runs) -> Evaluation:
    return Evaluation("zhou", "smoke" if corpora.on_sample() else "compact", runs)


TOOLS = {
    "nlp4j": _parser("nlp4j", "make java && qgit record nlp4j"),
    "nlp4j-joined": _parser("nlp4j-joined", "make java && qgit record nlp4j-joined"),
    "spacy-sm": _parser("spacy-sm", "qgit record spacy-sm"),
    "spacy-trf": _parser("spacy-trf", "qgit record spacy-trf"),
    "it-seeds": Tool(
        it_study.RUN,
        "qgit record it-seeds --replace",
        lambda runs: it_study.find(corpus.load(), runs),
        lambda runs, replace, _: it_study.record(corpus.load(), runs, replace),
    ),
    "it-classifier": Tool(
        it_classifier.RUN,
        "make java && qgit record it-classifier --replace",
        lambda runs: it_classifier.find(it_study.Study(corpus.load(), runs)),
        lambda runs, replace, _: it_classifier.record(corpus.load(), runs, replace),
    ),
    "openie": Tool(
        openie.RUN, openie.COMMAND, openie.find, lambda runs, replace, _: openie.record(runs, replace)
    ),
    "sentences": Tool(
        sentences.RUN,
        "qgit record sentences --replace",
        sentences.find,
        lambda runs, replace, _: sentences.record(runs, replace),
    ),
    "qa": Tool(
        qa_check.RUN,
        "qgit record qa --replace",
        lambda runs: qa_check.find(_zhou(runs)),
        lambda runs, replace, device: qa_check.record(_zhou(runs), replace, device),
    ),
    "tagger": Tool(
        tagger_run.RUN, "make allennlp && qgit tagger train && qgit tagger record", tagger_run.tagger_examples
    ),
    "roberta": Tool(
        roberta_run.RUN, "python -m qgit_lib.it.recording", lambda runs: roberta_run.find(runs, corpus.load())
    ),
}


def record(name: str, runs: Path, replace: bool = False, device: str = "auto") -> store.Run:
    """Run the tool `name`, and record its output in the folder `runs`."""
    recorder = TOOLS[name].record
    assert recorder
    return recorder(runs, replace, device)


def missing(runs: Runs, *names: str) -> dict[str, str]:
    """The command for each of these tools' runs that is missing or stale."""
    return {TOOLS[name].run: TOOLS[name].command for name in names if TOOLS[name].find(runs) is None}
