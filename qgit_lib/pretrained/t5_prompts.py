"""What a T5 reads: the sentence as it was written, with its answer marked.

`t5` also reads the relation, and `flan-t5` the sentences before.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from qgit_lib.pretrained.grounding import STAND_INS
from qgit_lib.questions.config import FlanConfig, T5Config
from qgit_lib.questions.examples import Example
from qgit_lib.relations import spell

_WORD = re.compile(r"\w+")


class Prompt(NamedTuple):
    """The sentence in three parts, the relation, and the sentences before."""

    before: str
    answer: str
    after: str
    relation: str
    earlier: str = ""

    @classmethod
    def of(cls, example: Example, sentence: str, earlier: str = "") -> "Prompt":
        """The prompt for an example, spaced as in `sentence`, the text that it was parsed from."""
        words, answer = example.words, example.answer
        parts = range(answer.start), answer, range(answer.stop, len(words))
        before, marked, after = spell(list(map(tuple, parts)), words, sentence)
        relation = "; ".join(filter(None, example.relation.texts(words, sentence, bare=True)))
        return cls(before, marked, after, relation, earlier)

    @property
    def source(self) -> str:
        """The part of the passage that the model sees."""
        return " ".join([self.earlier, self.before, self.answer, self.after])

    def text(self, config: T5Config) -> str:
        """What T5 reads."""
        marked = f"{self.before} * {self.answer} * {self.after}"
        if isinstance(config, FlanConfig):
            text = f"{self.earlier} {marked} Write a question whose answer is: {self.answer}"
        else:
            text = f"answer: {self.answer} context: {marked}"
            if config.relation:
                text += f" relation: {self.relation}"
        return " ".join(text.split())


@dataclass(frozen=True)
class Prompts:
    """Many examples as T5 reads them. A question is empty where there is none to learn or to score."""

    ids: list[str]
    prompts: list[Prompt]
    questions: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    def subset(self, kept: np.ndarray) -> "Prompts":
        """The examples where the mask `kept` is true."""
        return Prompts(*(list(compress(column, kept)) for column in vars(self).values()))


class Spelling(dict[int, str]):
    """T5's vocabulary lacks letters such as ñ and ō. They are folded on the way in and restored after.

    This is a table for `str.translate` that fills itself. `known` tells whether the tokeniser has a letter.
    """

    def __init__(self, known: Callable[[str], bool]) -> None:
        super().__init__({ord("<"): " "})  # so that no text can spell a special token
        self.known = known

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if not (letter.isspace() or self.known(letter)):
            parts = STAND_INS.get(letter) or unicodedata.normalize("NFKD", letter)
            letter = "".join(filter(self.known, parts))
        self[code] = letter
        return letter

    def fold(self, text: str) -> str:
        """`text` with the nearest known letter for each unknown one, or none if there is none."""
        return " ".join(text.translate(self).split())

    def restore(self, question: str, source: str) -> str:
        """`question` with each word that was folded in `source` spelt as it is there."""
        words = _WORD.findall(unicodedata.normalize("NFC", source))
        plain = set(words)
        originals = {self.fold(word): word for word in words if self.fold(word) not in plain}
        return _WORD.sub(lambda match: originals.get(match[0], match[0]), question)
