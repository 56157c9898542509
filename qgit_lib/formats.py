"""Every stored file names the version of its format."""

from pathlib import Path

from qgit_lib.errors import QgitError


def check_version(path: Path, found: object, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise QgitError(
            f"{path} has format version {found}, and this qgit reads up to {newest}. Upgrade qgit."
        )
