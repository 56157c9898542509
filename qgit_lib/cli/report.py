"""The commands that measure: reproduce and bench."""

import logging
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from qgit_lib import store
from qgit_lib.cli.options import Sample
from qgit_lib.errors import QgitError

log = logging.getLogger(__name__)


def reproduce(
    notebooks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NOTEBOOK]...", help="Numbers or names, such as 4 or 09_m0_m4. Default: all."
        ),
    ] = None,
    sample: Sample = False,
    retrain: Annotated[bool, typer.Option("--retrain", help="First train every run anew (hours).")] = False,
    train_missing: Annotated[
        bool, typer.Option("--train-missing", help="First train the runs that are missing or stale.")
    ] = False,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="compact (the default), smoke, or paper for the full-size runs."),
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="DEV", help="Where to train: auto, cpu, cuda:N, or cuda for every GPU.")
    ] = "auto",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Default: reports, or reports-sample."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Let a page lose figures.")] = False,
) -> None:
    """Run the notebooks, and write pages with each table of the papers beside ours."""
    if retrain and train_missing:
        raise QgitError("Give --retrain or --train-missing, not both.")
    if device != "auto" and not (retrain or train_missing or sample):
        raise QgitError("--device says where to train. Add --train-missing or --retrain.")
    from qgit_lib.report.site.job import reproduce

    train: Literal["all", "missing", "nothing"] = "nothing"
    if retrain or train_missing:
        train = "all" if retrain else "missing"
    report, failed = reproduce(
        notebooks or [],
        sample=sample,
        train=train,
        preset=preset,
        device=device,
        out=out,
        replace=replace,
    )
    print(report.folder / "index.html", flush=True)
    if failed:
        log.error("Failed: %s. Their last good pages are kept.", ", ".join(failed))
    if report.sample:
        log.warning("This report is from the bundled sample, and reproduces nothing.")
    elif report.changed:
        log.warning("This report is not on the papers' data. Changed: %s.", ", ".join(report.changed))
    raise typer.Exit(int(bool(failed)))


def bench(
    sample: Sample = False,
    full_size: Annotated[
        bool, typer.Option("--full-size", help="Measure only Li et al.'s model at their own sizes.")
    ] = False,
) -> None:
    """Measure each step's speed on this processor, beside the toolkits that are installed."""
    script = (store.checkout() or store.PACKAGE) / "benchmarks" / "run.py"
    options = ["--sample"] * sample + ["--full-size"] * full_size
    raise typer.Exit(subprocess.run([sys.executable, script, *options]).returncode)
