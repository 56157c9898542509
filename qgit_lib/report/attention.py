"""One picture of a question being written: both attentions and the three gates, a row a word."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from qgit_lib.questions.inspection import Inspection
from qgit_lib.report.style import COLOURS

GATES_WIDTH = 9  # in columns of a heat map


def plot_inspection(seen: Inspection) -> None:
    """Draw whichever attentions and gates the system has. The answer's words are bold and orange."""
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
