"""Running one notebook with papermill."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from ipykernel.kernelspec import RESOURCES, get_kernel_dict
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from qgit_lib.parameters import literals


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
            notebook,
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
    return _without_times_and_paths(executed)


class _OwnKernel(AsyncKernelManager):
    """This interpreter's kernel, whatever the user has registered under the name python3."""

    @property
    def kernel_spec(self) -> KernelSpec:
        # The kernel starts in another folder, where a relative path would mean something else.
        named = {name: os.environ.get(name) for name in ("QGIT_DATA", "QGIT_CACHE")}
        folders = {name: str(Path(path).expanduser().resolve()) for name, path in named.items() if path}
        spec: dict[str, Any] = get_kernel_dict(extra_arguments=["--log-level=CRITICAL"])
        return KernelSpec(resource_dir=str(RESOURCES), env=folders | {"QGIT_PROGRESS": "0"}, **spec)


def _tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def _without_times_and_paths(notebook: NotebookNode) -> NotebookNode:
    notebook.metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
        if _tagged(cell, "injected-parameters"):
            cell.id = "injected-parameters"
    return notebook
