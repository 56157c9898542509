"""Where the notebooks and the reports are, in a checkout and in an installed package."""

from collections.abc import Sequence
from pathlib import Path

from qgit_lib import store
from qgit_lib.errors import QgitError


def default_reports(sample: bool = False) -> Path:
    """Where `qgit reproduce` writes unless it is given `--out`."""
    return (store.checkout() or Path.cwd()) / ("reports-sample" if sample else "reports")


def numbered() -> list[Path]:
    """The notebooks in their order, from the checkout or else from the copy in the wheel."""
    return sorted(((store.checkout() or store.PACKAGE) / "notebooks").glob("[0-9][0-9]_*.ipynb"))


def select(names: Sequence[str]) -> list[Path]:
    """The notebooks that `names` give by number, stem or path, in their order. No names means all."""
    known = numbered()
    chosen = set()
    for name in names:
        stem = Path(name).stem.lower().zfill(2)
        matches = {path for path in known if stem in (path.stem, path.stem[:2], path.stem[3:])}
        if not matches:
            raise QgitError(f"There is no notebook {name!r}. Choose from: {', '.join(p.stem for p in known)}")
        chosen |= matches
    return sorted(chosen) or known
