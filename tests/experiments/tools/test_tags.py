"""All of the tagger that needs no AllenNLP: its training data, reading its tags, and its records."""

import gzip
import random

import pandas as pd
import pytest

from qgit_lib import corpora
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import notation, tagger_run
from qgit_lib.experiments.recorded.run_writer import Recording
from qgit_lib.experiments.tools.tagger import TaggedSentence, read_tags, verbs
from qgit_lib.experiments.tools.tagger_training import (
    COMMON_WORDS,
    Frame,
    _write_vectors,
    read_frames,
    without,
)
from qgit_lib.relations import Relation, carb


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("It/PRP is/VBZ old/JJ", {1: []}),
        ("It/PRP may/MD not/RB have/VB been/VBN fully/RB built/VBN", {6: [1, 2, 3, 4]}),
        ("She/PRP has/VBZ a/DT boat/NN built/VBN here/RB", {1: [], 4: []}),
        ("They/PRP kept/VBD singing/VBG", {1: [], 2: []}),
        ("It/PRP ’s/VBZ gone/VBN and/CC did/VBD n’t/RB return/VB", {2: [1], 6: [4, 5]}),
        ("Hello/UH", {}),
    ],
)
def test_auxiliaries_join_their_verb(text, wanted):
    assert verbs(TaggedSentence(*zip(*(token.split("/") for token in text.split()), strict=True))) == wanted


def test_tags_become_a_relation():
    tags = "B-ARG0 I-ARG0 I-ARG0 O B-V B-AV B-ARG1 B-ARG2 I-ARG2".split()  # noqa: SIM905
    relation = read_tags(tags, [1, 1, 1, 0.1, 1, 1, 1, 1, 2**-8], verb=4, auxiliaries=[2])
    assert relation == Relation((0, 1), (2, 4, 5), ((6,), (7, 8)), 0.5)
    assert read_tags(["B-ARG0", "B-V"], [1, 1], verb=1) is None
    fronted = read_tags(["B-ARG2", "B-ARG1", "B-V", "B-ARG0", "B-ARG0"], [1] * 5, verb=2)
    assert fronted.phrases == ((1,), (2,), (0,), (3,), (4,))


def test_frames_are_labelled_by_position_however_the_file_is_saved(tmp_path):
    path = corpora.SAMPLE / corpora.OIE2016[0]
    frames = list(read_frames(path))
    assert len(frames) == 7
    assert frames[-1] == Frame(
        ("The", "council", "plans", "to", "widen", "the", "quay", "."),
        4,
        ["B-ARG0", "I-ARG0", "B-BV", "I-BV", "B-V", "B-ARG1", "I-ARG1", "O"],
    )
    fronted = list(read_frames(corpora.SAMPLE / corpora.OIE2016[1]))[5]
    assert " ".join(fronted.tags) == "B-ARG2 I-ARG2 O B-ARG0 I-ARG0 B-V B-ARG1 I-ARG1 O"
    (tmp_path / "saved").write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert list(read_frames(tmp_path / "saved")) == frames


def test_the_benchmarks_sentences_are_dropped_in_any_spelling():
    texts = [
        "Fees -LRB- net -RRB- rose 12 % .",
        "fees (net) rose 9%",
        "Fees ( net ) rose , Li said .",
        "Fees fell .",
    ]
    frames = [Frame(tuple(text.split()), 0, []) for text in texts]
    assert without(frames, ["Fees ( net ) rose 12 % .", "1 2 3"]) == frames[-1:]


def test_the_real_training_data_shares_no_sentence_with_carb(real_data):
    if not (real_data / "oie2016").is_dir():
        pytest.skip("QGIT_DATA has no oie2016")
    benchmark = carb.sentences(real_data / "carb/dev.txt")
    frames = without((f for name in corpora.OIE2016 for f in read_frames(real_data / name)), benchmark)
    assert len(frames) > 5_000 and all(frame.tags[frame.verb] == "B-V" for frame in frames)
    barred = [set(sentence.split()) for sentence in benchmark]
    for words in map(set, {frame.words for frame in frames}):
        assert max(len(words & other) / len(words | other) for other in barred) < 0.7


def test_the_taggers_words_are_the_commonest(real_data, tmp_path):
    if not (real_data / "oie2016").is_dir():
        pytest.skip("QGIT_DATA has no oie2016")
    own = [
        word for name in corpora.OIE2016 for frame in read_frames(real_data / name) for word in frame.words
    ]
    _write_vectors(own, COMMON_WORDS, tmp_path)
    known = {line.partition(" ")[0] for line in (tmp_path / "vectors.txt").read_text("utf-8").splitlines()}
    words = " ".join(carb.sentences(real_data / "carb/dev.txt")).lower().split()
    assert 100 * sum(word not in known for word in words) / len(words) == pytest.approx(6.9, abs=0.1)


def test_a_record_reads_back_unless_it_is_stale_or_damaged(tmp_path):
    chance = random.Random(0)

    def relation():
        subject, predicate, *rest = (
            tuple(sorted(chance.sample(range(12), chance.randint(1, 8)))) for _ in range(chance.randint(2, 5))
        )
        return Relation(subject, predicate, tuple(rest), round(chance.random(), 3))

    table = {str(n): (12, [relation() for _ in range(n % 4)]) for n in range(60)}
    assert tagger_run.read_table(tmp_path, "t", "a") is None
    rows = [(id, tokens, notation.write(found)) for id, (tokens, found) in table.items()]
    recording = Recording(folder := tmp_path / tagger_run.RUN, {"sources": {"t": "a"}}, ["t"])
    recording.finish({}, {"t": pd.DataFrame(rows, columns=["id", "tokens", "relations"])})
    assert tagger_run.read_table(tmp_path, "t", "a") == table
    assert tagger_run.read_table(tmp_path, "t", "b") is None
    (folder / "t.tsv.gz").write_bytes((folder / "t.tsv.gz").read_bytes()[:-20])
    with pytest.raises(QgitError, match="damaged"):
        tagger_run.read_table(tmp_path, "t", "a")


def test_format_1_is_still_read_and_a_later_one_is_refused(tmp_path):
    (folder := tmp_path / tagger_run.RUN).mkdir()
    (folder / "t.tsv.gz").write_bytes(
        gzip.compress(b"id\ttokens\trelations\n7\t9\t0.9;0-2;3,5;6-8\n8\t2\t\n")
    )
    (folder / "run.json").write_text('{"format": 1, "sources": {"t": "a"}}')
    wanted = {"7": (9, [Relation((0, 1, 2), (3, 5), ((6, 7, 8),), 0.9)]), "8": (2, [])}
    assert tagger_run.read_table(tmp_path, "t", "a") == wanted
    (folder / "run.json").write_text('{"format": 2}')
    with pytest.raises(QgitError, match="Upgrade"):
        tagger_run.read_table(tmp_path, "t", "a")
