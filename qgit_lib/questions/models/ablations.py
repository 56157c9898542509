"""Li et al.'s model with one part taken away."""

from qgit_lib.questions.batching import Batch
from qgit_lib.questions.models.base import Memory, State
from qgit_lib.questions.models.to_the_point import RelationReader, ToThePoint


class NoRelation(ToThePoint):
    """One encoder, one attention, and copying from the sentence."""

    def relation_reader(self) -> None:
        return None


class NoGate(ToThePoint):
    """The two contexts are averaged: Equation 4 with g = 1/2."""

    def relation_reader(self) -> RelationReader:
        return RelationReader(self, gated=False)


class NoRelationCopy(ToThePoint):
    """The relation is attended to but never copied from: Equation 7 with g_c = 1."""

    def relation_reader(self) -> RelationReader:
        return RelationReader(self, copied=False)


class SentenceAsRelation(ToThePoint):
    """The second encoder reads the sentence again, to tell a relation's gain from an encoder's."""

    def encode(self, batch: Batch) -> tuple[Memory, State]:
        return super().encode(batch._replace(relation=batch.sentence))
