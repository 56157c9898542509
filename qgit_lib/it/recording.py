"""Choose, train and record RoBERTa's head: `python -m qgit_lib.it.recording`."""

import platform
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from qgit_lib import disk
from qgit_lib.errors import as_a_command, progress
from qgit_lib.experiments.recorded import news, run_writer
from qgit_lib.experiments.recorded.roberta_run import RUN, TABLES, origin
from qgit_lib.it import classifier, corpus
from qgit_lib.it.corpus import LABELS, Document
from qgit_lib.it.models import SEEN, TRAINING, Experiment, Model
from qgit_lib.pretrained import roberta, roberta_head

SEEDS = 5  # a head has no seed of its own, so a seed draws the documents that train it
SHARES = (1 / 8, 1 / 4, 1 / 2, 1)  # of the training documents, for the learning curve


def record(
    documents: Sequence[Document],
    folder: Path,
    file: Path,
    base: str,
    with_news: bool = True,
    replace: bool = False,
    device: str = "auto",
) -> None:
    """Write the run to `folder`, and to `file` a head that is trained on training and development."""
    disk.check_output(file, classifier.load)
    planned = {"origin": origin(documents), "base": roberta.BASE}
    recording = run_writer.Recording(folder, planned, TABLES, replace)
    sentences = news.news_texts() if with_news else []
    states = roberta.encoded([roberta.untokenised(d.words, d.positions) for d in documents], base, device)
    began = time.process_time()
    table = corpus.instances(documents)
    seen, evaluation = table[table.fold.isin(SEEN)], table[~table.fold.isin(SEEN)]
    tried = list(progress(roberta_head.search(states, seen), "Choosing", unit="candidate"))
    settings, _, validated = min(tried, key=lambda entry: entry[1])
    inputs = settings.inputs(states)

    def fit(rows: pd.DataFrame) -> roberta_head.Head:
        return roberta_head.fit(settings, inputs[rows.index], rows.label.cat.codes.to_numpy())

    def answers(name: str, ids: Sequence[object] | pd.Index, found: object, seed: int = 0) -> pd.DataFrame:
        return pd.DataFrame({"fit": name, "seed": seed}, ids).join(pd.DataFrame(found, ids, LABELS))

    def predict(name: str, model: roberta_head.Head, rows: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
        return answers(name, rows.index, model.probabilities(inputs[rows.index]), seed)

    training, shipped = table[table.fold.isin(TRAINING)], fit(seen)
    classifier.save(shipped, file)
    frames = [
        answers("cross-validated", seen.index, validated),
        predict("held out", fit(training), table.drop(training.index)),
        predict("shipped", shipped, evaluation),
    ]
    for seed in range(SEEDS):
        left_out = _shuffled(seen, seed)[training.document.nunique() :]
        frames.append(predict("redrawn", fit(seen[~seen.document.isin(left_out)]), evaluation, seed))
    compared: dict[str, str | Path] = {"news features": "features", "news roberta": file}
    for name, model in compared.items() if sentences else ():
        found = classifier.classify_all(
            (text for text, _ in sentences), model, base if model == file else None, device
        )
        rows = [it.probabilities for its in found for it in its]
        frames.append(answers(name, news.news_instances().id.tolist(), rows))

    labels = {f"candidate {i}": found.argmax(axis=1) for i, (_, _, found) in enumerate(tried)}
    labels |= dict(_curve(documents, seen, settings, inputs))
    summary = {
        "recipe": asdict(settings),
        "candidates": [asdict(candidate) | {"log loss": round(loss, 4)} for candidate, loss, _ in tried],
        "weights_sha256": disk.checksum(file),
        "versions": {name: version(name) for name in ("torch", "transformers", "scikit-learn")},
        "hardware": f"{platform.machine()} CPU",
        "core_seconds_without_encoding": round(time.process_time() - began),
    }
    tables = pd.concat(frames), pd.DataFrame(labels, seen.index)
    recording.finish(
        summary, {name: t.reset_index(names="id") for name, t in zip(TABLES, tables, strict=True)}
    )


def _shuffled(rows: pd.DataFrame, seed: int) -> list[int]:
    return np.random.default_rng(seed).permutation(rows.document.unique()).tolist()


def _curve(
    documents: Sequence[Document], seen: pd.DataFrame, settings: roberta_head.HeadSettings, inputs: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Cross-validate M1 and the head on the same shares of the training documents. The shares are nested."""
    m1 = Experiment(Model(), documents)
    whole = sum(document.fold in TRAINING for document in documents)
    for share, seed in progress(list(product(SHARES, range(SEEDS))), "Learning curve", unit="point"):
        size, found = round(share * whole), pd.DataFrame(0, seen.index, ["roberta", "M1"])
        for fold in SEEN:
            held, others = seen.index[seen.fold == fold], seen[seen.fold != fold]
            left_out = _shuffled(others, seed)[size:]
            rows = others[~others.document.isin(left_out)]
            fitted = roberta_head.fit(settings, inputs[rows.index], rows.label.cat.codes.to_numpy())
            (weights,) = m1.fit([other for other in SEEN if other != fold], 1, left_out)
            found.loc[held, "roberta"] = fitted.probabilities(inputs[held]).argmax(axis=1)
            found.loc[held, "M1"] = (m1.x[held.to_numpy()] @ weights).argmax(axis=1)
        yield from ((f"curve {name} {size} {seed}", found[name].to_numpy()) for name in found)


def rebuild(
    file: Annotated[Path, typer.Argument(show_default="the shipped file")] = classifier.MODELS["roberta"],
    out: Annotated[Path, typer.Option(help="The folder of runs.")] = Path("reports", "runs"),
    base: Annotated[str, typer.Option(help="A folder with a copy of the encoder.")] = roberta.BASE,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the recorded run.")] = False,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Choose and train the encoder model of "it", write its head to FILE, and record the run."""
    with as_a_command():
        record(corpus.load(), out / RUN, file, base, replace=replace, device=device)
    print(out / RUN)


if __name__ == "__main__":
    typer.run(rebuild)
