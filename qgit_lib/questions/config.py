"""All that determines a run besides its data, and the presets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from qgit_lib.errors import QgitError


@dataclass(frozen=True)
class Search:
    """Beam search ranks questions by log P / length ** length_penalty."""

    beam: int = 3
    length_penalty: float = 0.0
    no_repeat: int = 0  # no n-gram of this size may occur twice; 0 allows any
    max_words: int = 40


class _Named:
    preset: str

    @property
    def plain_preset(self) -> str:
        """The preset's name without a user's settings: "compact" for "compact+epochs=4"."""
        return self.preset.partition("+")[0]


@dataclass(frozen=True)
class Config(_Named):
    """The defaults are Li et al.'s §3.3. A new field's default must leave stored models as they are."""

    # Every kind of configuration has these, so that no code need ask which kind it is. No run records them.
    reads_text: ClassVar = False  # if true, the system brings its own vocabulary, and is given plain text
    other_base: ClassVar = ""  # the pretrained model under it, if that is not its usual one
    length_penalties: ClassVar = ()  # to choose from, on the development set
    recorded_items: ClassVar = 0  # if not 0, a run decodes a fixed sample of this size
    # The further decodings that a run may hold. Any other file in its folder is the user's.
    variants: ClassVar = (
        "wrong-relation",
        "empty-relation",
        "length-normalised",
        "wrong-relation-length-normalised",
        "empty-relation-length-normalised",
        "each-relation",
        "allennlp",
    )

    system: str = "to-the-point"
    preset: str = "paper"
    seed: int = 0

    vocabulary: int = 20_000  # the words that the encoder knows
    output_words: int = 20_000  # the decoder generates these commonest question words, and copies the rest
    output_words_without_copying: int = 20_000  # the same, for a system that cannot copy
    tuned_words: int = 20_000  # the other words keep their pretrained vectors
    feature_width: int = 20
    case_feature: bool = False
    width: int = 600  # of the decoder, and of an encoder's two directions together
    encoder_layers: int = 2
    decoder_layers: int = 2
    dropout: float = 0.3
    uniform_start: float = 0.1  # 0 keeps torch's own initialisation

    optimiser: str = "sgd"  # halves its rate after `steady_epochs`; "adamw" warms up, then decays linearly
    rate: float = 1.0
    weight_decay: float = 0.0
    steady_epochs: int = 8
    epochs: int = 15
    batch_size: int = 64
    gradient_norm: float = 3.0
    longest_sentence: int = 400  # longer training pairs are left out: a few would set the peak of memory

    search: Search = field(default_factory=Search)

    @property
    def experiment(self) -> str | None:
        """How the preset changes the data, if it does: "openie", "oracle" or "tenth"."""
        change = self.plain_preset.partition("-")[2]
        return change if change in ("openie", "oracle", "tenth") else None

    @property
    def full_size(self) -> bool:
        """Whether the preset has the settings of §3.3."""
        return self.plain_preset.partition("-")[0] == "paper"

    @property
    def pack_origin(self) -> dict[str, object]:
        """The settings that its pack depends on."""
        origin: dict[str, object] = {"experiment": self.experiment} if self.experiment else {}
        return origin if self.vocabulary == Config.vocabulary else origin | {"vocabulary": self.vocabulary}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Config":
        kind = OwnConfig if "own_settings" in values else cls
        return replace(kind(**values), search=Search(**values["search"]))


@dataclass(frozen=True)
class OwnConfig(Config):
    """That of a user's model which declares settings. They are no field of `Config`, whose runs lack them."""

    own_settings: dict[str, Any] = field(default_factory=dict, hash=False)


_COMPACT = Config(
    preset="compact",
    output_words=2_000,
    output_words_without_copying=10_000,
    tuned_words=500,
    feature_width=16,
    case_feature=True,
    width=256,
    encoder_layers=1,
    decoder_layers=1,
    dropout=0.2,
    uniform_start=0.0,
    optimiser="adamw",
    rate=3e-3,
    weight_decay=0.05,
    epochs=8,
    batch_size=128,
    longest_sentence=100,
    search=Search(length_penalty=2.5, no_repeat=3),
)

PARTIAL = "paper-partial"  # trains nothing: it records the best epoch so far of an unfinished `paper` run

PRESETS = {
    "compact": _COMPACT,
    # The experiments of notebook 13 change the data, as `preparing.experiment_examples` says.
    "compact-openie": replace(_COMPACT, preset="compact-openie"),
    "compact-oracle": replace(_COMPACT, preset="compact-oracle"),
    "compact-tenth": replace(_COMPACT, preset="compact-tenth", epochs=12),  # past its lowest dev perplexity
    "paper": Config(),
    "paper-openie": Config(preset="paper-openie"),
    PARTIAL: Config(preset=PARTIAL),
    "smoke": replace(
        _COMPACT,
        preset="smoke",
        output_words=100,
        output_words_without_copying=400,
        tuned_words=50,
        feature_width=4,
        width=32,
        rate=1e-2,
        epochs=6,
        batch_size=16,
        search=replace(_COMPACT.search, max_words=16),
    ),
}


