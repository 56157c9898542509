"""A runnable companion to Li et al. 2019 and Lee et al. 2016.

The names in `__all__` are the Python API. spaCy, torch and the models load at the first call that needs them.
"""

import importlib
from typing import TYPE_CHECKING

from qgit_lib.errors import QgitError, QgitWarning

if TYPE_CHECKING:
    from qgit_lib.api import ask, classify_it, extract_relations, score, score_split
    from qgit_lib.questions.asking.question import Question
    from qgit_lib.results import Extraction, Extractions, Occurrences, Questions, Scores

__version__ = "0.1.0"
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
    return getattr(importlib.import_module(f"{__name__}.{'api' if name.islower() else 'results'}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
