import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook


@pytest.fixture(scope="session")
def write_notebook():
    """Write a notebook whose first code cell holds its parameters. A cell that starts with "# " is prose."""

    def write(path, parameters, *sources):
        cells = [new_code_cell(parameters, metadata={"tags": ["parameters"]})]
        cells += [(new_markdown_cell if text.startswith("# ") else new_code_cell)(text) for text in sources]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
        return path

    return write
