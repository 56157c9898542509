"""The commands for users' own text and files: ask, it and relations."""

import io
import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from qgit_lib.cli.options import AsJson, Device, Input, NoLesson, Overwrite, Text, Title
from qgit_lib.cli.output import Output
from qgit_lib.errors import QgitError, progress
from qgit_lib.own_text.readers.records import Row

if TYPE_CHECKING:
    from qgit_lib.own_text.asking.rows import Result
    from qgit_lib.own_text.results import Question

AROUND = 30  # characters shown on each side of an "it"

log = logging.getLogger(__name__)


def ask(
    text: Text = None,
    file: Input = None,
    answer: Annotated[
        str | None, typer.Option(help="What to ask about; with --input, in the rows that have no answer.")
    ] = None,
    answer_start: Annotated[
        int | None, typer.Option(min=0, help="The answer's offset in characters, to choose among repeats.")
    ] = None,
    each_relation: Annotated[
        bool, typer.Option("--each-relation", help="One question for each relation that holds the answer.")
    ] = False,
    max_answers: Annotated[
        int, typer.Option(min=1, help="With no answer, propose at most this many for each sentence.")
    ] = 5,
    count: Annotated[
        int | None, typer.Option(min=1, help="Draft a quiz of this many questions, in the text's own words.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Ask this many questions about each paragraph or row.")
    ] = None,
    relation: Annotated[
        str | None, typer.Option(help='With --answer: your own, as "subject; predicate; argument".')
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="flan-t5, the default, which downloads 1.3 GB once; t5; to-the-point, which is "
            "Li et al.'s and the fastest; a run's name or folder; or a weights file.",
        ),
    ] = None,
    base: Annotated[
        Path | None, typer.Option(help="With a T5: a folder with its base model, in place of the model hub.")
    ] = None,
    checks: Annotated[bool, typer.Option(help="Keep to the text's names, and drop faulty questions.")] = True,
    stand_alone: Annotated[
        bool, typer.Option("--stand-alone", help='With --no-checks: still avoid leaning on an "it".')
    ] = False,
    as_json: AsJson = False,
    path: Annotated[
        Path | None,
        typer.Option(
            "--output", dir_okay=False, help="Also write .csv, .html, .gift or .txt (Moodle), or .tsv (Anki)."
        ),
    ] = None,
    no_lesson: NoLesson = False,
    title: Title = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
) -> None:
    """Write a question about an answer in a text. With no answer, propose some and ask about each."""
    if answer_start is not None and (answer is None or file):
        raise QgitError("--answer-start goes with a text and --answer. A file has an answer_start column.")
    if relation is not None and (answer is None or file):
        raise QgitError("--relation goes with a text and --answer.")
    if answer is not None and not answer.strip():
        raise QgitError("--answer is empty. Leave it out to have answers proposed.")
    if (overwrite or no_lesson or title) and not path:
        raise QgitError("--replace, --no-lesson and --title go with --output.")
    from qgit_lib.own_text.quiz.export import Handout, check_output, title_of, write_questions

    if path:
        check_output(path, overwrite, source=file)
    rows = _input_rows(text, file, "Asking", ignored=("question",))
    if answer is not None:
        rows = (row if row.answer else replace(row, answer=answer, answer_start=answer_start) for row in rows)

    from qgit_lib.own_text.asking.rows import ask_rows

    rows, worksheet_rows = tee(rows) if path else (rows, ())
    results = ask_rows(
        rows,
        model,
        each_relation=each_relation,
        max_answers=max_answers,
        base=base,
        stand_alone=stand_alone,
        relation=relation,
        top=top,
        count=count,
        checks=checks,
        device=device,
    )
    output = Output(as_json, optional=bool(path))
    asked = _print_questions(results, output, path)
    if path and asked:
        lesson = list(worksheet_rows)
        records = [(row, question.record) for row, question in asked]
        handout = Handout(title or title_of(lesson, file), records, () if no_lesson else lesson)
        write_questions(path, handout, overwrite)
        log.info("Wrote %s.", path)
    elif path:
        log.error("qgit: There is no question, so %s was not written.", path)
        raise typer.Exit(1)
    raise typer.Exit(int(output.failed))


