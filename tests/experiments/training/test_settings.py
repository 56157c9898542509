"""A user's changes to a preset."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from qgit_lib import store
from qgit_lib.errors import QgitError
from qgit_lib.experiments.training.settings import as_assignments, plan_run, read_settings
from qgit_lib.questions.config import OWN_PRESETS, PRESETS, Search, configure, stored_config
from qgit_lib.questions.runs import load_run, run_name


def planned(*assignments, file=None, system="to-the-point", preset="compact"):
    return plan_run(system, preset, 0, read_settings(assignments, file))[0]


def test_a_file_and_assignments_give_the_same_run_and_assignments_overrule(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes(b"\xef\xbb\xbfrate = 1\r\ncase_feature = false\r\n\r\n[search]\r\nbeam = 5 # wide\r\n")
    config = planned(file=file)
    assert config == planned("search.beam = 5", "case_feature=False", "rate=1e0")
    preset = "compact+case_feature=false+rate=1.0+search.beam=5"
    assert config == replace(configure(), preset=preset, rate=1, case_feature=False, search=Search(5, 2.5, 3))
    assert planned("rate=2", file=file).rate == 2


@pytest.mark.parametrize(
    "system, preset",
    [("s2s", name) for name in PRESETS] + [(t5, name) for t5 in OWN_PRESETS for name in OWN_PRESETS[t5]],
)
def test_every_field_can_be_set_and_read_back_from_a_record(system, preset):
    config = configure(system, preset)
    values = asdict(config)
    values |= {f"search.{name}": value for name, value in values.pop("search").items()}
    for name in ("system", "preset", "seed", "base", "search.length_penalty" if config.reads_text else ""):
        values.pop(name, None)
    changed = planned(*as_assignments(values), system=system, preset=preset)
    assert replace(changed, preset=preset) == config and changed.pack_origin == config.pack_origin
    assert stored_config(json.loads(json.dumps(asdict(changed)))) == changed
    assert run_name("du", config) != run_name("du", changed) and len(run_name("du", changed)) < 80


@pytest.mark.parametrize(
    "assignments, message",
    [
        ("epoch=8", "Unknown setting 'epoch'. The settings, with .* epochs=8, .* search.beam=3"),
        ("search=3", "Unknown setting 'search'"),
        ("seed=3", "an argument of its own"),
        ("epochs", "NAME=VALUE"),
        ("epochs=2 epochs=3", "given twice"),
        ("epochs=2.5", "a whole number above 0"),
        ("epochs=0", "a whole number above 0"),
        ("epochs=true", "a whole number above 0"),
        ("rate=nan", "a number above 0"),
        ("rate=inf", "a number above 0"),
        ("dropout=0,2", "from 0 to below 1"),
        ("dropout=1", "from 0 to below 1"),
        ("width=33", "an even number"),
        ("width=2000000", "at most 8192"),
        ("output_words=3", "from 5"),
        ("optimiser=adam", "sgd or adamw"),
        ("case_feature=2", "true or false"),
    ],
)
def test_a_wrong_name_or_value_is_refused_with_the_choices(assignments, message):
    with pytest.raises(QgitError, match=message):
        planned(*assignments.split())


def test_settings_that_would_be_ignored_or_fail_after_training_are_refused(tiny_pack, tmp_path):
    with pytest.raises(QgitError, match="Set length_penalties instead"):
        planned("search.length_penalty=1", system="t5")
    with pytest.raises(QgitError, match="set trial_items too"):
        planned("length_penalties=1,2", system="flan-t5")
    with pytest.raises(QgitError, match="The pack does not hold"):
        tiny_pack.check_for(planned("vocabulary=10"))
    (tmp_path / "mine.toml").write_text("epochs: 8")
    with pytest.raises(QgitError, match="mine.toml is not TOML"):
        planned(file=tmp_path / "mine.toml")


def test_a_run_with_settings_uses_them_and_is_never_the_reports(call, tiny_pack, tmp_path):
    real = load_run(store.default_runs() / "du-to-the-point-compact-s0").origin
    vocabulary = replace(tiny_pack.vocabulary, vector_source=real["vectors"])
    replace(tiny_pack, vocabulary=vocabulary, origin=real).save(tmp_path / "du.pack")
    for epochs in (2, 3):
        printed = call(f"train no-relation --pack du.pack --set epochs={epochs} --set tuned_words=0")[1]
        run = load_run(printed.strip())
        assert run.folder == Path(f"runs/du-no-relation-compact+epochs={epochs}+tuned_words=0-s0")
        assert len(run.curve) == epochs and not run.is_current(real)


def test_a_rate_that_overflows_the_stored_weights_is_reported(call, tiny_pack, tmp_path):
    tiny_pack.save(tmp_path / "du.pack")
    status, _, message = call("train no-relation --pack du.pack --preset smoke --set rate=1e6 --set epochs=1")
    assert status == 2 and "Training diverged" in message
