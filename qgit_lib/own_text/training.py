"""Training or fine-tuning on a user's own contexts, answers and questions."""

import dataclasses
import logging
import math
import random
import re
import shlex
import warnings
from collections import Counter, defaultdict
from pathlib import Path

from qgit_lib import cache
from qgit_lib.errors import QgitError, QgitWarning, progress
from qgit_lib.experiments.training.pack import Pack
from qgit_lib.experiments.training.preparing import openie5_origin, with_openie5
from qgit_lib.experiments.training.recording import record_run
from qgit_lib.experiments.training.settings import Settings, with_settings
from qgit_lib.experiments.training.vectors import vocabulary_of
from qgit_lib.own_text.batches import analysed, naming
from qgit_lib.own_text.locating import locate
from qgit_lib.own_text.passages import OwnPassage, parse_contexts
from qgit_lib.own_text.readers.files import read_rows
from qgit_lib.own_text.readers.records import Row
from qgit_lib.parsing import straight_quotes
from qgit_lib.pretrained.generators import check_tunable, load_model
from qgit_lib.pretrained.named import find_weights
from qgit_lib.pretrained.sources import Source, split_source
from qgit_lib.questions.batching import encode
from qgit_lib.questions.config import PRESETS, Config
from qgit_lib.questions.examples import PIPELINE_VERSION, Example
from qgit_lib.questions.runs import OWN_SPLIT, QuestionRun, run_name
from qgit_lib.questions.training import perplexity
from qgit_lib.questions.vocabulary import SPECIAL

FEWEST_ROWS = 10
SMALL_FILE = 10_000  # rows; with fewer, a new model is far behind a fine-tuned one
DEV_SHARE, MOST_DEV_ROWS = 0.1, 2_000
LONGEST_QUESTION = 1_000  # characters
STEPS_AN_EPOCH, FEWEST_STEPS, MOST_EPOCHS = 50, 500, 30
TUNING_RATE, TUNING_EPOCHS = 0.2, 4  # the rate is a share of the preset's
# The settings that decide a model's shape or its first weights, which fine-tuning takes as they are.
BUILT_IN = {"vocabulary", "output_words", "output_words_without_copying", "tuned_words", "feature_width"}
BUILT_IN |= {"case_feature", "width", "encoder_layers", "decoder_layers", "uniform_start"}

log = logging.getLogger(__name__)


def train_on_file(
    data: Path,
    config: Config,
    device: str,
    out: Path,
    vectors: Path | None,
    start_from: str | None,
    openie5: Path | None = None,
    replace: bool = False,
    source: Source | None = None,
    settings: Settings | None = None,
) -> tuple[QuestionRun, int]:
    """Record a run on `data` under `out`, and count the rows that were skipped.

    With `start_from`, only the system and the seed of `config` count: the rest is that model's.
    The user's `settings` overrule both that and what is fitted to the size of the file.
    """
    settings = settings or {}
    name = OWN_SPLIT + re.sub(r"\W+", "-", Path(data.name.removesuffix(".gz")).stem.lower()).strip("-")[:80]
    start = model = None
    if start_from is not None:
        start = find_weights(split_source(start_from)[1])
        check_tunable(start)
        model = load_model(start, source=source)
        name, config = f"{name}-tuned", _tuning(model.config, config, settings)
        if (out / run_name(name, config)).resolve() == start.resolve().parent:
            raise QgitError("The result would replace the model that it starts from. Give another --out.")

    groups, skipped = _read(data)
    train, dev = with_openie5(openie5, *_held_out(groups, data))
    log.info("%d rows to train on, %d held out, %d skipped", len(train), len(dev), skipped)
    config = with_settings(_fitted(config, train, new=not start), settings)
    vocabulary = model.vocabulary if model else vocabulary_of(train, config.vocabulary, vectors)
    fingerprint = cache.fingerprint([[example.to_json() for example in part] for part in (train, dev)])
    origin = {"data": fingerprint, "pipeline": PIPELINE_VERSION, "file": data.name} | openie5_origin(openie5)
    pack = Pack(name, origin, vocabulary, *(encode(part, vocabulary) for part in (train, dev, [])))
    if not start and len(train) < SMALL_FILE:
        log.warning(
            "%d rows are too few to learn good questions from nothing. Fine-tune the shipped model instead: "
            "qgit train to-the-point --start-from to-the-point --data FILE",
            len(train),
        )

    run = record_run(config, pack, device, out, start, replace, source)
    if model:
        _compare(perplexity(model, pack.dev), run.curve["dev_perplexity"].min(), start_from)
    named = f"{source.path}:{run.folder}" if source else str(run.folder)
    log.info("Ask with it: qgit ask --model %s TEXT", shlex.quote(named))
    return run, skipped


