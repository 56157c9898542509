"""The command that scores users' own questions."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from qgit_lib import corpora, disk
from qgit_lib.cli.options import Sample
from qgit_lib.errors import QgitError

if TYPE_CHECKING:
    from qgit_lib.own_text.comparing import Standings


def score(
    context: typer.Context,
    predictions: Annotated[
        list[str],
        typer.Argument(
            help="Your system, one for each seed: a table of id and question, or with --split a run. "
            "Against references in plain text: one question a line."
        ),
    ],
    split: Annotated[str | None, typer.Option(help="Score against the test set of du or zhou.")] = None,
    references: Annotated[
        list[Path] | None,
        typer.Option(help="Your test set, as a table or one question a line. Repeat it for several."),
    ] = None,
    sources: Annotated[Path | None, typer.Option(help="One sentence for each line, to group by.")] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="BASELINE",
            help="A recorded system such as to-the-point, a run or a file. Put commas between the seeds of "
            "one baseline, and repeat the option for another. 'LABEL: BASELINE' names its row.",
        ),
    ] = None,
    name: Annotated[str, typer.Option(help="What the table calls your system.", show_default=False)] = "",
    metric: Annotated[str, typer.Option(help="The one to test: B1, B2, B3, B4, MET or R-L.")] = "B4",
    grouped: Annotated[bool, typer.Option("--grouped", help="Compare by sentence, as Du et al. do.")] = False,
    all_rows: Annotated[bool, typer.Option("--all-rows", help="Compare without the paper's filter.")] = False,
    seeds: Annotated[bool, typer.Option(help="With --against: allow for the luck of training seeds.")] = True,
    preset: Annotated[
        str | None, typer.Option(help="Of the recorded systems. Default: compact, or smoke with --sample.")
    ] = None,
    sample: Sample = False,
    form: Annotated[
        Literal["text", "latex", "markdown", "json"] | None, typer.Option("--format", help="Default: text.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    figure: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also draw the comparison, as .pdf, .svg or .png.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--replace", help="Overwrite --figure's file.")] = False,
) -> None:
    """Score questions with BLEU-1 to 4, METEOR and ROUGE-L, and test them against baselines."""
    _check_together(predictions, context.meta["words"])
    if (split is None) == (references is None):
        raise QgitError("Give either --split du|zhou or --references FILE.")
    if split is not None and sources is not None:
        raise QgitError("--sources goes with --references; a split has its own sentences.")
    if references and grouped and not sources:
        raise QgitError("--grouped needs --sources, the sentences to group by.")
    if as_json and form not in (None, "json"):
        raise QgitError(f"Give --json or --format {form}, not both.")
    if figure and figure.suffix.lower() not in (".pdf", ".svg", ".png"):
        raise QgitError(f"The figure's name must end in .pdf, .svg or .png, and {figure} does not.")
    if figure and figure.exists() and not overwrite:
        raise QgitError(f"{figure} exists. Name another file, or add --replace to overwrite it.")
    from qgit_lib.own_text import comparing
    from qgit_lib.questions.evaluation import Evaluation, check_metric

    check_metric(metric)
    if split is None:
        standings = comparing.on_references(predictions, against or [], references or [], sources, name)
    else:
        if sample:
            corpora.use_sample()
        runs = Path("reports-sample", "runs") if corpora.on_sample() else None
        evaluation = Evaluation(split, preset or ("smoke" if runs else "compact"), runs)
        standings = comparing.on_split(predictions, against or [], evaluation, name)
    standings = replace(standings, grouped=grouped, filtered=standings.filtered and not all_rows, seeds=seeds)
    if as_json or form == "json":
        without_nan = json.loads(json.dumps(_result(standings)), parse_constant=lambda _: None)
        print(json.dumps(without_nan))
    else:
        print(_shown(standings, metric, form or "text"))
    if figure:
        from qgit_lib.report.standings import score_figure

        with disk.atomic(figure) as scratch:
            score_figure(standings, metric).savefig(scratch, dpi=300)


def _check_together(predictions: list[str], words: list[str]) -> None:
    """A shell turns `--against t*.csv` into several words, and all but the first would pass for seeds."""
    if not any(words[start : start + len(predictions)] == predictions for start in range(len(words))):
        raise QgitError(
            f"Your own files must stand together, but an option parts these: {' '.join(predictions)}. "
            "An option takes one word. Repeat it, or put commas between the seeds of one baseline."
        )


def _shown(standings: "Standings", metric: str, form: str) -> str:
    from qgit_lib.report.standings import protocol_table, score_table

    table = score_table(standings, metric)
    if form == "text":
        files = ", ".join(standings.yours.seeds)
        return f"{table}\n\nUnder each protocol, for {files}:\n{protocol_table(standings)}"
    return table.to_latex() if form == "latex" else table.to_markdown()


def _result(standings: "Standings") -> dict[str, Any]:
    """All that `--json` prints. It has every metric under both protocols."""
    from qgit_lib import stats
    from qgit_lib.questions.scoring.scores import METRICS

    def means(filtered: bool) -> dict[str, Any]:
        found: dict[str, Any] = {"per_question": None, "grouped": None, "items": {}}
        for protocol, (items, scores) in standings.own_means(filtered).items():
            found[protocol], found["items"][protocol] = dict(zip(METRICS, scores, strict=True)), items
        return found

    result = means(filtered=False)
    result.update(signature=standings.signature, files=list(standings.yours.seeds))
    if standings.evaluation:
        result["filtered"] = means(filtered=True)
    protocols = standings.protocols()
    for baseline in standings.baselines:
        test = {
            "name": baseline.name,
            "run": baseline.recorded or ",".join(baseline.seeds),
            "files": list(baseline.seeds),
            "filtered": standings.filtered,
            "draws": stats.DRAWS,
            "articles": standings.test["article"].nunique(),
            "seeds": standings.covers_seeds(standings.yours) and standings.covers_seeds(baseline),
        }
        for protocol, both in protocols.items():
            figures = stats.summary(both.difference(baseline), p=True).rename(columns={"value": "difference"})
            figures["score"] = [mean.value for mean in both.mean(baseline)]
            test[protocol] = figures.set_axis(list(METRICS)).to_dict("index")
        result.setdefault("baselines", []).append(test)
    return result
