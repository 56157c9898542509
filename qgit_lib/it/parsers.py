"""Parsing the corpus: with spaCy, or as recorded from NLP4J, which Lee et al. used, and other pipelines.

A recorded table has a row for each token but not its text: `lemma` is empty where it is the lower-cased
token, and `head` counts within the sentence. spaCy is imported only when something must be parsed.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import distributions
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from qgit_lib import cache, store
from qgit_lib.errors import QgitError, progress
from qgit_lib.it import corpus
from qgit_lib.it.corpus import Document

# A feed names who parses the corpus, and in which tokens.
LIVE = "tokens"  # spaCy's usual pipeline, which is run when needed
JOINED = "nlp4j-joined"  # the one feed that reads "its" for the file's "it s"
RECORDED = {"nlp4j": "NLP4J", JOINED: "NLP4J", "spacy-sm": "en_core_web_sm", "spacy-trf": "en_core_web_trf"}


class Word(NamedTuple):
    """One token of a parsed sentence."""

    form: str
    lemma: str
    tag: str
    dependency: str
    head: int | None  # its place in the sentence; the root has none


type Parse = list[Word]


def parse(passages: Iterable[Sequence[str]], nlp: Any = None) -> Iterator[list[Parse]]:
    """The sentences of each passage, with its words kept one for one. `nlp` is another spaCy pipeline."""
    from spacy.tokens import Doc

    from qgit_lib.parsing import pipeline

    def word(token: Any, start: int) -> Word:
        head = None if token.head == token else token.head.i - start
        return Word(token.text, token.lemma_.lower(), token.tag_, token.dep_, head)

    nlp = nlp or pipeline()
    for doc in nlp.pipe((Doc(nlp.vocab, list(words)) for words in passages), batch_size=64, disable=["ner"]):
        yield [[word(token, span.start) for token in span] for span in doc.sents]


def parse_corpus(documents: Sequence[Document], nlp: Any = None) -> list[list[Parse]]:
    """The sentences of each document by spaCy, which reads the question and the answer apart."""
    halves = [(d.words[: d.answer_start], d.words[d.answer_start :]) for d in documents]
    groups = [[half for half in pair if half] for pair in halves]
    parses = parse((passage for group in groups for passage in group), nlp)
    return [sum(islice(parses, len(group)), []) for group in progress(groups, "Parsing", unit="doc")]


def tokenised(documents: Sequence[Document], feed: str) -> Sequence[Document]:
    """The documents in the tokens that `feed` reads."""
    return [corpus.joined(document) for document in documents] if feed == JOINED else documents


def parsed(
    documents: Sequence[Document], feed: str = LIVE, runs: Path | str | None = None
) -> list[list[Parse]] | None:
    """The sentences of each document, by `LIVE` or one of `RECORDED`. None if that is not recorded."""
    if feed == LIVE:
        return _parsed_live(documents)
    run = find_run(documents, feed, runs)
    if run is None:
        return None
    forms = (word for document in tokenised(documents, feed) for word in document.words)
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


def _parsed_live(documents: Sequence[Document]) -> list[list[Parse]]:
    def write(path: Path) -> None:
        path.write_text(json.dumps(parse_corpus(documents)), "utf-8")

    key = [source(documents), Path(__file__).read_text("utf-8"), versions("spacy", "en_core_web_lg")]
    stored = json.loads(cache.derived("it-parse.json", key, write).read_text("utf-8"))
    return [[[Word(*word) for word in sentence] for sentence in document] for document in stored]


def find_run(documents: Sequence[Document], feed: str, runs: Path | str | None = None) -> store.Run | None:
    """The recorded parses of just these `documents`, if the folder `runs` has them."""
    if feed not in RECORDED:
        raise QgitError(f"There is no feed {feed!r}. Choose from: {LIVE}, {', '.join(RECORDED)}.")
    return store.find_run(runs, f"it-{feed}", source=source(tokenised(documents, feed)))


def available(documents: Sequence[Document], runs: Path | str | None = None) -> str:
    """The feed for the file's own tokens: NLP4J if it is recorded, and otherwise spaCy."""
    return "nlp4j" if find_run(documents, "nlp4j", runs) else LIVE


def source(documents: Sequence[Document]) -> str:
    """The fingerprint of the text that was parsed."""
    return cache.fingerprint([(document.words, document.answer_start) for document in documents])


def versions(*packages: str) -> list[str]:
    """The installed versions, for cache keys."""
    return [found.version for name in packages for found in distributions(name=name)]
