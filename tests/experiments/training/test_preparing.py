"""The presets that change the data, on the sample."""

from dataclasses import replace

import pytest

from qgit_lib.errors import QgitError
from qgit_lib.experiments.training import preparing
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.experiments.training.preparing import split_pack, with_oracle_relation
from qgit_lib.experiments.training.recording import record_run
from qgit_lib.questions import splits
from qgit_lib.questions.config import configure
from qgit_lib.relations import Relation


def test_the_oracle_takes_the_relation_most_like_the_question(example_of):
    example = example_of("*Ada built the mill and sold the bridge", (0, 1, 2, 3), "who sold the bridge ?")
    built, sold, both = (Relation(p, (), (), 1.0) for p in ((0, 1, 2, 3), (0, 5, 6, 7), tuple(range(8))))
    assert with_oracle_relation(replace(example, alternatives=(built, both, sold))).relation == sold
    assert with_oracle_relation(example) == example  # no relation holds the answer


def test_the_oracles_pack_changes_test_relations_and_holds_no_test_question(on_sample):
    usual, oracle = (load_pack(split_pack("du", configure(preset=p))) for p in ("compact", "compact-oracle"))
    chosen = splits.load_examples("du", "test").map(with_oracle_relation)
    assert oracle.test.lengths("relation").tolist() == [len(e.relation.pieces) for e in chosen]
    assert (oracle.train.lengths("relation") != usual.train.lengths("relation")).any()
    assert (oracle.test.lengths("question") == 2).all() and oracle.test.ids == usual.test.ids


def test_a_tenth_is_whole_articles_of_training_alone(on_sample):
    articles = splits.load_split("du", "train")["article"]
    kept = articles[preparing.experiment_examples("du", "train", "tenth").index]
    assert kept.nunique() == -(-articles.nunique() // 10) and len(kept) == articles.isin(kept).sum()
    assert len(preparing.experiment_examples("du", "dev", "tenth")) == len(splits.load_split("du", "dev"))


def test_an_experiment_trains_only_on_its_own_pack(on_sample, tmp_path):
    tenth = replace(configure(preset="compact-tenth"), epochs=1, width=16)
    for config, other in ((tenth, configure()), (configure(), tenth)):
        with pytest.raises(QgitError, match=f"qgit pack --system to-the-point --preset {config.preset}"):
            record_run(config, load_pack(split_pack("du", other)), "cpu", tmp_path)
    run = record_run(tenth, load_pack(split_pack("du", tenth)), "cpu", tmp_path)
    assert run.name == "du-to-the-point-compact-tenth-s0" and run.origin["experiment"] == "tenth"
    with pytest.raises(QgitError, match="qgit record openie"):
        split_pack("du", configure(preset="compact-openie"))
