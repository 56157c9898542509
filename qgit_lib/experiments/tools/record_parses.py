"""Recording other parsers' view of QA-It: NLP4J, which Lee et al. used, and spaCy's other pipelines."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from qgit_lib import parsing, store
from qgit_lib.errors import QgitError, progress
from qgit_lib.experiments.recorded import run_writer
from qgit_lib.experiments.tools import environments
from qgit_lib.it.corpus import Document
from qgit_lib.it.parsers import RECORDED, Parse, Word, parse_corpus, source, tokenised


def record(documents: Sequence[Document], feed: str, runs: Path, replace: bool = False) -> store.Run:
    """Parse `documents` with one of `RECORDED`, and record that in the folder `runs`."""
    parser, documents = RECORDED[feed], tokenised(documents, feed)
    planned = {"parser": parser, "source": source(documents)}
    recording = run_writer.Recording(runs / f"it-{feed}", planned, ["tokens"], replace)
    parses, versions = _by_nlp4j(documents) if parser == "NLP4J" else _by_spacy(documents, parser)
    rows = []
    for document, sentences in enumerate(parses):
        for number, sentence in enumerate(sentences):
            for word in sentence:
                lemma = "" if word.lemma == word.form.lower() else word.lemma
                head = "" if word.head is None else word.head
                rows.append((document, number, lemma, word.tag, word.dependency, head))
    table = pd.DataFrame(rows, columns=["document", "sentence", "lemma", "tag", "dependency", "head"])
    return recording.finish({"versions": versions}, {"tokens": table})


def _by_nlp4j(documents: Sequence[Document]) -> tuple[list[list[Parse]], list[str]]:
    """As the authors did, split a whole document's own tokens into sentences. That gives Table 1's counts."""
    parses = []
    with environments.java("nlp4j") as worker:
        for document in progress(documents, "Parsing", unit="doc"):
            sentences = worker.ask(words=document.words)
            if sentences is None:
                raise QgitError(f"NLP4J failed on the document in row {document.row}.")
            parses.append([[Word(*word) for word in sentence] for sentence in sentences])
    return parses, [jar.stem for jar in environments.jars("nlp4j") if jar.name.startswith("nlp4j")]


def _by_spacy(documents: Sequence[Document], model: str) -> tuple[list[list[Parse]], list[str]]:
    return parse_corpus(documents, parsing.load(model)), [f"{model}-{version(model)}"]
