"""`qgit pack`."""

from pathlib import Path
from typing import Annotated

import typer

Preset = Annotated[str, typer.Option(help="compact, paper (Li §3.3) or smoke (for tests).")]
Sample = Annotated[bool, typer.Option("--sample", help="Use the bundled sample, which reproduces nothing.")]
Vectors = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="A GloVe text file, instead of spaCy's vectors."),
]


def command(
    split: Annotated[str, typer.Option(help="du or zhou.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The file to write.")],
    preset: Preset = "compact",
    vectors: Vectors = None,
    sample: Sample = False,
) -> None:
    """Prepare a split as one file, to train from on a host that has no spaCy."""
    import shutil

    from qgit_lib import cache
    from qgit_lib.questions.config import configure
    from qgit_lib.questions.packing import split_pack

    pack = split_pack(split, configure(preset=preset).vocabulary, sample, vectors)
    with cache.atomic(out) as scratch:
        shutil.copyfile(pack, scratch)
    print(out)
