"""The outside tools' runs by their short names: whether each is current, and the command that makes it."""

from pathlib import Path

from qgit_lib.experiments.recorded import it_classifier, it_study
from qgit_lib.it import corpus, parsers

type Runs = Path | str | None  # a folder of runs; None for reports/runs

COMMANDS = {
    "nlp4j": "make java && qgit record nlp4j",
    "nlp4j-joined": "make java && qgit record nlp4j-joined",
    "spacy-sm": "qgit record spacy-sm",
    "spacy-trf": "qgit record spacy-trf",
    "it-seeds": "qgit record it-seeds --replace",
    "it-classifier": "make java && qgit record it-classifier --replace",
    "openie": "make java && qgit record openie",
    "sentences": "qgit record sentences --replace",
    "qa": "qgit record qa --replace",
    "tagger": "make allennlp && qgit tagger train && qgit tagger record",
    "roberta": "python -m qgit_lib.it.recording",
}


def missing(runs: Runs, *names: str) -> dict[str, str]:
    """The command for each of these tools' runs that is missing or stale, by the run's name."""
    looked_up = {name: _look_up(name, runs) for name in names}
    return {run: COMMANDS[name] for name, (run, found) in looked_up.items() if found is None}


def _look_up(name: str, runs: Runs) -> tuple[str, object]:
    """The name of a tool's run, and None unless that run is current."""
    if name in parsers.RECORDED:
        return f"it-{name}", parsers.find_run(corpus.load(), name, runs)
    if name == "it-seeds":
        return it_study.RUN, it_study.find(corpus.load(), runs)
    if name == "it-classifier":
        return it_classifier.RUN, it_classifier.find(it_study.Study(corpus.load(), runs))
    # The notebooks on Lee et al. need none of these, which bring in all of Li et al.'s code.
    from qgit_lib.experiments.recorded import openie, qa_check, roberta_run, sentences, tagger_run

    run, find = {
        "openie": (openie.RUN, openie.find),
        "sentences": (sentences.RUN, sentences.find),
        "qa": (qa_check.RUN, lambda runs: qa_check.find(qa_check.checked_systems(runs))),
        "tagger": (tagger_run.RUN, tagger_run.tagger_examples),
        "roberta": (roberta_run.RUN, lambda runs: roberta_run.find(runs, corpus.load())),
    }[name]
    return run, find(runs)
