"""Train the shipped classifier. `python -m qgit_lib.it.calibration [FILE]` rebuilds it from the corpus."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from qgit_lib import disk
from qgit_lib.errors import QgitError, as_a_command
from qgit_lib.it import corpus
from qgit_lib.it.classifier import MODELS, Weights, load, save
from qgit_lib.it.features import BIAS
from qgit_lib.it.models import SEEN, Experiment, Model

MODEL = Model().learning(loss="logistic")  # which cross-validation prefers to the hinge loss; see notebook 09
SEEDS = 10


def calibrated(documents: Sequence[corpus.Document]) -> Weights:
    """M1, averaged over seeds, with its scores turned into probabilities. The evaluation set stays unseen.

    A logistic regression maps the four scores to the four labels. It is fitted to scores from models that had
    not seen the instance, since a model is too sure of its own training data. Both maps are linear, so their
    product is stored.
    """
    experiment = Experiment(MODEL, [document for document in documents if document.fold in SEEN])
    if len(set(experiment.y)) < len(corpus.LABELS):
        raise QgitError("Training and development must hold all four labels.")
    scores = np.zeros((len(experiment.y), len(corpus.LABELS)))
    for fold in SEEN:
        held = (experiment.table.fold == fold).to_numpy()
        others = [other for other in SEEN if other != fold]
        scores[held] = experiment.x[held] @ experiment.fit(others, SEEDS).mean(axis=0)
    regression = LogisticRegression(tol=1e-8, max_iter=1000).fit(scores, experiment.y)
    matrix = experiment.fit(SEEN, SEEDS).mean(axis=0) @ regression.coef_.T
    matrix[experiment.names.index(BIAS)] += regression.intercept_
    kept = np.flatnonzero(matrix.any(axis=1))
    columns = {experiment.names[row]: column for column, row in enumerate(kept)}
    return Weights(MODEL.template, columns, matrix[kept].astype(np.float16))


def rebuild(
    file: Annotated[Path, typer.Argument(show_default="the shipped file")] = MODELS["features"],
) -> None:
    """Train the classifier of "it" on the QA-It corpus, and write it to FILE."""
    with as_a_command():
        disk.check_output(file, load)
        save(calibrated(corpus.load()), file)
    print(file)


if __name__ == "__main__":
    typer.run(rebuild)
