"""CaRB's measure of an OpenIE extractor (Bhardwaj et al. 2019), at its default settings."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qgit_lib.errors import QgitError
from qgit_lib.own_text.files import open_text
from qgit_lib.relations.relation import Relation

BE = frozenset({"be", "is", "am", "are", "was", "were", "been", "being"})
SPEECH = ("said", "told", "added", "adds", "says")
# What OpenIE prints besides its rows: its progress in loading and running, and a box that says it is ready.
_BANNER = re.compile(
    r"\.+|\*[ *]*(OpenIE.* is ready \*)?|(Loading|Initializing|Process(ing|ed) file)\b[^\t]*|\[\w+\][^\t]*"
)


@dataclass(frozen=True)
class Extraction:
    """A tuple as CaRB's files hold it: plain text, with the subject as the first argument."""

    sentence: str
    confidence: float
    predicate: str
    arguments: tuple[str, ...]

    @classmethod
    def of(cls, relation: Relation, words: Sequence[str]) -> "Extraction":
        subject, predicate, *rest = (
            " ".join(words[p] if isinstance(p, int) else p for p in phrase) for phrase in relation.phrases
        )
        return cls(" ".join(words), relation.confidence, predicate, (subject, *rest))


@dataclass(frozen=True)
class Statistics:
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

    def best_f1(self, weights: NDArray[np.number]) -> NDArray[np.float64]:
        """The F1 of each resample, at that resample's best threshold."""
        return np.asarray(self.curve(weights)[2].max(axis=-1, initial=0))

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
    system: Iterable[Extraction], gold: Iterable[Extraction], sentences: Collection[str] | None = None
) -> Statistics:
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
    return Statistics(thresholds, precision, recall, kept, np.array([len(t) for t in wanted.values()], float))


def sentences(path: Path) -> list[str]:
    """The tokenised sentences of dev.txt."""
    return [" ".join(fields) for _, fields in _rows(path, 1)]


def halves(path: Path) -> dict[str, list[str]]:
    """The sentences on the even and the odd lines of dev.txt, counted from 1. The rules saw only the even."""
    lines = sentences(path)
    return {"even": lines[1::2], "odd": lines[0::2]}


def read_gold(path: Path) -> list[Extraction]:
    """Rows of sentence, relation and arguments. CaRB drops the arguments that are context notes."""
    return [
        Extraction(sentence, 1, predicate, tuple(a for a in arguments if "C: " not in a))
        for _, (sentence, predicate, *arguments) in _rows(path, 2)
    ]


def read_tabbed(path: Path) -> list[Extraction]:
    """Rows of sentence, confidence, relation and arguments, as `qgit relations --format carb` prints them."""
    return [
        Extraction(sentence, _confidence(confidence, place), predicate, tuple(arguments))
        for place, (sentence, confidence, predicate, *arguments) in _rows(path, 3)
    ]


class OpenIE5Row(NamedTuple):
    """`phrases` are the subject, the predicate and each argument, each as texts with their offsets."""

    sentence: str
    confidence: float
    phrases: list[list[tuple[str, int]]]


def openie5_rows(path: Path) -> Iterator[OpenIE5Row]:
    """OpenIE 5's own rows: confidence, context, subject, relation, arguments and sentence.

    As in CaRB, a tuple's context goes before its subject.
    """

    def parts(field: str) -> list[tuple[str, int]]:
        return [(text, int(at or 0)) for text, at in re.findall(r"\w\((.*?),List\([\[{]?(\d{,9})", field)]

    for place, (confidence, *fields, sentence) in _rows(
        path, 6, " Run OpenIE 5 with --format column.", _BANNER
    ):
        context, subject, predicate, arguments = map(parts, fields[:4])
        if not (subject and predicate) or (fields[3] and not arguments):
            raise QgitError(f"{place} has a phrase that is not in OpenIE 5's form, Kind(text,List(offsets)).")
        if not _text(subject + predicate).startswith(_text(context)):
            subject = context + subject
        phrases = [subject, predicate, *([argument] for argument in arguments)]
        yield OpenIE5Row(sentence, _confidence(confidence, place), phrases)


def read_openie5(path: Path) -> list[Extraction]:
    """As in CaRB, a tuple needs a second argument."""
    return [
        Extraction(sentence, confidence, _text(predicate), tuple(map(_text, [subject, *arguments])))
        for sentence, confidence, (subject, predicate, *arguments) in openie5_rows(path)
        if arguments
    ]


def _text(parts: list[tuple[str, int]]) -> str:
    return " ".join(text for text, _ in parts)


def _rows(
    path: Path, least: int, advice: str = "", noise: re.Pattern[str] | None = None
) -> Iterator[tuple[str, list[str]]]:
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if line.strip() and not (noise and noise.fullmatch(line.strip())):
                place, fields = f"{path}, line {number}", [f.strip() for f in line.strip().split("\t")]
                if len(fields) < least:
                    fault = f"has {len(fields)} tab-separated fields, and needs {least} or more"
                    raise QgitError(f"{place} {fault}.{advice}")
                yield place, fields


def _confidence(text: str, place: str) -> float:
    try:
        if np.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise QgitError(f"{place}: the confidence {text[:40]!r} is not a number.")


def _key(sentence: str) -> str:
    return re.sub(rf"-[LR][RSC]B-|[{re.escape(string.punctuation)}]", "", sentence.replace(" ", ""))


def _by_sentence(tuples: Iterable[Extraction]) -> dict[str, list[Extraction]]:
    """Group by key. Of two spellings with one key, CaRB keeps only the later."""
    spellings = defaultdict(list)
    for extraction in tuples:
        spellings[extraction.sentence].append(extraction)
    return {_key(sentence): group for sentence, group in spellings.items()}


def _slots(extraction: Extraction) -> list[Counter[str]]:
    first, rest = extraction.arguments[:1], extraction.arguments[1:]
    return [Counter(" ".join(slot).split()) for slot in ((extraction.predicate,), first, rest) if slot]


def _compare(system: Extraction, gold: Extraction) -> tuple[float, float]:
    """The precision and recall of one tuple against one gold tuple."""
    ours, theirs = _slots(system), _slots(gold)
    bonus = (ours[0] - theirs[0])["be"] > 0 and not BE.isdisjoint(theirs[0])
    if len(ours) < len(theirs) or not (bonus or ours[0] & theirs[0]):
        return 0, 0

    def score(slots: list[Counter[str]]) -> tuple[float, float]:
        matched = bonus + sum((a & b).total() for a, b in zip(slots, theirs, strict=False))
        return matched / sum(s.total() for s in slots[: len(theirs)]), matched / sum(
            s.total() for s in theirs
        )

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
