"""Watching a model write: its attentions and gates at each word."""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes

from qgit_lib.questions.batching import Batcher, encode
from qgit_lib.questions.examples import Example
from qgit_lib.questions.models import System
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.vocabulary import END, SPECIAL, START
from qgit_lib.report.plots import COLOURS


@dataclass(frozen=True, eq=False)
class Inspection:
    """Each array has a row for each of `steps`. A part that the system lacks is None."""

    example: Example
    question: list[str]
    a_s: np.ndarray | None  # (T, S) attention over `example.words`
    a_m: np.ndarray | None  # (T, M) attention over `relation`
    relation: list[str]  # what the second encoder read
    g: np.ndarray | None  # (T, H) Equation 3: the sentence's share of each unit; (T, 1) if fixed
    g_v: np.ndarray  # (T,) the probability of copying the word (for Hybrid, or of a question word)
    g_c: np.ndarray | None  # (T,) the probability that a copied word is from the sentence, not the relation

    @property
    def steps(self) -> list[str]:
        """The word that each step writes. The last one ends the question."""
        return [*self.question, SPECIAL[END]]


@torch.inference_mode()
def inspect(model: System, example: Example) -> Inspection | None:
    """A model's question, and the attentions and gates behind each of its words. T5 has none to show."""
    if not isinstance(model, QuestionModel):
        return None
    data = encode([example], model.vocabulary)
    question = model.predict(data)[0][0].words
    ids = {word: i for i, word in enumerate(model.vocabulary.words + data.extra_words)}
    memory, state = model.encode(next(Batcher(data, model.device)([np.array([0])])))
    previous = torch.tensor([[START, *(ids[word] for word in question)]], device=model.device)
    mixture, _ = model.decode(memory, state, previous)

    def part(name: str) -> np.ndarray | None:
        return mixture.inner[name][0].float().cpu().numpy() if name in mixture.inner else None

    g_c = part("g_c")
    reads_sentence_twice = model.config.system == "sentence-as-relation"
    return Inspection(
        example=example,
        question=question,
        a_s=part("a_s"),
        a_m=part("a_m"),
        relation=list(example.words) if reads_sentence_twice else example.relation_words,
        g=part("g"),
        g_v=1 - mixture.generate[0, :, 0].float().cpu().numpy(),
        g_c=None if g_c is None else g_c[:, 0],
    )


GATES_WIDTH = 9  # in columns of a heat map


def plot_inspection(seen: Inspection | None) -> None:
    """Draw whichever attentions and gates the system has. The answer's words are bold and orange."""
    if seen is None:
        return print("This model has no such maps or gates.")
    example = seen.example
    in_sentence = [i in example.answer for i in range(len(example.words))]
    in_relation = [piece in example.answer for piece in example.relation.pieces]
    if seen.relation != example.relation_words:
        in_relation = in_sentence
    maps = [
        (weights, list(words), marked, label)
        for weights, words, marked, label in (
            (seen.a_s, example.words, in_sentence, "sentence, attention $a^s$"),
            (seen.a_m, seen.relation, in_relation, "relation, attention $a^m$"),
        )
        if weights is not None
    ]
    widths = [max(len(words), 8) for _, words, _, _ in maps] + [GATES_WIDTH]
    size = min(2.5 + 0.17 * sum(widths), 40), 2.4 + 0.2 * len(seen.steps)
    figure, axes = plt.subplots(
        1, len(widths), figsize=size, width_ratios=widths, sharey=True, squeeze=False, layout="constrained"
    )
    *panels, gates = axes[0]
    for panel, (weights, words, marked, label) in zip(panels, maps, strict=True):
        image = panel.imshow(weights, vmin=0, vmax=1, cmap="Blues", aspect="auto")
        # Without parse_math, a user's "$5 or $6" would be read as TeX.
        panel.set_xticks(range(len(words)), words, rotation=90, parse_math=False)
        for tick, is_answer in zip(panel.get_xticklabels(), marked, strict=True):
            if is_answer:
                tick.set(color=COLOURS[3], fontweight="bold")
        panel.set_xlabel(label)
    if panels:
        figure.colorbar(image, ax=panels, location="top", shrink=0.4, aspect=30, label="attention")
    _gates(gates, seen)
    figure.set_label(f"Heat maps of attention, and the gates, at each word of: {' '.join(seen.question)}")
    axes[0, 0].set_yticks(range(len(seen.steps)), seen.steps, parse_math=False)
    axes[0, 0].set(ylabel="question word", ylim=(len(seen.steps) - 0.5, -0.5))


def _gates(axes: Axes, seen: Inspection) -> None:
    steps = np.arange(len(seen.steps))
    axes.plot(seen.g_v, steps, "o-", color=COLOURS[0], markersize=4, label="$g^v$: copy")
    if seen.g_c is not None:
        axes.plot(seen.g_c, steps, "s-", color=COLOURS[1], markersize=4, label="$g^c$: from sentence")
    if seen.g is not None:
        axes.plot(seen.g.mean(1), steps, "^-", color=COLOURS[2], markersize=4, label="$g$: sentence, mean")
    axes.set(xlim=(-0.05, 1.05), xticks=[0, 0.5, 1], xlabel="gate")
    axes.grid(axis="y")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), fontsize="small", borderaxespad=0.1)
