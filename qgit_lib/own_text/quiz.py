"""A quiz of a set number of questions. The answers are ranked first, and only the best get a question."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spacy.lang.en.stop_words import STOP_WORDS

from qgit_lib.own_text import defining, standards
from qgit_lib.own_text.results import Question
from qgit_lib.own_text.writer import Request, Writer
from qgit_lib.pretrained.grounding import words

GIVEN, GLOSSARY, MARKED, DEFINED, OTHER = range(5)  # the tiers of the ranking
FACT_EVERY = 5  # one question in so many is kept for a name, a date or a reason, if the text has a good one
TRIES = 4  # answers on one topic that get a question written, before the topic is given up
COMMON = 3  # a key that more sentences have than this would stand in too many other questions
LONG_SENTENCE = 32  # tokens
SAME = 0.6  # two questions ask the same thing if this share of their words, with their keys', is common
WITHIN = 0.7  # or, in a quiz on a whole text, if this share of the shorter one's words is
_DEPENDENT = re.compile(r"\b([Tt]h(is|ese|en)|Such|It|They|He|She|Their|Its|If)\b")


@dataclass(eq=False)
class _Candidate:
    """A request, at its place `at` among the others. Its `key`, `topic` and `sentence` are `_stems`."""

    at: int
    request: Request
    key: str  # the words that give its answer away
    topic: str  # its term, or else its key
    sentence: str
    tier: int
    doubts: int = 0
    part: int = 0  # of the text, which has one for each question wanted


def choose(
    requests: Sequence[Request], count: int, writer: Writer, alone: bool
) -> Iterator[tuple[int, Question]]:
    """Up to `count` questions, each with its request's place. If `alone`, they must not need the text."""
    waiting = _ranked(requests, count, alone and writer.checked)
    for_terms = count - count // FACT_EVERY if alone else count
    quiz: dict[_Candidate, str] = {}

    def clashes(candidate: _Candidate, question: str) -> bool:
        return writer.checked and any(_clash(candidate, question, *other, alone) for other in quiz.items())

    def suits(request: Request, question: str) -> bool:
        if clashes(next(one for one in batch if one.request is request), question):
            return False
        return request.given or standards.are_met(question, request, alone)

    while waiting and len(quiz) < count:
        room = (for_terms if len(quiz) < for_terms else count) - len(quiz)
        batch = _next_batch(waiting, list(quiz), min(room, writer.batch))
        waiting = [candidate for candidate in waiting if candidate not in batch]
        drafts = iter(writer.write([one.request for one in batch if not one.request.wording], suits))
        for candidate in batch:
            found = defining.question(candidate.request) if candidate.request.wording else next(drafts)
            if found and not found.failed_check and not clashes(candidate, found.question):
                quiz[candidate] = found.question
                yield candidate.at, found
                if writer.checked or candidate.request.wording:
                    waiting = _still_open(waiting, candidate, _stems(found.question), alone)
                if len(quiz) == for_terms:
                    _put_terms_back(waiting)


def _ranked(requests: Sequence[Request], count: int, alone: bool) -> list[_Candidate]:
    """The requests that are worth a try, best first, with at most `TRIES` proposed answers on a topic."""
    candidates = [_candidate(at, request) for at, request in enumerate(requests)]
    sentences = {one.sentence for one in candidates}
    times = Counter(one.key for one in candidates if not one.request.wording) | Counter(
        f" {stem} " for s in sentences for stem in set(s.split())
    )
    definitions = {one.sentence for one in candidates if one.request.proposal.in_glossary}
    definitions = definitions or {one.sentence for one in candidates if one.request.proposal.kind == "term"}
    first_at = {one.topic: one.at for one in reversed(candidates)}
    in_prose = sum(one.tier != GLOSSARY for one in candidates)
    for one in candidates:
        # Such a key would stand in other questions, so a term is better asked the other way round.
        defines_others = one.request.proposal.term and sum(one.key in found for found in definitions) > 1
        one.doubts = _doubts(one.request) + 2 * bool(defines_others or times[one.key] > COMMON)
        one.part = (first_at[one.topic] if one.tier == GLOSSARY else one.at) * count // max(in_prose, 1)
        if one.tier == DEFINED and times[one.topic] > max(COMMON, len(sentences) / 4):
            one.tier = OTHER  # it is what the whole lesson is about, and "Iron is a metal" defines nothing
    ranked, tries = [], Counter[str]()
    for one in sorted(candidates, key=lambda one: (one.tier, not one.request.wording, one.doubts)):
        if alone and not (one.request.given or one.request.wording or standards.can_stand(one.request)):
            continue
        tries[one.topic] += 1
        if tries[one.topic] <= TRIES or one.request.given:
            ranked.append(one)
    return ranked


def _candidate(at: int, request: Request) -> _Candidate:
    proposal = request.proposal
    tiers = {GIVEN: request.given, GLOSSARY: proposal.in_glossary, MARKED: proposal.marked}
    tier = next((tier for tier in tiers if tiers[tier]), DEFINED if proposal.term else OTHER)
    key = _stems(_head_words(request))
    topic = _stems(proposal.label) if proposal.term else key
    return _Candidate(at, request, key, topic, _stems(request.sentence.text), tier)


