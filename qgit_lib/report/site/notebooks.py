"""Finding the notebooks, and saving an executed one without losing what a user has typed."""

import re
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from qgit_lib import cache, corpora, disk
from qgit_lib.errors import QgitError
from qgit_lib.experiments.execution import notebooks_folder, tagged
from qgit_lib.report.site import answers

STAMP = "qgit_cells"  # in a copy's metadata: the fingerprint of its cells as qgit wrote them


def numbered() -> list[Path]:
    """The notebooks in their order."""
    return sorted(notebooks_folder().glob("[0-9][0-9]_*.ipynb"))


def title(path: Path) -> str:
    """A notebook's first heading, or else its file's name."""
    notebook = _read(path)
    prose = "\n".join(c.source for c in notebook.cells if c.cell_type == "markdown") if notebook else ""
    heading = re.search(r"(?m)^# (.+)", prose)
    return heading[1].strip() if heading else path.stem.replace("_", " ")


def corpora_of(path: Path) -> Sequence[str]:
    """The corpora that a notebook reads, as its metadata lists them. Without a list, it may read any."""
    notebook = _read(path)
    return notebook.metadata.get("qgit_corpora", corpora.REPORTED) if notebook else ()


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


def check_copies(sources: Sequence[Path], folder: Path) -> None:
    """Refuse to run `sources` into `folder` if a copy there has been edited, or is the user's own."""
    if folder.resolve() == sources[0].parent.resolve():
        raise QgitError(f"The executed notebooks would overwrite those in {folder}. Name another --out.")
    if edited := [path.name for path in sources if not _is_unedited(folder / path.name, path)]:
        raise QgitError(
            f"{folder} has edits that running would overwrite, in {', '.join(edited)}. Move those notebooks, "
            "or name another folder with --out. To run an edited notebook, use papermill or JupyterLab."
        )


def save(executed: NotebookNode, source: Path, target: Path) -> bool:
    """Write what `source` gave to `target`, which may be `source` itself. False if an edit is in the way."""
    if target == source:
        free = _fingerprint(_read(source)) == _fingerprint(executed)
    else:
        free = _is_unedited(target, source)
        executed.metadata[STAMP] = _fingerprint(executed, injected=True)
    if free:
        disk.write(target, (nbformat.writes(executed) + "\n").encode())
    return free


def _is_unedited(copy: Path, source: Path) -> bool:
    """Whether `copy` holds nothing that a user typed. Opening or rerunning a notebook is no edit."""
    if not copy.exists():
        return True
    notebook = _read(copy)
    if notebook is None:
        return False
    if STAMP in notebook.metadata:
        return notebook.metadata[STAMP] == _fingerprint(notebook, injected=True)
    return _fingerprint(notebook) == _fingerprint(_read(source))


def _read(path: Path) -> NotebookNode | None:
    try:
        return nbformat.read(path, as_version=4)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError):
        return None


def _fingerprint(notebook: NotebookNode | None, injected: bool = False) -> str | None:
    """Of what is typed in the cells. What papermill and the answers add counts only with `injected`."""
    if notebook is None:
        return None
    if injected:
        return cache.fingerprint([(cell.cell_type, cell.source) for cell in notebook.cells])
    cells = (cell for cell in notebook.cells if not tagged(cell, "injected-parameters"))
    return cache.fingerprint([(cell.cell_type, answers.BLOCK.sub(r"\1\3", cell.source)) for cell in cells])
