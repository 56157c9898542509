"""The relations of a user's text keep to what it states."""

import pytest

import qgit_lib


def relations(text):
    found = qgit_lib.extract_relations(text)
    return {"; ".join([one.subject, one.predicate, *one.arguments]) for one in found}


@pytest.mark.parametrize(
    "text, frame",
    [
        ("It is a myth that Vikings wore horned helmets.", "myth"),
        ("It is false that goldfish forget everything.", "false"),
        ("It is not true that Nero burned Rome.", "not"),
        ("There is no evidence that Marco Polo brought pasta to Italy.", "no evidence"),
        ("The legend that Nero played a fiddle in Rome is still told.", "legend that"),
        ("Sailors believed that whistling raises storms.", "believed"),
        ("Kepler thought that the stars stood still but the planets moved.", "thought"),
        ("The minister denied that the army had crossed the border.", "denied"),
        ("Critics claim the dam caused the flood.", "claim"),
        ("The Earth is flat, some people say.", "say"),
        ("Nobody knows whether Homer wrote the Odyssey.", "whether"),
        ("Unless the council pays, the library will close.", "Unless"),
        ("The lake will freeze in May if the wind drops.", "if the wind"),
        ("The gale prevented the ferry from reaching Oban.", "prevented"),
        ("The storm kept the ships from leaving Cadiz and reaching Peru.", "kept"),
        ("The king accused Ana of stealing the crown.", "accused"),
        ("The court fined Bo for stealing a horse.", "fined"),
        ("Ana stayed in Leeds instead of joining the army.", "instead"),
        ("Had Lee won at Gettysburg, Britain would have sent ships.", "Had Lee won"),
    ],
)
def test_a_clause_that_is_not_asserted_keeps_its_frame(text, frame):
    found = relations(text)
    assert found and all(frame in relation for relation in found)


@pytest.mark.parametrize(
    "text, fact",
    [
        ("Galileo showed that Jupiter has four moons.", "Jupiter; has; four moons"),
        ("It is true that Bell patented the telephone.", "Bell; patented; the telephone"),
        ("Ana Ruiz said that the roof needs new tiles.", "the roof; needs; new tiles"),
        ("Kepler thought that Mars, which has two moons, moved in a circle.", "Mars; has; two moons"),
        ("It is a myth that Einstein failed mathematics, but he disliked school.", "he; disliked; school"),
        ("The ferry will leave at noon even if the wind is strong.", "The ferry; will leave at; noon"),
        ("Ana got rich by selling bread.", "Ana; selling; bread"),
        ("The islanders sold salt, wool and dried fish.", "The islanders; sold; wool"),
    ],
)
def test_what_is_asserted_stays(text, fact):
    assert fact in relations(text)


@pytest.mark.parametrize(
    "text, whole",
    [
        ("The shop opens every day except Sunday and Monday.", "Sunday and Monday"),
        ("All metals apart from mercury and gallium are solid.", "mercury and gallium"),
        ("The club admits everyone but children and dogs.", "children and dogs"),
        ("Guests may order either soup or salad.", "either soup or salad"),
        ("Oslo and Bern lie in Norway and Switzerland, respectively.", "Oslo and Bern; lie in; Norway and"),
        ("Mia, Tom and Raj won gold, silver and bronze, respectively.", "Tom and Raj; won; gold , silver"),
    ],
)
def test_a_list_that_is_true_only_as_a_whole_stays_whole(text, whole):
    found = relations(text)
    assert found and all(whole in relation for relation in found)


def test_neither_verb_under_either_is_a_fact():
    assert relations("The virus either kills the cell or hides in the nucleus.") == set()


@pytest.mark.parametrize(
    "subject", ["the only ferry to and from the island", "the only van to and from the farm"]
)
def test_the_main_clause_after_an_opening_phrase_is_found(subject):
    found = relations(f"For the time being {subject} carries twelve crates.")
    main = {relation for relation in found if "; carries" in relation}
    assert main == {f"{subject}; carries; twelve crates; For the time being"}
