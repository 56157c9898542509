"""The systems by name: building one, saving it, finding a trained one, and watching it write."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qgit_lib import corpora, store
from qgit_lib.devices import find_device
from qgit_lib.errors import QgitError
from qgit_lib.questions import runs
from qgit_lib.questions.batching import Batcher, encode
from qgit_lib.questions.config import T5_SYSTEMS, AnyConfig, Config, T5Config
from qgit_lib.questions.examples import Example
from qgit_lib.questions.models import System, ass2s, hybrid, m2s_cp, mp_gsa, nqg_pp, s2s, to_the_point
from qgit_lib.questions.models.base import QuestionModel
from qgit_lib.questions.models.t5 import TunedT5
from qgit_lib.questions.vocabulary import END, SPACY_VECTORS, SPECIAL, START, Vocabulary, spacy_vectors

SYSTEMS: dict[str, type[System]] = {
    "to-the-point": to_the_point.ToThePoint,
    "no-relation": to_the_point.NoRelation,
    "no-gate": to_the_point.NoGate,
    "no-relation-copy": to_the_point.NoRelationCopy,
    "sentence-as-relation": to_the_point.SentenceAsRelation,
    "s2s": s2s.S2S,
    "nqg-pp": nqg_pp.NQGPlusPlus,
    "m2s-cp": m2s_cp.M2SCopy,
    "mp-gsa": mp_gsa.MaxoutPointer,
    "hybrid": hybrid.Hybrid,
    "ass2s": ass2s.AnswerSeparated,
    "hybrid-relation": hybrid.HybridRelation,
    "t5": TunedT5,
    "flan-t5": TunedT5,
}

FORMAT = 1
RECURRENT, ADAPTER = "question_model", "t5_adapter"  # the key of a file's header says what it holds

SHORT_NAMES = {
    "to-the-point": runs.SHIPPED_RUN,
    "compact": runs.SHIPPED_RUN,
    "t5": "du-t5-compact-s0",
    "flan-t5": "du-flan-t5-compact-s0",
}


def system_class(name: str) -> Any:
    """The class of the system `name`. An unknown name is refused with the known ones."""
    if name not in SYSTEMS:
        raise QgitError(f"Unknown system {name!r}. The systems are: {', '.join(SYSTEMS)}.")
    return SYSTEMS[name]


def build(config: AnyConfig, vocabulary: Vocabulary | None = None) -> Any:
    """An untrained model, the same for the same seed. T5 alone takes no `vocabulary`."""
    if isinstance(config, T5Config):
        return TunedT5(config)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        model = system_class(config.system)(config, vocabulary)
        if config.uniform_start:
            for parameter in model.parameters():
                if parameter is not model.words.change:
                    torch.nn.init.uniform_(parameter, -config.uniform_start, config.uniform_start)
    return model


def model_file(model: System, stored: Mapping[str, Tensor]) -> bytes:
    """The content of the file that `load_model` reads. `stored` comes from the model's `round_to_stored`."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in stored.items()}
    header = {"format": FORMAT, "config": asdict(model.config)}
    if isinstance(model, TunedT5):
        return store.weights_file(arrays, **{ADAPTER: header | {"base_sha256": model.base_checksum}})
    assert isinstance(model, QuestionModel)
    if model.vocabulary.vector_source != SPACY_VECTORS:
        arrays["vectors"] = model.vocabulary.vectors
    return store.weights_file(arrays, **{RECURRENT: header | {"vocabulary": model.vocabulary.names()}})


def load_model(path: Path, base: str | Path | None = None) -> Any:
    """The model in a file, on the CPU and ready to decode. For T5, `base` is a copy of its base model."""
    with store.open_weights(path, "question model") as (headers, arrays):
        header = json.loads(headers[ADAPTER if ADAPTER in headers else RECURRENT])
        store.check_version(path, header["format"], FORMAT)
    vectors = arrays.pop("vectors", None)
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    if ADAPTER in headers:
        return _load_adapter(path, header, tensors, base)
    if base:
        raise QgitError("A base model goes with t5. The other question models have none.")
    vectors = spacy_vectors(header["vocabulary"]["words"]) if vectors is None else vectors
    model = build(Config.from_dict(header["config"]), Vocabulary(**header["vocabulary"], vectors=vectors))
    model.set_learnt(tensors)
    return model.eval()


