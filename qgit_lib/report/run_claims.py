"""What question models' runs show: a level, a lead, or one full-size pair that decides neither."""

from math import nan
from pathlib import Path

from qgit_lib.questions.evaluation import Evaluation
from qgit_lib.questions.full_size import SEARCHES, FullSize
from qgit_lib.report.claims import Claim
from qgit_lib.report.comparison import Comparison, compare
from qgit_lib.report.papers import published
from qgit_lib.report.wording import claim

MODEL = "to-the-point"


def level_claim(key: str, test: Evaluation) -> Claim:
    """That Li et al.'s model reaches its BLEU-4 on the split of `test`."""
    ours = test.level(MODEL)["B4"] if test.decides() else nan
    return claim(key, ours, split=test.split.title(), basis=_basis(test, MODEL))


def lead_claim(key: str, test: Evaluation, rival: str, system: str = MODEL, **words: object) -> Claim:
    """That `system` has a higher BLEU-4 than `rival`. `words` are as for `claim`."""
    ours, without_seeds = (gain["B4"] for gain in test.gain(system, test, rival))
    dev = test.dev_bleu(system) - test.dev_bleu(rival)
    words |= {"split": test.split.title(), "basis": _basis(test, system, rival), "dev": dev}
    return claim(key, ours, without_seeds, **words) if test.decides(rival) else claim(key, nan, None, **words)


def first_pair(runs: Path | str | None = None) -> Comparison:
    """Seed 0's BLEU-4 on Du's test set, with the relation and without it, under each search.

    One pair has no spread between seeds, so it borrows the small copies'.
    """
    small = Evaluation("du", "compact", runs, meteor=False)
    noise = small.seed_noise(MODEL, 1) - small.seed_noise("no-relation", 1)
    rows = {}
    for search in SEARCHES:
        test = FullSize("du", runs, meteor=False, search=search)
        model, rival = test.estimate(MODEL)["B4"], test.estimate("no-relation")["B4"]
        rows[search, "chosen on development" if search == test.chosen else "not chosen"] = {
            MODEL: model.value,
            "no-relation": rival.value,
            "gain, over articles and seeds": model - rival + noise["B4"],
            "gain, over articles": model - rival,
        }
    score = published("li2019", "4").loc["Li et al.'s model", "Du B4"]
    beside = {(search, MODEL): score for search in SEARCHES}
    return compare("li2019", "the first pair at full size", rows, run="", beside=beside)


def _basis(test: Evaluation, *systems: str) -> str:
    config = test.config(MODEL)
    relations = "Open IE 4's relations" if config.experiment == "openie" else "our rules' relations"
    size = "small copies"
    if config.full_size:
        size = f"the paper's own settings, and the {'length-normalised' if test.search else 'plain'} search"
    seeds = " and ".join(f"{len(test.recorded_seeds(system))} of {system}" for system in systems)
    return f"{relations}, with {size}. Seeds: {seeds}"
