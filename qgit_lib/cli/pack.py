"""`qgit pack`."""

from pathlib import Path
from typing import Annotated

import typer

from qgit_lib.errors import QgitError

Preset = Annotated[
    str,
    typer.Option(
        help="compact, paper (Li §3.3), paper-partial (its best epoch so far) or smoke (for tests). "
        "For t5: compact, compact-no-relation or smoke."
    ),
]
Sample = Annotated[bool, typer.Option("--sample", help="Use the bundled sample, which reproduces nothing.")]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite a different run of the same name.")]
Vectors = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="A GloVe text file, instead of spaCy's vectors."),
]
OpenIE5 = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="OpenIE 5's output, instead of the rules' relations."),
]


def command(
    split: Annotated[str, typer.Option(help="du or zhou.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The file to write.")],
    system: Annotated[
        str, typer.Option(help="t5 has a pack of its own; the rest share one.")
    ] = "to-the-point",
    preset: Preset = "compact",
    vectors: Vectors = None,
    openie5: OpenIE5 = None,
    sentences: Annotated[
        bool, typer.Option("--sentences", help="Write the split's sentences instead, to run OpenIE 5 on.")
    ] = False,
    sample: Sample = False,
) -> None:
    """Prepare a split as one file, to train from on a host that has no spaCy."""
    from qgit_lib import store
    from qgit_lib.questions.config import configure
    from qgit_lib.questions.pack import load_pack
    from qgit_lib.questions.packing import split_pack, split_sentences
    from qgit_lib.questions.systems import system_class
    from qgit_lib.questions.t5.pack import load_pack as load_text_pack
    from qgit_lib.questions.t5.pack import split_pack as text_pack

    if sentences:
        if vectors or openie5:
            raise QgitError("--sentences writes no pack, and takes neither --vectors nor --openie5.")
        store.check_writable(out.parent)
        pack = split_sentences(split, sample)
        if out.exists() and out.read_bytes() != pack.read_bytes():
            raise QgitError(f"{out} exists, and holds something else. Move it, or name another file.")
    elif system == "t5":
        if vectors:
            raise QgitError("t5 has its own word vectors, and takes no --vectors.")
        if openie5:
            raise QgitError("t5 reads only the rules' relations, and takes no --openie5.")
        store.check_output(out, load_text_pack)
        pack = text_pack(split, sample)
    else:
        system_class(system)
        store.check_output(out, load_pack)
        pack = split_pack(split, configure(preset=preset).vocabulary, sample, vectors, openie5)
    store.write(out, pack.read_bytes())
    print(out)