def _load_adapter(
    path: Path, header: dict[str, Any], tensors: dict[str, Tensor], base: str | Path | None
) -> TunedT5:
    config = T5Config.from_dict(header["config"])
    model = TunedT5(replace(config, base=str(base or config.base)))
    if model.config.base not in store.PINNED or model.config.base != config.base:
        wanted = header.get("base_sha256")  # the earliest adapters leave this to the record of their run
        run = None if wanted else store.Run.read(path.parent)
        if run and run.record.get("weights_sha256") == corpora.checksum(path):
            wanted = run.record["origin"]["base"]["weights_sha256"]
        store.check_copy(model.network, model.config.base, config.base, wanted)
    try:
        model.merge(tensors)
    except (KeyError, RuntimeError) as error:
        raise QgitError(f"{path} does not fit {model.config.base}. It was tuned on {config.base}.") from error
    return model


def find_weights(name: str | Path | None = None) -> Path:
    """A shipped model's file, or that of a run's name, a run's folder or a weights file."""
    if name is not None and (path := _own_weights(Path(name).expanduser())):
        return path
    run = runs.SHIPPED_RUN if name is None else SHORT_NAMES.get(str(name), str(name))
    if run == runs.SHIPPED_RUN and run not in runs.SHIPPED:
        raise QgitError(f"The shipped model {runs.SHIPPED_WEIGHTS} is missing. Install qgit again.")
    if path := runs.SHIPPED.get(run) or _own_weights(Path(run)):
        return path
    if name in T5_SYSTEMS:
        raise QgitError(f"There is no tuned T5 here. Tune one with: qgit train {name} --split du")
    folders = runs.OWN_RUNS, store.default_runs()
    found = {file.parent.name for folder in folders for file in folder.glob(f"*/{runs.WEIGHTS}")}
    raise QgitError(
        f"There is no model {str(name)!r}. Give a run's folder, a .safetensors file, "
        f"or one of: {', '.join(sorted(found | set(runs.SHIPPED)))}."
    )


def _own_weights(path: Path) -> Path | None:
    if path.is_file():
        return path
    for folder in (path, runs.OWN_RUNS / path, store.default_runs() / path):
        if (folder / "run.json").is_file():
            return runs.load_run(folder).weights()
    return None


def load_generator(
    name: str | Path | None = None, base: str | Path | None = None, device: str = "cpu"
) -> Any:
    """The model that `find_weights` names. It is loaded once, and shared: do not train it."""
    path = find_weights(name)
    return _loaded(path.resolve(), path.stat().st_mtime_ns, base, find_device(device))


@lru_cache(maxsize=2)
def _loaded(path: Path, modified: int, base: str | Path | None, device: torch.device) -> System:
    return load_model(path, base).to(device)


@dataclass(frozen=True, eq=False)
class Inspection:
    """Each array has a row for each of `steps`. A part that the system lacks is None."""

    example: Example
    question: list[str]
    a_s: np.ndarray | None  # (T, S) attention over `example.words`
    a_m: np.ndarray | None  # (T, M) attention over `relation`
    relation: list[str]  # what the second encoder read
    g: (
        np.ndarray | None
    )  # (T, H) Equation 3: the sentence's share of each unit of the context; (T, 1) if fixed
    g_v: np.ndarray  # (T,) the probability of copying the word (for Hybrid, or of a question word)
    g_c: np.ndarray | None  # (T,) the probability that a copied word is from the sentence, not the relation

    @property
    def steps(self) -> list[str]:
        """The word that each step writes. The last one ends the question."""
        return [*self.question, SPECIAL[END]]


@torch.inference_mode()
def inspect(model: System, example: Example) -> Inspection | None:
    """A model's question, and the attentions and gates behind each of its words. T5 has none to show."""
    if not isinstance(model, QuestionModel):
        return None
    data = encode([example], model.vocabulary)
    question = model.predict(data)[0][0].words
    ids = {word: i for i, word in enumerate(model.vocabulary.words + data.extra_words)}
    memory, state = model.encode(next(Batcher(data, model.device)([np.array([0])])))
    previous = torch.tensor([[START, *(ids[word] for word in question)]], device=model.device)
    mixture, _ = model.decode(memory, state, previous)

    def part(name: str) -> np.ndarray | None:
        return mixture.inner[name][0].float().cpu().numpy() if name in mixture.inner else None

    g_c = part("g_c")
    reads_sentence_twice = model.config.system == "sentence-as-relation"
    return Inspection(
        example=example,
        question=question,
        a_s=part("a_s"),
        a_m=part("a_m"),
        relation=list(example.words) if reads_sentence_twice else example.relation_words,
        g=part("g"),
        g_v=1 - mixture.generate[0, :, 0].float().cpu().numpy(),
        g_c=None if g_c is None else g_c[:, 0],
    )
