"""Our beam search and AllenNLP's, on the same tables of (input, step, previous column, next column)."""

import json
import subprocess

import pytest
import torch

from qgit_lib.questions.config import Search
from qgit_lib.questions.search import beam_search

START, END, STEPS, COLUMNS, INPUTS = 0, 1, 7, 9, 60
CASES = [(free, beam, n) for free in (False, True) for beam in (1, 3, 5) for n in (0, 2, 3)]
THEIRS = """
import json, sys, torch
from allennlp.common import Lazy
from allennlp.nn.beam_search import BeamSearch, RepeatedNGramBlockingConstraint

given = json.load(sys.stdin)
found = []
for free, beam, n in given["cases"]:
    tables = torch.tensor(given["tables"][free])
    def step(previous, state, time):
        return tables[state["input"], time, previous], state
    constraints = [Lazy(RepeatedNGramBlockingConstraint, ngram_size=n)] if n else []
    search = BeamSearch(1, tables.size(1), beam, constraints=constraints)
    inputs = torch.arange(len(tables))
    found.append([result.tolist() for result in search.search(inputs * 0, {"input": inputs}, step)])
print(json.dumps(found))
"""


def tables(free):
    """Every sequence has ended by the last step; unless `free`, none ends sooner."""
    scores = 2 * torch.randn(INPUTS, STEPS, COLUMNS, COLUMNS, generator=torch.Generator().manual_seed(0))
    scores[..., START] = scores[:, : 1 if free else -1, :, END] = scores[:, -1, :, END + 1 :] = -torch.inf
    return scores.log_softmax(-1)


@pytest.fixture(scope="module")
def theirs(allennlp_python):
    given = json.dumps({"cases": CASES, "tables": [tables(False).tolist(), tables(True).tolist()]})
    done = subprocess.run([allennlp_python, "-I", "-c", THEIRS], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(CASES, json.loads(done.stdout), strict=True))


@pytest.mark.parametrize(("free", "beam", "no_repeat"), CASES)
def test_the_two_searches_agree(theirs, free, beam, no_repeat):
    def step(context, state, previous):
        return context["table"][torch.arange(len(previous)), state[0], previous], (state[0] + 1,)

    settings = Search(beam, no_repeat=no_repeat, max_words=STEPS - 1)
    ours = beam_search(step, {"table": tables(free)}, (torch.zeros(INPUTS, dtype=int),), START, END, settings)
    # AllenNLP's finished sequences keep their places in the beam, and ours make room. So where lengths
    # differ only the best is comparable, and ours is better if AllenNLP has let a finished one drop out.
    compared, better = 1 if free else beam, 0
    for found, sequences, scores in zip(ours, *theirs[free, beam, no_repeat], strict=True):
        if free and beam > 1 and found[0].log_probability > scores[0] + 1e-4:
            better += 1
            continue
        assert [h.columns for h in found[:compared]] == [s[: s.index(END)] for s in sequences[:compared]]
        assert [h.log_probability for h in found[:compared]] == pytest.approx(scores[:compared], abs=1e-4)
    assert better <= INPUTS // 20
