"""The command that hands out a corrected quiz: export."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from qgit_lib.cli.options import NoLesson, Overwrite, Title
from qgit_lib.errors import QgitError

log = logging.getLogger(__name__)


def export(
    file: Annotated[Path, typer.Argument(help="The .csv that ask wrote, after your corrections.")],
    path: Annotated[
        Path,
        typer.Option(
            "--output", dir_okay=False, help="An .html worksheet, .gift or .txt for Moodle, or .tsv for Anki."
        ),
    ],
    source: Annotated[
        Path | None,
        typer.Option("--lesson", help="The lesson's file, to print on a worksheet with the questions."),
    ] = None,
    no_lesson: NoLesson = False,
    title: Title = None,
    overwrite: Overwrite = False,
) -> None:
    """Write corrected questions as a worksheet, or for Moodle or Anki. No model is used."""
    from qgit_lib.own_text.quiz.corrected import placed, read_questions
    from qgit_lib.own_text.quiz.export import Handout, check_output, title_of, write_questions
    from qgit_lib.own_text.readers.files import read_rows

    for given in (file, source):
        check_output(path, overwrite, source=given)
    asked = read_questions(file)
    lesson = []  # the table has only each question's own sentence, which would show its answer
    if source:
        lesson = list(read_rows(source, ignored=("answer", "answer_start", "question")))
        asked = placed(asked, lesson)
        if any(row.text and row.id != "glossary" for row, _ in asked) and set(lesson).isdisjoint(
            row for row, _ in asked
        ):
            raise QgitError(f"{source} has none of the sentences in {file}. Give the file that ask read.")
    title = title or title_of(lesson, source or file)
    write_questions(path, Handout(title, asked, () if no_lesson else lesson), overwrite)
    log.info("Wrote %s.", path)
