"""Li et al.'s Figure 3, redrawn."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from qgit_lib.report.style import COLOURS

SENTENCE, RELATION, SHARED = COLOURS[0], COLOURS[1], COLOURS[6]

# Each box's centre, text and colour.
BOXES = {
    "S": (1, 0, "sentence\nword, POS, NER, answer", SENTENCE),
    "W": (5, 0, "previous word\n$w_t$", SHARED),
    "M": (9, 0, "relation\nword, answer", RELATION),
    "hs": (1, 1, "BiLSTM encoder\n$h^s_i$", SENTENCE),
    "u": (5, 1, "LSTM decoder (Eq. 2)\n$u_t$", SHARED),
    "hm": (9, 1, "BiLSTM encoder\n$h^m_i$", RELATION),
    "as": (1, 2, "attention\n$a^s_t$, $c^s_t$", SENTENCE),
    "am": (9, 2, "attention\n$a^m_t$, $c^m_t$", RELATION),
    "c": (5, 2.5, "gate $g_t$ (Eq. 3 to 5)\n$c_t$, $h_t$", SHARED),
    "PS": (1, 3.6, "copy from the sentence\n$P_S$", SENTENCE),
    "PV": (5, 3.6, "generate (Eq. 6)\n$P_V$", SHARED),
    "PM": (9, 3.6, "copy from the relation\n$P_M$", RELATION),
    "P": (5, 4.7, "gates $g^v_t$ and $g^c_t$ (Eq. 7)\n$P(w)$", SHARED),
}
ARROWS = "S-hs W-u M-hm hs-as hm-am u-as u-am u-c as-c am-c as-PS c-PV am-PM PS-P PV-P PM-P"


def model_diagram() -> Figure:
    figure, ax = plt.subplots(figsize=(7.5, 4.8))
    ax.set(xlim=(-0.8, 10.8), ylim=(-0.45, 5.15))
    ax.axis("off")
    frames = {}
    for name, (x, y, text, colour) in BOXES.items():
        style = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": colour, "lw": 2}
        frames[name] = ax.text(x, y, text, ha="center", va="center", bbox=style).get_bbox_patch()
    figure.draw_without_rendering()  # the arrows stop at the boxes, which have no size until they are drawn
    for start, end in (arrow.split("-") for arrow in ARROWS.split()):
        arrow = {"arrowstyle": "-|>", "color": SHARED, "patchA": frames[start], "patchB": frames[end]}
        ax.annotate("", BOXES[end][:2], BOXES[start][:2], arrowprops=arrow, zorder=4)
    plt.close(figure)
    return figure
