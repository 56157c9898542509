"""A runnable companion to Li et al. 2019 and Lee et al. 2016.

The names in `__all__` are the Python API. Each function imports what it needs when it is called, so spaCy,
torch and the models load only then.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, SupportsIndex

from qgit_lib.errors import QgitError, QgitWarning

if TYPE_CHECKING:
    from qgit_lib.own_text.results import Extraction, Extractions, Occurrences, Question, Questions, Scores

__version__ = "0.4.0"
__all__ = [
    "Extraction",
    "Extractions",
    "Occurrences",
    "QgitError",
    "QgitWarning",
    "Question",
    "Questions",
    "Scores",
    "ask",
    "classify_it",
    "extract_relations",
    "score",
    "score_split",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from qgit_lib.own_text import results

    return getattr(results, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def ask(
    text: str,
    answer: str | None = None,
    *,
    answer_start: int | None = None,
    each_relation: bool = False,
    max_answers: int = 5,
    model: str | Path | None = None,
    base: str | Path | None = None,
    stand_alone: bool = False,
    relation: str | None = None,
    top: int | None = None,
    count: int | None = None,
    terms: Iterable[str] = (),
    checks: bool = True,
    device: str = "auto",
) -> "Questions":
    """Ask about `answer` in `text`, or with none about up to `max_answers` proposed answers a sentence.

    `answer_start` chooses among an answer's occurrences. `count` drafts a quiz of that many questions, which
    are whole sentences with a blank: their `model` is "written-out", with no `score`. `top` gives that many
    of the model's questions, to be read beside the text. `terms` are asked about first.
    `model` is "flan-t5" (the default, which downloads its base once), "t5", "to-the-point", a run's name, a
    run's folder or a weights file. `base` is a folder with a copy of a T5's base.
    `each_relation` gives one question for each relation that holds the answer, and `relation`, such as
    "Ana; opened; the bakery", is one of your own. With either, the default model is "to-the-point".
    Without `checks`, the model's best question is kept as it is; `stand_alone` then prefers one that does not
    lean on an "it". `device` is "auto", "cpu", "cuda" or "cuda:N".
    """
    _check(text)
    if not isinstance(answer, str | None):
        raise QgitError(f"The answer must be a str, not {type(answer).__name__}.")
    if answer is None and answer_start is not None:
        raise QgitError("answer_start goes with an answer.")
    if not isinstance(answer_start, SupportsIndex | None):
        raise QgitError(f"answer_start must be an int, not {answer_start!r}.")
    if relation is not None and (answer is None or not isinstance(relation, str)):
        raise QgitError("relation is a str, and goes with an answer.")
    marked = tuple(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else None
    if marked is None or not all(isinstance(term, str) for term in marked):
        raise QgitError('terms is a list of str, such as ["osmosis"].')
    from qgit_lib.own_text.asking.rows import ask_rows
    from qgit_lib.own_text.readers.records import Row
    from qgit_lib.own_text.results import Questions

    results = ask_rows(
        [Row("", text, answer, answer_start, terms=marked)],
        model,
        each_relation=each_relation,
        max_answers=max_answers,
        base=base,
        stand_alone=stand_alone,
        relation=relation,
        top=top,
        count=count,
        checks=checks,
        device=device,
    )
    questions = []
    for row, question in results:
        if question is None:
            raise QgitError(row.error)
        questions.append(question)
    return Questions(questions)


def classify_it(
    text: str, *, model: str | Path | None = None, base: str | Path | None = None, device: str = "auto"
) -> "Occurrences":
    """Label each "it" in `text` as nominal, other, non-referential or error.

    `model` is "roberta" (the default), "features" or a classifier's file. "roberta" downloads roberta-base
    once, unless `base` is a folder that holds it.
    """
    _check(text)
    from qgit_lib.it.classifier import classify
    from qgit_lib.own_text.results import Occurrences

    found = Occurrences(classify(text, model, base, device))
    found.text = text
    return found


def extract_relations(text: str) -> "Extractions":
    """The n-ary relations of each sentence of `text`."""
    _check(text)
    from qgit_lib.own_text.passages import parse_contexts
    from qgit_lib.own_text.results import Extraction, Extractions

    (passage,) = parse_contexts([text])
    found = []
    for first in passage.breaks[:-1]:
        sentence = passage.sentence(range(first, first + 1))
        words = tuple(token.text for token in sentence.span)
        for relation in sentence.relations:
            subject, predicate, *arguments = relation.texts(words)
            parts = subject, predicate, tuple(arguments)
            found.append(Extraction(sentence.text, *parts, relation.confidence, words, relation))
    return Extractions(found)


def score(
    predictions: Iterable[str],
    references: Iterable[str | Sequence[str]],
    sources: Iterable[str] | None = None,
) -> "Scores":
    """Score aligned questions, raw or tokenised. With their source sentences, also grouped by those.

    `references[i]` is the reference of `predictions[i]`, or a list of several.
    """
    if any(isinstance(texts, str | Path | Mapping) for texts in (predictions, references, sources)):
        raise QgitError("score takes lists of texts. For a file or a dictionary by id, call score_split.")
    from qgit_lib.own_text.scoring import score_aligned

    references = list(references)
    if not references:
        raise QgitError("There are no references.")
    return score_aligned(list(predictions), references, sources)


def score_split(predictions: str | Path | Mapping[str, str], split: str = "du") -> "Scores":
    """Score a file of `id` and `question`, or questions by id, on the whole test set of "du" or "zhou"."""
    from qgit_lib.own_text.scoring import score_on_split

    return score_on_split(predictions, split)


def _check(text: str) -> None:
    if not isinstance(text, str):
        raise QgitError(f"The text must be a str, not {type(text).__name__}.")
    from qgit_lib.own_text.batches import why_unusable

    if reason := why_unusable(text):
        raise QgitError(reason)
