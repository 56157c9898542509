"""The work that every system is given: the same batches of the same pairs, at the same sizes."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from qgit_lib import corpora
from qgit_lib.devices import precision
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.experiments.training.preparing import split_pack
from qgit_lib.questions import squad
from qgit_lib.questions.batching import CASES, INSIDE, Encoded, by_length, shuffled
from qgit_lib.questions.config import PRESETS, Config, configure
from qgit_lib.questions.models.base import CPU_BATCH
from qgit_lib.questions.vocabulary import SPECIAL

SECONDS = 4  # each task is repeated for at least this long
PARAGRAPHS, QUESTIONS, PASSAGES = 100, 2_000, 3
TRAINING_BATCHES, DECODING_BATCHES = 6, 5
STEPS = 12  # of the decoder, for each question: about the mean in Du's training pairs
RATE = 1e-3


def make_job() -> dict[str, Any]:
    """Du's texts and batches, as JSON can hold them. The sample's job is as brief as can be."""
    sample = corpora.on_sample()
    config = configure(preset="smoke" if sample else "compact")
    assert isinstance(config, Config)
    items = squad.items("du", "dev")
    paragraphs = list(dict.fromkeys(item.context for item in items))
    passages = pd.read_csv(Path(__file__).with_name("passages.csv"))
    return batches(split_pack("du", config), config) | {
        "seconds": 0 if sample else SECONDS,
        "paragraphs": paragraphs[:: max(1, len(paragraphs) // PARAGRAPHS)][:PARAGRAPHS],
        "questions": [item.question for item in items[:QUESTIONS]],
        "passages": ["It opened in 1998."] if sample else passages["context"].head(PASSAGES).tolist(),
    }


def full_size_job() -> dict[str, Any]:
    """Batches for Li et al.'s model at §3.3's sizes, which is timed only in bfloat16."""
    sample = corpora.on_sample()
    config = replace(PRESETS["paper"], width=PRESETS["smoke"].width) if sample else PRESETS["paper"]
    work = batches(split_pack("du", config), config)
    return work | {"seconds": 0 if sample else SECONDS, "float32": False}


def batches(path: Path, config: Config) -> dict[str, Any]:
    """The batches, as rows of the pack at `path` for our systems, and as words and tags for the others."""
    pack = load_pack(path)
    short = pack.train.lengths("sentence") <= config.longest_sentence
    epoch = shuffled(pack.train.subset(short), config.batch_size, config.seed, 1)
    training = typical([np.flatnonzero(short)[rows] for rows in epoch], pack.train, TRAINING_BATCHES)
    decoding = typical(by_length(pack.dev, CPU_BATCH), pack.dev, DECODING_BATCHES)
    vocabulary = pack.vocabulary
    assert vocabulary

    def pairs(data: Encoded, rows: np.ndarray, questions: bool) -> list[dict[str, Any]]:
        words, found = vocabulary.words + data.extra_words, []
        for (start, length), *_, (first, size) in data.spans[rows]:
            tokens = data.tokens[:, start : start + length].T
            pair: dict[str, Any] = {"sentence": [[words[word], *map(str, tags)] for word, *tags in tokens]}
            if questions:
                pair["question"] = [words[word] for word in data.tokens[0, first + 1 : first + size - 1]]
            found.append(pair)
        return found

    tag_counts = (len(vocabulary.pos), len(vocabulary.ner), CASES, INSIDE + 1)
    return {
        "config": asdict(config),
        "rate": RATE,
        "kernels": False,
        "float32": True,
        "bfloat16": precision(torch.device("cpu")) == "bfloat16",
        "steps": STEPS,
        "pack": str(path.resolve()),
        "training_rows": [rows.tolist() for rows in training],
        "decoding_rows": [rows.tolist() for rows in decoding],
        "words": vocabulary.words[len(SPECIAL) :],  # each toolkit adds its own special words
        "generated": min(config.output_words, len(vocabulary.words)) - len(SPECIAL),
        "vector_width": vocabulary.vectors.shape[1],
        "tags": [list(map(str, range(count))) for count in tag_counts],
        "training": [pairs(pack.train, rows, questions=True) for rows in training],
        "decoding": [pairs(pack.dev, rows, questions=False) for rows in decoding],
    }


def typical(plan: list[np.ndarray], data: Encoded, count: int) -> list[np.ndarray]:
    """Of a thousand draws of `count` batches, the one whose padded lengths are most like the whole plan's."""
    padded = np.array([data.spans[rows, :, 1].max(0) for rows in plan])
    random = np.random.default_rng(0)
    draws = [random.permutation(len(plan))[:count] for _ in range(1000)]
    best = min(draws, key=lambda draw: abs(padded[draw].mean(0) - padded.mean(0)).sum())
    return [plan[i] for i in sorted(best, key=lambda i: padded[i, 0])]
