"""The tagger's runs of version 1 must open for ever.

The one in version_1/ is of a small tagger on the bundled sample. Never make it again: a new format gets a new
folder.
"""

from pathlib import Path

from qgit_lib.experiments.recorded import tagger_run

STORED = Path(__file__).with_name("version_1")


def test_a_tagger_run_opens_whole(on_sample):
    first, *rest = tagger_run.recorded_tuples(STORED)
    assert (len(rest), first.confidence, first.predicate) == (20, 0.881, "was opened")
    assert first.arguments == ("The Marrow", "in 1887", "by the mayor of Kelling")
    examples = tagger_run.tagger_examples(STORED)
    assert [bool(example.relation.predicate) for example in examples] == [True] * 37
    assert examples[0].relation.texts(examples[0].words)[:3] == ["oldest", "opened", "Wexcombe Library"]
