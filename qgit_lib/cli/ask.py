"""`qgit ask`: questions about anyone's text."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from qgit_lib.cli.streams import AsJson, Input, Output, Text, input_rows
from qgit_lib.errors import QgitError

FIELDS = ("sentence", "answer", "answer_start", "relation", "question")


def command(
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
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="t5, a run's name or folder, or a weights file, for the shipped model."
        ),
    ] = None,
    base: Annotated[
        Path | None, typer.Option(help="With t5: a folder with its base model, in place of the model hub.")
    ] = None,
    stand_alone: Annotated[
        bool, typer.Option("--stand-alone", help='Prefer a question that does not lean on an "it".')
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a question about an answer in a text. With no answer, propose some and ask about each."""
    if answer_start is not None and (answer is None or file):
        raise QgitError("--answer-start goes with a text and --answer. A file has an answer_start column.")
    if answer is not None and not answer.strip():
        raise QgitError("--answer is empty. Leave it out to have answers proposed.")
    rows = input_rows(text, file, "Asking", ignored=("question",))
    if answer is not None:
        rows = (row if row.answer else replace(row, answer=answer, answer_start=answer_start) for row in rows)

    from qgit_lib.leaning import leans
    from qgit_lib.questions.asking.asker import ask_rows

    output = Output(as_json)
    results = ask_rows(
        rows, model, each_relation, max_answers, base=base, leans=leans, stand_alone=stand_alone
    )
    for row, asked in results:
        if asked is None:
            output.failure(row)
        else:
            record = {name: getattr(asked, name) for name in FIELDS}
            record |= {"score": round(asked.score, 4), "leans_on_it": asked.leans_on_it}
            about = f"answer: {asked.answer} (at {asked.answer_start}), {asked.remarks}"
            output.result(row, record, asked.question, about, f"relation: {asked.relation}")
    raise typer.Exit(int(output.failed))
