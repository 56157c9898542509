from pathlib import Path

import pytest
from spacy.tokens import Doc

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
        "Parsing or extraction has changed. If that is meant, see 'Changing the rules' in CONTRIBUTING.md."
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


MEANINGS = {
    "Neither aspirin nor ibuprofen reduced the swelling.": [
        "Neither aspirin nor ibuprofen; reduced; the swelling"
    ],
    "The drug cured neither the cough nor the fever.": ["The drug; cured; neither the cough nor the fever"],
    "The firm sells bikes but not scooters.": ["The firm; sells; bikes but not scooters"],
    "The firm does not sell bikes but scooters.": ["The firm; does not sell; bikes but scooters"],
    "The firm sells not only bikes but also scooters.": [
        "The firm; sells; bikes",
        "The firm; sells; scooters",
        "The firm; sells; not only bikes but also scooters",
    ],
    "The ship never reached Lisbon or returned to Cork.": [
        "The ship; never reached; Lisbon",
        "The ship; never returned to; Cork",
    ],
    "The ship never reached Lisbon and returned to Cork.": [
        "The ship; never reached; Lisbon",
        "The ship; returned to; Cork",
    ],
    "The council no longer owns the mill or runs the ferry.": [
        "The council; owns; the mill; no longer",
        "The council; no longer runs; the ferry",
    ],
    "The mayor neither signed the bill nor vetoed it.": [
        "The mayor; [not] signed; the bill",
        "The mayor; [not] vetoed; it",
    ],
    "He did not stay in Paris, nor did he move to Lyon.": [
        "He; did not stay in; Paris",
        "he; did [not] move to; Lyon",
    ],
    "The bridge was not built in 1880 but opened by the mayor.": [
        "The bridge; was not built in; 1880",
        "The bridge; was opened by; the mayor",
    ],
    "The virus infects birds but not humans or pigs.": ["The virus; infects; birds but not humans or pigs"],
    "The shop sells bread, not cake.": ["The shop; sells; bread , not cake"],
    "The team plays on Monday, not Tuesday.": ["The team; plays on; Monday; not Tuesday"],
    "Never did the queen visit Ireland.": ["the queen; [not] visit; Ireland"],
    "He left without paying the bill.": ["He; left without; paying the bill", "He; [not] paying; the bill"],
}


@pytest.mark.parametrize("sentence", MEANINGS)
def test_no_relation_states_the_opposite_of_its_sentence(sentence):
    (doc,) = parsing.parse([sentence])
    assert {line[7:-1] for line in printed(doc[:])} == set(MEANINGS[sentence])


def test_a_subject_that_the_parser_hung_on_an_opening_phrase_keeps_its_clause():
    words = "For the time being the road passes a fort".split()  # noqa: SIM905
    tags = "IN DT NN VBG DT NN VBZ DT NN".split()  # noqa: SIM905
    doc = Doc(
        parsing.pipeline().vocab,
        words,
        heads=[6, 2, 0, 2, 5, 3, 6, 8, 6],
        deps=["prep", "det", "pobj", "acl", "det", "attr", "ROOT", "det", "dobj"],
        tags=tags,
        pos=[{"I": "ADP", "D": "DET", "N": "NOUN", "V": "VERB"}[tag[0]] for tag in tags],
    )
    assert printed(doc[:])[0][6:] == "(the road; passes; a fort; For the time being)"
