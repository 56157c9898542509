"""The steps on either side of a model: parsing, extraction and scoring."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

from spacy.tokens import Span

from qgit_lib.parsing import parse
from qgit_lib.questions.scoring.scores import measure
from qgit_lib.relations.rules import extract


def prepare(job: dict[str, Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    """Each function returns how many things it did."""
    yield "parsing", lambda texts: sum(map(len, parse(texts))), [job["paragraphs"]]

    def extraction(sentences: list[Span]) -> int:
        return len(list(map(extract, sentences)))

    yield "extraction", extraction, [[sentence for doc in parse(job["paragraphs"]) for sentence in doc.sents]]

    calls = count()

    def scoring(references: list[str], meteor: bool) -> int:
        # Each question stands in for a prediction of the one before. The number keeps it out of every cache.
        number = next(calls)
        predictions = [f"{question} {number}" for question in references[1:] + references[:1]]
        statistics = measure(predictions, references, meteor=meteor)
        return 0 if meteor and "meteor:none" in statistics.signature else len(statistics)

    yield "overlap", partial(scoring, meteor=False), [job["questions"]]
    yield "meteor", partial(scoring, meteor=True), [job["questions"]]


def describe(job: dict[str, Any]) -> dict[str, Any]:
    return {}
