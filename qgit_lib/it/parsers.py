"""The corpus as other parsers see it: NLP4J, which Lee et al. used, and spaCy's other pipelines.

Their parses are recorded, so the notebooks need none of them. The table has a row for each token but not
its text: `lemma` is empty where it is the lower-cased token, and `head` counts within the sentence.
"""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from qgit_lib import cache, store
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
    return store.find_run(runs, f"it-{feed}", source=source(documents))


def available(documents: Sequence[Document], runs: Path | str | None = None) -> str:
    """The feed that decides the paper's claims: NLP4J if it is recorded, and otherwise spaCy."""
    return "nlp4j" if find_run(documents, "nlp4j", runs) else "tokens"


def source(documents: Sequence[Document]) -> str:
    """The fingerprint of the text that a run parsed."""
    return cache.fingerprint([(document.words, document.answer_start) for document in documents])
