from dataclasses import replace

import pandas as pd
import pytest

from qgit_lib import parsing
from qgit_lib.experiments.recorded import sentences
from qgit_lib.experiments.recorded.run_writer import add_table
from qgit_lib.experiments.tools import record_sentences
from qgit_lib.questions import splits


def untagged(examples):
    return [replace(example, pos=(), ner=()) for example in examples]


@pytest.mark.parametrize("split, part", [("du", "train"), ("du", "test"), ("zhou", "train")])
def test_the_record_gives_what_parsing_does(split, part, on_sample, tmp_path, monkeypatch):
    table, examples = sentences.load_split(split, part, tmp_path), splits.load_examples(split, part)
    assert sentences.find(tmp_path) is None
    record_sentences.record(tmp_path)
    for module, name in ((parsing, "parse"), (splits, "load_split"), (splits, "load_examples")):
        monkeypatch.delattr(module, name)
    pd.testing.assert_frame_equal(sentences.load_split(split, part, tmp_path), table)
    assert untagged(sentences.load_examples(split, part, tmp_path)) == untagged(examples)


def test_a_sentence_that_the_record_lacks_is_parsed(on_sample, tmp_path):
    run = record_sentences.record(tmp_path)
    add_table(run, "relations", run.table("relations")[3:])
    assert untagged(sentences.load_examples("zhou", "train", tmp_path)) == untagged(
        splits.load_examples("zhou", "train")
    )


def test_the_committed_record_is_of_todays_rules(real_data):
    assert sentences.find()
