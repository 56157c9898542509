"""The prompts that a T5 is tuned and scored on, from one part of a split."""

import numpy as np
import pandas as pd

from qgit_lib.pretrained import grounding
from qgit_lib.pretrained.t5_prompts import Prompt, Prompts
from qgit_lib.questions import splits, squad
from qgit_lib.questions.config import AnyConfig, FlanConfig
from qgit_lib.questions.splits import passages

WHY = 8  # how much likelier flan-t5 is to learn from a "why" question: SQuAD has few, and teachers want them


def split_prompts(split: str, part: str, config: AnyConfig) -> Prompts:
    """T5 decodes dev, so there it also gets the items that the filter drops."""
    table = splits.load_split(split, part)
    inputs = [splits.load_examples(split, part), table["sentence"]]
    if isinstance(config, FlanConfig):
        inputs.append(pd.Series(earlier_sentences(split, part, config.earlier_sentences)))
    table["prompt"] = list(map(Prompt.of, *inputs))
    table["question"] = table["question"].where(table["kept"] & (part != "test"), "")
    if part == "train":
        table = table[table["kept"]].assign(id="")
    if isinstance(config, FlanConfig):
        table = (
            _lessons(table, config.pairs)
            if part == "train"
            else splits.fixed_sample(table, config.recorded_items)
        )
    return Prompts(*(table[column].tolist() for column in ("id", "prompt", "question")))


def _lessons(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """A fixed sample of the pairs that are fit to learn from."""
    table = table.assign(question=table["question"].str.strip())
    sources = [prompt.source for prompt in table["prompt"]]
    table = table[grounding.teachable(table["question"].tolist(), table["answer"].tolist(), sources)]
    weights = np.where(table["question"].str.startswith("Why"), WHY, 1)
    draws = np.random.default_rng(0).exponential(1 / weights)  # the least are a weighted sample
    return table.iloc[np.sort(draws.argsort()[:count])]


def earlier_sentences(split: str, part: str, count: int) -> list[str]:
    """For each row of `load_split`, the `count` sentences of its paragraph before the answer's."""
    return [
        passage.earlier(passage.tokens(*item.place), count)
        for item, passage in passages(squad.items(split, part), squad.source_file(split, part))
    ]
