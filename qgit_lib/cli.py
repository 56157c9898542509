"""The `qgit` command: arguments in, one call, printing. Heavy libraries are imported when needed."""

import io
import json
import logging
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from enum import StrEnum
from itertools import chain, tee
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from qgit_lib import corpora, store
from qgit_lib.errors import QgitError, progress
from qgit_lib.own_text.records import Row
from qgit_lib.questions.config import T5_SYSTEMS

app = typer.Typer(
    help="Reproduce Li et al. 2019 and Lee et al. 2016, and run their models on your own text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


AROUND = 30  # characters shown on each side

log = logging.getLogger(__name__)

Text = Annotated[str | None, typer.Argument(help="A sentence or a whole passage.", show_default=False)]
Input = Annotated[Path | None, typer.Option("--input", help="Text, Markdown, HTML, CSV, TSV, Excel or JSON.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]

Preset = Annotated[
    str,
    typer.Option(
        help="compact, paper (Li §3.3), paper-partial (its best epoch so far) or smoke (for tests). "
        "Notebook 13's experiments: compact-openie, compact-oracle or compact-tenth. "
        "For t5: compact, compact-no-relation or smoke. For flan-t5: compact or smoke."
    ),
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


class _Command(TyperCommand):
    """Refuses an option that takes one value but is given several, of which only the last would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise QgitError(f"{option.opts[0]} takes one value, and is given {count} times.")
        return super().parse_args(ctx, args)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Make `function` a subcommand."""
    return app.command(cls=_Command)(function)


def main() -> None:
    """Run a subcommand. Messages go to standard error, and an unusable call or file exits with 2."""
    log = logging.getLogger("qgit_lib")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    warnings.formatwarning = lambda message, *_, **__: f"qgit: warning: {message}\n"
    # Huge pages spare torch most of its page faults, which are a fifth of a training step on a CPU.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    try:
        app(prog_name="qgit")
    except store.AlreadyRecorded as done:
        print(f"qgit: {done}", file=sys.stderr)
        print(done.folder)
        sys.exit(0)
    except (QgitError, OSError) as error:
        print(f"qgit: {error}", file=sys.stderr)
        sys.exit(2)


@command
def reproduce(
    notebooks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NOTEBOOK]...", help="Numbers or names, such as 4 or 09_m0_m4. Default: all."
        ),
    ] = None,
    sample: Sample = False,
    retrain: Annotated[bool, typer.Option("--retrain", help="First train every run anew (hours).")] = False,
    train_missing: Annotated[
        bool, typer.Option("--train-missing", help="First train the runs that are missing or stale.")
    ] = False,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="compact, paper or smoke. Default: compact.")
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="DEV", help="Where to train: auto, cpu, cuda:N, or cuda for every GPU.")
    ] = "auto",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Default: reports, or reports-sample."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Let a page lose figures.")] = False,
) -> None:
    """Run the notebooks, and write pages with each table of the papers beside ours."""
    if retrain and train_missing:
        raise QgitError("Give --retrain or --train-missing, not both.")
    if device != "auto" and not (retrain or train_missing or sample):
        raise QgitError("--device says where to train. Add --train-missing or --retrain.")
    from qgit_lib.report.job import reproduce

    report, failed = reproduce(
        notebooks or [],
        sample=sample,
        train="all" if retrain else "missing" if train_missing else "nothing",
        preset=preset,
        device=device,
        out=out,
        replace=replace,
    )
    print(report.folder / "index.html", flush=True)
    if failed:
        log.error("Failed: %s. Their last good pages are kept.", ", ".join(failed))
    if report.sample:
        log.warning("This report is from the bundled sample, and reproduces nothing.")
    elif report.changed:
        log.warning("This report is not on the papers' data. Changed: %s.", ", ".join(report.changed))
    raise typer.Exit(int(bool(failed)))


