"""The main job: run the notebooks, and write the report."""

import logging
import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import nbformat

from qgit_lib import corpora, disk, store
from qgit_lib.experiments import execution
from qgit_lib.experiments.grid import record_grid
from qgit_lib.questions.config import configure
from qgit_lib.report import report_folder
from qgit_lib.report.site import answers, guard, notebooks
from qgit_lib.report.site.carried import SUMMARY_PAGES
from qgit_lib.report.site.evidence import Evidence
from qgit_lib.report.site.pages import Report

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
    training = train != "nothing"
    # Every report shows the full-size runs beside those of its own preset, so they have no report apart.
    full_size = preset if preset and configure(preset=preset).full_size else None
    shown = None if full_size else preset

    # Choose the data: the real corpora, or the sample if they cannot be had.
    corpora.use_sample(sample)
    needs = [set(notebooks.corpora_of(path)) for path in chosen]
    needed = set(corpora.REPORTED) if training else set().union(*needs)
    absent = _absent(needed)
    none_can_run = all(absent & own for own in needs if own)
    if absent and (training or none_can_run):
        log.warning("Without the corpora, the notebooks run on the bundled sample and reproduce nothing.")
        sample, shown, full_size = True, None, None
    corpora.use_sample(sample)
    shown = shown or ("smoke" if sample else "compact")

    # Choose the folders, and refuse them before any work is done if a user's files are in the way.
    report = _open_report(out, sample, shown, corpora.changed(needed))
    root = store.checkout()
    in_place = root is not None and report.data == "real" and report.folder == report_folder().resolve()
    executed = chosen[0].parent if in_place else report.folder / "notebooks"
    if not in_place:
        notebooks.check_copies(sorted({*chosen, *_summaries(chosen)}), executed)
    disk.check_writable(executed)
    executed.mkdir(parents=True, exist_ok=True)

    # Record the runs. Those on other data than the papers' stay in the report's folder.
    own_runs = sample or (report.changed and (training or (report.folder / "runs").is_dir()))
    runs = report.folder / "runs" if own_runs else store.default_runs().resolve()
    if not own_runs:
        _copy_packaged_runs(runs)
    if sample or (training and not full_size):
        record_grid(runs, preset=shown, device=device, retrain=train == "all")
    if training and full_size:
        record_grid(runs, preset=full_size, device=device, retrain=train == "all")

    # Run the notebooks. With relative paths, each runs again where it lies and names no machine's folders.
    offered: dict[str, object] = {"sample": sample, "preset": shown}
    if own_runs or root is None:
        offered["runs"] = os.path.relpath(runs, executed)
    if not in_place:
        offered["reports"] = ".."
    failed = run_notebooks(chosen, offered, executed, report, replace or sample)
    if root and in_place:
        answers.update_readme(root / "README.md", Evidence.read(report.folder))
    return report, failed


def _copy_packaged_runs(folder: Path) -> None:
    """Give `folder` the wheel's runs that it lacks, so that the notebooks and training have one folder."""
    for record in store.PACKAGED_RUNS.glob(f"*/{store.RECORD}"):
        target = folder / record.parent.name
        if not target.exists():
            with disk.scratch_folder(folder, target) as scratch:
                for file in record.parent.iterdir():
                    (scratch / file.name).write_bytes(file.read_bytes())
                scratch.rename(target)


def _absent(needed: set[str]) -> set[str]:
    """Those of the `needed` corpora that cannot be had. The user is told where to save each file."""
    absent = set()
    for name in sorted(needed):
        for message in corpora.missing([name]):
            log.warning("%s", message)
            absent.add(name)
    return absent


def _open_report(out: Path | None, sample: bool, preset: str, changed: Sequence[str]) -> Report:
    usual = "reports" if preset == "compact" else f"reports-{preset}"
    folder = out or report_folder("reports-changed" if changed else usual)
    titles = {path.stem: notebooks.title(path) for path in notebooks.numbered()}
    report = Report(folder.resolve(), list(titles), sample, titles, changed)
    report.check()
    return report


def run_notebooks(
    chosen: Sequence[Path], offered: Mapping[str, object], executed: Path, report: Report, replace: bool
) -> list[str]:
    """Run each notebook into the folder `executed` and the report. One that fails changes neither."""
    failed = []

    def run(path: Path) -> None:
        start, target = time.monotonic(), executed / path.name
        try:
            notebook = execution.execute(path, offered, executed)
            if not replace:
                _refuse_gaps(report.gaps(path.stem, notebook), notebook)
        except execution.NotebookFailed as error:
            log.error("%s failed: %s", path.stem, error)
            failed.append(path.stem)
            return
        report.write_answers(path.stem, notebook)
        report.write_page(path.stem, notebook)
        if not notebooks.save(notebook, path, target):
            log.warning(
                "%s was edited while it ran, and is kept as you saved it. Its page lacks the edit.", target
            )
        log.info("%s took %.0f s", path.stem, time.monotonic() - start)

    log.info("Running %s", ", ".join(path.stem for path in chosen))
    if guard.is_version_1(report.folder):
        report.write_index(failed)  # so that it gains the checksums that the next check goes by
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
    raise execution.NotebookFailed("\n  ".join([advice, *dict.fromkeys(causes)]))


def _summaries(chosen: Sequence[Path]) -> list[Path]:
    """The notebooks that read the others' claims, and so run last."""
    paths = [chosen[0].with_name(f"{stem}.ipynb") for stem in SUMMARY_PAGES]
    return [path for path in paths if path.is_file()]
