"""A check on another kind of text: every "it" in the news sentences of Stanovsky et al.'s OIE2016.

`news.tsv` labels them by `sent_id:word_id`. They are model-labelled, by Lee et al.'s §4 and from the sentence
alone, before any classifier had seen it. Where the antecedent lies in an earlier sentence, the label is a
guess.
"""

import csv
from pathlib import Path

import pandas as pd

from qgit_lib import corpora
from qgit_lib.errors import QgitError
from qgit_lib.pretrained.roberta import Marked, untokenised

NEWS_FILE = corpora.OIE2016[0]


def news_instances() -> pd.DataFrame:
    """Each "it" of the news: `id`, `label`, and the sentence's number as `document`."""
    table = pd.read_csv(Path(__file__).with_name("news.tsv"), sep="\t")
    return table.assign(document=table.id.str.partition(":")[0].astype(int))


def news_texts() -> list[Marked]:
    """The sentences of `news_instances`, in their order and as people write them."""
    path = corpora.locate(NEWS_FILE)
    tokens = pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)
    words = tokens.drop_duplicates(["sent_id", "word_id"]).groupby("sent_id", sort=False).word.agg(list)
    places = {key: [i for i, word in enumerate(row) if word.lower() == "it"] for key, row in words.items()}
    if [f"{key}:{i}" for key, found in places.items() for i in found] != news_instances().id.tolist():
        raise QgitError(f"{path} does not have the sentences that were labelled. Replace it.")
    return [untokenised(words[key], found) for key, found in places.items() if found]
