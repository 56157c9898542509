"""What `ask` and `it` share: rows from an argument or a file, and results written as they come."""

import io
import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from qgit_lib.errors import QgitError
from qgit_lib.own_text.files import named_format, read_rows
from qgit_lib.own_text.rows import Row

Text = Annotated[str | None, typer.Argument(help="A sentence or a whole passage.", show_default=False)]
Input = Annotated[Path | None, typer.Option("--input", help="Text, Markdown, HTML, CSV, TSV, Excel or JSON.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]

log = logging.getLogger(__name__)


def input_rows(text: str | None, file: Path | None, label: str, ignored: Sequence[str] = ()) -> Iterable[Row]:
    """The rows to work on. An unusable call or header is refused here, before any model is loaded."""
    if text is not None and file is None:
        if not text.strip():
            raise QgitError("The text is empty.")
        if re.fullmatch(r"\S{1,200}", text) and (
            named_format(text) or text.lower().endswith((".txt", ".gz"))
        ):
            raise QgitError(f"{text} looks like a file's name. To read the file, give --input {text}.")
        return [Row("", text)]
    if file is None or text is not None:
        raise QgitError("Give either a text or --input FILE.")
    from qgit_lib.progress import progress

    rows = read_rows(file, ignored=ignored)
    return progress(chain([next(rows)], rows), label, unit="row")


class Output:
    """Results on standard output, as JSON Lines or for reading. Failed rows are named on standard error."""

    def __init__(self, as_json: bool) -> None:
        self.as_json, self.failed = as_json, False
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)

    def result(self, row: Row, record: dict[str, object], *lines: str) -> None:
        if self.as_json:
            line = json.dumps({"id": row.id or "1"} | record, ensure_ascii=False)
            # JSON allows these three raw, but many readers of lines break at them.
            self._print(re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line))
        elif lines:
            self._print("\n    ".join(map(_one_line, (f"[{row.id}] " * bool(row.id) + lines[0], *lines[1:]))))

    def failure(self, row: Row) -> None:
        self.failed = True
        log.error("qgit: %s", _one_line(f"Row {row.id}: " * bool(row.id) + str(row.error)))
        self.result(row, {"error": row.error})

    def _print(self, text: str) -> None:
        if sys.stdout.isatty():
            from tqdm import tqdm

            tqdm.write(text)  # above the progress bar, not through it
        else:
            print(text)


def _one_line(text: str) -> str:
    """Without line breaks, or control characters that a terminal would obey."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)
