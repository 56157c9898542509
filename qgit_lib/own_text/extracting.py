"""The relations of a file with one sentence a line, for `qgit relations`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import TextIO

from qgit_lib import parsing
from qgit_lib.disk import end_lines_at_line_feeds
from qgit_lib.errors import QgitError
from qgit_lib.experiments.tools.tagger import TaggedSentence, Tagger
from qgit_lib.own_text import asserted
from qgit_lib.own_text.readers import english
from qgit_lib.own_text.readers.files import named_format
from qgit_lib.relations import Relation

MAX_TOKENS = 400
MAX_LINE = 10_000  # characters; checked first, so that no endless line is held in memory or tokenised
BATCH = 64


@dataclass(frozen=True)
class Line:
    """A line, numbered from 1, with its tokens and relations or else the `error` that stopped it."""

    number: int
    text: str = ""
    words: Sequence[str] = ()
    relations: Sequence[Relation] = ()
    error: str | None = None

    def record(self) -> dict[str, object]:
        """The line as `qgit relations` prints it."""
        if self.error:
            return {"id": str(self.number), "error": self.error}
        relations = []
        for relation in self.relations:
            subject, predicate, *arguments = relation.texts(self.words)
            relations.append(
                {"subject": subject, "predicate": predicate, "arguments": arguments}
                | {"confidence": relation.confidence, "positions": relation.phrases}
            )
        return {"id": str(self.number), "sentence": self.text, "tokens": self.words, "relations": relations}


def extract_file(path: str, tokenized: bool = False, tagger: Tagger | None = None) -> Iterator[Line]:
    """The lines of a UTF-8 file, or of standard input for "-", in order. Blank lines are skipped.

    The relations are the `tagger`'s, or without one the rules'.
    """
    if kind := named_format(path):
        raise QgitError(
            f"{path} is {kind}. Relations are extracted from plain text, with one sentence a line."
        )
    # An undecodable byte becomes a surrogate, so that it fails its own line and not the file.
    source = 0 if path == "-" else path
    with open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=source != 0) as file:  # noqa: PTH123
        end_lines_at_line_feeds(file)
        empty = True
        for batch in batched(_read(file, path), BATCH):
            empty = False
            yield from _extract_batch(batch, tokenized, tagger)
    if empty:
        raise QgitError(f"{path} has no sentences.")


def _read(file: TextIO, name: str) -> Iterator[Line]:
    for number, text in enumerate(iter(lambda: file.readline(MAX_LINE + 2), ""), 1):
        if number == 1 and "\0" in text:  # UTF-16 or a binary file, in which every line would fail
            raise QgitError(f"{name} is not UTF-8 text. Save it as UTF-8, with one sentence a line.")
        if len(text.rstrip("\r\n")) > MAX_LINE:
            while text and not text.endswith("\n"):
                text = file.readline(MAX_LINE)
            yield Line(number, error=f"The line is past the limit of {MAX_LINE:,} characters.")
        elif re.search("[\0\udc80-\udcff]", text):
            yield Line(number, error="The line has a NUL or bytes that are not UTF-8. Save it as UTF-8 text.")
        elif text.strip():
            yield Line(number, text.strip())


def _extract_batch(batch: Sequence[Line], tokenized: bool, tagger: Tagger | None) -> Iterator[Line]:
    lines = [_tokenised(line, tokenized) for line in batch]
    texts = [parsing.straight_quotes(line.text) for line in lines if not line.error]
    docs = (
        parsing.parse_tokens(map(str.split, texts), one_sentence=True) if tokenized else parsing.parse(texts)
    )
    by_rules = (asserted.extract(doc[:]) for doc in docs)
    found = iter(tagger(list(map(TaggedSentence.of, docs)))) if tagger else by_rules
    for line in lines:
        yield line if line.error else replace(line, relations=next(found))


def _tokenised(line: Line, tokenized: bool) -> Line:
    if english.is_foreign(line.text):
        return Line(line.number, error=english.NOT_ENGLISH)
    words = line.text.split()
    if not tokenized:  # the parser reads straight quotes, and the output keeps the line's own
        doc = parsing.tokenise(parsing.straight_quotes(line.text))
        starts = parsing.offsets(line.text, doc)
        words = [line.text[start : start + len(token)] for start, token in zip(starts, doc, strict=True)]
    if len(words) > MAX_TOKENS:
        count = f"The line has {len(words):,} tokens; the limit is {MAX_TOKENS}."
        return Line(line.number, error=f"{count} Put one sentence on each line.")
    return replace(line, words=words)