@command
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
    top: Annotated[
        int | None, typer.Option(min=1, help="Keep the best few of each text, spread over it.")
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
        typer.Option("--output", dir_okay=False, help="Also write a .csv table or an .html worksheet."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--replace", help="Overwrite --output's file.")] = False,
    device: Device = "auto",
) -> None:
    """Write a question about an answer in a text. With no answer, propose some and ask about each."""
    if answer_start is not None and (answer is None or file):
        raise QgitError("--answer-start goes with a text and --answer. A file has an answer_start column.")
    if relation is not None and (answer is None or file):
        raise QgitError("--relation goes with a text and --answer.")
    if answer is not None and not answer.strip():
        raise QgitError("--answer is empty. Leave it out to have answers proposed.")
    if overwrite and not path:
        raise QgitError("--replace goes with --output.")
    from qgit_lib.own_text.results import check_output, write_questions

    if path:
        if file and path.exists() and file.exists() and path.samefile(file):
            raise QgitError(f"{path} is the input, which --output would overwrite. Name another file.")
        check_output(path, overwrite)
    rows = input_rows(text, file, "Asking", ignored=("question",))
    if answer is not None:
        rows = (row if row.answer else replace(row, answer=answer, answer_start=answer_start) for row in rows)

    from qgit_lib.own_text.asking import ask_rows

    output, kept = Output(as_json, optional=bool(path)), []
    rows, every_row = tee(rows) if path else (rows, ())
    results = ask_rows(
        rows,
        model,
        each_relation,
        max_answers,
        base=base,
        stand_alone=stand_alone,
        relation=relation,
        top=top,
        checks=checks,
        device=device,
    )
    try:
        for row, asked in results:
            if asked is None:
                output.failure(row)
            else:
                about = f"answer: {asked.answer} (at {asked.answer_start}), {asked.remarks}"
                read = [f"relation: {asked.relation}"] if asked.read_relation else []
                output.result(row, asked.record, asked.question, about, *read)
                kept += [(row, asked)] if path else []
    except BaseException:
        if path:
            log.error("qgit: The work was stopped, so %s was not written.", path)
        raise
    if path and kept:
        write_questions(path, list(every_row), kept, overwrite)
        log.info("Wrote %s.", path)
    elif path:
        log.error("qgit: There is no question, so %s was not written.", path)
    raise typer.Exit(int(output.failed or bool(path and not kept)))


@command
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
    rows = input_rows(text, file, "Labelling", ignored=("answer", "answer_start", "question"))

    from qgit_lib.devices import find_device
    from qgit_lib.it.classifier import classify_all
    from qgit_lib.own_text.files import analysed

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
            output.result(
                row,
                vars(it),
                f"{it.label} {it.probabilities[it.label]:.2f} at {it.start}, by {it.model}: {where}",
            )
    if not (any_found or output.failed):
        log.info('There is no "it" in the text.')
    raise typer.Exit(int(output.failed))


def input_rows(text: str | None, file: Path | None, label: str, ignored: Sequence[str] = ()) -> Iterable[Row]:
    """The rows to work on. An unusable call or header is refused here, before any model is loaded."""
    from qgit_lib.own_text.files import named_format, read_rows

    if text is not None and file is None:
        if not text.strip():
            raise QgitError("The text is empty.")
        if re.fullmatch(r"\S{1,200}", text) and (
            named_format(text) or text.lower().endswith((".txt", ".gz"))
        ):
            raise QgitError(f"{text} looks like a file's name. To read the file, give --input {text}.")
        return [Row("", text)]
    if file is None or text is not None:
        raise QgitError("Give either a text or --input FILE.")
    rows = read_rows(file, ignored=ignored)
    return progress(chain([next(rows)], rows), label, unit="row")


class Output:
    """Results on standard output, as JSON Lines or for reading. Failed rows are named on standard error.

    If the results are also bound for a file, printing is `optional`, and a closed pipe stops nothing.
    """

    def __init__(self, as_json: bool, optional: bool = False) -> None:
        self.as_json, self.optional, self.failed = as_json, optional, False
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)

    def result(self, row: Row, record: dict[str, object], *lines: str) -> None:
        if self.as_json:
            line = json.dumps({"id": row.id or "1"} | record, ensure_ascii=False)
            # JSON allows these three raw, but many readers of lines break at them.
            self._print(re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line))
        elif lines:
            self._print("\n    ".join(map(_one_line, (f"[{row.id}] " * bool(row.id) + lines[0], *lines[1:]))))

    def failure(self, row: Row) -> None:
        self.failed = True
        log.error("qgit: %s", _one_line(f"Row {row.id}: " * bool(row.id) + str(row.error)))
        self.result(row, {"error": row.error})

    def _print(self, text: str) -> None:
        if sys.stdout.isatty():
            from tqdm import tqdm

            tqdm.write(text)  # above the progress bar, not through it
            return
        try:
            print(text)
        except BrokenPipeError:
            if not self.optional:
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _one_line(text: str) -> str:
    """Without line breaks, or control characters that a terminal would obey."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


class Extractor(StrEnum):
    RULES = "rules"
    ALLENNLP = "allennlp"


class Format(StrEnum):
    JSONL = "jsonl"
    CARB = "carb"


@command
def relations(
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

    from qgit_lib.own_text.passages import extract_file
    from qgit_lib.relations.carb import CarbTuple
    from qgit_lib.relations.tagger import open_tagger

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
                    row = CarbTuple.of(relation, line.words)
                    print(row.sentence, row.confidence, row.predicate, *row.arguments, sep="\t")
    if failed:
        raise typer.Exit(1)


class Action(StrEnum):
    TRAIN = "train"
    RECORD = "record"


@command
def tagger(
    action: Annotated[Action, typer.Argument(help="train: on OIE2016. record: on CaRB and Du test.")],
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
    from qgit_lib.relations.tagger import TRAINED, archive_folder

    corpora.use_sample(sample)
    if action is Action.TRAIN:
        from qgit_lib.relations.tagger import train_tagger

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
        from qgit_lib.questions.recording import record_tagger
        from qgit_lib.questions.runs import recording_folder

        print(record_tagger(archive, out or recording_folder(), replace))


class Tool(StrEnum):
    NLP4J = "nlp4j"
    SPACY_SM = "spacy-sm"
    SPACY_TRF = "spacy-trf"
    OPENIE = "openie"
    QA = "qa"
    SENTENCES = "sentences"


@command
def record(
    tool: Annotated[
        Tool,
        typer.Argument(
            help="A parser for QA-It, Open IE 4 for Du, the QA check for Zhou, or SQuAD's sentences."
        ),
    ],
    out: Runs = None,
    replace: Replace = False,
    sample: Sample = False,
    device: Device = "auto",
) -> None:
    """Run an outside tool over a corpus, and record its output for the notebooks. Run it again to resume."""
    from qgit_lib.questions.runs import recording_folder
    from qgit_lib.report.job import record_tool

    corpora.use_sample(sample)
    print(record_tool(tool, out or recording_folder(), replace, device))


@command
def score(
    predictions: Annotated[
        Path, typer.Argument(help="With --split, a table of id and question; otherwise one question a line.")
    ],
    split: Annotated[str | None, typer.Option(help="Score against the test set of du or zhou.")] = None,
    references: Annotated[
        list[Path] | None, typer.Option(help="One reference for each line. Repeat it for several.")
    ] = None,
    sources: Annotated[Path | None, typer.Option(help="One sentence for each line, to group by.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="RUN", help="A recorded run's name or folder, for a paired test.")
    ] = None,
    seeds: Annotated[bool, typer.Option(help="With --against: allow for the luck of training seeds.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score questions with BLEU-1 to 4, METEOR and ROUGE-L, per question and grouped by sentence."""
    from qgit_lib.own_text import scoring

    if split is not None and references is None:
        if sources is not None:
            raise QgitError("--sources goes with --references; a split has its own sentences.")
        result = scoring.score_on_split(predictions, split, against, seeds)
    elif references is not None and split is None:
        if against is not None:
            raise QgitError("--against needs --split: runs are matched by id and resampled by article.")
        result = scoring.score_aligned(*scoring.read_aligned(predictions, references, sources))
    else:
        raise QgitError("Give either --split du|zhou or --references FILE.")
    print(json.dumps(scoring.without_nan(result)) if as_json else scoring.as_text(result))


