"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Text = Annotated[str | None, typer.Argument(help="A sentence or a whole passage.", show_default=False)]
Input = Annotated[Path | None, typer.Option("--input", help="A text, document, PDF, table or JSON file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Overwrite = Annotated[bool, typer.Option("--replace", help="Overwrite --output's file.")]
NoLesson = Annotated[bool, typer.Option("--no-lesson", help="Leave the lesson's text out of a worksheet.")]
Title = Annotated[str | None, typer.Option(help="The quiz's title, in place of the one from the file.")]

Preset = Annotated[
    str,
    typer.Option(
        help="compact, paper (Li §3.3), paper-partial (its best epoch so far) or smoke (for tests). "
        "Notebook 13's experiments: compact-openie, compact-oracle or compact-tenth. "
        "For t5: compact, compact-no-relation or smoke. For flan-t5: compact or smoke."
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a field of the preset. Repeat it for several."),
]
SettingsFile = Annotated[
    Path | None, typer.Option("--settings", dir_okay=False, help="A TOML file of such changes.")
]
Sample = Annotated[bool, typer.Option("--sample", help="Use the bundled sample, which reproduces nothing.")]
Device = Annotated[str, typer.Option(metavar="DEV", help="auto, cpu, cuda or cuda:N.")]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite a recorded run of the same name.")]
Runs = Annotated[Path | None, typer.Option(file_okay=False, help="The folder of runs to record in.")]
Vectors = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="A GloVe text file, instead of spaCy's vectors."),
]
OpenIE5 = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="OpenIE 5's output, instead of the rules' relations."),
]
