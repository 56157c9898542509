"""The run that a user asks for: a system, perhaps from their own file, and a preset with their settings."""

import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from qgit_lib import cache, disk
from qgit_lib.errors import QgitError
from qgit_lib.pretrained.sources import Source, split_source
from qgit_lib.questions.config import AnyConfig, OwnConfig, configure
from qgit_lib.questions.systems import check_name

type Settings = dict[str, Any]  # by a field's name. Those of the search are named as in "search.beam"

OWN_OPTIONS = ("system", "preset", "seed", "base")  # fields that are arguments of their own
OWN_KINDS = (bool, int, float, str)  # of the settings that a user's model declares
OPTIMISERS = ("sgd", "adamw")
# A number must be above 0, unless it is one of these.
MAY_BE_ZERO = {"tuned_words", "dropout", "uniform_start", "weight_decay", "steady_epochs"}
MAY_BE_ZERO |= {"earlier_sentences", "trial_items", "search.length_penalty", "search.no_repeat"}
FEWEST_WORDS = 5  # the special words, and one more
# Past these, a model or its search would fill any memory before it failed.
LARGEST = {"width": 8192, "feature_width": 8192, "rank": 8192, "encoder_layers": 64, "decoder_layers": 64}
LARGEST |= {"search.beam": 1000}
LONGEST_LABEL = 60  # characters of a run's name that may spell out its settings


def plan_run(
    system: str, preset: str, seed: int, settings: Settings, base: str | None = None
) -> tuple[AnyConfig, Source | None]:
    """A run's configuration and, for a `system` such as my_gate.py:MyGate, the file of its class."""
    source, name = split_source(system)
    if source:
        system = source.system(name)
    else:
        check_name(system)
    config = configure(system, preset, seed, base)
    if source and (declared := source.model_class(system).own_settings):
        for setting, value in declared.items():
            if hasattr(config, setting) or not setting.isidentifier() or type(value) not in OWN_KINDS:
                raise QgitError(
                    f"{name} cannot declare {setting} = {value!r}. A setting of your own needs a new name, "
                    "and a number, True, False or a word as its default."
                )
        config = OwnConfig(**vars(config), own_settings=declared)
    return with_settings(config, settings), source


def read_settings(assignments: Sequence[str], file: Path | str | None = None) -> Settings:
    """The settings in a TOML file, and then `assignments` such as "epochs=8", which overrule the file."""
    assigned: Settings = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise QgitError(f"A setting is written NAME=VALUE, as in epochs=8, and not {assignment!r}.")
        if name in assigned:
            raise QgitError(f"The setting {name} is given twice.")
        assigned[name] = value
    if not file:
        return assigned
    with disk.open_text(file) as opened:
        try:
            return _flat(tomllib.loads(opened.read())) | assigned
        except tomllib.TOMLDecodeError as error:
            raise QgitError(f"{file} is not TOML, with lines such as epochs = 8: {error}.") from error


def as_assignments(settings: Settings) -> list[str]:
    """The `assignments` from which `read_settings` gives these settings."""
    return [f"{name}={_spelt(value)}" for name, value in settings.items()]


def with_settings[C: AnyConfig](config: C, settings: Settings) -> C:
    """`config` with the `settings`, which join the name of its preset, as in compact+dropout=0.3+epochs=4.

    No preset has such a name, so the run is never one of the report's.
    """
    if not settings:
        return config
    stored = asdict(config)
    own = stored.pop("own_settings", {})
    choices = {name: value for name, value in _flat(stored).items() if name not in OWN_OPTIONS} | own
    values = {name: _checked(name, settings[name], choices, name in own) for name in sorted(settings)}
    label = "+".join(as_assignments(values))
    if len(label) > LONGEST_LABEL:
        label = f"settings-{cache.fingerprint(label)[:8]}"
    search = {name.removeprefix("search."): value for name, value in values.items() if "." in name}
    fields = {name: value for name, value in values.items() if name in stored}
    if own:
        fields["own_settings"] = {name: values.get(name, default) for name, default in own.items()}
    fields |= {"preset": f"{config.plain_preset}+{label}", "search": replace(config.search, **search)}
    changed = replace(config, **fields)
    if changed.length_penalties and "search.length_penalty" in values:
        raise QgitError("This preset chooses search.length_penalty on dev. Set length_penalties instead.")
    if changed.length_penalties and not asdict(changed)["trial_items"]:
        raise QgitError("To choose among length_penalties, set trial_items too.")
    return changed


def _flat(values: Mapping[str, Any]) -> Settings:
    flat: Settings = {}
    for name, value in values.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": one for inner, one in value.items()}
        else:
            flat[name] = value
    return flat


def _checked(name: str, given: object, choices: Settings, own: bool) -> Any:
    """The value of one setting, in its field's type. `given` may be that value, or text that spells it."""
    if name in OWN_OPTIONS:
        raise QgitError(f"The {name} is not a setting, but an argument of its own. See: qgit train --help")
    if name not in choices:
        known = ", ".join(as_assignments(choices))
        raise QgitError(f"Unknown setting {name!r}. The settings, with this preset's values, are: {known}.")
    text, kind = _spelt(given).lower(), type(choices[name])
    if kind is bool:
        return _one_of(name, text, ("true", "false")) == "true"
    if name == "optimiser":
        return _one_of(name, text, OPTIMISERS)
    if kind is str:
        if not re.fullmatch(r"[\w.-]+", text):  # it becomes part of a folder's name
            raise QgitError(f"The setting {name} must be one word, not {text!r}.")
        return _spelt(given)
    if kind is tuple:
        return tuple(_number(name, part, float) for part in text.strip("[]").split(",") if part)
    return _number(name, text, kind, own)


def _one_of(name: str, text: str, choices: Sequence[str]) -> str:
    if text not in choices:
        raise QgitError(f"The setting {name} must be {' or '.join(choices)}, not {text!r}.")
    return text


def _number(name: str, text: str, kind: type, own: bool = False) -> float:
    try:
        value = kind(text)
    except ValueError:
        value = math.nan  # which fails every comparison below
    noun = "a whole number" if kind is int else "a number"
    if own:
        fits, wanted = value > -math.inf, noun
    elif name == "dropout":
        fits, wanted = 0 <= value < 1, "a number from 0 to below 1"
    elif name == "width":  # an encoder's two directions have half each
        fits, wanted = value > 0 and value % 2 == 0, "an even number above 0"
    elif name == "vocabulary" or name.startswith("output_words"):
        fits, wanted = value >= FEWEST_WORDS, f"{noun} from {FEWEST_WORDS}"
    elif name in MAY_BE_ZERO:
        fits, wanted = value >= 0, f"{noun} from 0"
    else:
        fits, wanted = value > 0, f"{noun} above 0"
    if not fits or value == math.inf:
        raise QgitError(f"The setting {name} must be {wanted}, not {text!r}.")
    if value > LARGEST.get(name, math.inf):
        raise QgitError(f"The setting {name} must be at most {LARGEST[name]}, not {text}.")
    return value


def _spelt(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_spelt, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
