"""Lee et al.'s own `ItClassifier`, from NLP4J, trained as M1 on the same parses as our port of it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from qgit_lib import cache, disk, store
from qgit_lib.errors import QgitError, progress
from qgit_lib.experiments import it_study, run_writer
from qgit_lib.experiments.it_study import PLAIN, Study
from qgit_lib.experiments.tools import environments
from qgit_lib.it import corpus, features, models, parsers
from qgit_lib.it.corpus import Document
from qgit_lib.it.models import Model
from qgit_lib.workers import Worker

RUN = "it-classifier"
FIELDS = {"p": "part_of_speech_tag", "m": "lemma", "d": "dependency_label", "dm": "dependent_set:lemma"}


def configuration(model: Model) -> str:
    """NLP4J's XML for Table 5 and the learner of `model`. `ItClassifier` adds the three positions itself."""
    learner = model.learner
    settings = {
        "algorithm": "adagrad-mini-batch",
        "learning_rate": learner.rate,
        "batch_size": learner.batch,
        "l1_regularization": learner.penalty,
        "max_epoch": learner.epochs,
        "feature_cutoff": learner.cutoff,
        "bias": int(features.BIAS in model.template),
    }
    optimizer = "".join(f"<{name}>{value}</{name}>" for name, value in settings.items())
    template = "".join(map(_feature, features.TABLE_5))
    parts = f"<optimizer>{optimizer}</optimizer><feature_template>{template}</feature_template>"
    return f"<configuration>{parts}</configuration>"


def _feature(slot: str) -> str:
    attributes = ['set="true"'] if slot == "h.dm" else []
    for i, part in enumerate(slot.split()):
        word, field = part.split(".")
        source = "i_h" if word == "h" else word.replace("w", "i")
        attributes.append(f'f{i}="{source}:{FIELDS[field]}"')
    return f"<feature {' '.join(attributes)}/>"


def _origin(study: Study) -> str:
    """Our own learner is no part of it, so an edit to that leaves the run current."""
    inputs = []
    for name in (PLAIN, study.chosen):
        model = study.settings[name]
        run = (
            parsers.find_run(study.documents, model.feed, study.runs) if model.feed != parsers.LIVE else None
        )
        parses = disk.checksum(run.folder / store.table_file("tokens")) if run else None
        inputs.append((name, configuration(model), parses))
    annotations = [(document.fold, document.positions, document.labels) for document in study.documents]
    return cache.fingerprint(parsers.source(study.documents), annotations, inputs, it_study.SEEDS)


def find(study: Study) -> store.Run | None:
    """The run, if the study's folder has one with its plain and its chosen setting."""
    return store.find_run(study.runs, RUN, origin=_origin(study))


def answers(study: Study) -> dict[str, pd.DataFrame]:
    """The recorded answers on development and evaluation, by setting. It is empty if there is no run."""
    run = find(study)
    columns = it_study.read(run).items() if run else []
    return {str(name): it_study.unpacked(column, Model(), study.documents) for name, column in columns}


def record(documents: Sequence[Document], runs: Path, replace: bool = False) -> store.Run:
    """Train it under the plain and the chosen setting, and record its answers in the folder `runs`."""
    study = Study(documents, runs)
    it_study.require_parses(study)
    recording = run_writer.Recording(runs / RUN, {"origin": _origin(study)}, [it_study.TABLE], replace)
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
