"""`qgit bench`."""

import logging

import typer

from qgit_lib.cli.pack import Sample

log = logging.getLogger(__name__)


def command(sample: Sample = False) -> None:
    """Measure each step's speed on this processor, beside the toolkits that are installed."""
    from qgit_lib.bench.job import make_job
    from qgit_lib.bench.measuring import OURS, PEERS, measure
    from qgit_lib.bench.tables import report

    job, found = make_job(sample), {}
    for name in (*OURS, *PEERS, "pipeline"):
        log.info("Measuring %s", name)
        found[name] = measure(name, job)
    print(report(job, found))
    raise typer.Exit(any(one.failed for one in found.values()))
