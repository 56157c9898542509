"""The CaRB benchmark of OpenIE extractors (Bhardwaj et al. 2019): its files, and its default measure."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from qgit_lib import cache, parsing, stats
from qgit_lib.disk import open_text
from qgit_lib.errors import QgitError
from qgit_lib.relations import Relation
from qgit_lib.relations.rules import extract

if TYPE_CHECKING:
    from spacy.tokens import Doc

BE = frozenset({"be", "is", "am", "are", "was", "were", "been", "being"})
SPEECH = ("said", "told", "added", "adds", "says")


@dataclass(frozen=True)
class CarbTuple:
    """A tuple as CaRB's files hold it: plain text, with the subject as the first argument."""

    sentence: str
    confidence: float
    predicate: str
    arguments: tuple[str, ...]

    @classmethod
    def of(cls, relation: Relation, words: Sequence[str]) -> "CarbTuple":
        """A relation of the sentence whose tokens are `words`."""
        subject, predicate, *rest = relation.texts(words, bare=True)
        return cls(" ".join(words), relation.confidence, predicate, (subject, *rest))


@dataclass(frozen=True)
class Credits:
    """What each gold sentence (rows) adds to the scores at each rising threshold (columns).

    Sums over rows give the corpus scores, so a resample of the sentences is one matrix product.
    """

    thresholds: NDArray[np.float64]
    precision_credit: NDArray[np.float64]
    recall_credit: NDArray[np.float64]
    kept: NDArray[np.float64]
    gold: NDArray[np.float64]

    def curve(self, weights: NDArray[np.number] | None = None) -> tuple[NDArray[np.float64], ...]:
        """Precision, recall and F1 at each threshold. `weights` is (sentences) or (resamples, sentences)."""
        counts = np.ones(len(self.gold)) if weights is None else weights.astype(np.float64)
        precision = _ratio(counts @ self.precision_credit, counts @ self.kept, 1)
        recall = _ratio(counts @ self.recall_credit, counts @ self.gold[:, None], 0)
        return precision, recall, _ratio(2 * precision * recall, precision + recall, 0)

    def best_f1(self, draws: int = stats.DRAWS) -> stats.Estimate:
        """The F1 at the best threshold, which each draw of the sentences chooses anew."""
        return stats.Estimate(self.curve(stats.weights(len(self.gold), draws))[2].max(axis=-1, initial=0))

    def scores(self) -> dict[str, float]:
        """P, R and F1 at the threshold with the best F1, and the area under the curve."""
        if not self.kept.any():
            return dict.fromkeys(("P", "R", "F1", "AUC"), 0.0)
        precision, recall, f1 = self.curve()
        best = f1.argmax()
        area = -np.trapezoid([*precision, 1], [*recall, 0])
        return {
            "P": float(precision[best]),
            "R": float(recall[best]),
            "F1": float(f1[best]),
            "AUC": float(area),
        }


def measure(
    system: Iterable[CarbTuple], gold: Iterable[CarbTuple], sentences: Collection[str] | None = None
) -> Credits:
    """Score `system` on the gold sentences, or on those of them that are among `sentences`."""
    found, wanted = _by_sentence(system), _by_sentence(gold)
    if sentences is not None:
        keys = set(map(_key, sentences))
        wanted = {key: tuples for key, tuples in wanted.items() if key in keys}
    if not wanted:
        raise QgitError("There is no gold tuple to score against.")
    thresholds = np.unique([t.confidence for key in wanted for t in found.get(key, ())])
    precision, recall, kept = np.zeros((3, len(wanted), len(thresholds)))
    for row, (key, references) in enumerate(wanted.items()):
        tuples = found.get(key, [])
        pairs = np.array([[_compare(t, reference) for t in tuples] for reference in references])
        confidences = np.array([t.confidence for t in tuples])
        for level in np.unique(confidences)[::-1]:
            chosen, columns = pairs[:, confidences >= level], thresholds <= level
            precision[row, columns] = _one_to_one(chosen[..., 0]).sum()
            recall[row, columns] = chosen[..., 1].max(axis=1).sum()
            kept[row, columns] = chosen.shape[1]
    return Credits(thresholds, precision, recall, kept, np.array([len(t) for t in wanted.values()], float))


def precisions(tuples: Sequence[CarbTuple], gold: Iterable[CarbTuple]) -> NDArray[np.float64]:
    """The precision that is credited to each of one sentence's `tuples`. It is empty if `gold` lacks that."""
    references = _by_sentence(gold).get(_key(tuples[0].sentence), []) if tuples else []
    table = np.array([[_compare(one, reference)[0] for one in tuples] for reference in references])
    return _one_to_one(table) if references else table


def sentences(path: Path) -> list[str]:
    """The tokenised sentences of dev.txt."""
    return [" ".join(fields) for _, fields in tabbed_rows(path, 1)]


def halves(path: Path) -> dict[str, list[str]]:
    """The sentences on the even and the odd lines of dev.txt, counted from 1. The rules saw only the even."""
    lines = sentences(path)
    return {"even": lines[1::2], "odd": lines[0::2]}


