"""Parsed sentences as plain data, and the ways in which the corpus can be fed to the parser.

spaCy is imported only when something must be parsed, so that a notebook with a warm cache starts quickly.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import distributions
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from qgit_lib import cache
from qgit_lib.errors import QgitError
from qgit_lib.it.corpus import Document
from qgit_lib.progress import progress

FEEDS = {
    "tokens": "the corpus's tokens, question and answer apart; the parser finds the sentences",
    "punctuation": "a sentence ends at . ? or ! and is parsed alone",
    "tidied": "as tokens, but with the spaces and capitals of edited text, and it 's for the corpus's it s",
}
_STOP = re.compile(r"[.?!]+")
_CLOSER = re.compile(r"[.?!)\]]+")
ATTACHED = re.compile(r"[.?!,;:)\]%]+|n't|'(s|m|d|re|ve|ll)", re.IGNORECASE)


class Word(NamedTuple):
    form: str
    lemma: str
    tag: str
    dependency: str
    head: int | None  # its place in the sentence; the root has none


type Sentence = list[Word]


def split_at_stops(words: Sequence[str]) -> list[Sequence[str]]:
    """Cut after each run of full stops, question marks and exclamation marks."""
    cuts, stopped = [0], False
    for i, word in enumerate(words):
        if stopped and not _CLOSER.fullmatch(word):
            cuts.append(i)
            stopped = False
        stopped = stopped or bool(_STOP.fullmatch(word))
    return [words[start:end] for start, end in pairwise([*cuts, len(words)]) if start < end]


def _tidied(words: Sequence[str]) -> list[str]:
    # The corpus splits "its" as "it s", which the parser has never seen. Many of them mean "it's".
    mended = ["'s" if (a.lower(), b.lower()) == ("it", "s") else b for a, b in pairwise(["", *words])]
    result: list[str] = []
    for first, *rest in split_at_stops([word.lower() if word.isupper() else word for word in mended]):
        result += [first[0].upper() + first[1:], *("I" if word == "i" else word for word in rest)]
    return result


def parse(passages: Iterable[Sequence[str]], feed: str) -> Iterator[list[Sentence]]:
    """The sentences of each passage. Every feed keeps the words one for one, so positions stay true."""
    from spacy.tokens import Doc

    from qgit_lib.parsing import pipeline

    nlp = pipeline()

    def document(words: Sequence[str]) -> Doc:
        if feed == "tidied":
            words = _tidied(words)
            return Doc(nlp.vocab, words, [not ATTACHED.fullmatch(word) for word in [*words, "."][1:]])
        starts: list[bool | int | None] = [i == 0 for i in range(len(words))]
        return Doc(nlp.vocab, list(words), sent_starts=starts if feed == "punctuation" else None)

    for doc in nlp.pipe(map(document, passages), batch_size=64, disable=["ner"]):
        yield [
            [
                Word(t.text, t.lemma_.lower(), t.tag_, t.dep_, None if t.head == t else t.head.i - span.start)
                for t in span
            ]
            for span in doc.sents
        ]


def provenance(documents: Sequence[Document]) -> list[object]:
    """All that determines a parse, for cache keys: the text, this file and the parser's versions."""
    versions = [found.version for name in ("spacy", "en_core_web_lg") for found in distributions(name=name)]
    texts = [(" ".join(document.words), document.answer_start) for document in documents]
    return [texts, Path(__file__).read_text("utf-8"), versions]


def parsed(documents: Sequence[Document], feed: str = "tokens") -> list[list[Sentence]]:
    """The sentences of each document, cached."""
    if feed not in FEEDS:
        raise QgitError(f"There is no feed {feed!r}. Choose from: {', '.join(FEEDS)}.")

    def passages(document: Document) -> list[Sequence[str]]:
        parts = document.words[: document.answer_start], document.words[document.answer_start :]
        if feed == "punctuation":
            return [sentence for part in parts for sentence in split_at_stops(part)]
        return [part for part in parts if part]

    def write(path: Path) -> None:
        groups = [passages(document) for document in documents]
        parses = parse((passage for group in groups for passage in group), feed)
        found = [sum(islice(parses, len(group)), []) for group in progress(groups, "Parsing", unit="doc")]
        path.write_text(json.dumps(found), "utf-8")

    stored = json.loads(
        cache.derived("it-parse.json", [provenance(documents), feed], write).read_text("utf-8")
    )
    return [[[Word(*word) for word in sentence] for sentence in document] for document in stored]
