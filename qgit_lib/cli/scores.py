"""The command that scores users' own questions."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from qgit_lib.errors import QgitError

PROTOCOLS = {"per_question": "per question", "grouped": "grouped"}
COVERS = {  # by whether the test allows for seeds
    True: "The test covers the choice of articles, and of one training seed on each side.",
    False: "The test covers the choice of articles alone. Two seeds of one model can pass it.",
}


def score(
    predictions: Annotated[
        Path, typer.Argument(help="With --split, a table of id and question; otherwise one question a line.")
    ],
    split: Annotated[str | None, typer.Option(help="Score against the test set of du or zhou.")] = None,
    references: Annotated[
        list[Path] | None, typer.Option(help="One reference for each line. Repeat it for several.")
    ] = None,
    sources: Annotated[Path | None, typer.Option(help="One sentence for each line, to group by.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="RUN", help="A recorded run's name or folder, for a paired test.")
    ] = None,
    seeds: Annotated[bool, typer.Option(help="With --against: allow for the luck of training seeds.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score questions with BLEU-1 to 4, METEOR and ROUGE-L, per question and grouped by sentence."""
    from qgit_lib.own_text import scoring

    if split is not None and references is None:
        if sources is not None:
            raise QgitError("--sources goes with --references; a split has its own sentences.")
        result = scoring.score_on_split(predictions, split, against, seeds)
    elif references is not None and split is None:
        if against is not None:
            raise QgitError("--against needs --split: runs are matched by id and resampled by article.")
        result = scoring.score_aligned(*scoring.read_aligned(predictions, references, sources))
    else:
        raise QgitError("Give either --split du|zhou or --references FILE.")
    print(json.dumps(_without_nan(result)) if as_json else _table(result))


def _without_nan(value: Any) -> Any:
    """A result with None for each NaN, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _without_nan(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value


def _table(result: dict[str, Any]) -> str:
    metrics = list(result["per_question"])
    lines = [_line("", "items", metrics, "")]
    for suffix, part in (("", result), (", filtered", result.get("filtered", {}))):
        for protocol, items in part.get("items", {}).items():
            lines.append(_line(PROTOCOLS[protocol] + suffix, f"{items:,}", part[protocol].values(), ".2f"))
    if against := result.get("against"):
        method = f"paired bootstrap, {against['draws']:,} draws of {against['articles']} articles, unfiltered"
        lines += ["", f"Against {against['run']} ({method})", COVERS[against["seeds"]]]
        for protocol, name in PROTOCOLS.items():
            for key, label, form in (
                ("score", f"{name}, that run", ".2f"),
                ("difference", "  yours less that run", "+.2f"),
                ("low", "  95% interval from", "+.2f"),
                ("high", "  95% interval to", "+.2f"),
                ("p", "  p, two-sided", ".3f"),
            ):
                lines.append(_line(label, "", [against[protocol][metric][key] for metric in metrics], form))
    return "\n".join([*lines, "", result["signature"]])


def _line(label: str, items: str, values: Iterable[Any], form: str) -> str:
    cells = ("n/a" if value != value else format(value, form) for value in values)
    return f"{label:<24}{items:>7}" + "".join(f"{cell:>9}" for cell in cells)
