"""Finding the notebooks, running one with papermill, and saving it without losing what a user has typed."""

import os
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any
from weakref import WeakSet

import nbformat
import papermill
from ipykernel.kernelspec import RESOURCES, get_kernel_dict
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from qgit_lib import corpora, store
from qgit_lib.errors import ON_TERMINAL, QgitError, watched
from qgit_lib.report import literals

STAMP = "qgit_cells"  # in a copy's metadata: the fingerprint of its cells as qgit wrote them


def numbered() -> list[Path]:
    """The notebooks in their order, from the checkout or else from the copy in the wheel."""
    return sorted(((store.checkout() or store.PACKAGE) / "notebooks").glob("[0-9][0-9]_*.ipynb"))


def title(path: Path) -> str:
    """A notebook's first heading, or else its file's name."""
    notebook = _read(path)
    prose = "\n".join(c.source for c in notebook.cells if c.cell_type == "markdown") if notebook else ""
    return found[1].strip() if (found := re.search(r"(?m)^# (.+)", prose)) else path.stem.replace("_", " ")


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


class NotebookFailed(Exception):
    """A notebook could not be read, or did not run to its end."""


def execute(path: Path, offered: Mapping[str, object], folder: Path) -> NotebookNode:
    """Run a notebook in `folder`, with those of the `offered` parameters that it declares."""
    try:
        notebook = nbformat.read(path, as_version=4)
        notebook.cells = [cell for cell in notebook.cells if not _tagged(cell, "injected-parameters")]
        declared = literals("\n".join(cell.source for cell in notebook.cells if _tagged(cell, "parameters")))
        # Passing a default again would only add a cell to the committed notebook.
        given = {name: value for name, value in offered.items() if declared.get(name, value) != value}
        executed = papermill.execute_notebook(
            deepcopy(notebook),
            None,
            given,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            resources={"metadata": {"path": str(folder)}},  # unlike `cwd`, this moves only the kernel
            kernel_manager_class=_OwnKernel,
            coalesce_streams=True,
        )
    except papermill.PapermillExecutionError as error:
        raise NotebookFailed(f"cell {error.exec_count} raised {error.ename}: {error.evalue}") from error
    except (ValueError, SyntaxError, AttributeError, RuntimeError, nbformat.ValidationError) as error:
        raise NotebookFailed(f"{type(error).__name__}: {error}") from error  # unreadable, or the kernel died
    return _with_metadata_of(notebook, executed)


class _OwnKernel(AsyncKernelManager):
    """This interpreter's kernel, whatever the user has registered under the name python3."""

    started: "WeakSet[_OwnKernel]" = WeakSet()

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.started.add(self)

    @property
    def kernel_spec(self) -> KernelSpec:
        # The kernel starts in another folder, where a relative path would mean something else.
        named = {name: os.environ.get(name) for name in ("QGIT_DATA", "QGIT_CACHE")}
        folders = {name: str(Path(path).expanduser().resolve()) for name, path in named.items() if path}
        spec: dict[str, Any] = get_kernel_dict(
            extra_arguments=["--log-level=CRITICAL", "--IPKernelApp.capture_fd_output=False"]
        )
        bars = ON_TERMINAL if watched() else "0"
        return KernelSpec(resource_dir=str(RESOURCES), env=folders | {"QGIT_PROGRESS": bars}, **spec)


def stop_kernels() -> None:
    """End the notebooks that other threads are executing. Their kernels do not see the terminal's Ctrl-C."""
    for kernel in list(_OwnKernel.started):
        if process := getattr(kernel.provisioner, "process", None):
            process.terminate()


def _tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def _with_metadata_of(source: NotebookNode, executed: NotebookNode) -> NotebookNode:
    """`executed` with the metadata that the user gave `source`, and without papermill's times and paths."""
    # JupyterLab writes these two as its kernel gives them, and calls the notebook changed if they differed.
    spec = {"display_name": get_kernel_dict()["display_name"], "language": "python", "name": "python3"}
    kernel = {"kernelspec": spec, "language_info": executed.metadata["language_info"]}
    executed.metadata = _without_papermill(source.metadata) | kernel
    originals = iter(source.cells)
    for cell in executed.cells:
        if _tagged(cell, "injected-parameters"):
            cell.id, cell.metadata = "injected-parameters", {"tags": ["injected-parameters"]}
        else:
            cell.metadata = _without_papermill(next(originals).metadata)
        for output in cell.get("outputs", ()):  # a widget is dead without its kernel
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    return executed


def _without_papermill(metadata: NotebookNode) -> dict[str, Any]:
    """A notebook that was once run by hand under papermill has that run's times."""
    return {name: value for name, value in metadata.items() if name not in ("papermill", "execution")}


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
        store.write(target, (nbformat.writes(executed) + "\n").encode())
    return free


def _is_unedited(copy: Path, source: Path) -> bool:
    """Whether `copy` holds nothing that a user typed. Opening or rerunning a notebook is no edit."""
    if not copy.exists():
        return True
    if (notebook := _read(copy)) is None:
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
    """Of what is typed in the cells. The one that papermill adds counts only with `injected`."""
    if notebook is None:
        return None
    cells = (c for c in notebook.cells if injected or not _tagged(c, "injected-parameters"))
    return store.fingerprint([(cell.cell_type, cell.source) for cell in cells])
