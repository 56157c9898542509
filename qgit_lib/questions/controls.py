"""Test inputs with the relation spoilt, to see whether a trained model uses it at all."""

from dataclasses import replace

import numpy as np

from qgit_lib.questions.encoding import SEQUENCES, Encoded
from qgit_lib.questions.vocabulary import UNKNOWN

RELATION = SEQUENCES.index("relation")


def wrong_relation(data: Encoded) -> Encoded:
    """Each example gets the relation of the one half the data further on."""
    spans = data.spans.copy()
    spans[:, RELATION] = np.roll(spans[:, RELATION], len(data) // 2, axis=0)
    return replace(data, spans=spans)


def empty_relation(data: Encoded) -> Encoded:
    """Each relation is a lone <unk>, since attention needs something to attend to."""
    unknown = np.zeros_like(data.tokens[:, :1])
    unknown[0] = UNKNOWN
    spans = data.spans.copy()
    spans[:, RELATION] = data.tokens.shape[1], 1
    return replace(data, tokens=np.hstack([data.tokens, unknown]), spans=spans)
