"""The one program that runs in AllenNLP's environment: Python 3.10, and no qgit_lib.

It reads one JSON request a line, and writes one JSON reply a line. To train, it replies once for each batch.
"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Replies keep the real standard output to themselves, whatever a library prints.
REPLIES = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

from allennlp.commands.train import train_model  # noqa: E402
from allennlp.common import Params  # noqa: E402
from allennlp.data import DatasetReader, Instance, Token  # noqa: E402
from allennlp.models.archival import Archive, load_archive  # noqa: E402
from allennlp.training import TrainerCallback  # noqa: E402
from allennlp_models.structured_prediction import SrlReader  # noqa: E402


def instance(
    reader: SrlReader, words: list[str], pos: list[str], verb: int, tags: list[str] | None = None
) -> Instance:
    tokens = [Token(word, tag_=tag) for word, tag in zip(words, pos, strict=True)]
    return reader.text_to_instance(tokens, [int(i == verb) for i in range(len(words))], tags)


@DatasetReader.register("qgit")
class Reader(SrlReader):
    """AllenNLP's own reader takes only OntoNotes files, and drops their parts of speech."""

    def _read(self, file_path: str) -> Iterator[Instance]:
        return (instance(self, **row) for row in json.loads(Path(file_path).read_text()))


@TrainerCallback.register("qgit")
class Pulse(TrainerCallback):
    def on_batch(self, *arguments: Any, is_training: bool, **options: Any) -> None:
        if is_training:
            print("null", file=REPLIES)


def tag(archive: Archive, rows: list[dict[str, Any]]) -> list[tuple[list[str], list[float]]]:
    """Each row's BIO tags, and their probabilities, which AllenNLP's own predictor discards."""
    model = archive.model
    index = model.vocab.get_token_to_index_vocabulary("labels")
    outputs = model.forward_on_instances([instance(archive.dataset_reader, **row) for row in rows])
    return [
        (out["tags"], [float(out["class_probabilities"][i, index[t]]) for i, t in enumerate(out["tags"])])
        for out in outputs
    ]


def serve() -> None:
    for line in sys.stdin:
        reply: object
        match json.loads(line):
            case {"load": path}:
                archive = load_archive(path)
                archive.model.eval()  # it is loaded with its dropout on
                reply = archive.config["model"].get("type")
            case {"tag": rows}:
                reply = tag(archive, rows)
            case {"train": config, "folder": folder}:
                train_model(Params(config), folder)
                reply = json.loads(Path(folder, "metrics.json").read_text())
        print(json.dumps(reply), file=REPLIES)


if __name__ == "__main__":
    serve()
