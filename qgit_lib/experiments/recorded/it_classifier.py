"""The recorded answers of Lee et al.'s own `ItClassifier`, trained as M1 on the same parses as our port."""

import pandas as pd

from qgit_lib import cache, disk, store
from qgit_lib.experiments.recorded import it_study
from qgit_lib.experiments.recorded.it_study import PLAIN, Study
from qgit_lib.it import features, parsers
from qgit_lib.it.models import Model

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


def origin(study: Study) -> str:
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
    return store.find_run(study.runs, RUN, origin=origin(study))


def answers(study: Study) -> dict[str, pd.DataFrame]:
    """The recorded answers on development and evaluation, by setting. It is empty if there is no run."""
    run = find(study)
    columns = it_study.read(run).items() if run else []
    return {str(name): it_study.unpacked(column, Model(), study.documents) for name, column in columns}
