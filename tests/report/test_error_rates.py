"""With known true effects, a wrong verdict comes about as rarely as a 95% interval promises.

Each simulated study has Du's test articles at their real sizes, and three seeds of three systems with the
spread that the recorded runs show. It goes through the library's own bootstrap, seed noise and rule.
"""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from qgit_lib import stats
from qgit_lib.questions import evaluation, squad
from qgit_lib.report.claims import VERDICTS, Claim
from qgit_lib.report.wording import SIZES

STUDIES = 1000
SIZE, PUBLISHED = SIZES["BLEU"], 16.0
# Each end of an interval may miss in 2.5% of studies. This allows three standard errors of the simulation.
MOST = 0.025 + 3 * (0.025 * 0.975 / STUDIES) ** 0.5


@pytest.fixture(scope="module")
def world(real_data):
    """The questions in each article, and the spread of a run's score over seeds."""
    sizes = np.array(list(Counter(item.article for item in squad.items("du", "test")).values()))
    runs = [run for run in evaluation.recorded_grid("compact") if run.split == "du"]
    scores = pd.Series({(run.config.system, run.config.seed): run.record["dev"]["B4"] for run in runs})
    spread = scores[list(evaluation.REPEATED[:3])].groupby(level=0).var().mean() ** 0.5
    assert len(sizes) == 44 and spread > 0.05
    return sizes, spread


def studies(world, gain, seeds):
    """For each study: the gain between two systems, and the first one's level, as the notebooks get them."""
    sizes, spread = world
    random = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([evaluation.REPEATED[:3], evaluation.SEEDS])
    for _ in range(STUDIES):
        repeated = pd.DataFrame({"B4": random.normal(0, spread, len(index))}, index)
        if seeds == 1:  # two other systems, which borrow the repeated ones' spread
            first, second = random.normal(0, spread, 2)
        else:
            first, second, _ = repeated["B4"].to_numpy().reshape(3, 3).mean(axis=1)
        # Articles differ in their true gain, and the items of one scatter around that.
        by_article = gain + first - second + random.normal(0, np.sqrt(0.4**2 + 8**2 / sizes))
        total = stats.totals(pd.DataFrame({"gain": by_article * sizes, "items": sizes}))
        a, b = (stats.seed_noise(repeated, name, seeds)["B4"] for name in evaluation.REPEATED[:2])
        yield total["gain"] / total["items"] + a - b, first + a


def verdict(kind, published, found):
    return Claim(
        "li2019", "4.1", "", kind, published, found.value, found.low, found.high, claimed=SIZE
    ).verdict


@pytest.mark.parametrize("seeds", [1, 3])
def test_wrong_verdicts_are_rare_and_right_ones_are_not(world, seeds):
    gains, levels = zip(*studies(world, 0, seeds), strict=True)

    def shares(kind, published, estimates, truth):
        found = Counter(verdict(kind, published, estimate + truth) for estimate in estimates)
        return pd.Series(found).reindex(list(VERDICTS), fill_value=0) / STUDIES

    no_effect, claimed, large = (shares("positive", np.nan, gains, truth) for truth in (0, SIZE, 3 * SIZE))
    assert 0.005 < no_effect["holds"] < MOST and 0.005 < no_effect["does not hold"] < MOST
    assert 0.005 < claimed["no effect found"] + claimed["does not hold"] < MOST
    assert large["holds"] > 0.95
    reached, far = (shares("at least", PUBLISHED, levels, s * PUBLISHED) for s in (1, 0.9))
    assert 0.005 < 1 - reached["reached"] < MOST
    assert far["not reached"] > 0.95
