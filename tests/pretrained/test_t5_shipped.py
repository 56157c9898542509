"""The shipped adapter, on the real t5-small."""

import json
import re
from pathlib import Path

import pytest

from qgit_lib import disk
from qgit_lib.errors import QgitError
from qgit_lib.experiments.execution import execute
from qgit_lib.pretrained import hub
from qgit_lib.pretrained.named import (
    SHIPPED,
    find_weights,
    load_generator,
)
from qgit_lib.questions import runs, squad

RUN = "du-t5-compact-s0"


@pytest.fixture(scope="module")
def writer():
    return load_generator("t5")


def test_the_shipped_adapter_is_that_of_the_recorded_run():
    assert find_weights("t5") == SHIPPED[RUN]
    assert disk.checksum(SHIPPED[RUN]) == runs.load_run(RUN).record["weights_sha256"]


def test_the_shipped_adapter_gives_the_recorded_predictions_from_raw_text(writer, real_data, as_recorded):
    run = runs.load_run(RUN)
    assert writer.config.search.length_penalty == run.record["length_penalty"]
    items = squad.items("du", "test")[::120]
    same = as_recorded(run, items, model="t5")
    assert len(same) == len(items) and sum(same) >= 0.97 * len(same)


def test_the_shipped_adapter_takes_a_copy_of_its_base_and_no_other_t5(writer, tmp_path):
    network = hub.from_pretrained(type(writer.network), writer.config.base)
    for name in ("copy", "other"):
        writer.tokeniser.save_pretrained(tmp_path / name)
        network.save_pretrained(tmp_path / name)
        network.shared.weight.data[5, 0] += 1
    assert hub.weights_checksum(load_generator("t5", tmp_path / "copy").network) == hub.weights_checksum(
        writer.network
    )
    with pytest.raises(QgitError, match="unchanged copy of google-t5/t5-small"):
        load_generator("t5", tmp_path / "other")


def test_the_command_asks_with_the_shipped_adapter(writer, qgit):
    done = qgit("ask", "Ana Kovač opened the bakery in 1998.", "--answer", "1998", "--model", "t5", "--json")
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(r"(When|In what year|What year) .*Kovač.*\?", json.loads(done.stdout)["question"])


def test_the_readers_notebook_runs_to_its_end_with_t5(writer, tmp_path):
    path = Path(__file__).resolve().parents[2] / "notebooks" / "11_your_own_text.ipynb"
    cells = execute(path, {"sample": True, "model": "t5"}, tmp_path).cells
    printed = [output.get("text") for cell in cells for output in cell.get("outputs", [])]
    assert "This model has no such maps or gates.\n" in printed
