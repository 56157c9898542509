import nbformat
import papermill
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from qgit_lib.experiments.parameters import check_parameters


def run(typed="", **parameters):
    cells = [
        new_code_cell(
            "sample = False\nrate: float = 0.1  # a remark\nruns = None\nanswer = 'May'\n" + typed,
            metadata={"tags": ["parameters"]},
        ),
        new_code_cell("from qgit_lib.report import check_parameters\ncheck_parameters()\nprint(rate)"),
    ]
    notebook = nbformat.from_dict(new_notebook(cells=cells))
    return papermill.execute_notebook(
        notebook, None, parameters, kernel_name="python3", language="python", progress_bar=False
    )


def test_good_parameters_pass():
    assert run(sample=True, rate=2, runs="folder").cells[-1].outputs[0].text == "2\n"
    check_parameters()  # outside a kernel there is nothing to check


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"smaple": True}, "no parameter 'smaple'. It has: sample, rate, runs"),
        ({"sample": "false"}, "True or False"),
        ({"answer": 1998}, "not 1998. Give it with -r"),
    ],
)
def test_a_slip_is_named(parameters, cause):
    with pytest.raises(papermill.PapermillExecutionError) as raised:
        run(**parameters)
    assert raised.value.ename == "QgitError" and cause in raised.value.evalue


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("near: float = '10'", "near must be a number, not '10'."),
        (
            "from typing import Optional\nstart: Optional[int] = True",
            "start must be a whole number or None, not True.",
        ),
        ("add: str = ['w+2.m']", "add must be text in quotes"),
    ],
)
def test_a_slip_that_is_typed_in_the_cell_is_named(typed, cause):
    with pytest.raises(papermill.PapermillExecutionError) as raised:
        run(typed)
    assert raised.value.ename == "QgitError" and cause in raised.value.evalue