@command
def pack(
    split: Annotated[str, typer.Option(help="du or zhou.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The file to write.")],
    system: Annotated[
        str, typer.Option(help="t5 and flan-t5 each have a pack of their own; the rest share one.")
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
    from qgit_lib.questions.config import configure
    from qgit_lib.questions.pack import load_pack, split_pack, split_sentences
    from qgit_lib.questions.systems import system_class

    corpora.use_sample(sample)
    if sentences:
        if vectors or openie5:
            raise QgitError("--sentences writes no pack, and takes neither --vectors nor --openie5.")
        store.check_writable(out.parent)
        content = split_sentences(split)
        if out.exists() and out.read_bytes() != content:
            raise QgitError(f"{out} exists, and holds something else. Move it, or name another file.")
    else:
        system_class(system)
        store.check_output(out, lambda path: load_pack(path).check_for(system))
        content = split_pack(split, configure(system, preset), vectors, openie5).read_bytes()
    store.write(out, content)
    print(out)


@command
def train(
    system: Annotated[
        str, typer.Argument(help="to-the-point, one of its ablations, a baseline, t5 or flan-t5.")
    ],
    split: Annotated[str | None, typer.Option(help="du or zhou.")] = None,
    data: Annotated[Path | None, typer.Option(help="Your own contexts, answers and questions.")] = None,
    pack: Annotated[Path | None, typer.Option(dir_okay=False, help="A file from `qgit pack`.")] = None,
    preset: Preset = "compact",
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
) -> None:
    """Train a system and record the run, whose folder is printed. Run it again to resume."""
    if [split, data, pack].count(None) != 2:
        raise QgitError("Give exactly one of --split, --data and --pack.")
    if vectors and (pack or start_from):
        raise QgitError("--vectors cannot be used with a pack or a trained model, which have their own.")
    if openie5 and (pack or system in T5_SYSTEMS):
        raise QgitError("--openie5 cannot be used with a pack or with a T5.")
    if start_from and not data:
        raise QgitError("--start-from goes with --data.")
    if sample and not split:
        raise QgitError("--sample goes with --split.")
    if system in T5_SYSTEMS and (data or vectors):
        raise QgitError(
            f"{system} is trained with --split or --pack, and takes neither --data nor --vectors."
        )
    from qgit_lib import devices
    from qgit_lib.questions import evaluation, recording, runs, systems
    from qgit_lib.questions.config import PARTIAL, Config, configure
    from qgit_lib.questions.pack import load_pack, split_pack

    corpora.use_sample(sample)
    # Each of these refuses now, and not after minutes of parsing.
    config = configure(system, preset, seed, base)
    systems.system_class(system)
    devices.find_device(device)
    if out:
        store.check_writable(out)
    if data and isinstance(config, Config):
        from qgit_lib.own_text.training import train_on_file

        folder = out or runs.OWN_RUNS
        run, skipped = train_on_file(data, config, device, folder, vectors, start_from, openie5, replace)
    else:
        if split and not (vectors or openie5 or replace):  # known without the pack, which takes minutes
            recorded = evaluation.current_run(split, config, out or runs.recording_folder())
            if recorded and config.preset != PARTIAL:
                raise store.AlreadyRecorded(recorded.folder)
        prepared = load_pack(pack or split_pack(str(split), config, vectors, openie5))
        if pack or vectors or openie5:
            folder = out or runs.pack_folder(prepared.split, prepared.run_origin)
        else:
            folder = out or runs.recording_folder()
        run, skipped = recording.record_run(config, prepared, device, folder, replace=replace), 0
    print(run.folder)
    raise typer.Exit(1 if skipped else 0)


@command
def bench(sample: Sample = False) -> None:
    """Measure each step's speed on this processor, beside the toolkits that are installed."""
    import subprocess

    script = (store.checkout() or store.PACKAGE) / "benchmarks" / "run.py"
    raise typer.Exit(subprocess.run([sys.executable, script, *["--sample"] * sample]).returncode)
