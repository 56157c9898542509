"""The real worker, in AllenNLP's environment. It takes seconds to start, so each test asks much of it."""

import json
import tarfile

import pytest

from qgit_lib import corpora, parsing
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import tagger_run
from qgit_lib.experiments.recorded.tagger_run import recorded_tuples
from qgit_lib.experiments.tools import record_tagger, tagger_training
from qgit_lib.experiments.tools import tagger as extraction
from qgit_lib.experiments.tools.tagger import TaggedSentence, open_tagger, start
from qgit_lib.experiments.training.pack import load_pack
from qgit_lib.experiments.training.preparing import split_pack
from qgit_lib.experiments.training.recording import record_run
from qgit_lib.questions import splits
from qgit_lib.questions.config import configure
from qgit_lib.relations import carb

pytestmark = pytest.mark.usefixtures("allennlp_python")
SENTENCES = corpora.SAMPLE / "carb/dev.txt"


@pytest.fixture(scope="module")
def archive(tmp_path_factory, sampled):
    """A tagger that has the sample by heart, by a margin that no processor's rounding can undo.

    It trains for long, and its training rows choose the epoch: one held-out sentence picks an early one.
    """
    path, config = tmp_path_factory.mktemp("tagger") / "a tagger.tar.gz", tagger_training._config

    def by_heart(*arguments):
        settings = config(*arguments)
        return settings | {"validation_data_path": settings["train_data_path"]}

    with pytest.MonkeyPatch.context() as patch, sampled():
        patch.setattr("qgit_lib.experiments.tools.tagger_training.TRAINING_BATCH", 2)
        patch.setattr("qgit_lib.experiments.tools.tagger_training.EPOCHS", 40)
        patch.setattr("qgit_lib.experiments.tools.tagger_training._config", by_heart)
        tagger_training.train_tagger(path)
    return path


def test_the_command_gives_back_a_tuple_that_was_trained_on(qgit, archive):
    text = f"The chapel was built in 1640 by a guild of weavers.\nHello!\n{'a ' * 401}\nZoë sold the boat.\n"
    done = qgit("relations", "-", "--extractor", "allennlp", "--archive", archive, input=text)
    chapel, verbless, long, last = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1 and "limit is 400" in long["error"] and verbless["relations"] == []
    (relation,) = chapel["relations"]
    assert (relation["subject"], relation["predicate"]) == ("The chapel", "was built")
    assert relation["arguments"] == ["in 1640", "by a guild of weavers"] and 0.8 < relation["confidence"] <= 1
    assert [relation["predicate"] for relation in last["relations"]] == ["sold"]


@pytest.mark.usefixtures("on_sample")
def test_recording_serves_the_notebooks_and_batches_change_nothing(archive, tmp_path, monkeypatch):
    config = configure(preset="smoke")
    run = record_run(config, load_pack(split_pack("du", config)), "cpu", tmp_path)
    assert tagger_run.tagger_examples(tmp_path) is None and not run.has("allennlp")
    record_tagger.record(archive, tmp_path)

    texts = [text.split() for text in carb.sentences(SENTENCES)]
    examples = tagger_run.tagger_examples(tmp_path)
    monkeypatch.setattr(extraction, "BATCH", 1)
    with open_tagger(archive) as tagger:
        found = tagger(list(map(TaggedSentence.of, parsing.parse_tokens(texts, one_sentence=True))))
        for example in examples:
            phrases = [
                relation.phrases for relation in tagger([TaggedSentence(example.words, example.pos)])[0]
            ]
            assert example.relation.phrases in phrases or not (phrases or example.relation.predicate)
    alone = [carb.CarbTuple.of(r, words) for words, rs in zip(texts, found, strict=True) for r in rs]
    batched = recorded_tuples(tmp_path)
    assert len(alone) > 12 and [(t.predicate, t.arguments) for t in batched] == [
        (t.predicate, t.arguments) for t in alone
    ]
    assert [t.confidence for t in batched] == pytest.approx([t.confidence for t in alone], abs=0.002)

    rules = splits.load_examples("du", "test")
    same = [a.relation.pieces == b.relation.pieces for a, b in zip(rules, examples, strict=True)]
    before, after = run.predictions(), run.predictions("allennlp")
    assert before["id"].equals(after["id"]) and before[same].equals(after[same]) and not all(same)


def test_an_archive_laid_out_like_the_published_one(tmp_path):
    """AllenNLP's own reader, an alternating LSTM, no meta.json, and a vectors file that is not there."""
    row = {"words": ["Birds", "eat", "seed"], "pos": ["NNS", "VBP", "NN"], "verb": 1}
    (tmp_path / "rows").write_text(json.dumps([row | {"tags": ["B-ARG0", "B-V", "B-ARG1"]}]))
    embedding = {"type": "embedding", "embedding_dim": 8}
    model = {
        "type": "srl",
        "binary_feature_dim": 8,
        "encoder": {"type": "alternating_lstm", "input_size": 16, "hidden_size": 8, "num_layers": 2},
        "text_field_embedder": {"token_embedders": {"tokens": embedding}},
    }
    config = {
        "dataset_reader": {"type": "qgit"},
        "train_data_path": str(tmp_path / "rows"),
        "model": model | {"ignore_span_metric": True},
        "data_loader": {"batch_size": 1},
        "trainer": {"num_epochs": 40, "optimizer": {"type": "adam", "lr": 0.05}},
    }
    with start() as worker:
        worker.ask(train=config, folder=str(run := tmp_path / "run"))
    embedding["pretrained_file"] = str(tmp_path / "glove.txt.gz")
    (run / "config.json").write_text(json.dumps({"dataset_reader": {"type": "srl"}, "model": model}))
    with tarfile.open(tmp_path / "published.tar.gz", "w:gz") as file:
        for name, stored in {"config.json": None, "vocabulary": None, "best.th": "weights.th"}.items():
            file.add(run / name, stored or name)
    with open_tagger(tmp_path / "published.tar.gz") as tagger:
        [[relation]] = tagger([TaggedSentence(tuple(row["words"]), tuple(row["pos"]))])
    assert relation.render(row["words"]) == "(Birds; eat; seed)"


def test_a_cut_off_archive(archive, tmp_path):
    (tmp_path / "cut.tar.gz").write_bytes(archive.read_bytes()[:100_000])
    with pytest.raises(QgitError, match="cut.tar.gz is cut off"), open_tagger(tmp_path / "cut.tar.gz"):
        pass
