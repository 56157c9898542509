"""`qgit relations`: the OpenIE relations of each sentence in a file."""

import io
import json
import logging
import sys
from enum import StrEnum
from typing import Annotated

import typer

log = logging.getLogger(__name__)


class Extractor(StrEnum):
    RULES = "rules"


class Format(StrEnum):
    JSONL = "jsonl"
    CARB = "carb"


def command(
    file: Annotated[
        str, typer.Argument(help="UTF-8 text with one sentence a line, or - for standard input.")
    ],
    tokenized: Annotated[
        bool, typer.Option("--tokenized", help="Keep the file's own tokens, which spaces separate.")
    ] = False,
    extractor: Annotated[
        Extractor, typer.Option(case_sensitive=False, help="The rules run over spaCy's dependency parse.")
    ] = Extractor.RULES,
    layout: Annotated[
        Format,
        typer.Option(
            "--format", case_sensitive=False, help="An object a sentence, or CaRB's row a relation."
        ),
    ] = Format.JSONL,
) -> None:
    """Extract n-ary relations from sentences, with confidences."""
    from qgit_lib.progress import progress
    from qgit_lib.relations.carb import Extraction
    from qgit_lib.relations.lines import extract_file

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # both formats are UTF-8, whatever the locale
    failed = False
    for line in progress(extract_file(file, tokenized), "Extracting", unit="line"):
        if line.error:
            failed = True
            log.error("Line %d: %s", line.number, line.error)
        if layout is Format.JSONL:
            print(json.dumps(line.record(), ensure_ascii=False))
        else:
            for relation in line.relations:
                row = Extraction.of(relation, line.words)
                print(row.sentence, row.confidence, row.predicate, *row.arguments, sep="\t")
    if failed:
        raise typer.Exit(1)
