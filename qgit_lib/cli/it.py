"""`qgit it`: the label of every "it" in anyone's text."""

import logging
from typing import Annotated

import typer

from qgit_lib.cli.streams import AsJson, Input, Output, Text, input_rows

AROUND = 30  # characters shown on each side

log = logging.getLogger(__name__)


def command(
    text: Text = None,
    file: Input = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="features; roberta, which is better but downloads 500 MB once; or a file."
        ),
    ] = "features",
    base: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="With roberta: a copy of roberta-base, in place of the hub's."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Label each "it" as nominal, other, non-referential or error, with probabilities."""
    rows = input_rows(text, file, "Labelling", ignored=("answer", "answer_start", "question"))

    from qgit_lib.batches import analysed
    from qgit_lib.it.classifier import classify_all

    classify_all([], model, base)  # refuses an unusable model even if no row needs it
    output, any_found = Output(as_json), False
    for row, occurrences in analysed(rows, lambda texts: classify_all(texts, model, base)):
        if occurrences is None:
            output.failure(row)
        for it in occurrences or ():
            any_found = True
            before, after = row.text[max(it.start - AROUND, 0) : it.start], row.text[it.end : it.end + AROUND]
            where = f"{before}[{row.text[it.start : it.end]}]{after}"
            output.result(
                row, vars(it), f"{it.label} {it.probabilities[it.label]:.2f} at {it.start}: {where}"
            )
    if not (any_found or output.failed):
        log.info('There is no "it" in the text.')
    raise typer.Exit(int(output.failed))
