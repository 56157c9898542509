"""Choosing the answer-relevant relation of a sentence (Li et al. §2.2 and §4.3)."""

from collections.abc import Iterable, Sequence

from qgit_lib.relations import Relation


def select(relations: Iterable[Relation], answer: range, stop: Sequence[bool]) -> Relation:
    """The relation with the most answer tokens, then the highest confidence, then the most non-stop words.

    `stop` flags the sentence's stop words and punctuation. If no relation is found, the whole
    sentence is used instead.
    """
    whole_sentence = Relation(tuple(range(len(stop))), (), (), 0.0)
    return max(relations, key=lambda relation: _merit(relation, answer, stop), default=whole_sentence)


def holding(relations: Iterable[Relation], answer: range, stop: Sequence[bool]) -> list[Relation]:
    """The relations that hold the whole answer, best first."""
    whole = (relation for relation in relations if set(answer) <= set(relation.pieces))
    return sorted(whole, key=lambda relation: _merit(relation, answer, stop), reverse=True)


def _merit(relation: Relation, answer: range, stop: Sequence[bool]) -> tuple[int, float, int]:
    positions = {piece for piece in relation.pieces if isinstance(piece, int)}
    return sum(i in answer for i in positions), relation.confidence, sum(not stop[i] for i in positions)
