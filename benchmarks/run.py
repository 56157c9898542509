"""`qgit bench`: how fast each step runs here, beside the toolkits that are installed.

`job.py` prepares the work, `measuring.py` gives it to each system in a process of its own, and `tables.py`
prints the result. In those processes `timing.py` runs one of `ours.py`, `pipeline.py`, `defaults.py`,
`copynet.py` and `opennmt.py`. The last two run under their toolkits' own, older, Python.
"""

import logging
import sys

import measuring
from job import make_job
from qgit_lib import corpora
from qgit_lib.errors import QgitError
from tables import report


def main(sample: bool) -> int:
    """Print the tables. The status is 1 if an installed system failed."""
    corpora.use_sample(sample)
    job, found = make_job(), {}
    for name in (*measuring.OURS, *measuring.PEERS, "pipeline", "defaults"):
        print("Measuring", name, file=sys.stderr)
        found[name] = measuring.measure(name, job)
    print(report(job, found))
    return any(one.failed for one in found.values())


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("qgit_lib").setLevel(logging.INFO)  # it says so when a split must first be prepared
    try:
        sys.exit(main("--sample" in sys.argv))
    except (QgitError, OSError) as error:
        print(f"qgit: {error}", file=sys.stderr)
        sys.exit(2)
