"""`qgit score`: anyone's predictions under both protocols, and a paired test against a recorded run."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from qgit_lib.errors import QgitError

PROTOCOLS = {"per_question": "per question", "grouped": "grouped"}


def command(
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
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score questions with BLEU-1 to 4, METEOR and ROUGE-L, per question and grouped by sentence."""
    if split is not None and references is None:
        if sources is not None:
            raise QgitError("--sources goes with --references; a split has its own sentences.")
        result = _score_split(predictions, split, against)
    elif references is not None and split is None:
        if against is not None:
            raise QgitError("--against needs --split: runs are matched by id and resampled by article.")
        from qgit_lib.questions.scoring.files import read_aligned

        result = _summary(_measure(*read_aligned(predictions, references, sources)))
    else:
        raise QgitError("Give either --split du|zhou or --references FILE.")
    print(json.dumps(_without_nan(result)) if as_json else _as_text(result))


def _measure(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], sources: Sequence[str] | None = None
) -> dict[str, Any]:
    from qgit_lib.questions.scoring.scores import measure

    measured = {"per_question": measure(hypotheses, references)}
    if sources is not None:
        measured["grouped"] = measure(hypotheses, references, sources)
    return measured


def _summary(measured: dict[str, Any]) -> dict[str, Any]:
    scores = {
        protocol: measured[protocol].scores() if protocol in measured else None for protocol in PROTOCOLS
    }
    items = {protocol: len(statistics) for protocol, statistics in measured.items()}
    return scores | {"items": items, "signature": measured["per_question"].signature}


def _score_split(path: Path, split: str, against: str | None) -> dict[str, Any]:
    from qgit_lib.questions import squad
    from qgit_lib.questions.scoring.files import match, read_predictions

    # All that can be refused is refused before the test set is parsed, which is slow the first time.
    squad.files(split)
    pairs = read_predictions(path)
    ids = [item.id for item in squad.items(split, "test")]
    questions = {"ours": match(pairs, ids, path)}
    if against is not None:
        from qgit_lib.questions.runs import load_run

        recorded = load_run(against).predictions()
        pairs = list(zip(recorded["id"], recorded["question"], strict=True))
        questions["theirs"] = match(pairs, ids, f"The run {against}, to be compared on the {split} split,")

    from qgit_lib.questions.scoring.bootstrap import DRAWS, paired
    from qgit_lib.questions.splits import load_split

    test = load_split(split, "test").set_index("id").loc[ids].assign(**questions)
    kept = test[test["kept"]]
    ours = _measure(test["ours"], test["question"], test["sentence"])
    result = _summary(ours)
    result["filtered"] = _summary(_measure(kept["ours"], kept["question"], kept["sentence"]))
    result["signature"] += f"|split:{split}"
    del result["filtered"]["signature"]
    if against is not None:
        result["against"] = {"run": against, "draws": DRAWS, "articles": test["article"].nunique()}
        for protocol, theirs in _measure(test["theirs"], test["question"], test["sentence"]).items():
            comparison = paired(ours[protocol], theirs, test["article"]).assign(score=theirs.scores())
            result["against"][protocol] = comparison.to_dict("index")
    return result


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value


def _as_text(result: dict[str, Any]) -> str:
    metrics = list(result["per_question"])

    def line(label: str, items: str, values: Sequence[Any], form: str) -> str:
        cells = ("n/a" if value != value else format(value, form) for value in values)
        return f"{label:<24}{items:>7}" + "".join(f"{cell:>9}" for cell in cells)

    lines = [line("", "items", metrics, "")]
    for suffix, part in (("", result), (", filtered", result.get("filtered", {}))):
        for protocol, items in part.get("items", {}).items():
            lines.append(
                line(PROTOCOLS[protocol] + suffix, f"{items:,}", list(part[protocol].values()), ".2f")
            )
    if against := result.get("against"):
        method = f"paired bootstrap, {against['draws']:,} draws of {against['articles']} articles, unfiltered"
        lines += ["", f"Against {against['run']} ({method})"]
        for protocol, name in PROTOCOLS.items():
            for key, label, form in (
                ("score", f"{name}, that run", ".2f"),
                ("difference", "  yours less that run", "+.2f"),
                ("low", "  95% interval from", "+.2f"),
                ("high", "  95% interval to", "+.2f"),
                ("p", "  p, two-sided", ".3f"),
            ):
                lines.append(line(label, "", [against[protocol][metric][key] for metric in metrics], form))
    return "\n".join([*lines, "", result["signature"]])
