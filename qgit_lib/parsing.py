"""The one spaCy pipeline. spaCy is slow to import, so that waits until something is parsed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from qgit_lib.errors import QgitError

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

MODEL = "en_core_web_lg"
MAX_CHARACTERS = 1_000_000
_STRAIGHT = str.maketrans("’‘ʼ“”", "'''\"\"")


@cache
def pipeline() -> "Language":
    """The English model, keeping hyphenated words whole as the Penn Treebank and both papers do."""
    import spacy

    try:
        nlp = spacy.load(MODEL)
    except OSError as error:
        raise QgitError(
            f"The spaCy model {MODEL} is missing. Install it with: python -m spacy download {MODEL}"
        ) from error
    # spaCy's two hyphen rules give way to rules for dashes, and for brackets as in "1990.[citation needed]".
    defaults = map(str, nlp.Defaults.infixes or ())
    infixes = [rule for rule in defaults if "-|–|—" not in rule and r"\-\*" not in rule]
    infixes += [r"--+|[–—]", r"\.(?=\[)", r"[\[\]()]"]
    nlp.tokenizer.infix_finditer = spacy.util.compile_infix_regex(infixes).finditer  # type: ignore[union-attr]
    return nlp


def by_frequency() -> Iterator[str]:
    """The words that have a vector, commonest first. That is the order of spaCy's keys, not of its rows."""
    known = pipeline().vocab
    return (known.strings[key] for key in known.vectors.key2row)


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise QgitError(f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")


def straight_quotes(text: str) -> str:
    """`text` with the straight quotes and apostrophes that the models learnt from. Offsets are kept."""
    return text.translate(_STRAIGHT)


def tokenise(text: str) -> "Doc":
    """The tokens of `text`, with none for white space. A blank line starts a sentence."""
    from spacy.tokens import Doc

    check_length(text)
    nlp = pipeline()
    words: list[str] = []
    spaces: list[bool] = []
    starts: list[bool | int | None] = []
    for paragraph in re.split(r"\n\s*\n", text):
        for token in nlp.tokenizer(" ".join(paragraph.split()) + " "):
            if not token.is_space:
                words.append(token.text)
                spaces.append(bool(token.whitespace_))
                starts.append(True if token.i == 0 else None)
    return Doc(nlp.vocab, words=words, spaces=spaces, sent_starts=starts)


def offsets(text: str, doc: "Doc") -> list[int]:
    """Where each token of `doc` starts in the `text` that it was made from."""
    found, end = [], 0
    for token in doc:
        found.append(text.index(token.text, end))
        end = found[-1] + len(token)
    return found


def parse(texts: Iterable[str]) -> Iterator["Doc"]:
    """Tokenise, tag and parse raw texts."""
    return pipeline().pipe(map(tokenise, texts), batch_size=64)


def parse_tokens(texts: Iterable[Sequence[str]], one_sentence: bool = False) -> Iterator["Doc"]:
    """Tag and parse texts that come as tokens. With `one_sentence`, the parser may not split them."""
    from spacy.tokens import Doc

    nlp = pipeline()

    def document(words: Sequence[str]) -> Doc:
        starts: list[bool | int | None] = [i == 0 for i in range(len(words))]
        return Doc(nlp.vocab, words=list(words), sent_starts=starts if one_sentence else None)

    return nlp.pipe(map(document, texts), batch_size=64)
