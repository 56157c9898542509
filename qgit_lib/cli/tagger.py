"""`qgit tagger`: train AllenNLP's OpenIE tagger, or record what it extracts."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from qgit_lib.cli.pack import Sample

log = logging.getLogger(__name__)


class Action(StrEnum):
    TRAIN = "train"
    RECORD = "record"


def command(
    action: Annotated[Action, typer.Argument(help="train: on OIE2016. record: on CaRB and Du test.")],
    archive: Annotated[
        Path | None, typer.Option(dir_okay=False, help="The tagger's file, instead of one in the cache.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="The folder of runs to record in.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite --archive's file, or another tagger's relations.")
    ] = False,
    sample: Sample = False,
) -> None:
    """Train AllenNLP's OpenIE tagger, or record its relations for the notebooks."""
    from qgit_lib.errors import QgitError
    from qgit_lib.relations.tagger.extraction import TRAINED, archive_folder

    if action is Action.TRAIN:
        from qgit_lib.relations.tagger.training import train_tagger

        if out:
            raise QgitError("--out goes with record. Name the file to train into with --archive.")
        if sample and not archive:
            raise QgitError("Give --archive too: a tagger trained on the sample must not become the default.")
        if archive and archive.exists() and not replace:
            raise QgitError(f"{archive} exists. Name another file, or add --replace to overwrite it.")
        archive = archive or archive_folder() / TRAINED
        metrics = train_tagger(archive, sample)
        log.info(
            "Held-out loss %.3f, at epoch %d", metrics["best_validation_loss"], metrics["best_epoch"] + 1
        )
        print(archive)
    else:
        from qgit_lib.questions.extractors import record_tagger
        from qgit_lib.questions.runs import recording_folder

        print(record_tagger(archive, out or recording_folder(sample), sample, replace))
