"""`qgit relations`: the OpenIE relations of each sentence in a file."""

import io
import json
import logging
import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from qgit_lib.errors import QgitError

log = logging.getLogger(__name__)


class Extractor(StrEnum):
    RULES = "rules"
    ALLENNLP = "allennlp"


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
        Extractor,
        typer.Option(case_sensitive=False, help="Rules over spaCy's parse, or AllenNLP's neural tagger."),
    ] = Extractor.RULES,
    archive: Annotated[
        Path | None, typer.Option(dir_okay=False, help="AllenNLP's tagger, instead of one in the cache.")
    ] = None,
    layout: Annotated[
        Format,
        typer.Option(
            "--format", case_sensitive=False, help="An object a sentence, or CaRB's row a relation."
        ),
    ] = Format.JSONL,
) -> None:
    """Extract n-ary relations from sentences, with confidences."""
    if archive and extractor is Extractor.RULES:
        raise QgitError("--archive goes with --extractor allennlp.")

    from qgit_lib.progress import progress
    from qgit_lib.relations.carb import Extraction
    from qgit_lib.relations.lines import extract_file
    from qgit_lib.relations.tagger.extraction import open_tagger

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # both formats are UTF-8, whatever the locale
    failed = False
    with open_tagger(archive) if extractor is Extractor.ALLENNLP else nullcontext() as tagger:
        for line in progress(extract_file(file, tokenized, tagger), "Extracting", unit="line"):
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
