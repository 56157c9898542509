"""Claims that question models' recorded runs decide: a level, or one system's lead over another."""

from math import nan

from qgit_lib.questions.evaluation import SEEDS, Evaluation
from qgit_lib.report.claims import Claim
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


def _basis(test: Evaluation, *systems: str) -> str:
    config = test.config(MODEL)
    relations = "Open IE 4's relations" if config.experiment == "openie" else "our rules' relations"
    size = "small copies"
    if config.full_size:
        size = f"the paper's own settings, and the {'length-normalised' if test.search else 'plain'} search"
    recorded = {system: sum(bool(test.run(system, seed)) for seed in SEEDS) for system in systems}
    seeds = " and ".join(f"{count} of {system}" for system, count in recorded.items())
    return f"{relations}, with {size}. Seeds: {seeds}"
