"""The tables of questions that a run holds: its predictions, and their variants."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qgit_lib import devices, store
from qgit_lib.experiments.recorded.run_writer import add_table
from qgit_lib.experiments.training.pack import Pack
from qgit_lib.pretrained.generators import load_model
from qgit_lib.pretrained.named import weights_of
from qgit_lib.questions import splits
from qgit_lib.questions.batching import SEQUENCES, Encoded, Input
from qgit_lib.questions.config import Search
from qgit_lib.questions.examples import EXAMPLES_VERSION, Example
from qgit_lib.questions.models import System
from qgit_lib.questions.runs import QuestionRun, table_name
from qgit_lib.questions.scoring import overlap
from qgit_lib.questions.scoring.tokens import normalise
from qgit_lib.questions.search import Beams
from qgit_lib.questions.vocabulary import UNKNOWN

log = logging.getLogger(__name__)


RELATION = SEQUENCES.index("relation")


def bleu_and_length(beams: Beams, references: list[str]) -> dict[str, float]:
    """BLEU per question, and the ratio of the predictions' length to the references', where those exist."""
    pairs = [(beam[0].text, wanted) for beam, wanted in zip(beams, references, strict=True) if wanted]
    counts = [overlap.bleu_counts(normalise(ours), [normalise(wanted)]) for ours, wanted in pairs]
    summed = np.sum(counts, axis=0)
    bleu = {f"B{n}": round(float(score), 2) for n, score in enumerate(overlap.bleu(summed), 1)}
    return bleu | {"length_ratio": round(float(summed[0] / summed[1]), 3)}


def choose_length_penalty(model: System, dev: Any) -> store.Record:
    """Raise the model's length penalty until BLEU-4 falls, on evenly spaced items of the filtered dev set."""
    config, asked = model.config, np.flatnonzero(list(map(bool, model.references(dev))))
    rows = asked[:: max(1, len(asked) // config.trial_items)][: config.trial_items]
    items = dev.subset(np.isin(np.arange(len(dev)), rows))
    trials: list[dict[str, float]] = []
    for penalty in config.length_penalties:
        search = replace(config.search, length_penalty=penalty)
        beams = model.predict(items, search, f"Length penalty {penalty}")
        trials.append({"length_penalty": penalty} | bleu_and_length(beams, model.references(items)))
        log.info("Length penalty %.1f: BLEU-4 %.2f on dev", penalty, trials[-1]["B4"])
        if trials[-1]["B4"] < max(trial["B4"] for trial in trials):
            break
    best = max(trials, key=lambda trial: trial["B4"])["length_penalty"]
    model.config = replace(config, search=replace(config.search, length_penalty=best))
    return {"length_penalties": trials, "length_penalty": best}


def decode_all(model: System, pack: Pack, key: str) -> tuple[store.Record, dict[str, pd.DataFrame]]:
    """The scores on dev, and the run's tables of questions by variant. `key` stands for the weights."""
    config, ids, references = model.config, pack.test.ids, model.references(pack.dev)
    normalised = replace(config.search, length_penalty=1.0)  # §3.3 does not say whether its search is

    def decoded(data: Any, label: str, search: Search | None = None) -> Beams:
        return model.predict_resumably(data, search, f"Decoding {label}", key)

    dev = decoded(pack.dev, "dev")
    scores = {"dev": bleu_and_length(dev, references)}
    if config.full_size and config.seed == 0:
        scores["dev_length_normalised"] = bleu_and_length(decoded(pack.dev, "dev", normalised), references)
    if not ids:
        return scores, {}

    test = decoded(pack.test, "test")
    tables = {"": _best(ids, test)}
    if "dev" in config.variants:  # for a model that saw Du's test articles in pre-training
        tables["beams"] = _beams_with_it(ids, test)
        tables["dev"] = _best(pack.dev.ids, dev)
        tables["dev-beams"] = _beams_with_it(pack.dev.ids, dev)
    if config.full_size:
        tables["length-normalised"] = _best(ids, decoded(pack.test, "test", normalised))
    if (pack.split, config.system, config.seed) == ("du", "to-the-point", 0):
        for name, control in ("wrong-relation", wrong_relation), ("empty-relation", empty_relation):
            data = control(pack.test)
            tables[name] = _best(ids, decoded(data, name))
            if config.full_size:
                tables[f"{name}-length-normalised"] = _best(ids, decoded(data, name, normalised))
    return scores, tables


def _best(ids: list[str], beams: Beams) -> pd.DataFrame:
    return pd.DataFrame({"id": ids, "question": [beam[0].text for beam in beams]})


def _beams_with_it(ids: list[str], beams: Beams) -> pd.DataFrame:
    """The whole beam, best first, wherever the best question has an "it" that might not stand alone."""
    kept = [(id, beam) for id, beam in zip(ids, beams, strict=True) if re.search(r"(?i)\bit\b", beam[0].text)]
    return pd.DataFrame([(id, one.text) for id, beam in kept for one in beam], columns=["id", "question"])


def record_each_relation(run: QuestionRun, device: str = "cpu") -> None:
    """§4.3 over a whole test set: add to `run` a question for each relation, where an item has several.

    `relation` counts through `Example.alternatives`. Relation 0 also has its second question, as `beam` 1.
    `examples` is the `EXAMPLES_VERSION` of those ranks, which mean nothing under another.
    """
    ids = splits.load_split(run.split, "test")["id"]
    inputs = {
        (id, rank): replace(example, relation=relation)
        for id, example in zip(ids, splits.load_examples(run.split, "test"), strict=True)
        if len(example.alternatives) > 1
        for rank, relation in enumerate(example.alternatives)
    }
    beams = _predict(run, inputs.values(), device, "Decoding each relation")
    rows = [
        (id, prediction.text, rank, place)
        for (id, rank), beam in zip(inputs, beams, strict=True)
        for place, prediction in enumerate(beam[: 1 if rank else 2])
    ]
    table = pd.DataFrame(rows, columns=["id", "question", "relation", "beam"])
    add_table(run, table_name("each-relation"), table.assign(examples=EXAMPLES_VERSION))


def record_variant(run: QuestionRun, variant: str, examples: Iterable[Example], device: str = "cpu") -> None:
    """Add to `run` its questions for the test set's `examples`, which may have other relations."""
    beams = _predict(run, examples, device, f"Decoding {variant}")
    add_table(run, table_name(variant), _best(splits.load_split(run.split, "test")["id"].tolist(), beams))


def _predict(run: QuestionRun, examples: Iterable[Example], device: str, label: str) -> Beams:
    model = load_model(weights_of(run)).to(devices.find_device(device))
    inputs = [Input(replace(example, question=())) for example in examples]
    return model.predict(model.read(inputs), label=label)


def wrong_relation(data: Encoded) -> Encoded:
    """A control: each example gets the relation of the one half the data further on."""
    spans = data.spans.copy()
    spans[:, RELATION] = np.roll(spans[:, RELATION], len(data) // 2, axis=0)
    return replace(data, spans=spans)


def empty_relation(data: Encoded) -> Encoded:
    """A control: each relation is a lone <unk>, since attention needs something to attend to."""
    unknown = np.zeros_like(data.tokens[:, :1])
    unknown[0] = UNKNOWN
    spans = data.spans.copy()
    spans[:, RELATION] = data.tokens.shape[1], 1
    return replace(data, tokens=np.hstack([data.tokens, unknown]), spans=spans)
