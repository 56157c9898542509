"""The commands that make runs: pack, train, check, missing, record and tagger."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from qgit_lib import corpora, disk
from qgit_lib.cli.options import (
    Assignments,
    Device,
    OpenIE5,
    Preset,
    Replace,
    Runs,
    Sample,
    SettingsFile,
    Vectors,
)
from qgit_lib.errors import QgitError
from qgit_lib.questions.config import Config

log = logging.getLogger(__name__)


def tagger(
    action: Annotated[
        Literal["train", "record"], typer.Argument(help="train: on OIE2016. record: on CaRB and Du test.")
    ],
    archive: Annotated[
        Path | None, typer.Option(dir_okay=False, help="The tagger's file, instead of one in the cache.")
    ] = None,
    out: Runs = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the tagger's file, or its recorded relations.")
    ] = False,
    sample: Sample = False,
) -> None:
    """Train AllenNLP's OpenIE tagger, or record its relations for the notebooks."""
    from qgit_lib.experiments.tools.tagger import TRAINED, archive_folder

    corpora.use_sample(sample)
    if action == "train":
        from qgit_lib.experiments.tools.tagger_training import train_tagger

        if out:
            raise QgitError("--out goes with record. Name the file to train into with --archive.")
        if sample and not archive:
            raise QgitError("Give --archive too: a tagger trained on the sample must not become the default.")
        archive = archive or archive_folder() / TRAINED
        if archive.exists() and not replace:
            raise QgitError(f"{archive} exists. Name another --archive, or add --replace to overwrite it.")
        metrics = train_tagger(archive)
        log.info(
            "Held-out loss %.3f, at epoch %d", metrics["best_validation_loss"], metrics["best_epoch"] + 1
        )
        print(archive)
    else:
        from qgit_lib.experiments.tools import record_tagger
        from qgit_lib.experiments.training.recording import recording_folder

        print(record_tagger.record(archive, out or recording_folder(), replace).folder)


def record(
    tool: Annotated[
        Literal[
            "nlp4j",
            "nlp4j-joined",
            "spacy-sm",
            "spacy-trf",
            "it-seeds",
            "it-classifier",
            "openie",
            "qa",
            "sentences",
        ],
        typer.Argument(
            help="Parses or classifiers for QA-It, Open IE 4 for Du, the QA check, or SQuAD's sentences."
        ),
    ],
    out: Runs = None,
    replace: Replace = False,
    sample: Sample = False,
    device: Device = "auto",
) -> None:
    """Run an outside tool over a corpus, and record its output for the notebooks. Run it again to resume."""
    from qgit_lib.experiments.tools import recorders
    from qgit_lib.experiments.training.recording import recording_folder

    corpora.use_sample(sample)
    print(recorders.record(tool, out or recording_folder(), replace, device).folder)


def pack(
    split: Annotated[str, typer.Option(help="du or zhou.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The file to write.")],
    system: Annotated[
        str, typer.Option(help="t5 and flan-t5 each have a pack of their own; the rest share one.")
    ] = "to-the-point",
    preset: Preset = "compact",
    assignments: Assignments = None,
    settings_file: SettingsFile = None,
    vectors: Vectors = None,
    openie5: OpenIE5 = None,
    sentences: Annotated[
        bool, typer.Option("--sentences", help="Write the split's sentences instead, to run OpenIE 5 on.")
    ] = False,
    sample: Sample = False,
) -> None:
    """Prepare a split as one file, to train from on a host that has no spaCy."""
    from qgit_lib.experiments.training.pack import load_pack
    from qgit_lib.experiments.training.preparing import split_pack, split_sentences
    from qgit_lib.experiments.training.settings import plan_run, read_settings

    corpora.use_sample(sample)
    if sentences:
        if vectors or openie5:
            raise QgitError("--sentences writes no pack, and takes neither --vectors nor --openie5.")
        disk.check_writable(out.parent)
        content = split_sentences(split)
        if out.exists() and out.read_bytes() != content:
            raise QgitError(f"{out} exists, and holds something else. Move it, or name another file.")
    else:
        config, _ = plan_run(system, preset, 0, read_settings(assignments or [], settings_file))
        disk.check_output(out, lambda path: load_pack(path).check_kind(config))
        content = split_pack(split, config, vectors, openie5).read_bytes()
    disk.write(out, content)
    print(out)


