"""Parsing the corpus, and the features of Lee et al.'s Table 5 with the three positions of their §6.2.

spaCy is imported only when something must be parsed, so that a notebook with a warm cache starts quickly.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from qgit_lib import cache
from qgit_lib.errors import QgitError, progress
from qgit_lib.it.corpus import ATTACHED, Document

FEEDS = {
    "tokens": "the corpus's tokens, question and answer apart; the parser finds the sentences",
    "punctuation": "a sentence ends at . ? or ! and is parsed alone",
    "tidied": "as tokens, but with the spaces and capitals of edited text, and it 's for the corpus's it s",
}
_STOP = re.compile(r"[.?!]+")
_CLOSER = re.compile(r"[.?!)\]]+")

# The paper's notation. w+1 is the next word and h the head; p is a tag, m a lemma, d a dependency label, and
# dm the set of the dependents' lemmas. Parts with spaces between them make one joint feature.
TABLE_5 = (
    *("w.p", "w-1.p", "w+1.p", "w-2.p", "w+2.p", "h.p", "w-1.m", "w+1.m", "h.m"),
    *("w+1.p w+2.m", "w+1.p w+2.p w+3.m"),
    *("w.d", "h.dm"),
)
POSITIONS = ("rpw", "rdw", "rps")
BIAS = "bias"
_WORD = r"(w([+-]\d+)?|h)"

type Features = dict[str, float]


class Word(NamedTuple):
    """One token of a parsed sentence."""

    form: str
    lemma: str
    tag: str
    dependency: str
    head: int | None  # its place in the sentence; the root has none


type Parse = list[Word]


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


def parse(passages: Iterable[Sequence[str]], feed: str, nlp: Any = None) -> Iterator[list[Parse]]:
    """The sentences of each passage. Every feed keeps the words one for one, so positions stay true.

    `nlp` is another spaCy pipeline than the usual one.
    """
    from spacy.tokens import Doc

    from qgit_lib.parsing import pipeline

    nlp = nlp or pipeline()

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


def parse_corpus(documents: Sequence[Document], feed: str, nlp: Any = None) -> list[list[Parse]]:
    """The sentences of each document."""

    def passages(document: Document) -> list[Sequence[str]]:
        parts = document.words[: document.answer_start], document.words[document.answer_start :]
        if feed == "punctuation":
            return [sentence for part in parts for sentence in split_at_stops(part)]
        return [part for part in parts if part]

    groups = [passages(document) for document in documents]
    parses = parse((passage for group in groups for passage in group), feed, nlp)
    return [sum(islice(parses, len(group)), []) for group in progress(groups, "Parsing", unit="doc")]


def parsed(documents: Sequence[Document], feed: str = "tokens") -> list[list[Parse]]:
    """`parse_corpus`, cached."""
    if feed not in FEEDS:
        raise QgitError(
            f"There is no feed {feed!r}. Choose from: {', '.join(FEEDS)}, nlp4j, spacy-sm, spacy-trf."
        )

    def write(path: Path) -> None:
        path.write_text(json.dumps(parse_corpus(documents, feed)), "utf-8")

    stored = json.loads(
        cache.derived("it-parse.json", [provenance(documents), feed], write).read_text("utf-8")
    )
    return [[[Word(*word) for word in sentence] for sentence in document] for document in stored]


@dataclass(frozen=True)
class Site:
    """Where an "it" stands: word `i` of sentence `k`, both from 0, in a document of `d` sentences."""

    sentence: Parse
    i: int
    k: int
    d: int

    def word(self, name: str) -> Word | None:
        """The word that the template calls `name`, if the sentence has it."""
        at = self.sentence[self.i].head if name == "h" else self.i + int(name[1:] or 0)
        return self.sentence[at] if at is not None and 0 <= at < len(self.sentence) else None


def sites(sentences: Sequence[Parse], positions: Iterable[int]) -> Iterator[Site]:
    """The sites of the words at `positions`, which count through the whole document."""
    starts = [0, *accumulate(map(len, sentences))]
    for position in positions:
        k = bisect_right(starts, position) - 1
        yield Site(sentences[k], position - starts[k], k, len(sentences))


def corpus_sites(documents: Sequence[Document], parses: Sequence[Sequence[Parse]]) -> list[Site]:
    """The site of every "it" of `documents`, in order, given the sentences of each."""
    return [site for d, parse in zip(documents, parses, strict=True) for site in sites(parse, d.positions)]


def check_slot(slot: str) -> None:
    """Refuse a name that `extract` does not know."""
    if slot not in (BIAS, *POSITIONS, "h.dm", "h.df") and not any(
        re.fullmatch(rf"{_WORD}\.{fields}( {_WORD}\.{fields})*", slot) for fields in ("[pmdf]", "v")
    ):
        raise QgitError(
            f"Unknown feature {slot!r}. The features are: {BIAS}, {', '.join(POSITIONS)}, h.dm, h.df, and "
            "WORD.FIELD, where WORD is w, w+N, w-N or h, and FIELD is p (tag), m (lemma), d (dependency), "
            "f (form) or v (vector). Spaces join several into one, vectors only with vectors."
        )


def extract(site: Site, template: Iterable[str], edges: bool = False) -> Features:
    """The features that `template` names.

    Besides the paper's fields there are f, the lower-cased form, df, the dependents' forms, and v, the word
    vector. A feature that reaches outside the sentence is left out or, with `edges`, says so.
    """
    features: Features = {}
    for slot in template:
        if slot == BIAS:
            features[slot] = 1.0
        elif slot in POSITIONS:
            features[slot] = _position(site, slot)
        elif slot.endswith(".v"):
            features |= {f"{slot}={j}": x for j, x in enumerate(_vector(site, slot))}
        elif slot in ("h.dm", "h.df"):
            head = site.sentence[site.i].head
            dependents = [word for word in site.sentence if head is not None and word.head == head]
            features |= {f"{slot}={_field(word, slot[-1])}": 1.0 for word in dependents}
        else:
            parts = [(site.word(part[:-2]), part[-1]) for part in slot.split()]
            if edges or all(word for word, _ in parts):
                values = (_field(word, field) if word else "<none>" for word, field in parts)
                features[f"{slot}={' '.join(values)}"] = 1.0
    return features


def _field(word: Word, field: str) -> str:
    return {"p": word.tag, "m": word.lemma, "d": word.dependency, "f": word.form.lower()}[field]


def _position(site: Site, name: str) -> float:
    """As in the authors' NLP4J code: words count from 1, sentences from 0, and rdw is 0 without a noun."""
    if name == "rps":
        return site.k / site.d
    if name == "rpw":
        return (site.i + 1) / len(site.sentence)
    nouns = (j for j in reversed(range(site.i)) if site.sentence[j].tag.startswith("NN"))
    return (site.i - next(nouns, site.i)) / len(site.sentence)


def _vector(site: Site, slot: str) -> list[float]:
    """The sum of the named words' vectors, at unit length so that it weighs as much as one other feature."""
    from qgit_lib.parsing import pipeline

    vocabulary = pipeline().vocab
    total = np.zeros(vocabulary.vectors_length)
    for part in slot.split():
        if word := site.word(part[:-2]):
            total += np.asarray(vocabulary.get_vector(word.form.lower()))
    return (total / np.sqrt((total**2).sum())).tolist() if total.any() else []


def matrix(rows: Sequence[Features], columns: dict[str, int]) -> csr_array:
    """The features as a sparse matrix. Those that `columns` lacks are dropped."""
    kept = [[name for name in row if name in columns] for row in rows]
    values = [row[name] for row, names in zip(rows, kept, strict=True) for name in names]
    indices = [columns[name] for names in kept for name in names]
    return csr_array((values, indices, [0, *accumulate(map(len, kept))]), (len(rows), len(columns)), float)
