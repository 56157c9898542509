"""`qgit train`."""

from pathlib import Path
from typing import Annotated

import typer

from qgit_lib.cli.pack import OpenIE5, Preset, Replace, Sample, Vectors
from qgit_lib.errors import QgitError

File = Path | None


def command(
    system: Annotated[str, typer.Argument(help="to-the-point, one of its ablations, a baseline, or t5.")],
    split: Annotated[str | None, typer.Option(help="du or zhou.")] = None,
    data: Annotated[File, typer.Option(help="Your own contexts, answers and questions.")] = None,
    pack: Annotated[File, typer.Option(dir_okay=False, help="A file from `qgit pack`.")] = None,
    preset: Preset = "compact",
    seed: Annotated[int, typer.Option(help="Decides the first weights, the batches and dropout.")] = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    vectors: Vectors = None,
    openie5: OpenIE5 = None,
    start_from: Annotated[
        str | None, typer.Option(help="With --data: a model to fine-tune, as in `ask`.")
    ] = None,
    base: Annotated[str | None, typer.Option(help="With t5: another T5, by its hub name or folder.")] = None,
    out: Annotated[File, typer.Option(file_okay=False, help="The folder of runs to record in.")] = None,
    replace: Replace = False,
    sample: Sample = False,
) -> None:
    """Train a system and record the run, whose folder is printed. Run it again to resume."""
    if [split, data, pack].count(None) != 2:
        raise QgitError("Give exactly one of --split, --data and --pack.")
    if vectors and (pack or start_from):
        raise QgitError("--vectors cannot be used with a pack or a trained model, which have their own.")
    if openie5 and (pack or system == "t5"):
        raise QgitError("--openie5 cannot be used with a pack or with t5, which have their own relations.")
    if start_from and not data:
        raise QgitError("--start-from goes with --data.")
    if sample and not split:
        raise QgitError("--sample goes with --split.")
    if base and system != "t5":
        raise QgitError("--base goes with t5.")
    if system == "t5" and (data or vectors):
        raise QgitError("t5 is trained with --split or --pack, and takes neither --data nor --vectors.")

    from qgit_lib import store
    from qgit_lib.questions import runs

    if out:
        store.check_writable(out)
    if system == "t5":
        from qgit_lib.questions.t5.recording import train_t5

        print(train_t5(pack or str(split), preset, seed, device, out, base, sample, replace).folder)
        return

    from qgit_lib.questions.config import configure
    from qgit_lib.questions.devices import find_device
    from qgit_lib.questions.pack import load_pack
    from qgit_lib.questions.packing import split_pack
    from qgit_lib.questions.recording import record_run
    from qgit_lib.questions.systems import system_class

    # Each of these refuses an unknown name now, and not after minutes of parsing.
    config = configure(system, preset, seed)
    system_class(system)
    find_device(device)

    if data:
        from qgit_lib.questions.own_data import train_on_file

        folder = out or runs.OWN_RUNS
        run, skipped = train_on_file(data, config, device, folder, vectors, start_from, openie5, replace)
    else:
        prepared = load_pack(pack or split_pack(str(split), config.vocabulary, sample, vectors, openie5))
        if pack or vectors or openie5:
            folder = out or runs.pack_folder(prepared.split, prepared.run_origin)
        else:
            folder = out or runs.recording_folder(sample)
        run, skipped = record_run(config, prepared, device, folder, replace=replace), 0
    print(run.folder)
    raise typer.Exit(1 if skipped else 0)
