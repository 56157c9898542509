"""Writing a run's folder.

A recorded run is replaced only if the user asks, and a file that qgit did not write is never removed.
A run that gives way to a different one, as a stale run does, is first copied to `superseded/`.
"""

import csv
import gzip
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from qgit_lib.cache import fingerprint
from qgit_lib.disk import check_writable, scratch_folder, write
from qgit_lib.errors import AlreadyRecorded, QgitError
from qgit_lib.experiments.recorded.provenance import commit
from qgit_lib.store import RECORD, RUN_FORMAT, Record, Run, reading, table_file

if TYPE_CHECKING:
    import pandas as pd

_ARRIVING = "run.json.new"  # the record, while a run's files move into its folder
SUPERSEDED = "superseded"  # beside the runs

log = logging.getLogger(__name__)


def add_table(run: Run, name: str, table: "pd.DataFrame") -> None:
    """Add a table to a recorded run, or replace one."""
    write(run.folder / table_file(name), _table_content(table))


def _table_content(table: "pd.DataFrame") -> bytes:
    text = table.to_csv(
        sep="\t", index=False, quoting=csv.QUOTE_NONE, float_format="%.4f", lineterminator="\n"
    )
    return gzip.compress(text.encode(), mtime=0)  # with no date, the same table is no change for git


def _with_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


class Recording:
    """A run that is about to be made. Begin one before the slow work, so that a refusal comes first.

    `record` is what is known of the run so far. All of that makes it this run and no other, unless `identity`
    picks what does. `tables` and `files` name all that qgit may keep in such a run's folder.
    """

    def __init__(
        self,
        folder: Path,
        record: Record,
        tables: Iterable[str],
        replace: bool = False,
        *,
        files: Iterable[str] = (),
        identity: Callable[[Record], Mapping[str, object]] | None = None,
    ) -> None:
        self.folder, self.files, self.replace = folder, [*map(table_file, tables), *files], replace
        self.identity = identity or (lambda stored: {key: stored.get(key) for key in record})
        self.record = json.loads(json.dumps({"format": RUN_FORMAT, **record, "commit": commit()}))
        self._check()
        check_writable(folder.parent)
        check_writable(folder)

    def finish(
        self, results: Record, tables: Mapping[str, "pd.DataFrame"], files: Mapping[str, bytes] | None = None
    ) -> Run:
        """Record the run: `results` join its record, and `tables` and any other `files` lie beside that."""
        contents = {table_file(name): _table_content(table) for name, table in tables.items()}
        contents.update(files or {})
        text = json.dumps(self.record | results, indent=1) + "\n"
        with scratch_folder(self.folder.parent, self.folder) as scratch:
            for name, content in {**contents, _ARRIVING: text.encode()}.items():
                _with_folder(scratch / name).write_bytes(content)
            self._check()  # another process may have recorded a run here in the meantime
            self._keep_superseded()
            self.folder.mkdir(exist_ok=True)
            # The old record goes first and the new one comes last, so that half a run counts as none.
            shutil.move(scratch / _ARRIVING, self.folder / _ARRIVING)
            for name in (RECORD, *self.files):
                (self.folder / name).unlink(missing_ok=True)
            for name in contents:
                shutil.move(scratch / name, _with_folder(self.folder / name))
            (self.folder / _ARRIVING).replace(self.folder / RECORD)
        return Run(self.folder, json.loads(text))

    def _check(self) -> None:
        recorded = Run.read(self.folder)
        if recorded is None:
            foreign = [name for name in self.files if (self.folder / name).exists()]
            if foreign and not (self.folder / _ARRIVING).exists():
                raise QgitError(
                    f"{self.folder / foreign[0]} belongs to no recorded run, and would be lost. Move it, or "
                    "name another folder with --out."
                )
            return
        if self.replace:
            return
        differences = self._differences(recorded)
        if differences:
            raise QgitError(
                f"{self.folder} holds a different run (what differs: {', '.join(differences)}). To keep "
                "both, name another folder with --out. To overwrite it, add --replace."
            )
        raise AlreadyRecorded(self.folder)

    def _differences(self, recorded: Run) -> list[str]:
        with reading(self.folder / RECORD):
            old, new = self.identity(recorded.record), self.identity(self.record)
        return [name for name in new if old[name] != new[name]]

    def _keep_superseded(self) -> None:
        recorded = Run.read(self.folder)
        with suppress(QgitError):  # a record that cannot be compared is kept too
            if recorded is None or not self._differences(recorded):
                return
        assert recorded
        kept = self.folder.parent / SUPERSEDED / f"{recorded.name}-{fingerprint(recorded.record)[:8]}"
        for name in (*self.files, RECORD):
            if (self.folder / name).exists():
                shutil.copy2(self.folder / name, _with_folder(kept / name))
        log.info("The run that %s held before is kept in %s", self.folder, kept)
