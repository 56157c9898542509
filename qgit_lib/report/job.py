"""The main job: train what is asked for, run the notebooks, and write the report.

On GPUs, each run is one execution of `train_run.ipynb`.
"""

import logging
import os
import re
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Literal

import nbformat

from qgit_lib import corpora, devices, store
from qgit_lib.errors import QgitError
from qgit_lib.it import corpus, parsers
from qgit_lib.own_text import checked_runs
from qgit_lib.questions import evaluation, recording, sentences, splits
from qgit_lib.questions.config import AnyConfig, configure
from qgit_lib.questions.evaluation import Evaluation
from qgit_lib.questions.pack import load_pack, split_pack
from qgit_lib.questions.runs import LOG, run_name, substitutes
from qgit_lib.relations import openie
from qgit_lib.report import answers, notebooks, report_folder
from qgit_lib.report.claims import read_claims
from qgit_lib.report.pages import SUMMARY_PAGES, Report

type Cell = tuple[str, AnyConfig]  # a split and a configuration

log = logging.getLogger(__name__)


def reproduce(
    names: Sequence[str],
    *,
    sample: bool,
    train: Literal["nothing", "missing", "all"],
    preset: str | None,
    device: str,
    out: Path | None,
    replace: bool = False,
) -> tuple[Report, list[str]]:
    """Return the report and the notebooks that failed. Only with `replace` may a page lose figures."""
    chosen = notebooks.select(names)
    if preset:
        configure(preset=preset)  # refuses an unknown one before any work is done
    corpora.use_sample(sample)
    needs = [set(notebooks.corpora_of(path)) for path in chosen]
    needed = set(corpora.REPORTED) if train != "nothing" else set().union(*needs)
    absent = _absent(needed)
    if absent and (train != "nothing" or all(absent & own for own in needs if own)):
        log.warning("Without the corpora, the notebooks run on the bundled sample and reproduce nothing.")
        sample, preset = True, "smoke"
    if sample:
        corpora.use_sample()
        preset = preset or "smoke"
    changed = corpora.changed(needed)
    folder = (out or report_folder("reports-changed" if changed else "reports")).resolve()
    titles = {path.stem: notebooks.title(path) for path in notebooks.numbered()}
    report = Report(folder, list(titles), sample, titles, changed)
    report.check()

    root = store.checkout()
    in_place = root is not None and report.data == "real" and folder == report_folder().resolve()
    executed = chosen[0].parent if in_place else folder / "notebooks"
    if not in_place:
        notebooks.check_copies(sorted({*chosen, *_summaries(chosen)}), executed)
    store.check_writable(executed)
    executed.mkdir(parents=True, exist_ok=True)
    own_runs = sample or (changed and (train != "nothing" or (folder / "runs").is_dir()))
    runs = folder / "runs" if own_runs else store.default_runs().resolve()
    if sample or train != "nothing":
        devices.find_device(device)  # refuses now, and not after an hour of other tools
        experiments = not sample and preset in (None, "compact")
        if experiments:
            _record_missing([*parsers.RECORDED, "openie", "sentences"], runs, device)
        train_grid(runs, preset=preset or "compact", device=device, retrain=train == "all")
        if experiments:
            _record_missing(["qa"], runs, device)

    # With relative paths, an executed notebook runs again where it lies and names no machine's folders.
    offered: dict[str, object] = {"sample": sample} | ({"preset": preset} if preset else {})
    if own_runs or root is None:
        offered["runs"] = os.path.relpath(runs, executed)
    if not in_place:
        offered["reports"] = ".."
    failed = run_notebooks(chosen, offered, executed, report, replace or bool(preset))
    if root and in_place:
        answers.update_readme(root / "README.md", read_claims(folder / "claims.csv"))
    return report, failed


def _absent(needed: set[str]) -> set[str]:
    """Those of the `needed` corpora that cannot be had. The user is told where to save each file."""
    absent = set()
    for name in sorted(needed):
        for message in corpora.missing([name]):
            log.warning("%s", message)
            absent.add(name)
    return absent


def record_tool(tool: str, runs: Path, replace: bool = False, device: str = "auto") -> Path:
    """Record "openie", "qa", "sentences" or one of `parsers.RECORDED` in `runs`. Gives the run's folder."""
    if tool == "sentences":
        return sentences.record(runs, replace).folder
    if tool == "openie":
        return splits.record_openie(runs, replace)
    if tool == "qa":
        return checked_runs.record(
            runs, "smoke" if corpora.on_sample() else "compact", replace, device
        ).folder
    return parsers.record(corpus.load(), tool, runs, replace).folder


def _record_missing(tools: Sequence[str], runs: Path, device: str) -> None:
    """Record each tool whose run is missing or stale. One that is not installed is named and passed over."""
    for tool in tools:
        store.MISSING_RUNS.clear()
        if tool == "openie":
            splits.with_openie(splits.load_examples("du", "dev"), runs)
        elif tool == "sentences":
            sentences.recorded(runs)
        elif tool == "qa":
            checked_runs.recorded(Evaluation("zhou", "compact", runs))
        else:
            parsers.find_run(corpus.load(), tool, runs)
        try:
            if store.MISSING_RUNS:
                record_tool(tool, runs, True, device)
        except QgitError as error:
            log.warning("%s", error)


