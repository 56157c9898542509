"""Guarding a report's folder, so that a user's work is never overwritten.

Each page ends with its own checksum, and the index also has those of the `DATA_FILES`. In a report of
version 1, which has none, a page is known by its title and a CSV file by the pages' rows.
"""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.report.site import summary_plots
from qgit_lib.report.site.carried import csv_files, read_pages

DATA = {"real": "the real corpora", "sample": "the sample", "changed": "changed corpora"}
DATA_FILES = ("results.csv", "claims.csv", *summary_plots.FILES.values())
BANNER = re.compile(r'<p class="banner" id="(sample|changed)">')
PAGE_MARK, SEAL = b"<title>qgit: ", b"<!-- qgit checksum "


def checksum(content: bytes) -> bytes:
    """Of a file's content, whichever line endings git has given it."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16].encode()


def sealed(page: bytes) -> bytes:
    """The page, ending with its checksum."""
    return page + SEAL + checksum(page) + b" -->\n"


def check_folder(folder: Path, stems: Sequence[str], data: str) -> None:
    """Refuse a folder where a user's file would be lost, or whose pages are from other `DATA` than `data`."""
    disk.check_writable(folder)
    pages = [folder / f"{stem}.html" for stem in stems]
    paths = [folder / "index.html", *pages, *(folder / name for name in DATA_FILES)]
    if foreign := [path.name for path in paths if path.exists() and not _is_unedited(path, stems)]:
        raise QgitError(
            f"The report would overwrite {', '.join(foreign)} in {folder}, which qgit did not "
            "write or which you have edited. Move them, or name another folder with --out."
        )
    for page in filter(Path.is_file, pages):
        banner = BANNER.search(page.read_text("utf-8"))
        held = banner[1] if banner else "real"
        if held != data:
            raise QgitError(f"{folder} holds pages from {DATA[held]}. Name another folder with --out.")


def is_version_1(folder: Path) -> bool:
    """Whether `folder` holds a report with no checksums."""
    index = _index(folder)
    return PAGE_MARK in index and SEAL not in index


def _index(folder: Path) -> bytes:
    path = folder / "index.html"
    return path.read_bytes() if path.exists() else b""


def _is_unedited(path: Path, stems: Sequence[str]) -> bool:
    content = path.read_bytes()
    if path.name not in DATA_FILES:
        if SEAL not in content:
            return PAGE_MARK in content
        page, _, seal = content.rpartition(SEAL)
        return checksum(page) in seal and seal.split()[1:] == [b"-->"]

    if not is_version_1(path.parent):
        return checksum(content) in _index(path.parent)
    if path.suffix != ".csv":
        return True
    return checksum(content) == checksum(csv_files(read_pages(path.parent, stems))[path.name])
