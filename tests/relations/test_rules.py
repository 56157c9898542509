from pathlib import Path

import pytest

from qgit_lib import parsing
from qgit_lib.relations.rules import extract
from qgit_lib.relations.selection import holding, select

# Blocks of a sentence and its relations, as the extractor gave them when the runs were recorded.
BLOCKS = Path(__file__).with_name("golden.txt").read_text("utf-8").strip().split("\n\n")
GOLDEN = {block.splitlines()[0]: block.splitlines()[1:] for block in BLOCKS}


def printed(span):
    words = [token.text for token in span]
    return [f"{relation.confidence:.3f} {relation.render(words)}" for relation in extract(span)]


@pytest.mark.parametrize("sentence", GOLDEN)
def test_the_output_is_what_the_models_were_trained_on(sentence):
    (doc,) = parsing.parse([sentence])
    assert printed(doc[:]) == GOLDEN[sentence], (
        "Parsing or extraction has changed, so the recorded runs are stale. If that is meant, raise "
        "PIPELINE_VERSION in qgit_lib/questions/examples.py and update tests/relations/golden.txt."
    )


def test_a_run_of_sentences_counts_from_its_own_start():
    (doc,) = parsing.parse(["It rained all day. The mill grinds wheat. The baker sells bread. We left."])
    _, second, third, _ = doc.sents
    both = printed(doc[second.start : third.end])
    assert [line[6:] for line in both] == ["(The mill; grinds; wheat)", "(The baker; sells; bread)"]
    assert extract(third)[0].pieces == (0, 1, 2, 3)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("wool", "(The island; sells; wool)"),
        ("salt and wool", "(The island; sells; salt and wool)"),
        ("two farms", "(The island; has; two farms)"),
    ],
)
def test_the_selected_relation_is_no_wider_than_its_answer_needs(answer, expected):
    (doc,) = parsing.parse(["The island, which has two farms, sells salt and wool."])
    start = doc.text.index(answer)
    span = doc.char_span(start, start + len(answer))
    arguments = extract(doc[:]), range(span.start, span.end), [t.is_stop or t.is_punct for t in doc]
    assert select(*arguments).render([token.text for token in doc]) == expected
    assert holding(*arguments)[0] == select(*arguments)
