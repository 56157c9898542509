"""The one spaCy pipeline. spaCy is imported only when something is parsed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

from qgit_lib.errors import QgitError

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

MODEL = "en_core_web_lg"
MAX_CHARACTERS = 1_000_000
_STRAIGHT = str.maketrans("’‘ʼ“”", "'''\"\"")


def load(model: str) -> "Language":
    """One of spaCy's models, as it comes."""
    import spacy

    try:
        return spacy.load(model)
    except OSError as error:
        raise QgitError(
            f"The spaCy model {model} is missing. Install it with: python -m spacy download {model}"
        ) from error


@cache
def pipeline() -> "Language":
    """The English model, keeping hyphenated words whole as the Penn Treebank and both papers do."""
    import spacy

    nlp = load(MODEL)
    # spaCy's two hyphen rules give way to rules for dashes, and for brackets as in "1990.[citation needed]".
    defaults = map(str, nlp.Defaults.infixes or ())
    infixes = [rule for rule in defaults if "-|–|—" not in rule and r"\-\*" not in rule]
    infixes += [r"--+|[–—]", r"\.(?=\[)", r"[\[\]()]"]
    nlp.tokenizer.infix_finditer = spacy.util.compile_infix_regex(infixes).finditer  # type: ignore[union-attr]
    return nlp


def check_length(text: str) -> None:
    """Refuse a text of more than `MAX_CHARACTERS`."""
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


def words(text: str) -> tuple[str, ...]:
    """The texts of the tokens that `tokenise` gives."""
    return tuple(token.text for token in pipeline().tokenizer(" ".join(text.split())) if not token.is_space)


def offsets(text: str, tokens: Iterable[object]) -> list[int]:
    """Where each of the `tokens` of `text` starts in it, whether their quotes are straight or curly."""
    found, end, text = [], 0, straight_quotes(text)
    for token in map(str, tokens):
        found.append(text.index(straight_quotes(token), end))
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


def in_threads[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """`map(work, jobs)` for work that parses.

    Half of parsing is matrix products, which free the interpreter's lock. A third thread would only wait.
    """
    import torch  # which spaCy has loaded, and which knows how many cores may be used

    pipeline()  # here, or each thread would load one
    with ThreadPoolExecutor(min(2, torch.get_num_threads())) as pool:
        yield from pool.map(work, jobs)


def by_frequency() -> Iterator[str]:
    """The words that have a vector, commonest first. That is the order of spaCy's keys, not of its rows."""
    known = pipeline().vocab
    return (known.strings[key] for key in known.vectors.key2row)
