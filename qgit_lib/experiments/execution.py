"""Executing one notebook with papermill."""

import os
from collections.abc import Mapping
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

from qgit_lib import store
from qgit_lib.errors import ON_TERMINAL, watched
from qgit_lib.experiments.parameters import literals


def notebooks_folder() -> Path:
    """The checkout's notebooks, or else the copy in the wheel."""
    return (store.checkout() or store.PACKAGE) / "notebooks"


class NotebookFailed(Exception):
    """A notebook could not be read, or did not run to its end."""


def execute(path: Path, offered: Mapping[str, object], folder: Path, log: Path | None = None) -> NotebookNode:
    """Run a notebook in `folder`, with those of the `offered` parameters that it declares.

    The file `log` holds the notebook as far as it has run, and any error.
    """
    output = str(log).replace("{", "{{").replace("}", "}}") if log else None  # papermill formats this path
    try:
        notebook = nbformat.read(path, as_version=4)
        notebook.cells = [cell for cell in notebook.cells if not tagged(cell, "injected-parameters")]
        declared = literals("\n".join(cell.source for cell in notebook.cells if tagged(cell, "parameters")))
        # Passing a default again would only add a cell to the committed notebook.
        given = {name: value for name, value in offered.items() if declared.get(name, value) != value}
        executed = papermill.execute_notebook(
            deepcopy(notebook),
            output,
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
        process = getattr(kernel.provisioner, "process", None)
        if process:
            process.terminate()


def tagged(cell: NotebookNode, tag: str) -> bool:
    """Whether the cell has this tag."""
    return tag in cell.metadata.get("tags", ())


def _with_metadata_of(source: NotebookNode, executed: NotebookNode) -> NotebookNode:
    """`executed` with the metadata that the user gave `source`, and without papermill's times and paths."""
    # JupyterLab writes these two as its kernel gives them, and calls the notebook changed if they differed.
    spec = {"display_name": get_kernel_dict()["display_name"], "language": "python", "name": "python3"}
    kernel = {"kernelspec": spec, "language_info": executed.metadata["language_info"]}
    executed.metadata = _without_papermill(source.metadata) | kernel
    originals = iter(source.cells)
    for cell in executed.cells:
        if tagged(cell, "injected-parameters"):
            cell.id, cell.metadata = "injected-parameters", {"tags": ["injected-parameters"]}
        else:
            cell.metadata = _without_papermill(next(originals).metadata)
        for output in cell.get("outputs", ()):  # a widget is dead without its kernel
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    return executed


def _without_papermill(metadata: NotebookNode) -> dict[str, Any]:
    """A notebook that was once run by hand under papermill has that run's times."""
    return {name: value for name, value in metadata.items() if name not in ("papermill", "execution")}
