"""Training Lee et al.'s own `ItClassifier` under Java, and recording its answers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from qgit_lib import store
from qgit_lib.errors import QgitError, progress
from qgit_lib.experiments.recorded import it_study, run_writer
from qgit_lib.experiments.recorded.it_classifier import RUN, configuration, origin
from qgit_lib.experiments.recorded.it_study import PLAIN, Study
from qgit_lib.experiments.tools import environments
from qgit_lib.it import corpus, features, models, parsers
from qgit_lib.it.corpus import Document
from qgit_lib.it.models import Model
from qgit_lib.workers import Worker


def record(documents: Sequence[Document], runs: Path, replace: bool = False) -> store.Run:
    """Train it under the plain and the chosen setting, and record its answers in the folder `runs`."""
    study = Study(documents, runs)
    it_study.require_parses(study)
    recording = run_writer.Recording(runs / RUN, {"origin": origin(study)}, [it_study.TABLE], replace)
    chosen = {name: study.settings[name] for name in (PLAIN, study.chosen)}
    with environments.java("nlp4j", "itClassifier") as worker:
        columns = {name: it_study.packed(_held_out(worker, m, documents)) for name, m in chosen.items()}
    summary = {
        "classes": it_study.CLASSES,
        "configurations": {name: configuration(model) for name, model in chosen.items()},
        "versions": [jar.stem for jar in environments.jars("nlp4j") if jar.name.startswith("nlp4j-api")],
    }
    return recording.finish(summary, it_study.as_table(columns))


def _held_out(worker: Worker, model: Model, documents: Sequence[Document]) -> pd.DataFrame:
    """A seed orders the documents as it does for our own learner."""
    parses = parsers.parsed(documents, model.feed, model.runs) or []
    worker.ask(documents=list(map(_labelled, parsers.tokenised(documents, model.feed), parses)))
    training = np.array([i for i, document in enumerate(documents) if document.fold in models.TRAINING])
    rest = [i for i, document in enumerate(documents) if document.fold in models.HELD_OUT]
    table = corpus.instances(documents)
    instances, frames = table.index[table.fold.isin(models.HELD_OUT)], []
    for seed in progress(range(it_study.SEEDS), "Training", unit="seed"):
        generator = np.random.default_rng(seed)
        places = [generator.permutation(len(training)) for _ in range(model.learner.epochs)]
        epochs = [training[place.argsort()].tolist() for place in places]
        labels = worker.ask(configuration=configuration(model), epochs=epochs, predict=rest)
        if labels is None or None in labels:
            raise QgitError(f'ItClassifier did not label every "it" with seed {seed}.')
        frames.append(pd.DataFrame({"instance": instances, "seed": seed, "predicted": labels}))
    return pd.concat(frames)


def _labelled(document: Document, sentences: Sequence[parsers.Parse]) -> list[list[list[object]]]:
    rows: list[list[list[object]]] = [[[*word, None] for word in sentence] for sentence in sentences]
    for site, label in zip(features.sites(sentences, document.positions), document.labels, strict=True):
        rows[site.k][site.i][-1] = label
    return rows