@dataclass(frozen=True)
class T5Config(_Named):
    """LoRA on a pretrained T5, for one pass. Lengths are in T5's tokens."""

    reads_text: ClassVar = True
    vocabulary: ClassVar = 0
    recorded_items = 0
    variants: ClassVar = ("beams", "dev", "dev-beams")
    experiment: ClassVar = None
    full_size: ClassVar = False
    epochs: ClassVar = 1
    steady_epochs: ClassVar = 1
    optimiser: ClassVar = "adamw"
    weight_decay: ClassVar = 0.0
    adapted: ClassVar[tuple[str, ...]] = ("q", "k", "v", "o", "wi", "wi_0", "wi_1", "wo")  # each block's maps

    system: str = "t5"
    preset: str = "compact"
    seed: int = 0

    base: str = "google-t5/t5-small"
    relation: bool = True
    rank: int = 16
    rate: float = 3e-3
    batch_size: int = 64
    gradient_norm: float = 1.0
    longest_input: int = 256  # in training alone, where a longer one is cut

    # A run tries these penalties on `trial_items` items of dev until BLEU-4 falls, and takes the best.
    search: Search = Search(beam=4, no_repeat=3)
    length_penalties: tuple[float, ...] = (1.0, 1.5, 2.0, 2.5, 3.5)
    trial_items: int = 1_500

    @property
    def other_base(self) -> str:
        return "" if self.base == type(self).base else self.base

    @property
    def pack_origin(self) -> dict[str, object]:
        return {}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "T5Config":
        penalties = tuple(values["length_penalties"])
        return replace(cls(**values), search=Search(**values["search"]), length_penalties=penalties)


@dataclass(frozen=True)
class FlanConfig(T5Config):
    """The model for users' text. It reads the sentences before the answer's, and no relation."""

    adapted: ClassVar = ("q", "v", "o")

    system: str = "flan-t5"
    base: str = "google/flan-t5-base"
    relation: bool = False
    rank: int = 8
    rate: float = 2e-3
    batch_size: int = 8
    search: Search = Search(beam=3, length_penalty=1.0, no_repeat=3)
    length_penalties: tuple[float, ...] = ()
    trial_items: int = 0

    earlier_sentences: int = 2
    pairs: int = 4_800  # drawn from those that `grounding.teachable` allows
    recorded_items: int = 2_000  # of dev and of test

    @property
    def pack_origin(self) -> dict[str, object]:
        return {"system": self.system, "sizes": [self.earlier_sentences, self.pairs, self.recorded_items]}


T5_PRESETS = {
    "compact": T5Config(),
    "compact-no-relation": T5Config(preset="compact-no-relation", relation=False),
    "smoke": T5Config(
        preset="smoke",
        rank=2,
        batch_size=8,
        search=Search(beam=2, no_repeat=3, max_words=16),
        length_penalties=(1.0, 2.0),
        trial_items=8,
    ),
}

FLAN_PRESETS = {
    "compact": FlanConfig(),
    "smoke": FlanConfig(
        preset="smoke", rank=2, pairs=16, recorded_items=8, search=Search(beam=2, no_repeat=3, max_words=16)
    ),
}
OWN_PRESETS: dict[str, Mapping[str, T5Config]] = {"t5": T5_PRESETS, "flan-t5": FLAN_PRESETS}

type AnyConfig = Config | T5Config


def is_own(system: str) -> bool:
    """Whether a system's class is in a user's file, as that of MyGate@1a2b3c4d is."""
    return "@" in system


def presets(system: str) -> Mapping[str, AnyConfig]:
    """The presets that `system` can be trained under."""
    return OWN_PRESETS.get(system, PRESETS)


def stored_config(values: dict[str, Any]) -> AnyConfig:
    """The configuration that a run or a model's file recorded as `values`."""
    return presets(values["system"])["compact"].from_dict(values)


def configure(
    system: str = "to-the-point", preset: str = "compact", seed: int = 0, base: str | None = None
) -> AnyConfig:
    """The settings of one run. For a T5, `base` names another base model, on the hub or in a folder."""
    if preset not in presets(system):
        raise QgitError(f"Unknown preset {preset!r}. The presets are: {', '.join(presets(system))}.")
    if type(seed) is not int or not 0 <= seed < 2**31:
        raise QgitError(f"The seed must be a whole number from 0 to {2**31 - 1}, not {seed!r}.")
    config = replace(presets(system)[preset], system=system, seed=seed)
    if not base:
        return config
    if not isinstance(config, T5Config):
        raise QgitError("--base goes with t5 and flan-t5.")
    # A folder must be found again from wherever the adapter is used.
    return replace(config, base=str(Path(base).resolve()) if Path(base).is_dir() else base)
