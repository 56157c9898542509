"""The frozen RoBERTa encoder's states around each "it"."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from qgit_lib import cache
from qgit_lib.errors import QgitError, progress
from qgit_lib.it.corpus import ATTACHED
from qgit_lib.pretrained import hub

type Marked = tuple[str, Sequence[int]]  # a text, and the offset of each "it" in it, ascending

BASE = "FacebookAI/roberta-base"
SHAPE = (12, 768)  # its layers and their width
WINDOW = 384  # tokens
MARGIN = 96  # in a longer text, an "it" has at least this many tokens on each side, where the text has them
PIPELINE = 1  # raised by hand when a text's states change, which makes the cache and the recorded run stale
VIEWS = (
    "it",  # the pronoun's own state
    "next",  # the next token's
    "previous",
    "following",  # the mean of the next eight
    "preceding",
    "pronouns",  # the mean of every "it" that is read from the window
    "window",  # the mean of all its tokens
)


def straightened(text: str) -> str:
    """With the corpus's straight quotes and no lone surrogate, which tokenisers refuse. Offsets are kept."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text).translate(str.maketrans("’‘`´“”", "''''\"\""))


def _plain(text: str, starts: Sequence[int]) -> Marked:
    """The text without the differences that editors make: line breaks, curly quotes and composed accents."""
    text = straightened(text)
    pieces = [text[a:b].replace("\ufeff", "") for a, b in pairwise([0, *starts, len(text)])]
    pieces = [re.sub(r"\s+", " ", unicodedata.normalize("NFC", piece)) for piece in pieces]
    pieces[0], pieces[-1] = pieces[0].lstrip(), pieces[-1].rstrip()
    return "".join(pieces), list(accumulate(map(len, pieces[:-1])))


def windows(length: int, places: Sequence[int]) -> Iterator[tuple[range, list[int]]]:
    """Windows on a text of `length` tokens, each with the `places` that are read from it."""
    done = 0
    while done < len(places):
        start = max(0, min(places[done] - MARGIN, length - WINDOW))
        stop = min(start + WINDOW, length)
        inside = [p for p in places[done : done + WINDOW] if stop == length or p < stop - MARGIN]
        yield range(start, stop), inside
        done += len(inside)


@dataclass(frozen=True, eq=False)
class Roberta:
    """The frozen encoder with its tokeniser."""

    tokeniser: Any
    network: Any

    def states(self, text: str, starts: Sequence[int]) -> Iterator[np.ndarray]:
        """For each "it" in turn, an array (views, layers, width)."""
        text, starts = _plain(text, starts)
        encoding = self.tokeniser(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        ids, ends = encoding["input_ids"], [end for _, end in encoding["offset_mapping"]]
        for window, inside in windows(len(ids), np.searchsorted(ends, starts, side="right").tolist()):
            states = self._run(ids[window.start : window.stop])
            at = [1 + place - window.start for place in inside]
            shared = states[at].mean(0), states.mean(0)
            for i in at:
                sides = states[i + 1 : i + 9].mean(0), states[max(i - 8, 0) : i].mean(0)
                yield np.stack([states[i], states[i + 1], states[i - 1], *sides, *shared])

    def _run(self, ids: list[int]) -> np.ndarray:
        """(1 + tokens + 1, layers, width)"""
        import torch

        row = torch.tensor(
            [[self.tokeniser.bos_token_id, *ids, self.tokeniser.eos_token_id]], device=self.network.device
        )
        with torch.inference_mode():
            output = self.network(row, output_hidden_states=True)
        return torch.stack(output.hidden_states[1:], dim=2)[0].cpu().numpy()


@lru_cache(maxsize=1)
def load_roberta(base: str | Path = BASE, device: str = "auto") -> Roberta:
    """roberta-base, by name or from a folder."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    from qgit_lib.devices import find_device

    where = find_device(device)
    config = hub.from_pretrained(AutoConfig, base)
    if config.model_type != "roberta" or (config.num_hidden_layers, config.hidden_size) != SHAPE:
        raise QgitError(f"{base} is not a copy of {BASE}, whose states the classifier reads.")
    tokeniser = hub.from_pretrained(
        AutoTokenizer, base, split_special_tokens=True
    )  # "<mask>" in a text is text
    network = hub.from_pretrained(AutoModel, base, dtype="float32", add_pooling_layer=False).requires_grad_(
        False
    )
    if base != BASE:
        hub.check_copy(network, base, BASE)
    return Roberta(tokeniser, network.to(where))


def encoded(texts: Sequence[Marked], base: str | Path = BASE, device: str = "auto") -> np.ndarray:
    """The states of every "it" of `texts`, cached: (instances, views, layers, width)."""

    def write(path: Path) -> None:
        encoder = load_roberta(base, device)
        found = (encoder.states(*text) for text in progress(texts, "Encoding", unit="doc"))
        np.save(path, np.array([state.astype(np.float16) for states in found for state in states]))

    return np.load(cache.derived("it-states.npy", [texts, str(base), PIPELINE], write), mmap_mode="r")


_TREEBANK = {"``": '"', "''": '"', "-LRB-": "(", "-RRB-": ")", "-LCB-": "(", "-RCB-": ")"}


def untokenised(words: Sequence[str], positions: Sequence[int]) -> Marked:
    """A corpus's tokens as people write them, which is what the encoder has read and what users give."""
    pieces, quoted, glued = [], False, True
    for before, token in pairwise(["", *words]):
        word = _TREEBANK.get(token, token)
        opens = token == "``" or (token == '"' and not quoted)
        its = (before.lower(), word.lower()) == ("it", "s")
        leftward = its or ATTACHED.fullmatch(word) or (word == '"' and not opens)
        pieces.append(word if glued or leftward else f" {word}")
        quoted = opens if word == '"' else quoted
        glued = opens or word in ("(", "[", "$")
    ends = list(accumulate(map(len, pieces)))
    return "".join(pieces), [ends[i] - len(words[i]) for i in positions]
