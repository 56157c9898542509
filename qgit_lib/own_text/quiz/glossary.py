"""Questions on a glossary's entries, each of which already holds a faithful question and a whole key."""

import re
from collections.abc import Iterator, Sequence

from qgit_lib.own_text.quiz.choosing import Asked, spread, stems
from qgit_lib.own_text.readers.records import Row
from qgit_lib.own_text.results import Question

TELLING = range(4, 21)  # content words of a definition that can stand in a question and pick out its term
LONGEST_KEY = 60  # words
_OTHER_FORM = r"(?i)^\((plural|singular|pl|sing|also|abbr\w*)\b[^)]*\) "  # which would give the term away


def questions(glossary: Sequence[tuple[str, str]], count: int) -> Iterator[Asked]:
    """For each entry, a question with the term as its key if it can have one, and one with the definition."""
    entries = [stems(f"{term} {definition}") for term, definition in glossary]
    for term, definition in spread(glossary, count):
        row, key = Row("glossary", f"{term}: {definition}"), stems(term)
        meaning = re.sub(_OTHER_FORM, "", definition)
        start, meaning = len(row.text) - len(meaning), meaning.removesuffix(".")
        telling = stems(meaning).split()
        hints = set(key.split()[:-1] or key.split()) & set(telling)  # "Erie Canal" may be "a canal that ..."
        if len(telling) in TELLING and not hints and sum(key in entry for entry in entries) < 2:
            wording = f"Which term is defined as “{meaning}”?"
            if re.fullmatch(r"(?i)(an?|the) [^;.]*", meaning):
                wording = f"What is the term for {meaning[0].lower()}{meaning[1:]}?"
            yield row, Question(row.text, term, 0, "", wording)
        if len(meaning.split()) <= LONGEST_KEY:
            yield row, Question(row.text, meaning, start, "", f"What is meant by “{term}”?")
