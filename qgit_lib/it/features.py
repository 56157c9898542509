"""The features of Lee et al.'s Table 5, with the three positions of their §6.2."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy.sparse import csr_array

from qgit_lib.errors import QgitError
from qgit_lib.it.corpus import Document
from qgit_lib.it.parsers import Parse, Word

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


def extract(site: Site, template: Iterable[str]) -> Features:
    """The features that `template` names.

    Besides the paper's fields there are f, the lower-cased form, df, the dependents' forms, and v, the word
    vector. A feature that reaches outside the sentence is left out.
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
            values = [_field(word, field) for word, field in parts if word]
            if len(values) == len(parts):
                features[f"{slot}={' '.join(values)}"] = 1.0
    return features


def is_counted(feature: str) -> bool:
    """Whether the learner's cutoff applies. As in the authors' code, it spares the bias and real values."""
    slot = feature.partition("=")[0]
    return slot not in (BIAS, *POSITIONS) and not slot.endswith(".v")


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
        word = site.word(part[:-2])
        if word:
            total += np.asarray(vocabulary.get_vector(word.form.lower()))
    return (total / np.sqrt((total**2).sum())).tolist() if total.any() else []


def matrix(rows: Sequence[Features], columns: dict[str, int]) -> csr_array:
    """The features as a sparse matrix. Those that `columns` lacks are dropped."""
    kept = [[name for name in row if name in columns] for row in rows]
    values = [row[name] for row, names in zip(rows, kept, strict=True) for name in names]
    indices = [columns[name] for names in kept for name in names]
    return csr_array((values, indices, [0, *accumulate(map(len, kept))]), (len(rows), len(columns)), float)
