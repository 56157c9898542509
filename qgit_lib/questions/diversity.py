"""Li et al. §4.3 over a whole test set: one question for each relation that holds the answer."""

from dataclasses import replace

import pandas as pd

from qgit_lib.questions import runs, splits
from qgit_lib.questions.examples import EXAMPLES_VERSION

VARIANT = "each-relation"


def record_diversity(run: runs.Run, sample: bool = False) -> None:
    """Add to `run` its questions for the test items that have several relations.

    `relation` counts through `Example.alternatives`. Relation 0 also has its second question, as `beam` 1.
    `examples` is the `EXAMPLES_VERSION` of those ranks, which mean nothing under another.
    """
    from qgit_lib.questions.decoding import predict
    from qgit_lib.questions.encoding import encode
    from qgit_lib.questions.weights import load_model

    ids = splits.load_split(run.split, "test", sample)["id"]
    inputs = {
        (id, rank): replace(example, relation=relation, question=())
        for id, example in zip(ids, splits.load_examples(run.split, "test", sample), strict=True)
        if len(example.alternatives) > 1
        for rank, relation in enumerate(example.alternatives)
    }
    model = load_model(run.weights())
    beams = predict(model, encode(list(inputs.values()), model.vocabulary), label="Decoding each relation")
    rows = [
        (id, prediction.text, rank, place)
        for (id, rank), beam in zip(inputs, beams, strict=True)
        for place, prediction in enumerate(beam[: 1 if rank else 2])
    ]
    table = pd.DataFrame(rows, columns=["id", "question", "relation", "beam"])
    run.add(VARIANT, table.assign(examples=EXAMPLES_VERSION))


def has_diversity(run: runs.Run) -> bool:
    """Whether `run` has those questions, for the relations that today's rules give."""
    return run.has(VARIANT) and set(run.predictions(VARIANT).get("examples", ["1"])) <= {
        str(EXAMPLES_VERSION)
    }
