"""`qgit bench`: how fast each step runs here, beside the toolkits that are installed.

`job.py` prepares the work, `measuring.py` gives it to each system in a process of its own, and `tables.py`
prints the result. In those processes `timing.py` runs one of `ours.py`, `pipeline.py`, `defaults.py`,
`copynet.py` and `opennmt.py`. The last two run under their toolkits' own, older, Python.
"""

import logging
import sys

import measuring
from job import full_size_job, make_job
from qgit_lib import corpora
from qgit_lib.errors import QgitError
from tables import full_size_report, report


def main(sample: bool, only_full_size: bool) -> int:
    """Print the tables. The status is 1 if an installed system failed."""
    corpora.use_sample(sample)
    systems = (*measuring.OURS, *measuring.PEERS, "pipeline", "defaults")
    compact = [] if only_full_size else [(make_job, systems, report)]
    texts, failed = [], False
    for make, names, write in [*compact, (full_size_job, measuring.FULL_SIZE, full_size_report)]:
        job, found = make(), {}
        for name in names:
            print("Measuring", name, file=sys.stderr)
            found[name] = measuring.measure(name, job)
        texts.append(write(job, found))
        failed |= any(one.failed for one in found.values())
    print("\n\n".join(texts))
    return failed


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("qgit_lib").setLevel(logging.INFO)  # it says so when a split must first be prepared
    try:
        sys.exit(main("--sample" in sys.argv, "--full-size" in sys.argv))
    except (QgitError, OSError) as error:
        print(f"qgit: {error}", file=sys.stderr)
        sys.exit(2)
