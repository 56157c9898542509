import gzip

import pytest

from qgit_lib import corpora
from qgit_lib.errors import QgitError
from qgit_lib.experiments.recorded import openie_output
from qgit_lib.experiments.recorded.openie_output import relations_of
from qgit_lib.relations import carb

SAMPLE = corpora.SAMPLE / "carb/openie5_output.txt"


def row(sentence, subject, predicate, *arguments, context=None):
    """Each phrase is its text and its offsets."""
    fields = [[context] if context else [], [subject], [predicate], arguments]
    return "\t".join(["0.9", *("; ".join(f"Part({t},List({at}))" for t, at in f) for f in fields), sentence])


@pytest.mark.parametrize(
    ("line", "ours", "wanted"),
    [
        pytest.param(
            row("Bo met the cat and the cat ran.", ("the cat", "[19, 26)"), ("ran", "[27, 30)")),
            "Bo met the cat and the cat ran .",
            ((5, 6), (7,)),
            id="offsets choose between repeats",
        ),
        pytest.param(
            row(
                "I sold wool and salt in May",
                ("I", "{0}"),
                ("sold", "[2, 6)"),
                ("salt", "[7, 11)"),
                ("in may", "null"),
            ),
            "I sold wool and salt in May",
            ((0,), (1,), (4,), (5, 6)),
            id="wrong offsets and none",
        ),
        pytest.param(
            row(
                "Kelling mayor Bo is old",
                ("Bo", "[14, 16)"),
                ("[is] mayor [of]", "[8, 13)"),
                ("Kelling", "[0, 7)"),
            ),
            "Kelling mayor Bo is old",
            ((2,), ("is", 1, "of"), (0,)),
            id="supplied words",
        ),
        pytest.param(
            row(
                "It is also called `` sea - green -LRB- x -RRB- ''",
                ("It", "[0, 2)"),
                ("is called", "[3, 5), [11, 17)"),
                ("`` sea - green -LRB- x -RRB-", "[18, 46)"),
            ),
            "It is also called “ sea-green ( x ) ”",
            ((0,), (1, 3), (4, 5, 6, 7, 8)),
            id="gaps and other tokens",
        ),
        pytest.param(
            row(
                "Bo said Art doesn't part",
                ("Art", "[8, 11)"),
                ("doesn't part", "[12, 24)"),
                ("art", "[21, 24)"),
                context=("Bo said", "[0, 7)"),
            ),
            "Bo said Art does n't part",
            ((0, 1, 2), (3, 4, 5), (2,)),
            id="a context, and no match inside a word",
        ),
    ],
)
def test_a_tuple_is_found_in_our_tokens(tmp_path, line, ours, wanted):
    (tmp_path / "out").write_text(f"{line}\n{line}\n", "utf-8")
    found = relations_of(tmp_path / "out", [words := tuple(ours.split()), ("Another",)])
    assert [relation.phrases for relation in found[words]] == [wanted] and found["Another",] == []


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(letter in rest for letter in part)


def test_the_real_file_keeps_its_words(real_data):
    path = real_data / "carb/openie5_output.txt"
    found = relations_of(path, (tuple(s.split()) for s in carb.sentences(real_data / "carb/dev.txt")))

    def spelt(t):
        return ["".join(text.lower().split()) for text in (t.sentence, t.predicate, *t.arguments)]

    ours = [spelt(carb.CarbTuple.of(r, words)) for words, relations in found.items() for r in relations]
    theirs = [spelt(t) for t in openie_output.read_tuples(path) if "[" not in t.predicate]
    widened = [t for t in theirs if t not in ours]  # to whole tokens, as "Inc" is to "Inc."
    assert len(theirs) > 1_500 and len(widened) < 25
    for t in widened:
        assert any(all(map(is_subsequence, t, o)) for o in ours if (o[0], len(o)) == (t[0], len(t)))
    pieces = [piece for relations in found.values() for relation in relations for piece in relation.pieces]
    assert sum(isinstance(piece, str) for piece in pieces) < 0.005 * len(pieces)


def test_what_the_tool_prints_around_its_rows_is_skipped(tmp_path):
    box = "* * * * * * * * * * * * *\n"
    banner = (
        f"Loading feature templates.\n....\nInitializing Language Model\n{box}* OpenIE 5.0 is ready *\n{box}"
    )
    (tmp_path / "out").write_text(2 * f"{banner}{SAMPLE.read_text()}Processed file in: 3.00 s\n")
    assert list(openie_output.openie5_rows(tmp_path / "out")) == 2 * list(openie_output.openie5_rows(SAMPLE))


def test_a_file_from_windows_or_gzipped_reads_the_same(tmp_path):
    (tmp_path / "out.gz").write_bytes(
        gzip.compress(SAMPLE.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    )
    assert list(openie_output.openie5_rows(tmp_path / "out.gz")) == list(openie_output.openie5_rows(SAMPLE))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Birds sing.\n0.9 (Birds; sing; )\n", "line 1 .* --format column"),
        ("0.9\t\tBirds\tsing\t\tBirds sing.", "not in OpenIE 5's form"),
        (
            row("Birds eat seed", ("Birds", "null"), ("eat", "null")).replace("\t\tBirds", "\tseed\tBirds"),
            "form",
        ),
    ],
)
def test_another_format_is_named(tmp_path, text, message):
    (tmp_path / "out").write_text(text)
    with pytest.raises(QgitError, match=message):
        relations_of(tmp_path / "out", [])