def _head_words(request: Request) -> str:
    """As much of an answer as gives it away: "nitric acid" of "concentrated nitric acid", or a surname."""
    answer = request.sentence.span[request.example.answer.start : request.example.answer.stop]
    head = answer.root
    if request.proposal.kind in ("name", "phrase"):
        if head.ent_type_ == "PERSON":
            return head.text
        if head.i > answer.start and head.nbor(-1).dep_ in ("amod", "compound"):
            return f"{head.nbor(-1).text} {head.text}"
    return request.proposal.label if request.proposal.kind == "term" else request.answer


def _doubts(request: Request) -> int:
    """How many reasons there are to expect a poor question for an answer, or one not worth asking."""
    kind, sentence, answer = request.proposal.kind, request.sentence, request.example.answer
    if request.wording:
        return int(kind == "definition")  # a short key is easier to mark
    if request.proposal.term:
        return 0 if request.proposal.meaning else {"definition": 1, "term": 2, "mention": 3}[kind]
    head = sentence.span[answer.start : answer.stop].root
    is_phrase = kind == "phrase" or (kind == "name" and request.answer.isupper())  # "ATP" names no one
    rivals = [word for word in sentence.span if word.ent_iob_ == "B" and word.ent_type_ == head.ent_type_]
    doubts = [
        is_phrase,
        kind != "reason" and sentence.span.root not in (head.head, head.head.head),  # off the main clause
        is_phrase and head.dep_ == "pobj",
        len(answer) == 1 and (is_phrase or head.ent_type_ == "PERSON"),
        len(rivals) > 1,  # the question may mix up two dates or two places
        len(sentence.span) > LONG_SENTENCE,
    ]
    return sum(doubts) + 2 * bool(_DEPENDENT.search(sentence.text)) + 4 * standards.is_supposed(request)


def _next_batch(waiting: list[_Candidate], quiz: list[_Candidate], size: int) -> list[_Candidate]:
    """The `size` best candidates, of which no two share a sentence or a topic.

    Each question that a part of the text has counts as a doubt on the rest of that part.
    """
    batch: list[_Candidate] = []
    asked_in = Counter(candidate.part for candidate in quiz)
    while waiting and len(batch) < size:
        cheapest = min(waiting, key=lambda one: (one.tier, one.doubts + asked_in[one.part]))
        best = next(one for one in waiting if one.topic == cheapest.topic)  # the sentence that defines it
        batch.append(best)
        asked_in[best.part] += 1
        # A lower tier waits, since it could give away a term whose second try is still to come.
        apart = (one for one in waiting if one.topic != best.topic and one.sentence != best.sentence)
        waiting = [one for one in apart if one.tier == best.tier]
    return batch


def _put_terms_back(waiting: list[_Candidate]) -> None:
    """Rank the terms that are left behind the best of the other answers."""
    for candidate in waiting:
        if GIVEN < candidate.tier < OTHER:
            candidate.tier, candidate.doubts = OTHER, candidate.doubts + 2


def _still_open(waiting: list[_Candidate], asked: _Candidate, question: str, alone: bool) -> list[_Candidate]:
    """The candidates that are on another topic than the one just `asked`, and that it does not give away."""
    for candidate in waiting:
        if asked.key in candidate.sentence:  # so its question is likely to give that key away
            candidate.doubts += 3
    if alone and not asked.request.given:  # a sentence gives one question, though it may define several terms
        is_term = bool(asked.request.proposal.term)
        waiting = [
            one for one in waiting if one.sentence != asked.sentence or (is_term and one.request.wording)
        ]
    topics = {asked.topic, *map(_stems, re.findall(r"\((.+?)\)", asked.request.proposal.term))}
    return [one for one in waiting if one.topic not in topics and one.key not in question]


def _clash(one: _Candidate, question: str, other: _Candidate, other_question: str, alone: bool) -> bool:
    """Whether two questions ask the same thing, or either holds the other's key."""
    question, other_question = _stems(question), _stems(other_question)
    if one.key == other.key or question == other_question:
        return True
    if one.key in other_question or other.key in question:
        return True
    both_terms = all(each.request.wording and each.request.proposal.marked for each in (one, other))
    nested = one.topic in other.topic or other.topic in one.topic  # "closure" and "principle of closure"
    if both_terms and not nested:
        return False  # two terms differ, however alike their definitions are
    own = set(f"{question}{_stems(one.request.answer)}".split())
    others = set(f"{other_question}{_stems(other.request.answer)}".split())
    if alone and len(own & others) >= WITHIN * min(len(own), len(others)):
        return True
    return len(own & others) >= SAME * len(own | others)


def _stems(text: str) -> str:
    """The content words of `text` less a plural's "s", each between spaces, so that `in` finds a phrase."""
    telling = [word for word in words(text) if word not in STOP_WORDS] or words(text)
    return f" {' '.join(word.removesuffix('s') for word in telling)} "