def read_gold(path: Path) -> list[CarbTuple]:
    """Rows of sentence, relation and arguments. CaRB drops the arguments that are context notes."""
    return [
        CarbTuple(sentence, 1, predicate, tuple(a for a in arguments if "C: " not in a))
        for _, (sentence, predicate, *arguments) in tabbed_rows(path, 2)
    ]


def read_tabbed(path: Path) -> list[CarbTuple]:
    """Rows of sentence, confidence, relation and arguments, as `qgit relations --format carb` prints them."""
    return [
        CarbTuple(sentence, read_confidence(confidence, place), predicate, tuple(arguments))
        for place, (sentence, confidence, predicate, *arguments) in tabbed_rows(path, 3)
    ]


def tabbed_rows(
    path: Path, least: int, advice: str = "", noise: re.Pattern[str] | None = None
) -> Iterator[tuple[str, list[str]]]:
    """The place and fields of each line that is not `noise`. One with fewer than `least` is refused."""
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if line.strip() and not (noise and noise.fullmatch(line.strip())):
                place, fields = f"{path}, line {number}", [f.strip() for f in line.strip().split("\t")]
                if len(fields) < least:
                    fault = f"has {len(fields)} tab-separated fields, and needs {least} or more"
                    raise QgitError(f"{place} {fault}.{advice}")
                yield place, fields


def read_confidence(text: str, place: str) -> float:
    """The number in a confidence field at `place`."""
    with suppress(ValueError):
        if np.isfinite(float(text)):
            return float(text)
    raise QgitError(f"{place}: the confidence {text[:40]!r} is not a number.")


def _key(sentence: str) -> str:
    return re.sub(rf"-[LR][RSC]B-|[{re.escape(string.punctuation)}]", "", sentence.replace(" ", ""))


def _by_sentence(tuples: Iterable[CarbTuple]) -> dict[str, list[CarbTuple]]:
    """Group by key. Of two spellings with one key, CaRB keeps only the later."""
    spellings = defaultdict(list)
    for extraction in tuples:
        spellings[extraction.sentence].append(extraction)
    return {_key(sentence): group for sentence, group in spellings.items()}


def _slots(extraction: CarbTuple) -> list[Counter[str]]:
    first, rest = extraction.arguments[:1], extraction.arguments[1:]
    return [Counter(" ".join(slot).split()) for slot in ((extraction.predicate,), first, rest) if slot]


def _compare(system: CarbTuple, gold: CarbTuple) -> tuple[float, float]:
    """The precision and recall of one tuple against one gold tuple."""
    ours, theirs = _slots(system), _slots(gold)
    bonus = (ours[0] - theirs[0])["be"] > 0 and not BE.isdisjoint(theirs[0])
    if len(ours) < len(theirs) or not (bonus or ours[0] & theirs[0]):
        return 0, 0

    def score(slots: list[Counter[str]]) -> tuple[float, float]:
        matched = bonus + sum((a & b).total() for a, b in zip(slots, theirs, strict=False))
        proposed, wanted = (sum(slot.total() for slot in side) for side in (slots[: len(theirs)], theirs))
        return matched / proposed, matched / wanted

    if len(ours) == 3 and any(verb in gold.predicate for verb in SPEECH):
        return max(score(ours), score([ours[0], ours[2], ours[1]]))
    return score(ours)


def _one_to_one(precisions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each system tuple's credit under greedy matching of a (gold, system) table.

    `argmax` breaks ties in file order, as CaRB does.
    """
    left, credit = precisions.astype(float), np.zeros(precisions.shape[1])
    for _ in range(min(left.shape)):
        row, column = np.unravel_index(left.argmax(), left.shape)
        credit[column] = left[row, column]
        left[row], left[:, column] = -1, -1
    return credit


def _ratio(above: NDArray[np.float64], below: NDArray[np.float64], otherwise: float) -> NDArray[np.float64]:
    return np.divide(above, below, out=np.full(above.shape, float(otherwise)), where=below > 0)


def rule_tuples(sentences: Iterable[str]) -> list[CarbTuple]:
    """Our tuples for CaRB's tokenised sentences. The parses are cached, and the rules always run."""
    docs = parse_sentences(sentences)
    return [CarbTuple.of(r, [token.text for token in doc]) for doc in docs for r in extract(doc[:])]


def parse_sentences(sentences: Iterable[str]) -> Iterator["Doc"]:
    """The cached parses of CaRB's tokenised sentences."""
    from spacy import about, util
    from spacy.tokens import DocBin

    texts = [sentence.split() for sentence in sentences]

    def write(path: Path) -> None:
        DocBin(docs=parsing.parse_tokens(texts, one_sentence=True)).to_disk(path)

    key = (about.__version__, util.get_package_version(parsing.MODEL), texts)
    parses = DocBin().from_disk(cache.derived("carb.spacy", key, write))
    return parses.get_docs(util.get_lang_class("en")().vocab)
