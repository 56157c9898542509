"""`qgit reproduce`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from qgit_lib.errors import QgitError


def command(
    notebooks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NOTEBOOK]...", help="Numbers or names, such as 4 or 09_m0_m4. Default: all."
        ),
    ] = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Use the bundled sample, which reproduces nothing.")
    ] = False,
    retrain: Annotated[bool, typer.Option("--retrain", help="First train every run anew (hours).")] = False,
    train_missing: Annotated[
        bool, typer.Option("--train-missing", help="First train the runs that are missing or stale.")
    ] = False,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="compact, paper or smoke. Default: compact.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="DEV", help="Where to train: auto, cpu or cuda.")] = "auto",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Default: reports, or reports-sample."),
    ] = None,
) -> None:
    """Run the notebooks, and write pages with each table of the papers beside ours."""
    if retrain and train_missing:
        raise QgitError("Give --retrain or --train-missing, not both.")
    if device != "auto" and not (retrain or train_missing or sample):
        raise QgitError("--device says where to train. Add --train-missing or --retrain.")
    from qgit_lib.report.job import reproduce

    index, failed = reproduce(
        notebooks or [],
        sample=sample,
        train="all" if retrain else "missing" if train_missing else "nothing",
        preset=preset,
        device=device,
        out=out,
    )
    print(index)
    if failed:
        logging.getLogger(__name__).error("Failed: %s. Their last good pages are kept.", ", ".join(failed))
        raise typer.Exit(1)
