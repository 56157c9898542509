"""Printing results, for reading or as JSON Lines."""

import io
import json
import logging
import os
import re
import sys

from qgit_lib.own_text.readers.records import Row

log = logging.getLogger(__name__)


class Output:
    """Results on standard output, as JSON Lines or for reading. Failed rows are named on standard error.

    If the results are also bound for a file, printing is `optional`, and a closed pipe stops nothing.
    """

    def __init__(self, as_json: bool, optional: bool = False) -> None:
        self.as_json, self.optional, self.failed = as_json, optional, False
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)

    def result(self, row: Row, record: dict[str, object], *lines: str) -> None:
        """Print `record` as JSON, or else `lines`, with all but the first indented."""
        if self.as_json:
            line = json.dumps({"id": row.id or "1"} | record, ensure_ascii=False)
            # JSON allows these three raw, but many readers of lines break at them.
            self._print(re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line))
        elif lines:
            first = f"[{row.id}] {lines[0]}" if row.id else lines[0]
            self._print("\n    ".join(map(_one_line, [first, *lines[1:]])))

    def failure(self, row: Row) -> None:
        """Report a row that has an `error`."""
        self.failed = True
        message = f"Row {row.id}: {row.error}" if row.id else str(row.error)
        log.error("qgit: %s", _one_line(message))
        self.result(row, {"error": row.error})

    def _print(self, text: str) -> None:
        if sys.stdout.isatty():
            from tqdm import tqdm

            tqdm.write(text)  # above the progress bar, not through it
            return
        try:
            print(text)
        except BrokenPipeError:
            if not self.optional:
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _one_line(text: str) -> str:
    """Without line breaks, or control characters that a terminal would obey."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)
