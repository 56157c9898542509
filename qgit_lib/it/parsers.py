"""The corpus as other parsers see it: NLP4J, which Lee et al. used, and spaCy's other pipelines.

Their parses are recorded, so the notebooks need none of them. The table has a row for each token but not
its text: `lemma` is empty where it is the lower-cased token, and `head` counts within the sentence.
"""

from collections.abc import Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import pandas as pd

from qgit_lib import parsing, store, workers
from qgit_lib.errors import QgitError, progress
from qgit_lib.it import features
from qgit_lib.it.corpus import Document
from qgit_lib.it.features import Parse, Word

RECORDED = {"nlp4j": "NLP4J", "spacy-sm": "en_core_web_sm", "spacy-trf": "en_core_web_trf"}


def parsed(
    documents: Sequence[Document], feed: str, runs: Path | str | None = None
) -> list[list[Parse]] | None:
    """The sentences of each document, by one of `RECORDED` or of `features.FEEDS`. None if it is not run."""
    if feed not in RECORDED:
        return features.parsed(documents, feed)
    if (run := find_run(documents, feed, runs)) is None:
        return None
    forms = (word for document in documents for word in document.words)
    found: list[list[Parse]] = [[] for _ in documents]
    with store.reading(run.folder):
        rows = zip(run.table("tokens").itertuples(index=False), forms, strict=True)
        for (document, _), tokens in groupby(rows, lambda pair: pair[0][:2]):
            found[int(document)].append(
                [
                    Word(form, t.lemma or form.lower(), t.tag, t.dependency, int(t.head) if t.head else None)
                    for t, form in tokens
                ]
            )
    return found


def find_run(documents: Sequence[Document], feed: str, runs: Path | str | None = None) -> store.Run | None:
    """The recorded parses of just these `documents`, if the folder `runs` has them."""
    command = "make java && " * (feed == "nlp4j") + f"qgit record {feed}"
    return store.find_run(runs, f"it-{feed}", command, lambda run: run.get("source") == _source(documents))


def available(documents: Sequence[Document], runs: Path | str | None = None) -> str:
    """The feed that decides the paper's claims: NLP4J if it is recorded, and otherwise spaCy."""
    return "nlp4j" if find_run(documents, "nlp4j", runs) else "tokens"


def record(documents: Sequence[Document], feed: str, runs: Path, replace: bool = False) -> store.Run:
    """Parse `documents` with one of `RECORDED`, and record that in the folder `runs`."""
    planned = {"parser": RECORDED[feed], "source": _source(documents)}
    files = [store.table_file("tokens")]
    recording = store.Recording(
        runs / f"it-{feed}", planned, lambda run: {"corpus": run["source"]}, files, replace
    )
    parses, versions = _by_nlp4j(documents) if feed == "nlp4j" else _by_spacy(documents, RECORDED[feed])
    rows = [
        (
            d,
            s,
            "" if w.lemma == w.form.lower() else w.lemma,
            w.tag,
            w.dependency,
            "" if w.head is None else w.head,
        )
        for d, sentences in enumerate(parses)
        for s, sentence in enumerate(sentences)
        for w in sentence
    ]
    table = pd.DataFrame(rows, columns=["document", "sentence", "lemma", "tag", "dependency", "head"])
    return recording.finish({"versions": versions}, {"tokens": table})


def _by_nlp4j(documents: Sequence[Document]) -> tuple[list[list[Parse]], list[str]]:
    """As the authors did, split a whole document's own tokens into sentences. That gives Table 1's counts."""
    parses = []
    with workers.java("nlp4j") as worker:
        for document in progress(documents, "Parsing", unit="doc"):
            if (sentences := worker.ask(words=document.words)) is None:
                raise QgitError(f"NLP4J failed on the document in row {document.row}.")
            parses.append([[Word(*word) for word in sentence] for sentence in sentences])
    return parses, [jar.stem for jar in workers.jars("nlp4j") if jar.name.startswith("nlp4j")]


def _by_spacy(documents: Sequence[Document], model: str) -> tuple[list[list[Parse]], list[str]]:
    return features.parse_corpus(documents, "tokens", parsing.load(model)), [f"{model}-{version(model)}"]


def _source(documents: Sequence[Document]) -> str:
    return store.fingerprint([(document.words, document.answer_start) for document in documents])
