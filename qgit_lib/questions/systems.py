"""The recurrent systems by name."""

import torch

from qgit_lib.errors import QgitError
from qgit_lib.questions.config import OWN_PRESETS, Config
from qgit_lib.questions.models import ablations, ass2s, hybrid, m2s_cp, mp_gsa, nqg_pp, s2s, to_the_point
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.vocabulary import Vocabulary

SYSTEMS: dict[str, type[QuestionModel]] = {
    "to-the-point": to_the_point.ToThePoint,
    "no-relation": ablations.NoRelation,
    "no-gate": ablations.NoGate,
    "no-relation-copy": ablations.NoRelationCopy,
    "sentence-as-relation": ablations.SentenceAsRelation,
    "s2s": s2s.S2S,
    "nqg-pp": nqg_pp.NQGPlusPlus,
    "m2s-cp": m2s_cp.M2SCopy,
    "mp-gsa": mp_gsa.MaxoutPointer,
    "hybrid": hybrid.Hybrid,
    "ass2s": ass2s.AnswerSeparated,
    "hybrid-relation": hybrid.HybridRelation,
}


def check_name(system: str) -> None:
    """Refuse an unknown system, with the known ones."""
    known = [*SYSTEMS, *OWN_PRESETS]
    if system not in known:
        raise QgitError(f"Unknown system {system!r}. The systems are: {', '.join(known)}, or FILE.py:CLASS.")


def build(config: Config, vocabulary: Vocabulary, own: type[QuestionModel] | None = None) -> QuestionModel:
    """An untrained model, the same for the same seed. `own` is its class, if `SYSTEMS` lacks that."""
    if not own:
        check_name(config.system)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        model = (own or SYSTEMS[config.system])(config, vocabulary)
        if config.uniform_start:
            for parameter in model.parameters():
                if parameter is not model.words.change:
                    torch.nn.init.uniform_(parameter, -config.uniform_start, config.uniform_start)
    return model
