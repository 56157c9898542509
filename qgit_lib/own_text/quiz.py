"""A quiz of a set number of questions. The answers are ranked first, and only the best get a question."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spacy.lang.en.stop_words import STOP_WORDS

from qgit_lib.own_text import standards
from qgit_lib.own_text.results import Question
from qgit_lib.own_text.writer import Request, Writer
from qgit_lib.pretrained.grounding import words

TRIES = 4  # answers on one topic that get a question written, before the topic is given up
COMMON = 3  # a key that more sentences have than this would stand in too many other questions
LONG_SENTENCE = 32  # tokens
SAME = 0.6  # two questions ask the same thing if this share of their words, with their keys', is common
_SUPPOSING = re.compile(r"\b(Suppose|Imagine|Consider|Assume|[Yy]our?|would)\b")
_DEPENDENT = re.compile(r"\b([Tt]h(is|ese|en)|Such|It|They|He|She|Their|Its|If)\b")


@dataclass(eq=False)
class _Candidate:
    """A request, at its place `at` among the others. Its `key`, `topic` and `sentence` are `_stems`."""

    at: int
    request: Request
    key: str
    topic: str  # its term, or else its key
    sentence: str
    tier: int  # a user's answers, then marked terms, then terms that the prose defines, then the rest
    doubts: int = 0


def choose(
    requests: Sequence[Request], count: int, writer: Writer, alone: bool
) -> Iterator[tuple[int, Question]]:
    """Up to `count` questions, each with its request's place. If `alone`, they must not need the text."""
    waiting = _ranked(requests)
    part_size = len(requests) / count
    quiz: dict[_Candidate, Question] = {}

    def clashes(question: str, key: str) -> bool:
        return writer.checked and any(_clash(question, key, other) for other in quiz.values())

    def suits(request: Request, question: str) -> bool:
        if clashes(question, request.answer):
            return False
        return request.given or standards.are_met(question, request, alone)

    while waiting and len(quiz) < count:
        batch = _next_batch(waiting, list(quiz), part_size, min(count - len(quiz), writer.batch))
        waiting = [candidate for candidate in waiting if candidate not in batch]
        questions = writer.write([candidate.request for candidate in batch], suits)
        for candidate, found in zip(batch, questions, strict=True):
            if found and not found.failed_check and not clashes(found.question, found.answer):
                quiz[candidate] = found
                yield candidate.at, found
                if writer.checked:
                    waiting = _still_open(waiting, candidate, _stems(found.question))


def _ranked(requests: Sequence[Request]) -> list[_Candidate]:
    """The requests, best first, with at most `TRIES` proposed answers on a topic."""
    candidates = []
    for at, request in enumerate(requests):
        proposal = request.proposal
        tier = 0 if request.given else 1 if proposal.marked else 2 if proposal.term else 3
        key, topic = _stems(request.answer), _stems(proposal.term or request.answer)
        candidates.append(_Candidate(at, request, key, topic, _stems(request.sentence.text), tier))
    sentences = {one.sentence for one in candidates}
    times = Counter(one.key for one in candidates) | Counter(
        f" {stem} " for s in sentences for stem in set(s.split())
    )
    definitions = {one.sentence for one in candidates if one.request.proposal.kind == "term"}
    for one in candidates:
        # Such a key would stand in other questions, so a term is better asked the other way round.
        defines_others = one.request.proposal.term and sum(one.key in found for found in definitions) > 1
        one.doubts = _doubts(one.request) + 2 * bool(defines_others or times[one.key] > COMMON)
        if one.tier == 2 and times[one.topic] > max(COMMON, len(sentences) / 4):
            one.tier = 3  # it is what the whole lesson is about, and "Iron is a metal" defines nothing
    ranked, tries = [], Counter[str]()
    for candidate in sorted(candidates, key=lambda candidate: (candidate.tier, candidate.doubts)):
        tries[candidate.topic] += 1
        if tries[candidate.topic] <= TRIES or candidate.request.given:
            ranked.append(candidate)
    return ranked


def _doubts(request: Request) -> int:
    """How many reasons there are to expect a poor question for an answer, or one not worth asking."""
    kind, sentence, answer = request.proposal.kind, request.sentence, request.example.answer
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
    is_worked_example = bool(_SUPPOSING.search(f"{request.earlier} {sentence.text}"))
    return sum(doubts) + 2 * bool(_DEPENDENT.search(sentence.text)) + 4 * is_worked_example


def _next_batch(
    waiting: list[_Candidate], quiz: list[_Candidate], part_size: float, size: int
) -> list[_Candidate]:
    """The `size` best candidates, of which no two share a sentence or a topic.

    The text has a part for each question wanted. Each question that a part has counts as a doubt on the rest.
    """
    batch: list[_Candidate] = []
    asked_in = Counter(candidate.at // part_size for candidate in quiz)
    while waiting and len(batch) < size:
        cheapest = min(waiting, key=lambda one: (one.tier, one.doubts + asked_in[one.at // part_size]))
        best = next(one for one in waiting if one.topic == cheapest.topic)  # the sentence that defines it
        batch.append(best)
        asked_in[best.at // part_size] += 1
        # A lower tier waits, since it could give away a term whose second try is still to come.
        apart = (one for one in waiting if one.topic != best.topic and one.sentence != best.sentence)
        waiting = [one for one in apart if one.tier == best.tier]
    return batch


def _still_open(waiting: list[_Candidate], asked: _Candidate, question: str) -> list[_Candidate]:
    """The candidates that are on another topic than the one just `asked`, and that it does not give away."""
    for candidate in waiting:
        if asked.key in candidate.sentence:  # so its question is likely to give that key away
            candidate.doubts += 3
    return [one for one in waiting if one.topic != asked.topic and one.key not in question]


def _clash(question: str, key: str, other: Question) -> bool:
    """Whether two questions ask the same thing, or either holds the other's key."""
    question, key, other_question, other_key = map(_stems, (question, key, other.question, other.answer))
    if key == other_key or question == other_question or key in other_question or other_key in question:
        return True
    own, others = set((question + key).split()), set((other_question + other_key).split())
    return len(own & others) >= SAME * len(own | others)


def _stems(text: str) -> str:
    """The content words of `text` less a plural's "s", each between spaces, so that `in` finds a phrase."""
    telling = [word for word in words(text) if word not in STOP_WORDS] or words(text)
    return f" {' '.join(word.removesuffix('s') for word in telling)} "
