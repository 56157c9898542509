"""Where the notebooks and the reports are, in a checkout and in an installed package."""

from collections.abc import Sequence
from pathlib import Path

from qgit_lib.errors import QgitError

PACKAGE = Path(__file__).resolve().parents[1]


def checkout() -> Path | None:
    """The project's root, unless the package was installed away from it."""
    root = PACKAGE.parent
    return root if (root / "pyproject.toml").is_file() and (root / "notebooks").is_dir() else None


def default_reports(sample: bool = False) -> Path:
    """Where `qgit reproduce` writes unless it is given `--out`."""
    return (checkout() or Path.cwd()) / ("reports-sample" if sample else "reports")


def numbered() -> list[Path]:
    """The notebooks in their order, from the checkout or else from the copy in the wheel."""
    return sorted(((checkout() or PACKAGE) / "notebooks").glob("[0-9][0-9]_*.ipynb"))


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