def run_notebooks(
    chosen: Sequence[Path], offered: Mapping[str, object], executed: Path, report: Report, replace: bool
) -> list[str]:
    """Run each notebook into the folder `executed` and the report. One that fails changes neither."""
    failed = []

    def run(path: Path) -> None:
        start, target = time.monotonic(), executed / path.name
        try:
            notebook = notebooks.execute(path, offered, executed)
            if not replace:
                _refuse_gaps(report.gaps(path.stem, notebook), notebook)
        except notebooks.NotebookFailed as error:
            log.error("%s failed: %s", path.stem, error)
            failed.append(path.stem)
            return
        report.write_page(path.stem, notebook)
        if not notebooks.save(notebook, path, target):
            log.warning(
                "%s was edited while it ran, and is kept as you saved it. Its page lacks the edit.", target
            )
        log.info("%s took %.0f s", path.stem, time.monotonic() - start)

    log.info("Running %s", ", ".join(path.stem for path in chosen))
    if (report.folder / "index.html").exists():
        report.write_index(failed)  # one of version 1 gains the checksums that the next check goes by
    for path in chosen:
        if path.stem not in SUMMARY_PAGES:
            run(path)
    report.check()
    changed, before = report.write_index(failed), len(failed)
    for path in _summaries(chosen):
        if changed or path in chosen:
            run(path)
    if len(failed) > before:
        report.write_index(failed)
    return failed


def _refuse_gaps(lost: int, notebook: nbformat.NotebookNode) -> None:
    if not lost:
        return
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))
    causes = re.findall(r"(?m)METEOR is left out.*|^.* is not run: .*|^No verdicts.*", printed)
    advice = f"its page would lose {lost} figures. Restore what is missing, or add --replace."
    raise notebooks.NotebookFailed("\n  ".join([advice, *dict.fromkeys(causes)]))


def _summaries(chosen: Sequence[Path]) -> list[Path]:
    """The notebooks that read the others' claims, and so run last."""
    return [path for stem in SUMMARY_PAGES if (path := chosen[0].with_name(f"{stem}.ipynb")).is_file()]


def train_grid(folder: Path, *, preset: str, device: str, retrain: bool) -> None:
    """Record every run of the grid that is missing or stale; with `retrain`, every run. Either resumes."""
    gpus, wanted = devices.gpus(device), evaluation.grid(preset)
    if preset == "compact" and not corpora.on_sample():
        wanted += [cell for experiment in evaluation.EXPERIMENTS for cell in evaluation.grid(experiment)]
    for split, config in wanted:
        # A stale run gives way to its successor. A user's experiment under the same name does not.
        if run := evaluation.recorded_run(split, config, folder):
            other_data = corpora.on_sample() and run.origin["data"] != splits.origin(split)["data"]
            if other_data or substitutes(run.origin):
                raise QgitError(
                    f"{run.folder} holds a run on other data, vectors or relations. Move it first."
                )
    # A file marks when a retraining began, so that one that was stopped skips the runs that it has made.
    began = store.derived("retraining.txt", (str(folder), preset), Path.touch) if retrain else None

    def is_done(cell: Cell) -> bool:
        if (run := evaluation.current_run(*cell, folder)) is None:
            return False
        return began is None or (run.folder / store.RECORD).stat().st_mtime_ns > began.stat().st_mtime_ns

    left = [cell for cell in wanted if not is_done(cell)]
    # Open IE is optional, and the notebooks name what is missing.
    if not store.Run.read(folder / openie.RUN):
        left = [
            (split, config)
            for split, config in left
            if config.experiment != "openie" or preset == config.preset
        ]
    if gpus:
        train_in_notebooks(left, folder, gpus)
    else:
        for split, config in left:
            recording.record_run(config, load_pack(split_pack(split, config)), device, folder, replace=True)
    main = configure(preset=preset)
    if not main.experiment and (run := evaluation.current_run("du", main, folder)) and run.has_weights:
        if not run.has("allennlp"):
            recording.record_tagger_questions(run, device)
        if not run.has("each-relation"):
            recording.record_each_relation(run, device)
    if began:
        began.unlink()


def train_in_notebooks(cells: list[Cell], folder: Path, gpus: list[str]) -> None:
    """Each GPU takes the next run when it is free. The executed notebook stays in the run's folder."""
    for split, config in cells:
        split_pack(split, config)  # here, or each GPU's notebook would make the same one
    source, failed = notebooks.numbered()[0].with_name("train_run.ipynb"), []

    def train(split: str, config: AnyConfig, device: str) -> None:
        name = run_name(split, config)
        parameters = {key: getattr(config, key) for key in ("system", "preset", "seed")}
        parameters |= {
            "split": split,
            "sample": corpora.on_sample(),
            "device": device,
            "out": os.path.relpath(folder),
            "replace": True,
        }
        log.info("Training %s on %s", name, device)
        try:
            executed = notebooks.execute(source, parameters, Path.cwd())
        except notebooks.NotebookFailed as error:
            log.error("%s failed: %s", name, error)
            failed.append(name)
        else:
            store.write(folder / name / LOG, nbformat.writes(executed).encode())

    def take(cell: Cell) -> None:
        device = free.get()
        try:
            train(*cell, device)
        finally:
            free.put(device)

    free: SimpleQueue[str] = SimpleQueue()
    for device in gpus:
        free.put(device)
    with ThreadPoolExecutor(len(gpus)) as pool:
        try:
            list(pool.map(take, cells))
        finally:
            notebooks.stop_kernels()
    if failed:
        raise QgitError(f"{', '.join(failed)} could not be trained. The same command tries them again.")