def _print_questions(
    results: Iterable["Result"], output: Output, path: Path | None
) -> list[tuple[Row, "Question"]]:
    """Print each result as it comes. The questions are kept only if they are bound for a `path`."""
    kept = []
    try:
        for row, asked in results:
            if asked is None:
                output.failure(row)
                continue
            lines = [asked.question, f"answer: {asked.answer} (at {asked.answer_start}), {asked.remarks}"]
            if asked.read_relation:
                lines.append(f"relation: {asked.relation}")
            output.result(row, asked.record, *lines)
            if path:
                kept.append((row, asked))
    except BaseException:
        if path:
            log.error("qgit: The work was stopped, so %s was not written.", path)
        raise
    return kept


def it(
    text: Text = None,
    file: Input = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="roberta, the default, which downloads 500 MB once; features; or a file."
        ),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="With roberta: a copy of roberta-base, in place of the hub's."),
    ] = None,
    as_json: AsJson = False,
    device: Device = "auto",
) -> None:
    """Label each "it" as nominal, other, non-referential or error, with probabilities."""
    rows = _input_rows(text, file, "Labelling", ignored=("answer", "answer_start", "question"), whole=True)

    from qgit_lib.devices import find_device
    from qgit_lib.it.classifier import classify_all
    from qgit_lib.own_text.batches import analysed

    find_device(device)
    classify_all([], model, base, device)  # refuses an unusable model even if no row needs it
    output, any_found = Output(as_json), False
    for row, occurrences in analysed(rows, lambda texts: classify_all(texts, model, base, device)):
        if occurrences is None:
            output.failure(row)
        for it in occurrences or ():
            any_found = True
            before, after = row.text[max(it.start - AROUND, 0) : it.start], row.text[it.end : it.end + AROUND]
            where = f"{before}[{row.text[it.start : it.end]}]{after}"
            label = f"{it.label} {it.probabilities[it.label]:.2f}"
            output.result(row, vars(it), f"{label} at {it.start}, by {it.model}: {where}")
    if not (any_found or output.failed):
        log.info('There is no "it" in the text.')
    raise typer.Exit(int(output.failed))


def _input_rows(
    text: str | None, file: Path | None, label: str, ignored: Sequence[str] = (), whole: bool = False
) -> Iterable[Row]:
    """The rows to work on. An unusable call or header is refused here, before any model is loaded."""
    from qgit_lib.own_text.readers.files import named_format, read_rows

    if file is not None and text is None:
        rows = read_rows(file, ignored=ignored, whole=whole)
        first = next(rows)  # reads the header
        return progress(chain([first], rows), label, unit="row")
    if file is not None or text is None:
        raise QgitError("Give either a text or --input FILE.")
    if not text.strip():
        raise QgitError("The text is empty.")
    if re.fullmatch(r"\S{1,200}", text) and (named_format(text) or text.lower().endswith((".txt", ".gz"))):
        raise QgitError(f"{text} looks like a file's name. To read the file, give --input {text}.")
    return [Row("", text)]


def relations(
    file: Annotated[
        str, typer.Argument(help="UTF-8 text with one sentence a line, or - for standard input.")
    ],
    tokenized: Annotated[
        bool, typer.Option("--tokenized", help="Keep the file's own tokens, which spaces separate.")
    ] = False,
    extractor: Annotated[
        Literal["rules", "allennlp"],
        typer.Option(case_sensitive=False, help="Rules over spaCy's parse, or AllenNLP's neural tagger."),
    ] = "rules",
    archive: Annotated[
        Path | None, typer.Option(dir_okay=False, help="AllenNLP's tagger, instead of one in the cache.")
    ] = None,
    layout: Annotated[
        Literal["jsonl", "carb"],
        typer.Option(
            "--format", case_sensitive=False, help="An object a sentence, or CaRB's row a relation."
        ),
    ] = "jsonl",
) -> None:
    """Extract n-ary relations from sentences, with confidences."""
    if archive and extractor == "rules":
        raise QgitError("--archive goes with --extractor allennlp.")

    from qgit_lib.experiments.tools.tagger import open_tagger
    from qgit_lib.own_text.extracting import extract_file
    from qgit_lib.relations.carb import CarbTuple

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # both formats are UTF-8, whatever the locale
    failed = False
    with open_tagger(archive) if extractor == "allennlp" else nullcontext() as tagger:
        for line in progress(extract_file(file, tokenized, tagger), "Extracting", unit="line"):
            if line.error:
                failed = True
                log.error("Line %d: %s", line.number, line.error)
            if layout == "jsonl":
                print(json.dumps(line.record(), ensure_ascii=False))
            else:
                for relation in line.relations:
                    row = CarbTuple.of(relation, line.words)
                    print(row.sentence, row.confidence, row.predicate, *row.arguments, sep="\t")
    if failed:
        raise typer.Exit(1)
