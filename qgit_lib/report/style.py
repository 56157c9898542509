"""One look for every plot."""

import matplotlib as mpl
from cycler import cycler

# Okabe and Ito's palette, which readers with the common kinds of colour blindness can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#666666", "#F0E442", "#000000"]


def use_style() -> None:
    """Set matplotlib's defaults. Call it once in a notebook."""
    mpl.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.axisbelow": True,
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 10,
            "figure.constrained_layout.use": True,
            "figure.dpi": 90,
            "figure.figsize": (7.5, 3.5),
            "font.size": 9.5,
            "grid.color": "#E5E5E5",
            "image.cmap": "cividis",
            "legend.frameon": False,
        }
    )