def _read(data: Path) -> tuple[list[list[Example]], int]:
    """The examples of each context, and the number of rows that gave none."""
    groups: dict[str, list[Example]] = defaultdict(list)
    skipped = 0
    rows = progress(read_rows(data, ("text", "answer", "question")), "Parsing", unit="row")
    for row, passage in analysed(rows, parse_contexts):
        try:
            example = _example(row, passage)
        except QgitError as error:
            log.error("Row %s is skipped: %s", row.id, error)
            skipped += 1
        else:
            groups[cache.fingerprint(row.text.split())].append(example)
    return list(groups.values()), skipped


def _example(row: Row, passage: OwnPassage | None) -> Example:
    if passage is None or not row.answer or not row.question:
        raise QgitError(row.error or f"It has no {'question' if row.answer else 'answer'}.")
    if len(row.question) > LONGEST_QUESTION:
        raise QgitError(
            f"The question has {len(row.question):,} characters; the limit is {LONGEST_QUESTION:,}."
        )
    with naming(row):
        start, end = locate(row.text, row.answer, row.answer_start)
        _, example = passage.example(start, end, straight_quotes(row.question))
    return example


def _held_out(groups: list[list[Example]], data: Path) -> tuple[list[Example], list[Example]]:
    """Training and development examples that share no context. The choice is the same for every seed."""
    total = sum(map(len, groups))
    if total < FEWEST_ROWS:
        raise QgitError(f"{data} has {total} usable rows, and training needs at least {FEWEST_ROWS}.")
    if len(groups) == 1:
        raise QgitError(f"{data} has one context, and training needs a second to hold out. Split it up.")
    wanted = min(DEV_SHARE * total, MOST_DEV_ROWS)
    train: list[Example] = []
    dev: list[Example] = []
    shuffled = random.Random(0).sample(groups, len(groups))
    # A context with a large share of the rows is held out only if there is no smaller one.
    for group in sorted(shuffled, key=lambda group: max(len(group), wanted)):
        if len(dev) < wanted and (not dev or len(group) <= wanted):
            dev += group
        else:
            train += group
    return train, dev


def _tuning(start: Config, asked: Config, settings: Settings) -> Config:
    # Loading has checked a user's file. The fingerprint may still differ: 0.3.0's left out its modules.
    if start.system.partition("@")[0] != asked.system.partition("@")[0]:
        raise QgitError(
            f"The model to start from is a {start.system}, so it cannot be tuned as {asked.system}."
        )
    fixed = sorted(BUILT_IN.intersection(settings))
    if fixed:
        raise QgitError(f"Fine-tuning keeps the model's shape, and so cannot set {', '.join(fixed)}.")
    preset = PRESETS.get(start.plain_preset, start)  # and not `start`, whose rate may be gentle already
    usual = preset if start.optimiser == preset.optimiser else start  # a rate suits one optimiser
    rate = round(TUNING_RATE * usual.rate, 10)
    tuning = dataclasses.replace(
        start,
        system=asked.system,
        seed=asked.seed,
        rate=rate,
        epochs=TUNING_EPOCHS,
        batch_size=preset.batch_size,
    )
    return with_settings(tuning, settings)


def _fitted(config: Config, train: list[Example], new: bool) -> Config:
    """The presets suit 70,000 rows. Fewer need smaller batches and more epochs to take enough steps."""
    size = min(config.batch_size, max(8, len(train) // STEPS_AN_EPOCH))
    if not new:
        return dataclasses.replace(config, batch_size=size)
    steps_an_epoch = math.ceil(len(train) / size)
    epochs = max(config.epochs, min(math.ceil(FEWEST_STEPS / steps_an_epoch), MOST_EPOCHS))
    # A model that can generate every word of a small file learns its questions by heart, and not to copy.
    counts = Counter(word.lower() for example in train for word in example.question)
    common = len(SPECIAL) + max(sum(count >= 5 for count in counts.values()), min(len(counts), 20))
    return dataclasses.replace(
        config,
        batch_size=size,
        epochs=epochs,
        steady_epochs=config.steady_epochs * epochs // config.epochs,
        output_words=min(config.output_words, common),
    )


def _compare(before: float, after: float, start_from: str | None) -> None:
    log.info("Perplexity on the held-out rows: %.2f before fine-tuning, %.2f after", before, after)
    if after >= before:
        message = f"Fine-tuning made the model no better on the held-out rows. Keep using {start_from}."
        warnings.warn(message, QgitWarning, stacklevel=3)