def train(
    system: Annotated[
        str,
        typer.Argument(help="to-the-point, an ablation, a baseline, t5, flan-t5, or your own FILE.py:CLASS."),
    ],
    split: Annotated[str | None, typer.Option(help="du or zhou.")] = None,
    data: Annotated[Path | None, typer.Option(help="Your own contexts, answers and questions.")] = None,
    pack: Annotated[Path | None, typer.Option(dir_okay=False, help="A file from `qgit pack`.")] = None,
    preset: Preset = "compact",
    assignments: Assignments = None,
    settings_file: SettingsFile = None,
    seed: Annotated[int, typer.Option(help="Decides the first weights, the batches and dropout.")] = 0,
    device: Device = "auto",
    vectors: Vectors = None,
    openie5: OpenIE5 = None,
    start_from: Annotated[
        str | None, typer.Option(help="With --data: a model to fine-tune, as in `ask`.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(help="With a T5: another T5, by its hub name or folder.")
    ] = None,
    out: Runs = None,
    replace: Replace = False,
    sample: Sample = False,
    notebook: Annotated[
        bool,
        typer.Option("--notebook", help="Train in train_run.ipynb, which is kept even if the run fails."),
    ] = False,
    stop: Annotated[
        bool,
        typer.Option("--stop", help="Record a killed full-size run as it stands, if it finished 12 epochs."),
    ] = False,
) -> None:
    """Train a system and record the run, whose folder is printed. Run it again to resume."""
    if [split, data, pack].count(None) != 2:
        raise QgitError("Give exactly one of --split, --data and --pack.")
    if vectors and (pack or start_from):
        raise QgitError("--vectors cannot be used with a pack or a trained model, which have their own.")
    if notebook and (not split or vectors or openie5 or base):
        raise QgitError("--notebook goes with --split, and takes none of --vectors, --openie5 and --base.")
    from qgit_lib import devices
    from qgit_lib.experiments import one_run
    from qgit_lib.experiments.training.preparing import split_pack
    from qgit_lib.experiments.training.settings import plan_run, read_settings
    from qgit_lib.questions import runs

    settings = read_settings(assignments or [], settings_file)
    config, source = plan_run(system, preset, seed, settings, base)
    if openie5 and (pack or config.reads_text):
        raise QgitError("--openie5 cannot be used with a pack or with a T5.")
    if stop and (data or notebook or not config.full_size):
        raise QgitError(
            "--stop goes with the presets paper and paper-openie, and not with --data or --notebook."
        )
    if start_from and not data:
        raise QgitError("--start-from goes with --data.")
    if sample and not split:
        raise QgitError("--sample goes with --split.")
    if config.reads_text and (data or vectors):
        raise QgitError(
            f"{system} is trained with --split or --pack, and takes neither --data nor --vectors."
        )

    corpora.use_sample(sample)
    # Each of these refuses now, and not after minutes of parsing.
    devices.find_device(device)
    if out:
        disk.check_writable(out)

    if data and isinstance(config, Config):
        from qgit_lib.own_text.training import train_on_file

        folder = out or runs.OWN_RUNS
        run, skipped = train_on_file(
            data, config, device, folder, vectors, start_from, openie5, replace, source, settings
        )
        print(run.folder)
        raise typer.Exit(1 if skipped else 0)

    if split and not (vectors or openie5):
        out = one_run.claim_folder(split, config, out, replace)
        if notebook:
            print(one_run.train_in_notebook(split, config, system, settings, device, out, replace))
            return
    pack = pack or split_pack(str(split), config, vectors, openie5)
    print(one_run.train_on_pack(pack, config, source, device, out, replace, stop))


def check(
    system: Annotated[
        str, typer.Argument(help="Your own FILE.py:CLASS, or one of qgit's recurrent systems.")
    ],
) -> None:
    """Check that a model does what every system must, on tiny data. Exits with 1 if it does not."""
    from qgit_lib.experiments.training.model_checks import CHECKS, Subject, failure
    from qgit_lib.experiments.training.settings import plan_run

    config, source = plan_run(system, "smoke", 0, {})
    if config.reads_text:
        raise QgitError(f"The checks are for the recurrent systems, and {system} is none.")
    training_log = logging.getLogger("qgit_lib.questions.training")
    subject, failed = Subject(config.system, source), 0
    for one in CHECKS:
        training_log.disabled = True  # one check trains, and its epochs are no news
        cause = failure(one, subject)
        training_log.disabled = False
        print(f"FAILED  {one.__doc__}\n        {cause}" if cause else f"ok      {one.__doc__}", flush=True)
        failed += bool(cause)
    print(f"{config.system} passes {len(CHECKS) - failed} of {len(CHECKS)} checks.")
    raise typer.Exit(1 if failed else 0)


def missing(
    systems: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SYSTEM]...", help="As for train. Default: all that the report reads."),
    ] = None,
    split: Annotated[list[str] | None, typer.Option(help="Only du, or only zhou. Default: both.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="How many, of each SYSTEM. Default: 3.")] = None,
    preset: Preset = "compact",
    assignments: Assignments = None,
    settings_file: SettingsFile = None,
    device: Device = "auto",
    out: Runs = None,
    sample: Sample = False,
) -> None:
    """Print the command that trains each missing or stale run, one a line, for a cluster's jobs."""
    from qgit_lib.experiments import jobs
    from qgit_lib.experiments.training.settings import read_settings

    corpora.use_sample(sample)
    settings = read_settings(assignments or [], settings_file)
    wanted = jobs.wanted_runs(systems or [], split or [], preset, seeds, settings)
    for command in jobs.missing_commands(wanted, settings, device, out):
        print(command)
