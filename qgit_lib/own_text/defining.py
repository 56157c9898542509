"""Questions that need no model: a definition already holds a faithful question and a whole key."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace

from qgit_lib.own_text import keys
from qgit_lib.own_text.passages import OwnPassage
from qgit_lib.own_text.proposing import Proposal
from qgit_lib.own_text.results import WRITTEN_OUT, Question
from qgit_lib.own_text.writer import Request
from qgit_lib.pretrained.grounding import words
from qgit_lib.relations import tree

LEAST_TELLING = 4  # content words of a definition that is to pick out its term
LONGEST_ASKED = 30  # words of a definition that stands in a question
LONGEST_KEY = 70  # tokens
# The parser often slips on these wordings, so they are found by their words.
_BEFORE_ITS_TERM = re.compile(  # "Y is called X"
    r"(?!Although|Because|If|When|While|In|Here)([^,;:]+?) (?:is|are) (?:\w+ly |also |often )?"
    r"(?:called|termed|known as|referred to as) $"
)
_AFTER_ITS_TERM = re.compile(  # "X is a cash concept. It means Y", "X refers to Y" and "X is Y, that is, Z"
    r"( (is|are) [^.]*\. (It|They) (means?|represents?|refers? to)| refers? to| (is|are) defined as"
    r"| (is|are)(?= [^,.]+, that is,)) (?=\w)"
)


def of_entry(passage: OwnPassage, term: str) -> Iterator[Request]:
    """The questions on a glossary's entry, whose text is "term: definition"."""
    rest = passage.text[len(term) :]
    definition = re.sub(r"^: (\(.*?\) )?", "", rest)  # "(plural: atria)" would give the term away
    place = range(len(passage.text) - len(definition), len(passage.text.removesuffix(".")))
    return _both_ways(passage, Proposal(0, len(term), "term", term, marked=True, in_glossary=True), place)


def of_prose(request: Request) -> Iterator[Request]:
    """The questions on a term that its sentence defines, or the next one does. Other answers have none."""
    place = _definition(request) if request.proposal.kind == "term" else None
    if place:
        defining = _nodes(request.passage, place)
        top = next(node for node in defining if node.head is None)
        is_clause = top.pos in ("VERB", "AUX") and top.child(*tree.SUBJECTS) and defining[0].word != "how"
        if not (is_clause or top.pos in ("ADJ", "NUM") or keys.points_back(defining)):
            yield from _both_ways(request.passage, request.proposal, place)


def _definition(request: Request) -> range | None:
    """The characters that define the request's term."""
    passage, text, term = request.passage, request.passage.text, request.proposal
    opening = passage.starts[request.sentence.first]
    if text.startswith(" of ", term.end):
        return None  # "The yield of a bond is ..." defines more than the term
    start = text.find(term.meaning, opening) if term.meaning else -1
    if start < 0:
        after = _AFTER_ITS_TERM.match(text, term.end)
        if after:
            return range(after.end(), _clause_end(passage, after.end()))
        before = _BEFORE_ITS_TERM.match(text, opening, term.start)
        return range(*before.span(1)) if before else None
    # "Wages are explicit costs" only gives an example.
    follows_is = text.endswith((" is ", " are "), 0, term.start)
    if (follows_is and not term.meaning.lower().startswith("the ")) or re.match(
        r"(\w+ )?which ", term.meaning
    ):
        return None
    end = start + len(term.meaning)
    goes_on = start > term.start and text.startswith((", including", ", excluding", ", except"), end)
    return range(start, _clause_end(passage, end) if goes_on else end)


def _clause_end(passage: OwnPassage, start: int) -> int:
    """Where the sentence that has the character `start` ends, or its next semicolon stands."""
    tokens, _ = passage.window(passage.tokens(start, start + 1))
    rest = passage.text[start : passage.ends[tokens[-1]]]
    return start + len(rest.partition("; ")[0].rstrip(".: \n"))


def _nodes(passage: OwnPassage, place: range) -> list[tree.Node]:
    first, end = bisect_right(passage.ends, place.start), bisect_left(passage.starts, place.stop)
    return tree.read(passage.doc[first:end])


def _both_ways(passage: OwnPassage, term: Proposal, place: range) -> Iterator[Request]:
    """A question with the term as its key, and one with the definition, which stands at `place`."""
    meaning = passage.text[place.start : place.stop]
    defining = _nodes(passage, place)
    if not 1 < len(defining) <= LONGEST_KEY:
        return
    is_name = sum(word.istitle() for word in term.label.split()) > 1
    picks_out = len(keys.content(defining)) >= LEAST_TELLING and len(meaning.split()) <= LONGEST_ASKED
    if picks_out and not _hints(defining, term.label):
        quoted = _uncapitalised(passage, place.start, meaning)
        wording = f"Which term is defined as “{quoted}”?"
        if re.fullmatch(r"(an?|the) [^;.]*", quoted):
            wording = f"What is the {'name' if is_name or not term.marked else 'term'} for {quoted}?"
        yield replace(Request.of(passage, term), wording=wording)
    # The prose may say any of many things about a name, or about a word that it does not mark.
    if term.in_glossary or (term.marked and not is_name):
        name = term.term if is_name else _uncapitalised(passage, term.end - len(term.term), term.term)
        wording = f"What does “{name}” refer to?" if is_name else f"What is meant by “{name}”?"
        definition = term._replace(start=place.start, end=place.stop, kind="definition")
        yield replace(Request.of(passage, definition), wording=wording)


def _hints(defining: list[tree.Node], term: str) -> bool:
    """Whether a definition has a word of its term. It may have the last of several, as in "Erie Canal"."""
    own = words(term)
    telling = {word.removesuffix("s") for word in own[:-1] or own}
    return any(node.word.removesuffix("s") in telling for node in keys.content(defining))


def _uncapitalised(passage: OwnPassage, start: int, phrase: str) -> str:
    """`phrase`, which stands at `start`, without a capital that it has only for opening a sentence."""
    first = passage.doc[passage.tokens(start, start + 1).start]
    is_common = first.is_title and first.pos_ != "PROPN" and not first.ent_type_
    return phrase[0].lower() + phrase[1:] if is_common else phrase


def question(request: Request) -> Question:
    """The result for a request that has its `wording`."""
    return Question(
        sentence=request.sentence.text,
        answer=request.answer,
        answer_start=request.proposal.start,
        relation="",
        question=request.wording,
        score=None,
        example=request.example,
        words=(),
        sentence_start=request.passage.starts[request.sentence.first],
        model=WRITTEN_OUT,
        read_relation=False,
    )
